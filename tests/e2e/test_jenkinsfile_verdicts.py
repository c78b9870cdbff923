"""Jenkinsfiles in which a wrong value, or something dropped in silence, would let a build pass."""
import pytest

from harness.interpreter import Cell, declarative, stage
from harness.jobs import output, store
from harness.forges import runs_of
from harness.pipelines import said

SKIP = "booleanParam(name: 'SKIP', defaultValue: false)"
COMPUTED = "string(name: 'JOB', defaultValue: env.JOB_NAME)"


@pytest.fixture
def cell(tmp_path):
    return Cell(tmp_path)


def with_parameters(*lines):
    return declarative(stage("a", "echo 'a'"), "agent none\nparameters {\n" + "\n".join(lines) + "\n}")


def library(**variables):
    return lambda request: {"vars": variables, "resources": {}}


@pytest.mark.parametrize(
    "declaration",
    [
        with_parameters(SKIP, COMPUTED),
        "properties([parameters([booleanParam(name: 'SKIP', defaultValue: env.CI == 'true')])])",
        "def all = [[$class: 'BooleanParameterDefinition', name: 'SKIP']]; properties([parameters(all)])",
        "standard()",
    ],
    ids=["beside-computed", "computed", "class", "library"],
)
def test_false_is_false_before_its_declaration(cell, declaration):
    cell.on_library = library(standard=f"def call() {{ {with_parameters(SKIP)} }}")
    libraries = ["common"] if declaration == "standard()" else []
    cell.run(
        f"echo \"> ${{params.SKIP ? 'skip' : 'test'}}\"\n{declaration}", params={"SKIP": "false"}, libraries=libraries
    )
    assert (cell.result, cell.said) == ("SUCCESS", ["test"])


def test_a_library_that_a_step_loads_tells_of_its_booleans(cell):
    cell.on_library = library(standard=f'def call(c) {{ echo "> ${{c.skip == false}}"\n{with_parameters(SKIP)} }}')
    assert cell.run("library 'common'; standard(skip: params.SKIP)", params={"SKIP": "false"}).said == ["true"]


def test_a_written_default_is_there_beside_a_computed_one(cell):
    declaration = with_parameters(COMPUTED, "booleanParam(name: 'RUN', defaultValue: true)")
    cell.run(f'echo "> $params.RUN"\n{declaration}\necho "> $params"')
    assert cell.said == ["true", "[JOB:app, RUN:true]"]


def test_a_job_s_saved_defaults_are_there_before_the_declaration(server):
    script = """
        echo "> $params.RUN $params.KEY"
        def yes = true
        properties([parameters([booleanParam(name: 'RUN', defaultValue: yes),
                                password(name: 'KEY', defaultValue: "k3y$yes")])])
    """
    store(server, "app", script)
    assert [output(server) for _ in range(2)] == [["null null"], ["true null"]]


def test_the_causes_tell_of_the_upstream_build(cell):
    cell.run(
        """def cause = currentBuild.getBuildCauses()[0]
           echo "> $cause.upstreamProject ${cause.upstreamBuild + 1}"
           currentBuild.upstreamBuilds.each { echo "> $it.projectName $it.fullProjectName $it.number" }""",
        job="pay/app",
        cause="UpstreamCause",
        user="lib/main #3",
    )
    assert cell.said == ["lib/main 4", "main pay/lib/main 3"]


def test_a_started_build_and_its_retry_know_their_upstream(server):
    store(
        server,
        "app",
        'echo "> ${currentBuild.upstreamBuilds*.fullProjectName} ${currentBuild.buildCauses*.upstreamBuild}"',
    )
    store(server, "lib", "build 'app'")
    output(server, "lib")
    (run,) = [run["id"] for run in runs_of(server) if run.get("upstream")]
    assert said(server.log(run)) == ["[payments/lib] [1]"]
    assert said(server.ctl("retry", run, "--follow").stdout) == ["[payments/lib] [null, 1]"]


def test_a_retry_also_has_the_first_run_s_cause(cell):
    cell.run(
        """echo "> ${currentBuild.buildCauses*.shortDescription}"
           echo "> ${currentBuild.getBuildCauses('hudson.triggers.TimerTrigger$TimerTriggerCause').size()}" """,
        retriedCause="TimerTriggerCause",
    )
    assert cell.said == ["[Started by user ana, Started by timer]", "1"]


def test_read_yaml_has_the_scalars_of_jenkins(cell):
    cell.run(
        """def read = { readYaml(text: "[$it]") }
           assert read('no, No, OFF, off, yes, ON, true') == [false] * 4 + [true] * 3
           assert read('1_000, +1, 010, -0x1F, 0b11, 0, -0') == [1000, 1, 8, -31, 3, 0, 0]
           assert read('.5, -.5, 1e3, 1_0.5, 09.5, 0.0') == [0.5, -0.5, 1000, 10.5, 9.5, 0]
           def texts = ['y', 'oN', '08', '1.2.3', '1e3x', '.', '-', '_1', '0x', '0x1.8', '0X1e', '1e999', '2020-01-02']
           assert read(texts.join(', ').replace(' -,', ' "-",')) == texts
           assert read('"no", !!str off') == ['no', 'off']
           def m = readYaml(text: '{17: a, "17": b, on: c, "on": d, ~: e, x: &x {1.5: f}, y: {<<: *x}}')
           assert [m[17], m['17'], m[true], m.on, m[null], m.y[1.5d]] == ['a', 'b', 'c', 'd', 'e', 'f']
           assert readYaml(text: writeYaml(data: m, returnText: true)) == m"""
    )
    assert cell.result == "SUCCESS", cell.reason


def test_read_json_gives_the_objects_of_jenkins(cell):
    cell.run(
        """def text = '{"n":null,"tags":["a",{"b":1}]}'
           def doc = readJSON(text: text), plain = readJSON(text: text, returnPojo: true)
           assert doc.n != null && doc.n && doc.n.equals(null) && doc.absent == null && plain.n == null
           assert doc.toString() == text && String.valueOf(doc.tags) == '["a",{"b":1}]'
           assert "$doc" == '[n:null, tags:[a, [b:1]]]' && plain.toString() == "$doc"
           assert writeJSON(json: doc, returnText: true) == text"""
    )
    assert cell.result == "SUCCESS", cell.reason


@pytest.mark.parametrize(
    "step, content",
    [("readProperties", "failed=3".encode("utf-16")), ("readYaml", "a: 1".encode("utf-16-le")), ("readJSON", b"{}\0{")],
    ids=["properties", "yaml", "json"],
)
def test_a_file_is_not_cut_at_a_nul(cell, tmp_path, step, content):
    (tmp_path / "data").write_bytes(content)
    cell.run(f"node {{ {step} file: '{tmp_path}/data' }}")
    assert cell.result == "FAILURE" and "save it as UTF-8" in cell.reason


def test_a_cause_s_text_tells_a_timeout_from_a_rejection(cell):
    cell.on_input = lambda request: {"user": "bo", "approved": False}
    cell.run(
        """for (body in [{ timeout(1) { sleep 99 } }, { input 'Ship?' }]) {
               try { body() } catch (e) { echo "> ${e.causes[0].toString().findAll('ExceededTimeout|Rejection')}" }
           }"""
    )
    assert cell.said == ["[ExceededTimeout]", "[Rejection]"]


def test_null_is_an_empty_parameter_of_another_build(cell):
    cell.on_build = lambda request: {"job": "b", "number": 1, "result": "SUCCESS"}
    cell.run("build job: 'b', parameters: [string(name: 'ONLY', value: env.UNSET)]")
    assert cell.sent("build")[0]["params"] == {"ONLY": ""}


def matrix(*excludes):
    axes = "axes { axis { name 'OS'; values 'linux', 'mac' }\naxis { name 'JDK'; values 17, 21 } }"
    listed = "\n".join(f"exclude {{ {each} }}" for each in excludes)
    return declarative(
        f"stage('m') {{ matrix {{ {axes}\nexcludes {{ {listed} }}\nstages {{ {stage('a', 'echo OS')} }} }} }}"
    )


ONLY_21 = "axis { name 'JDK'; values 21 }\n"
REFUSED = {
    "misspelt-axis": (matrix(ONLY_21 + "axis { name 'Os'; notValues 'linux' }"), "has no axis Os with"),
    "misspelt-value": (matrix(ONLY_21 + "axis { name 'OS'; notValues 'Linux' }"), "has no axis OS with"),
    "no-cell": (matrix(ONLY_21, "axis { name 'JDK'; values 17 }"), "every cell of the matrix is excluded"),
    "tool-alone": ("node { checkStyle(pattern: 'a.xml') }", '"checkStyle" is not a step'),
    "tool-in-script": (declarative(stage("a", "script { if (true) { spotBugs() } }")), '"spotBugs" is not a step'),
    "option-alone": ("disableConcurrentBuilds()", '"disableConcurrentBuilds" is not a step'),
    "in-function": ("def f() { parameters([]); 1 }; f()", '"parameters" is not a step'),
    "library-template": ('@Library("common@${BRANCH_NAME}") _', "must be written out"),
    "library-sum": ("@Library(value = 'common@' + 'v2') _", "must be written out"),
    "result-list": ("catchError(buildResult: ['FAILURE']) { error 'x' }", "buildResult must be"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_would_do_nothing_is_refused(cell, case):
    text, words = REFUSED[case]
    cell.on_library = library()
    assert cell.run(text).result == "NOT_BUILT" and words in cell.reason


def test_an_argument_may_be_made_away_from_its_step(cell):
    cell.on_library = library()
    cell.run(
        """@Library(value = ['common'], changelog = false) _
           def flag(name) { if (name) { booleanParam(name: name) } }
           def texts = ['A'].collect { string(name: it) }
           properties([parameters(texts + flag('B') + evaluate("text(name: 'C')"))])
           echo "> ${params.keySet()}" """
    )
    assert cell.said == ["[A, B, C]"]


FAILING = {
    "lack-in-branch": ("try { parallel a: { null.x }, b: { 5.trim() } } catch (e) {}", "is not supported"),
    "lack-in-post": (
        declarative(
            stage("a", "error 'x'", "options { catchError(buildResult: 'SUCCESS') }\npost { always { echo 5.trim() } }")
        ),
        "is not supported",
    ),
    "result-boolean": ("def result = true; catchError(buildResult: result) { error 'x' }", "buildResult must be"),
    "no-submitter": ("def none = ''; input message: 'Ship?', submitter: \"$none,$none\"", "names nobody"),
}


@pytest.mark.parametrize("case", FAILING)
def test_what_cannot_be_done_fails(cell, case):
    text, words = FAILING[case]
    assert cell.run(text).result == "FAILURE" and words in cell.reason


def test_another_version_of_a_loaded_library_is_not_dropped(cell):
    cell.on_library = lambda request: {"vars": {"f": f"// {request.get('version', 'main')}"}, "resources": {}}
    cell.run("library 'common'; library 'common@main'; echo '> same'; library 'common@v2'", libraries=["common"])
    assert (cell.result, cell.said) == ("FAILURE", ["same"]) and "another version" in cell.reason
