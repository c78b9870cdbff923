"""Shared libraries' classes, what a run checks of a library before it starts, and lint."""
import json

import pytest

from harness import pipelines
from harness.git import GitServer, write_files
from harness.interpreter import Cell, declarative, stage
from harness.lab import VARROACTL
from harness.pipelines import said

ESCAPE = "'ls'.execute()"
FILES = {
    "src/acme/Tool.groovy": """
        package acme
        import acme.util.*
        import static acme.util.Words.shout as loud
        abstract class Tool implements Serializable {
            protected final script
            Tool(script) { this.script = script }
            abstract String getName()
            def say(words) { script.echo "> $name ${loud(words)} ${Level.HIGH}" }
            def unused() { ESCAPE }
        }""",
    "src/acme/Make.groovy": """
        package acme
        class Make extends Tool {
            String name = 'make'
            Make(script) { super(script) }
            def build(Map given = [:]) {
                script.node {
                    script.withEnv(["GOAL=${given.goal}"]) {
                        say script.sh(script: 'echo $GOAL', returnStdout: true).trim()
                    }
                }
                script.greet script.env.JOB_NAME
                script.currentBuild.description = name
                println 'for the controller alone'
                sleep 1500
            }
            def fail() { throw new Failure(3) }
            def careless() { echo 'not a method of this class' }
            static String version() { 'v1' }
        }
        class Failure extends Exception {
            int code
            Failure(int code) { this.code = code }
            String getMessage() { "code $code" }
        }""",
    "src/acme/util/Words.groovy": "package acme.util\nclass Words { static shout(s) { s.toUpperCase() } }",
    "src/acme/util/Level.groovy": "package acme.util\nenum Level { LOW, HIGH }",
    "src/acme/Helpers.groovy": """
        package acme
        def count() { n = (binding.hasVariable('n') ? n : 0) + 1; echo "> $n" }
        static twice(x) { 2 * x }
        return this""",
    "src/acme/Spec.groovy": """
        package acme
        class Spec { def targets = []; def target(name) { targets << name }; def git(url, more) { targets << url } }""",
    "src/acme/Broken.groovy": "package acme\nclass Broken { def (",
    "src/acme/Risky.groovy": "package acme\nclass Risky { Process left; def safe() { 'safe' }; def go() { ESCAPE } }",
    "src/acme/Callable.groovy": "package acme\nclass Callable { def call() { ESCAPE } }",
    "vars/greet.groovy": """
        @groovy.transform.Field def NAME = getClass().getName()
        def call(who) { mine = 'vars'; echo "> $NAME $who" }
        def risky() { new acme.Risky().go() }""",
    "vars/project.groovy": """
        def call(Closure body) {
            def spec = new acme.Spec()
            body.delegate = spec
            body.resolveStrategy = Closure.DELEGATE_FIRST
            body()
            echo "> ${spec.targets}"
        }""",
    "vars/settings.groovy": "class settings implements Serializable { String region = 'north' }",
    "vars/stray.groovy": "ESCAPE\ndef call() { echo '> stray' }",
}
FILES = {path: text.replace("ESCAPE", ESCAPE) for path, text in FILES.items()}


def run(tmp_path, text):
    answer = {"vars": {}, "src": {}, "resources": {}}
    for path, source in FILES.items():
        folder, rest = path.split("/", 1)
        answer[folder][rest.removesuffix(".groovy")] = source
    return Cell(tmp_path, on_library=lambda request: answer).run(text)


def test_classes_call_steps_on_a_script(tmp_path):
    cell = run(
        tmp_path,
        """
        @Library('common') import acme.*
        mine = 'Jenkinsfile'
        def make = new Make(this)
        make.build goal: 'all'
        echo "> $mine ${currentBuild.description} ${make instanceof Tool} ${new Risky().safe()}"
        def a = new Helpers(), b = new acme.Helpers()
        a.count(); a.count(); b.count()
        settings.region += Helpers.twice(2)
        echo "> ${settings.region}"
        project { target 'x'; git 'y', 1 }
        stray()
        try { make.careless() } catch (MissingMethodException e) { echo '> missing' }
        try { make.fail() } catch (Failure e) { echo "> ${e.code}"; throw e }
        """,
    )
    assert cell.said == [
        *("make ALL HIGH", "greet app", "Jenkinsfile make true safe"),
        *("1", "2", "1", "north4", "[x, y]", "stray", "missing", "3"),
    ]
    assert cell.result == "FAILURE" and cell.reason.startswith("acme.Failure: code 3 (common/src/acme/Make.groovy:")
    assert [request["ms"] for request in cell.sent("sleep")] == [1500] and "controller" not in cell.log


def test_the_step_gives_a_librarys_classes(tmp_path):
    text = """
        def acme = library('common').acme
        acme.Make.new(this).say acme.Make.version()
        echo "> ${acme.util.Level.LOW}"
        acme.Absent.new()
    """
    cell = run(tmp_path, text)
    assert cell.said == ["make V1 HIGH", "LOW"] and "has the class acme.Absent" in cell.reason


@pytest.mark.parametrize(
    "last, words",
    [
        ("script { greet.risky() }", 'common/src/acme/Risky.groovy:2:68: the method "execute"'),
        ("script { new acme.Make(this).unused() }", "common/src/acme/Tool.groovy:10"),
        ("script { acme.Broken.anything() }", "common/src/acme/Broken.groovy:2"),
        ("script { greet.absent() }", 'common/vars/greet.groovy has no method "absent"'),
        ("script { new acme.Make(this).biuld() }", 'did you mean "build"'),
        ("script { def tool = new acme.Callable(); tool() }", "common/src/acme/Callable.groovy:2"),
        ("later(this)", 'sh has no argument "scrpit"'),
    ],
    ids=["through-vars", "inherited", "syntax", "no-function", "no-method", "call", "step-on-script"],
)
def test_what_is_reached_is_refused_before_the_first_stage(tmp_path, last, words):
    body = declarative(stage("a", "echo '> ran'"), "agent none\npost { always { %s } }" % last)
    cell = run(tmp_path, "@Library('common') _\ndef later(script) { script.sh scrpit: 'x' }\n" + body)
    assert (cell.result, cell.said) == ("NOT_BUILT", []) and words in cell.reason


def test_what_only_a_run_can_find_is_refused_then(tmp_path):
    cell = run(tmp_path, "library 'common'\necho '> ran'\ngreet.risky()")
    assert (cell.result, cell.said) == ("FAILURE", []) and "Risky.groovy:2" in cell.reason
    cell = run(tmp_path, "def acme = library('common').acme\necho '> ran'\nacme.Risky.new().go()")
    assert (cell.result, cell.said) == ("FAILURE", []) and "Risky.groovy:2" in cell.reason
    text = """@Library('common') _\necho '> ran'\ntry { new acme.Risky()."${'go'}"() } catch (Throwable t) { }"""
    cell = run(tmp_path, text)
    assert (cell.result, cell.said) == ("FAILURE", ["ran"]) and "Risky.groovy:2" in cell.reason


def test_lint_with_libraries_on_this_machine(lab):
    write_files(lab.directory / "common", {**FILES, "vars/notes.txt": "not Groovy"})
    (lab.directory / "common/src/acme/Binary.groovy").write_bytes(b"\0\1\2")
    write_files(lab.directory / "more", {"vars/extra.groovy": "\ufeffdef call() {\r\n  greet 'a'\r\n}\r\n"})

    def lint(text, *words, code=0):
        return lab.run(VARROACTL, "lint", "jenkinsfile", "--file", "-", *words, stdin=text, code=code)

    both = ("--library", "common=common", "--library", "more=more")
    assert lint("extra(); new acme.Make(this).build()", *both).stdout == "- is valid.\n"
    assert "more/vars/extra.groovy:2:3: error" in lint("extra()", *both[2:], code=1).stdout
    assert "common/src/acme/Risky.groovy:2:68: error" in lint("greet.risky()", *both, code=1).stdout
    assert '"gerte"' in lint("@Library('Common') _\ngerte()", *both, code=1).stdout
    assert '"other" is not at hand' in lint("@Library('other') _\ngerte()", *both).stdout
    assert "but nothing here uses this code" in lint(f"def f() {{ {ESCAPE} }}").stdout
    lint("import static java.sql.Types.*\ndef unused() { VARCHAR }")
    assert "may come from the import" in lint("import static java.sql.Types.*\necho VARCHAR", code=1).stdout
    assert "already declared" in lint("def f(a) { def a }", code=1).stdout
    lint("@Library('other') import org.x.Tool\nnew Tool(this).anything(Tool.KIND)")
    lint("@Library('other') _\nclass Own extends Base { }\nHelper.init(new Own(), new Plain())")
    lint("@Library('other') _\nclass Own extends Thread { }\nnew Own()", code=1)
    lint("@Library('other') import java.sql.Date\nnew Date(1)", code=1)
    assert "NAME=DIR" in lint("", "--library", "common", code=2).stderr
    assert "neither vars nor src" in lint("", "--library", "a=absent", code=1).stderr

    items = json.loads(lab.run(VARROACTL, "lint", "library", "--dir", "common", "-o", "json", code=1).stdout)["items"]
    assert {item["path"] for item in items} == {*FILES, "src/acme/Binary.groovy"}
    refused = {item["path"].split("/")[-1]: item["errors"] for item in items if not item["accepted"]}
    assert sorted(refused) == [f"{name}.groovy" for name in ("Binary", "Broken", "Callable", "Risky", "Tool", "stray")]
    assert [(error["line"], error["column"]) for error in refused["Risky.groovy"]] == [(2, 23), (2, 68)]
    assert all(item["errors"] == [] for item in items if item["accepted"])


def test_a_teams_libraries_in_a_run_and_in_lint(lab, server):
    host = GitServer(lab)
    common = host.add("common", {f"ci/{path}": text for path, text in FILES.items()})
    common.git("tag", "v1")
    common.commit({"ci/vars/newer.groovy": "def call() { }"})
    server.ctl("library", "create", "payments/my-lib", "--repo", common.url, "--path", "ci")
    always = host.add("always", {"vars/always.groovy": "def call() { }"})
    server.ctl("library", "create", "payments/always", "--repo", always.url, "--implicit")
    assert said(pipelines.run(server, "@Library('my-lib') _\nnew acme.Make(this).say 'a'").stdout) == ["make A HIGH"]
    # The cell has it at hand now, but only for that commit.
    common.commit({"ci/src/acme/util/Level.groovy": "package acme.util\nclass Level { static HIGH = 9 }"})
    for _ in range(2):
        assert said(pipelines.run(server, "@Library('my-lib') _\nnew acme.Make(this).say 'a'").stdout) == ["make A 9"]

    def lint(text, code=0):
        return server.ctl("lint", "jenkinsfile", "--file", "-", "--tenant", "payments", stdin=text, code=code)

    assert lint("@Library('My_Lib') _\nalways(); newer()").stdout == "- is valid.\n"
    assert '"newer"' in lint("@Library('my-lib@v1') _\nnewer()", code=1).stdout
    assert '"greet"' in lint("greet 'a'", code=1).stdout
    assert "my-lib/src/acme/Risky.groovy:2" in lint("library 'my-lib'\ngreet.risky()", code=1).stdout
    assert 'no branch, tag or ref "v9"' in lint("@Library('my-lib@v9') _", code=1).stderr
    assert "varroactl library create payments/absent" in lint("@Library('absent') _", code=1).stderr
