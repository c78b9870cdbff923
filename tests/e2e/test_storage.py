"""Which runs stay, and how the server's disk is shared and freed."""
from harness import pipelines
from harness.lab import wait_for
from harness.server import manifest


def listed(server, team="payments"):
    """Oldest first."""
    return [run["id"] for run in server.api("GET", f"/api/v1/runs?tenant={team}")["items"]][::-1]


def files_of(server, run):
    return sorted(path.suffix for path in server.data.glob(f"*/*/{run}.*"))


def define(server, name, script):
    server.apply(manifest("Pipeline", name, "team-payments", spec={"script": script}))


def start(server, name, **fields):
    return server.api("POST", "/api/v1/runs", {"tenant": "payments", "pipeline": name, **fields}, status=201)["id"]


def finished(server, run, result="SUCCESS"):
    state = server.finish(run)
    assert state["result"] == result, (state, server.log(run)[-2000:])
    return run


def test_keep_log_outlasts_the_discarder_and_the_teams_retention(serve):
    server = serve("--heartbeat", "1s", "--keep-runs", "1")
    script = """
        properties([buildDiscarder(logRotator(numToKeepStr: '1'))])
        if (currentBuild.number < 3) currentBuild.keepLog = true
        if (currentBuild.number == 2) currentBuild.keepLog = false
        echo "> ${currentBuild.keepLog}"
    """
    define(server, "app", script)
    kept, _, _, last = [finished(server, start(server, "app")) for _ in range(4)]
    wait_for(lambda: len(listed(server)) <= 2, lambda: listed(server))
    assert listed(server) == [kept, last]
    assert [pipelines.said(server.log(run)) for run in (kept, last)] == [["true"], ["false"]]

    server.ctl("keep", kept, "--off")
    wait_for(lambda: listed(server) == [last], lambda: listed(server))


def test_keep_off_is_not_undone_by_the_pipelines_next_stage(server):
    run = pipelines.submit(server, "currentBuild.keepLog = true; input 'Go?'; stage('Later') { echo 'on' }")
    wait_for(lambda: {"kept", "inputs"} <= server.run_state(run).keys(), "the question")
    server.ctl("keep", run, "--off")
    server.api("POST", f"/api/v1/runs/{run}/input", {"approve": True})
    assert "kept" not in server.finish(run)


def test_a_run_is_deleted_with_its_files_unless_it_is_kept_or_unfinished(server):
    server.add_inbound_runner("box")
    doomed, kept = [finished(server, server.submit("echo a | tee file", artifacts=["file"])) for _ in range(2)]
    waiting = server.submit("true", label="absent")
    assert "kept" in server.ctl("keep", kept, token=server.token("developer", tenant="payments")).stdout
    server.restart()
    assert f"varroactl keep {kept} --off" in server.ctl("delete", "run", doomed, kept, code=1).stderr
    assert f"varroactl cancel {waiting}" in server.ctl("delete", "run", waiting, code=1).stderr
    assert listed(server) == [doomed, kept, waiting] and files_of(server, doomed) == [".bin", ".log"]

    server.ctl("delete", "run", doomed)
    assert listed(server) == [kept, waiting] and files_of(server, doomed) == []
    assert "not found" in server.ctl("keep", doomed, code=1).stderr
    audit = server.api("GET", "/api/v1/audit?kind=Run")["items"]
    assert [(each["action"], each["name"], each["tenant"]) for each in audit] == [
        ("delete", doomed, "payments"),
        ("keep", kept, "payments"),
    ]
