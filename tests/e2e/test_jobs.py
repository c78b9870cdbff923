"""Pipelines by name: their jobs, schedules, libraries, and one starting another."""
import signal
from pathlib import Path

import pytest

from harness import pipelines
from harness.forges import runs_of
from harness.git import GitServer
from harness.jobs import create, output, restart_days_later, start, status, store
from harness.lab import wait_for
from harness.pipelines import said
from harness.server import manifest


@pytest.fixture
def host(lab):
    return GitServer(lab)


def test_jobs_share_no_numbers_workspace_or_history(server, host):
    server.add_inbound_runner("box")
    text = """
        node { sh 'echo "> $BUILD_NUMBER $(ls | wc -l)"; touch left' }
        echo "> ${currentBuild.previousBuild?.number}"
    """
    app = create(server, host, text)
    for branch in ("v1", "a/b", "a-b", "PR-1"):
        app.git("branch", branch)
    app.git("tag", "v1", "main")
    assert output(server, "app", "--ref", "main") == ["1 0", "null"]
    for ref in ("v1", "refs/tags/v1", "a/b", "a-b", "PR-1"):
        assert output(server, "app", "--ref", ref) == ["1 0", "null"], ref
    assert said(pipelines.run(server, text).stdout) == ["1 0", "null"]
    assert 'no branch or tag "absent"' in server.ctl("run", "payments/app", "--ref", "absent", code=1).stderr

    server.ctl("delete", "pipeline", "app", "--tenant", "payments")
    server.restart(signal.SIGKILL)
    server.ctl("pipeline", "create", "payments/app", "--repo", app.url)
    number, previous = output(server)
    assert (number.split()[0], previous) == ("2", "1")  # the workspace may have gone with the Pipeline


def test_a_start_delay_has_the_checkout_and_the_wait_for_a_node(server, host, gate):
    create(server, host, f"node {{ sh '''{gate.wait}''' }}")
    run = start(server)
    wait_for(lambda: server.why(run)["code"] == "NoRunners", "the wait")
    before = server.run_state(run)["startDelay"]
    server.add_inbound_runner("box")
    server.wait_for_output(run, b"+ ")
    during = server.run_state(run)["startDelay"]
    assert before["checkoutMs"] > 0 and during["queueMs"] > before["queueMs"]
    gate.open()
    assert server.finish(run)["startDelay"]["queueMs"] == during["queueMs"]


def test_changes_and_a_retry_of_the_same_commit(server, host):
    text = """
        for (set in currentBuild.changeSets) {
            for (entry in set) echo "> ${entry.author}: ${entry.msg} ${entry.affectedPaths}"
            echo "> ${set.items.length} ${set.items[-1].affectedFiles.collect { it.editType.name }}"
        }
        echo "> ${readTrusted('Jenkinsfile').size() > 0}"
    """
    app = create(server, host, text)
    assert output(server) == ["Test: Change [Jenkinsfile]", "1 [add]", "true"]
    app.commit({"a b": "1", "A": "2"}, "First\n\nwith a body")
    app.commit({}, "Empty")
    built = app.commit({"A": None}, "Zweiter ü")
    assert output(server) == ["Test: First [A, a b]", "Test: Empty []", "Test: Zweiter ü [A]", "3 [delete]", "true"]
    app.commit({"Jenkinsfile": "error 'later'"})
    again = server.finish(server.ctl("retry", runs_of(server)[-1]["id"]).stdout.strip())
    assert (again["number"], again["result"], again["repositories"][0]["commit"]) == (3, "SUCCESS", built)


def test_parameters_are_those_of_the_commit(server, host):
    text = "properties([parameters([choice(name: 'TO', choices: %s), password(name: 'PIN', defaultValue: '4711')])])"
    app = create(server, host, text % "['dev']" + '\necho "> $params.TO"')
    assert output(server) == ["dev"]
    assert status(server)["parameters"] == [
        {"name": "TO", "type": "choice", "default": "dev", "choices": ["dev"]},
        {"name": "PIN", "type": "password"},
    ]
    assert "must be one of: dev" in server.ctl("run", "payments/app", "--param", "TO=live", code=1).stderr
    assert len(runs_of(server)) == 1
    app.commit({"Jenkinsfile": text % "['dev', 'live']" + '\necho "> $params.TO"'})
    assert output(server, "app", "--param", "TO=live", "--param", "PIN=1234") == ["live"]
    assert [run["parameters"] for run in runs_of(server)] == [{"TO": "dev"}, {"TO": "live"}]

    store(server, "stored", "properties([parameters([booleanParam(name: 'DRY')])])")
    assert status(server, "stored")["parameters"] == [{"name": "DRY", "type": "boolean", "default": "false"}]
    assert 'did you mean "DRY"' in server.ctl("run", "payments/stored", "--param", "DYR=true", code=1).stderr


def test_what_is_wrong_with_a_pipeline_is_said(server):
    source = {"url": "git://127.0.0.1:1/app"}
    for spec, message in [
        ({"source": source, "script": "echo 'a'"}, "either source or script"),
        ({"source": {**source, "path": "../Jenkinsfile"}}, "inside the repository"),
        ({"source": source, "triggers": {"cron": "H 24 * * *"}}, "within 0-23"),
        ({"script": "echo 'a'", "triggers": {"pollSCM": "@daily"}}, "with a source"),
    ]:
        assert message in server.apply(manifest("Pipeline", "app", "team-payments", spec=spec), code=1).stderr
    developer = server.token("developer", tenant="payments")
    server.apply(manifest("Pipeline", "app", "team-search", spec={"source": source}), token=developer, code=1)
    for spec, reason, refusal in [
        ({"script": "ehco 'a'"}, "Refused", None),
        ({"source": {**source, "credentialRef": "absent"}}, "BadCredential", 'no Secret "absent"'),
        ({"source": source, "paused": True}, "Paused", "is paused"),
    ]:
        server.apply(manifest("Pipeline", "app", "team-payments", spec=spec), token=developer)
        assert status(server)["conditions"][0]["reason"] == reason
        assert not refusal or refusal in server.ctl("run", "payments/app", code=1).stderr
    assert "has no Pipeline" in server.ctl("run", "search/app", code=1).stderr


def test_a_build_stays_queued_behind_its_job(server):
    store(server, "app", "properties([disableConcurrentBuilds()]); input 'Go on?'")
    store(server, "other", "echo 'free'")
    first = start(server)
    wait_for(lambda: server.why(first)["code"] == "Input", "the first build")
    second, third = start(server), start(server)
    assert server.finish(start(server, "other"))["result"] == "SUCCESS"
    server.restart(signal.SIGKILL)
    assert server.run_state(second)["state"] == "QUEUED" and "#1 has not finished" in server.why(third)["message"]
    server.ctl("input", first, "--approve")
    wait_for(lambda: server.why(second)["code"] == "Input", "the second build")
    assert server.why(third)["code"] == "Concurrency"
    server.ctl("delete", "pipeline", "app", "--tenant", "payments")
    assert server.finish(third)["reason"] == "its Pipeline was deleted"
    server.ctl("delete", "team", "payments")
    assert server.finish(second)["state"] == "FINISHED"


def test_the_discarder_keeps_the_newest_and_the_last_success(serve):
    server = serve("--heartbeat", "1s")
    server.add_inbound_runner("box")
    text = """
        properties([buildDiscarder(logRotator(numToKeepStr: '2', artifactNumToKeepStr: '1'))])
        node { writeFile file: 'out', text: 'x'; archiveArtifacts 'out' }
        if (currentBuild.number > 2) error 'broken'
    """
    store(server, "app", text)
    for _ in range(5):
        server.finish(start(server))

    def kept():
        return [(run["number"], "artifacts" in run) for run in runs_of(server)]

    wait_for(lambda: kept() == [(2, True), (4, False), (5, True)], kept)
    assert server.api("GET", f"/api/v1/runs/{runs_of(server)[1]['id']}/artifacts")["items"] == []


def test_times_missed_while_down_fire_once(server, host):
    def builds():
        return sorted((run["job"], run["cause"]) for run in runs_of(server) if run["cause"] != "Manual")

    store(server, "nightly", "echo 'a'", triggers={"cron": "@yearly"})
    store(server, "paused", "echo 'a'", triggers={"cron": "@yearly"}, paused=True)
    timed = create(server, host, "properties([pipelineTriggers([cron('@yearly')])])", name="timed")
    polled = create(server, host, "properties([pipelineTriggers([pollSCM('@yearly')])])", name="polled")
    create(server, host, "echo 'a'", "--poll", "@yearly", name="scanned")
    timed.git("branch", "side")
    timed.git("tag", "v1")
    for words in (["timed"], ["timed", "--ref", "side"], ["timed", "--ref", "v1"], ["polled"]):
        output(server, *words)
    polled.commit({"a": "1"})
    due = status(server, "nightly")["nextCronAt"]

    restart_days_later(server, 1200)
    expected = [("nightly", "Cron"), ("polled", "Poll"), ("scanned", "Poll"), ("timed", "Cron"), ("timed/side", "Cron")]
    wait_for(lambda: builds() == expected, builds)
    assert status(server, "nightly")["nextCronAt"] == due

    timed.commit({"Jenkinsfile": "echo 'no trigger now'"})
    output(server, "timed")
    assert "nextCronAt" not in status(server, "timed")
    server.restart()
    output(server, "nightly")
    assert builds() == expected


def test_a_poll_builds_what_is_new(server, host):
    app = create(server, host, "echo 'a'", "--tags", "v*")

    def poll():
        return sorted(
            server.finish(run)["job"] for run in server.ctl("pipeline", "poll", "payments/app").stdout.split()
        )

    app.git("branch", "old")
    assert (poll(), poll()) == (["app"], [])
    app.commit({"a": "1"})
    for words in (["branch", "new"], ["tag", "-am", "One", "v1"], ["tag", "other"]):
        app.git(*words)
    assert (poll(), poll()) == (["app", "app/new", "app/v1"], [])
    host.logins = ["some:one"]
    assert "cannot list the branches" in server.ctl("pipeline", "poll", "payments/app", code=1).stderr


def test_the_build_step(server):
    server.ctl("patch", "team", "payments", "-p", '{"spec": {"pipelines": {"maxConcurrentBuilds": 1}}}')
    declaration = "properties([parameters([string(name: 'SAY'), booleanParam(name: 'BAD')])])"
    store(server, "child", declaration + '\ncurrentBuild.description = params.SAY; if (params.BAD) error "bad"')
    store(server, "theirs", "echo 'a'", team="search")
    parent = """
        def run = build job: '../child',
            parameters: [string(name: 'SAY', value: "hi $BUILD_NUMBER"), booleanParam('BAD')]
        echo "> ${run.number} ${run.result} ${run.description}"
        def bad = [booleanParam(name: 'BAD', value: true)]
        echo "> ${build(job: '/payments/child', parameters: bad, propagate: false).getResult()}"
        try { build '/search/theirs' } catch (e) { echo "> ${e.message.contains('has no Pipeline')}" }
        build job: 'child', parameters: bad
    """
    store(server, "parent", parent)
    assert output(server, "parent", code=1) == ["1 SUCCESS hi 1", "FAILURE", "true"]
    parent, child, *_ = runs_of(server)
    assert (parent["result"], child["cause"], child["upstream"]) == ("FAILURE", "Upstream", parent["id"])

    store(server, "loop", "build 'loop'")
    assert server.finish(start(server, "loop"))["result"] == "FAILURE"
    loop = [run for run in runs_of(server) if run["job"] == "loop"]
    assert len(loop) == 9 and "at most 8 deep" in loop[-1]["reason"]
    store(server, "alone", "properties([disableConcurrentBuilds()]); build 'alone'")
    assert "would wait for itself" in server.finish(start(server, "alone"))["reason"]


def test_a_waiting_build_step_survives_a_restart_and_passes_on_a_cancel(server):
    store(server, "child", "input 'Go on?'")
    store(server, "parent", "build 'child'")
    store(server, "after", "properties([pipelineTriggers([upstream(upstreamProjects: 'other, parent')])])")
    output(server, "after")

    def start_both():
        parent = start(server, "parent")
        (child,) = wait_for(lambda: [run for run in runs_of(server) if "inputs" in run], "the child's question")
        return parent, child["id"]

    parent, child = start_both()
    server.ctl("cancel", parent)
    assert server.finish(child)["reason"] == "cancelled by the build that waited for it"
    parent, child = start_both()
    server.restart(signal.SIGKILL)
    server.ctl("input", child, "--approve")
    assert server.finish(parent)["result"] == "SUCCESS"
    assert [run["job"] for run in runs_of(server)] == ["after", "parent", "child", "parent", "child", "after"]


STANDARD = """
def call(Closure body) {
    def config = [:]
    body.resolveStrategy = Closure.DELEGATE_FIRST
    body.delegate = config
    body()
    pipeline {
        agent none
        parameters { string(name: 'WHO', defaultValue: 'nobody') }
        stages { stage('Greet') { steps { greet "${config.word} ${params.WHO}" } } }
    }
}
"""
GREET = """
import groovy.transform.Field
@Field int count = 0
def call(String text) { echo "> ${text} ${++count}" }
def banner() { libraryResource('org/banner.txt').trim() }
"""


def test_shared_libraries(server, host):
    files = {"vars/standard.groovy": STANDARD, "vars/greet.groovy": GREET, "resources/org/banner.txt": "one\n"}
    library = host.add("lib", {**files, "vars/escape.groovy": "def call() { new File('/etc/passwd').text }"})
    library.git("tag", "v1")
    library.commit({"resources/org/banner.txt": "two\n"})
    server.ctl("library", "create", "payments/my-lib", "--repo", library.url)

    done = pipelines.run(server, "@Library('My_Lib') _\nstandard { word = 'hello' }", "--param", "WHO=ann")
    assert said(done.stdout) == ["hello ann 1"]
    assert done.run["libraries"] == [{"name": "My_Lib", "url": library.url, "commit": library.head}]
    retriever = f"modernSCM([$class: 'GitSCMSource', remote: '{library.url}'])"
    for start_with, banner in [
        ("@Library(['my-lib@v1']) _", "one"),
        ("library 'my-lib'", "two"),
        (f"library identifier: 'any@v1', retriever: {retriever}", "one"),
    ]:
        assert said(pipelines.run(server, f"{start_with}\ngreet 'a'; greet greet.banner()").stdout) == [
            "a 1",
            f"{banner} 2",
        ]
    section = "pipeline { agent none; libraries { lib('my-lib') }; stages { stage('A') { steps { greet 'b' } } } }"
    assert said(pipelines.run(server, section).stdout) == ["b 1"]

    for text, result, reason in [
        ("@Library('my-lib') _\necho '> ran'\ngerte 'a'", "NOT_BUILT", '"gerte"'),
        ("@Library('my-lib') _\nescape()", "NOT_BUILT", "my-lib/vars/escape.groovy:1"),
        ("@Library('my-lib@v9') _", "FAILURE", 'no branch, tag or ref "v9"'),
        ("@Library('absent') _", "FAILURE", "varroactl library create payments/absent"),
    ]:
        done = pipelines.run(server, text, code=1)
        assert (done.run["result"], said(done.stdout)) == (result, []) and reason in done.run["reason"], text
    assert "has no Library" in server.finish(pipelines.submit(server, "library 'my-lib'", team="search"))["reason"]

    server.ctl("patch", "library", "my-lib", "--tenant", "payments", "-p", '{"spec": {"implicit": true}}')
    waiting = pipelines.submit(server, "input 'Go on?'; greet greet.banner()")
    wait_for(lambda: server.why(waiting)["code"] == "Input", "the question")
    library.commit({"resources/org/banner.txt": "three\n"})
    server.restart(signal.SIGKILL)
    server.ctl("input", waiting, "--approve")
    assert server.finish(waiting)["result"] == "SUCCESS" and said(server.log(waiting)) == ["two 1"]


def test_the_operator_leaves_a_stored_script_to_a_child(serve):
    server = serve("--role", "operator")

    def childrens_faults():
        return int(Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()[8])

    before = childrens_faults()
    scripts = {"wrong": "ehco 'a'", **{f"p{n}": f"properties([parameters([string(name: 'P{n}')])])" for n in range(3)}}
    server.apply(
        *(manifest("Pipeline", name, "team-payments", spec={"script": text}) for name, text in scripts.items())
    )
    assert childrens_faults() > before
    assert [status(server, f"p{n}")["parameters"][0]["name"] for n in range(3)] == ["P0", "P1", "P2"]
    assert status(server, "wrong")["conditions"][0]["message"].startswith("spec.script:1:1: ")
    patched = server.api(
        "PATCH",
        "/apis/varroa.dev/v1alpha1/namespaces/team-payments/pipelines/wrong",
        {"spec": {"script": "echo 'a'"}},
        headers={"Content-Type": "application/merge-patch+json"},
    )
    assert patched["status"]["conditions"][0]["reason"] == "Ready"
