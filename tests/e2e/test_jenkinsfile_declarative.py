"""What each declarative directive means, against a stand-in for the cell."""
import pytest

from harness.interpreter import Cell, Refusal, declarative, stage

CONDITIONS = "always changed fixed regression aborted success unsuccessful unstable failure notBuilt cleanup".split()
POST = "post {\n" + "\n".join(f"{name} {{ echo '> {name}' }}" for name in reversed(CONDITIONS)) + "\n}"


@pytest.fixture
def cell(tmp_path):
    return Cell(tmp_path, {"pod.yaml": "spec: {containers: [{name: go}]}"}, {"box": {}, "arm": {"CPU": "arm"}})


def steps_of(cell):
    return " ".join(line[11:] for line in cell.log.splitlines() if line[:11] == "[Pipeline] " and line[11:].isalpha())


def test_directives_apply_in_jenkins_order(cell):
    cell.credentials = {"token": {"secret": "s3cret"}}
    shared = "options { timeout(5) }\nenvironment { A = 'a'\nT = credentials('token') }\npost { always { isUnix() } }\n"
    own = shared + "agent { label 'arm' }\ninput { message 'Go?' }\nwhen { expression { pwd() } }"
    cell.run(declarative(stage("s", "echo 'x'", own), shared + "agent any"))
    assert steps_of(cell) == (
        "node stage checkout withCredentials withEnv timeout "
        "stage timeout input node checkout pwd withCredentials withEnv echo isUnix stage isUnix"
    )


@pytest.mark.parametrize(
    "flag, steps",
    [
        ("", "timeout input node checkout"),
        ("beforeAgent", "timeout input"),
        ("beforeInput", "timeout"),
        ("beforeOptions", ""),
    ],
)
def test_when_can_be_moved_earlier_and_a_skipped_stage_has_no_post(cell, flag, steps):
    own = f"agent any\noptions {{ timeout(5) }}\ninput {{ message 'Go?' }}\n{POST}\n"
    cell.run(
        declarative(stage("s", "echo '> no'", own + f"when {{ {flag and flag + ' true'}\nbranch 'x' }}"), "agent none")
    )
    assert (steps_of(cell), cell.said, cell.stages) == (f"stage {steps}".strip(), [], {"s": "skipped"})


@pytest.mark.parametrize(
    "condition, holds",
    [
        ("branch 'RELEASE/*'", True),
        ("branch 'release'", False),
        ("branch '*'", False),
        ("branch '**/1.?'", True),
        ("branch 'release/[0-9].*'", False),
        ("branch pattern: 'release', comparator: 'REGEXP'", False),
        ("branch pattern: /release.\\d\\.\\d/, comparator: 'regexp'", True),
        ("buildingTag()", False),
        ("changeRequest target: 'main'", True),
        ("changeRequest target: 'ma*'", False),
        ("environment name: 'mode', value: 'FAST', ignoreCase: true", True),
        ("environment name: 'OWN', value: 'x'", False),
        ("equals expected: 3, actual: currentBuild.number", True),
        ("equals expected: '3', actual: currentBuild.number", False),
        ("expression { 'false' }", True),
        ("expression { return [] }", False),
        ("triggeredBy cause: 'UserIdCause', detail: 'bo'", False),
        ("triggeredBy 'UserIdCause'\nnot { triggeredBy 'TimerTrigger' }", True),
        ("anyOf { tag 'v*'; allOf { changeRequest(); not { isRestartedRun() } } }", True),
        ("changeRequest()\nbuildingTag()", False),
        ("changeset 'docs/**'", True),
        ("changeset '*.md'", False),
        ("changelog '.*\\\\[docs\\\\].*'", True),
        ("changelog 'nothing'", False),
    ],
)
def test_conditions(cell, condition, holds):
    variables = {"BRANCH_NAME": "release/1.2", "CHANGE_ID": "7", "CHANGE_TARGET": "main", "MODE": "fast"}
    changes = [{"message": "Explain [docs]\n\nMore.\n", "paths": [{"path": "docs/a.md"}]}]
    text = declarative(stage("s", "echo '> ran'", f"environment {{ OWN = 'x' }}\nwhen {{ {condition} }}"))
    cell.run(text, environment=variables, number=3, changes=changes)
    assert (cell.result, cell.said) == ("SUCCESS", ["ran"] * holds)


@pytest.mark.parametrize(
    "steps, previous, blocks",
    [
        ("echo ''", None, "changed success"),
        ("echo ''", "SUCCESS", "success"),
        ("echo ''", "UNSTABLE", "changed fixed success"),
        ("echo ''", "ABORTED", "changed success"),
        ("error 'x'", None, "changed unsuccessful failure"),
        ("error 'x'", "UNSTABLE", "changed regression unsuccessful failure"),
        ("unstable 'x'", "FAILURE", "changed unsuccessful unstable"),
        ("timeout(1) { sleep 61 }", "ABORTED", "aborted unsuccessful"),
        ("script { currentBuild.result = 'NOT_BUILT' }", "NOT_BUILT", "unsuccessful notBuilt"),
    ],
)
def test_post_blocks_run_in_their_own_order(cell, steps, previous, blocks):
    last = {"history": [{"number": 1, "result": previous}]} if previous else {}
    cell.run(declarative(stage("s", steps), "agent any\n" + POST), **last)
    assert cell.said == ["always", *blocks.split(), "cleanup"]


def test_an_error_in_post_counts_and_later_blocks_see_it(cell):
    show = 'echo "> ${currentBuild.result}"'
    post = f"post {{ always {{ {show}; error 'late' }}\nsuccess {{ echo '> no' }}\nfailure {{ {show} }} }}"
    cell.run(declarative(stage("a", "echo ''", post) + stage("b", "echo '> no'")))
    assert (cell.said, cell.reason, cell.stages) == (["SUCCESS", "FAILURE"], "late", {"a": "FAILURE", "b": "skipped"})


def test_a_stages_post_sees_its_own_warnings_and_not_another_branchs(cell):
    post = 'post { success { echo "> $STAGE_NAME good" }\nfailure { sleep 9; echo "> $STAGE_NAME bad" } }'
    warned = stage("a", "catchError(buildResult: 'SUCCESS', stageResult: 'FAILURE') { error 'x' }", post)
    cell.run(declarative(f"stage('both') {{ parallel {{ {warned} {stage('b', 'sleep 1', post)} }} }}"))
    assert (cell.said, cell.result) == (["b good", "a bad"], "SUCCESS")


@pytest.mark.parametrize(
    "steps, option, later",
    [
        ("script { currentBuild.result = 'FAILURE' }", "timestamps()", "SUCCESS"),
        ("unstable 'x'", "timestamps()", "SUCCESS"),
        ("unstable 'x'", "skipStagesAfterUnstable()", "skipped"),
        ("error 'x'", "timestamps()", "skipped"),
    ],
)
def test_only_an_error_skips_later_stages(cell, steps, option, later):
    inner = stage("c", "echo ''")
    cell.run(
        declarative(
            stage("a", steps) + f"stage('b') {{ parallel {{ {inner} }} }}", f"agent any\noptions {{ {option} }}"
        )
    )
    assert (cell.stages["b"], cell.stages["c"]) == (later, later)


def test_the_pipelines_post_runs_even_if_it_gets_no_node(cell):
    cell.run(
        declarative(stage("s", "echo '> no'"), "agent { label 'mac' }\npost { failure { echo '> told'; sh 'x' } }")
    )
    assert (cell.said, cell.reason) == (["told"], "no node has the label mac") and "sh needs a node" in cell.log


def test_fail_fast_aborts_the_other_stages(cell):
    post = 'post { aborted { echo "> $STAGE_NAME aborted" }\nfailure { echo "> $STAGE_NAME failed" } }'
    both = stage("a", "error 'x'", post) + stage("b", "sleep 9", post)
    cell.run(declarative(f"stage('p') {{ failFast true\nparallel {{ {both} }}\n{post} }}"))
    assert (cell.said, cell.result) == (["a failed", "b aborted", "p failed"], "FAILURE")
    ended = [(n["name"], n.get("parent"), n.get("parallel"), n["result"]) for n in cell.sent("stage") if "result" in n]
    assert ended == [("a", 1, True, "FAILURE"), ("b", 1, True, "ABORTED"), ("p", None, None, "FAILURE")]


def test_a_matrix_runs_each_cell_that_is_not_excluded(cell):
    text = """stage('m') { matrix {
        axes { axis { name 'ON'; values 'box', 'arm' }; axis { name 'V'; values 1, 2, 3 } }
        excludes { exclude { axis { name 'ON'; values 'arm' }; axis { name 'V'; notValues 2 } } }
        agent { label "$ON" }
        when { expression { V != '3' } }
        environment { TAG = "$ON-$V" }
        stages { stage('s') { steps { sh 'echo "> $TAG $CPU"' } } }
    } }"""
    cell.run(declarative(text, "agent none"))
    assert cell.said == ["box-1 ", "box-2 ", "arm-2 arm"]
    assert cell.stages["Matrix - ON = 'box', V = '3'"] == "skipped"


def test_environment_entries_refer_to_each_other_in_any_order(cell):
    top = """agent any
        parameters { string(name: 'SUFFIX', defaultValue: 'p') }
        environment {
            A = "${env.B}-$C-$SUFFIX-$UNKNOWN"
            B = 'b' + "${local}"
            C = sh(script: 'echo c', returnStdout: true).trim()
            CI = "$CI again"
            JOB_NAME = ''
        }"""
    inner = stage("s", "sh 'echo \"> $A, $CI, ${JOB_NAME-unset}\"'", 'environment { A = "$A!" }')
    cell.run("def local = 1\ndef C = 'shadowed'\n" + declarative(inner, top))
    assert cell.said == ["b1-c-p-null!, true again, unset"]


def test_entries_in_a_circle_are_an_error(cell):
    cell.run(declarative(stage("s", "echo ''"), 'agent any\nenvironment { A = "$B"\nB = "$A" }'))
    assert "A and B" in cell.reason and cell.result == "FAILURE"


def test_credentials_are_bound_by_their_kind(cell):
    cell.credentials = {
        "text": {"secret": "t0ken"},
        "login": {"username": "bo", "password": "pa55"},
        "file": {"file": "Zm9v"},
        "key": {"username": "git", "privateKey": "KEY", "passphrase": "phra5e"},
    }
    entries = "\n".join(f"{name.upper()} = credentials('{name}')" for name in cell.credentials)
    steps = "sh 'echo $TEXT $LOGIN $LOGIN_USR $LOGIN_PSW $KEY_USR $KEY_PSW $URL $(cat $FILE $KEY) >out'"
    steps += "\narchiveArtifacts 'out'"
    cell.run(declarative(stage("s", steps), f'agent any\nenvironment {{ URL = "x://$LOGIN"\n{entries} }}'))
    assert cell.artifacts["out"] == b"t0ken bo:pa55 bo pa55 git phra5e x://bo:pa55 fooKEY\n"
    assert not list(cell.directory.rglob("secret-*"))


@pytest.mark.parametrize(
    "option, own, places",
    [
        ("timestamps()", "", ["box/workspace/app", "arm/workspace/app"]),
        ("skipDefaultCheckout()", "", []),
        ("skipDefaultCheckout true", "options { skipDefaultCheckout false }", ["arm/workspace/app"]),
        ("checkoutToSubdirectory 'src'", "options { skipDefaultCheckout() }", ["box/workspace/app/src"]),
    ],
)
def test_each_agent_checks_out_unless_told_not_to(cell, option, own, places):
    inner = stage("s", 'echo "> ${env.GIT_BRANCH}"', own + "\nagent { label 'arm' }")
    cell.run(declarative(inner, f"agent any\noptions {{ {option} }}"))
    assert [asked["directory"] for asked in cell.sent("checkout")] == [f"{cell.directory}/{place}" for place in places]
    assert cell.said == ["origin/master" if places else "null"]


def test_tools_come_from_the_node_and_a_stage_may_replace_one(cell):
    cell.tools = {"M3": "/opt/m3", "j11": "/opt/j11", "j17": "/opt/j17"}
    show = "sh 'echo \"> $JAVA_HOME $M2_HOME ${PATH%%:*}\"'"
    stages = stage("a", show) + stage("b", show, "tools { jdk 'j17' }") + stage("c", show, "tools { go '1.22' }")
    cell.run(declarative(stages, "agent any\ntools { jdk 'j11'; maven 'M3' }"))
    assert cell.said == ["/opt/j11 /opt/m3 /opt/m3/bin", "/opt/j17 /opt/m3 /opt/j17/bin"]
    assert 'no tool named "1.22"' in cell.reason and "spec.tools" in cell.reason


def test_an_inputs_answers_become_variables(cell):
    cell.on_input = lambda _: {"user": "bo", "approved": True, "values": {"TO": "live"}}
    asking = """input { message "Ship $what?"; submitter 'bo, cy'; submitterParameter 'BY'
                        parameters { choice(name: 'TO', choices: ['test', 'live']); booleanParam(name: 'DRY') } }"""
    stages = stage("a", "script { what = 'later' }") + stage("b", 'echo "> $TO $DRY $BY"', asking)
    cell.run("what = 'it'\n" + declarative(stages))
    assert cell.said == ["live false bo"]
    assert (cell.sent("input")[0]["message"], cell.sent("input")[0]["submitters"]) == ("Ship it?", ["bo", "cy"])


def test_one_build_at_a_time_holds_a_lock_around_everything(cell):
    cell.run(
        declarative(stage("s", "error 'x'"), "agent any\noptions { disableConcurrentBuilds(abortPrevious: true) }")
    )
    requests = [message for message in cell.messages if "id" in message]
    assert (requests[0]["resource"], requests[0]["supersede"], requests[-1]["op"]) == ("job:app", True, "unlock")


@pytest.mark.parametrize(
    "agent, has_clouds, asked, commands",
    [
        ("docker 'go:1'", True, {"image": "go:1"}, []),
        (
            "docker { image 'go:1'; registryUrl 'https://r.example.com/v2'; registryCredentialsId 'hub' }",
            True,
            {"image": "r.example.com/go:1", "registryCredential": "hub"},
            [],
        ),
        ("docker 'go:1'", False, {}, ["image inspect", "run -t"]),
        ("docker { image 'go:1'; args '-u root'; label 'arm' }", True, {"label": "arm"}, ["image inspect", "run -t"]),
        ("dockerfile { filename 'pod.yaml' }", True, {}, ["build -t", "image inspect", "run -t"]),
        ("node { label 'arm'; customWorkspace 'w' }", True, {"label": "arm", "workspace": "w"}, []),
        (
            "kubernetes { yamlFile 'pod.yaml'; inheritFrom 'a b'; cloud 'east'; defaultContainer 'go' }",
            True,
            {
                "pod": {
                    "inheritFrom": ["a", "b"],
                    "cloud": "east",
                    "layers": [{"spec": {"containers": [{"name": "go"}]}}],
                }
            },
            [],
        ),
    ],
)
def test_what_each_agent_asks_for(cell, agent, has_clouds, asked, commands):
    cell.on_exec = lambda _: {"status": 0, "output": "abcdef012345"}
    cell.run(declarative(stage("s", 'echo "> ${env.INSIDE}"'), f"agent {{ {agent} }}"), hasClouds=has_clouds)
    assert {key: value for key, value in cell.sent("node")[0].items() if key not in ("op", "id")} == asked
    ran = [" ".join(each["script"].partition("docker ")[2].split()[:2]) for each in cell.sent("exec")]
    assert ran == commands + ["stop -t"] * bool(commands)
    assert cell.said == ["abcdef012345" if commands else "go" if "pod" in asked else "null"]
    assert cell.sent("checkout")[0]["node"].startswith("node-")


def test_a_container_for_each_stage_shares_one_node(cell):
    cell.on_exec = lambda _: {"status": 0, "output": "abcdef012345"}
    top = "agent { docker 'go:1' }\noptions { newContainerPerStage() }"
    cell.run(declarative(stage("a", "echo ''") + stage("b", "echo ''"), top), hasClouds=True)
    assert (len(cell.sent("node")), len(cell.sent("enter")), cell.result) == (1, 2, "SUCCESS")


def test_an_agents_retries_are_for_a_lost_node(cell):
    def lose(request):
        raise Refusal("box went away", lost=True)

    cell.on_exec = lose
    cell.run(declarative(stage("s", "sh 'make'"), "agent { node { label 'box'; retries 2 } }"))
    assert (len(cell.sent("node")), cell.reason) == (2, "box went away")
