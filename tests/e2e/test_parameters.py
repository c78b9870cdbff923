"""The values that a pipeline's parameters take, and the variables that its scripts get from them."""
import pytest

from harness import pipelines
from harness.interpreter import Cell, declarative, stage
from harness.lab import wait_for

SHOW = """sh 'echo "> ${DIR-unset} ${FAST-unset} ${TO-unset} [${EMPTY-unset}]"'"""
DECLARED = [
    "string(name: 'DIR', defaultValue: 'out')",
    "booleanParam(name: 'FAST', defaultValue: true)",
    "choice(name: 'TO', choices: ['test', 'live'])",
    "string(name: 'EMPTY')",
]


@pytest.mark.parametrize("default", ["'out'", "'o' + 'ut'.trim()"], ids=["written", "computed"])
@pytest.mark.parametrize(
    "text",
    [
        declarative(stage("Clean", SHOW), "agent any\nparameters {\n" + "\n".join(DECLARED) + "\n}"),
        f"properties([parameters([{', '.join(DECLARED)}])])\nnode {{ {SHOW} }}",
    ],
    ids=["declarative", "scripted"],
)
def test_a_first_build_has_its_defaults_in_the_shell(tmp_path, text, default):
    cell = Cell(tmp_path, on_properties=lambda _: None).run(text.replace("'out'", default))
    assert cell.said == ["out true test []"]


def value_of(tmp_path, parameter, given):
    """What the build sees, or None if it is refused."""
    text = f'properties([parameters([{parameter}])])\necho "> $P"'
    cell = Cell(tmp_path, on_properties=lambda _: None).run(text, params={"P": given})
    assert cell.result == "SUCCESS" or (cell.result == "NOT_BUILT" and 'parameter "P"' in cell.reason), cell.log
    return cell.said[0] if cell.said else None


@pytest.mark.parametrize(
    "parameter, accepted, refused",
    [
        ("extendedChoice(name: 'P', type: 'PT_SINGLE_SELECT', value: 'a, b')", {"b": "b"}, ["c", "a,b"]),
        ("extendedChoice(name: 'P', type: 'PT_CHECKBOX', value: 'a,b')", {"b, a": "b,a", "": ""}, ["a,c"]),
        ("extendedChoice(name: 'P', value: 'a,b', multiSelectDelimiter: ' ')", {"a,b": "a b", "a b": "a b"}, ["a c"]),
        ("extendedChoice(name: 'P', type: 'PT_TEXTBOX', value: 'a')", {"any": "any"}, []),
        ("credentials(name: 'P', defaultValue: 'key', required: true)", {"other": "other"}, [""]),
        ("gitParameter(name: 'P', type: 'PT_TAG', tagFilter: 'v*', requiredParameter: true)", {"v1": "v1"}, ["x", ""]),
        ("gitParameter(name: 'P', branchFilter: 'origin/(rel-(?:1|2)[)]?)')", {"rel-1": "rel-1"}, ["rel-3", "a b"]),
        ("gitParameter(name: 'P', branchFilter: '.*/rel', defaultValue: 'x')", {"o/rel": "o/rel", "x": "x"}, ["o/y"]),
        ("gitParameter(name: 'P', type: 'PT_REVISION')", {"c0ffee": "c0ffee"}, ["main"]),
        ("gitParameter(name: 'P', type: 'PT_PULL_REQUEST')", {"12": "12"}, ["12; id"]),
    ],
)
def test_a_parameter_takes_only_what_it_declares(tmp_path, parameter, accepted, refused):
    expected = {**accepted, **dict.fromkeys(refused)}
    assert {given: value_of(tmp_path, parameter, given) for given in expected} == expected


def test_choices_that_only_a_controller_could_list_are_refused(tmp_path):
    cell = Cell(tmp_path).run("properties([parameters([extendedChoice(name: 'P', groovyScript: 'return [1]')])])")
    assert cell.result == "NOT_BUILT" and "groovyScript" in cell.reason


def test_a_person_is_asked_again_for_a_value_that_is_missing_or_not_offered(lab, server):
    tree = lab.new_directory("tree")
    (tree / "Jenkinsfile").write_text("properties([parameters([credentials(name: 'KEY', required: true)])])")
    refusal = server.ctl("run", "--tenant", "payments", "--dir", tree, "--file", "Jenkinsfile", code=1)
    assert '"KEY" is required' in refusal.stderr

    question = "extendedChoice(name: 'ON', type: 'PT_CHECKBOX', value: 'a,b', multiSelectDelimiter: '+')"
    run = pipelines.submit(server, f"echo '> ' + input(message: 'Where?', parameters: [{question}])")
    server.wait_for_output(run, b"Where?")
    wait_for(lambda: server.why(run)["code"] == "Input", "the question")
    assert "must be any of: a, b" in server.ctl("input", run, "--approve", "--param", "ON=a,c", code=1).stderr
    server.ctl("input", run, "--approve", "--param", "ON=a,b")
    assert server.finish(run)["result"] == "SUCCESS" and pipelines.said(server.log(run)) == ["a+b"]
