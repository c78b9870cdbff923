"""The fence, wait reasons and the ledger."""
import json

from harness.server import manifest


def test_no_label_expression_reaches_another_teams_runner(server):
    server.add_inbound_runner("box", "--labels", "linux,varroa-tenant-search", "--executors", "8")
    labels = [
        "",
        "payments-linux",
        "linux",
        "payments-box",
        "payments-runner",
        "varroa-tenant-payments",
        "varroa-tenant-search",
        "!search-runner",
        "search-runner || payments-runner",
        "x -> y",
        "a <-> b",
    ]
    held = [server.submit("echo breach", team="search", label=label) for label in labels]
    assert server.build("echo own", label="payments-linux") == b"own\n"
    for run in held:
        why = server.why(run)
        assert (why["state"], why["code"]) == ("QUEUED", "NoRunners")
        assert "payments" not in why["message"] + why["nextStep"]


def test_expressions_choose_among_the_teams_runners(server):
    server.add_inbound_runner("small", "--labels", "linux,arm")
    server.add_inbound_runner("big", "--labels", "linux,gpu")
    for label, node in [
        ("payments-gpu", "big"),
        ("arm", "small"),
        ("linux && !arm", "big"),
        ("payments-small", "small"),
        ('"payments-runner" && (gpu -> arm)', "small"),
        ("linux <-> gpu", "big"),
    ]:
        assert server.build('printf "$NODE_NAME"', label=label).decode() == f"payments-{node}"


def test_why_follows_the_cause(server, gate):
    def waits_because(code, text):
        why = server.why(run)
        assert why["code"] == code and text in f"{why['message']} {why['nextStep']}"
        assert server.run_state(run)["reason"] == why["message"]

    run = server.submit("true", label="payments-linx")
    waits_because("NoRunners", "runner register")
    server.register("box", "--labels", "linux", "--executors", "2")
    waits_because("NoMatch", 'did you mean "payments-linux"?')
    server.ctl("patch", "runner", "box", "-p", '{"spec": {"labels": ["linx"]}}')
    server.wait_for_runner("box", "Offline", "no agent")
    waits_because("Offline", "varroactl describe runner box")
    server.ctl("runner", "pause", "box")
    server.start_agent("box")
    server.wait_for_runner("box")
    waits_because("Paused", "runner resume")
    assert server.ctl("why", run).stdout.startswith(f"{run} is waiting: payments-box is paused\nNext step: ")
    server.ctl("runner", "resume", "box")
    assert server.finish(run)["result"] == "SUCCESS"
    assert "finished with SUCCESS" in server.ctl("why", run).stdout

    server.ctl("patch", "team", "payments", "-p", "spec: {pipelines: {maxConcurrentBuilds: 1}}")
    server.wait_for_output(server.submit(f"echo up; {gate.wait}"), b"up")
    run = server.submit("true")
    waits_because("TeamCap", "limit of 1 running build")
    server.ctl("patch", "team", "payments", "-p", "spec: {pipelines: {maxConcurrentBuilds: null}}")
    assert server.finish(run)["result"] == "SUCCESS"


def test_runs_start_in_order_and_a_stuck_one_blocks_nothing(lab, server):
    order = lab.new_path("order")
    server.submit("true", label="absent")
    runs = [server.submit(f"echo {number} >> {order}") for number in range(10)]
    assert server.ctl("cancel", runs[4]).stdout == f"run/{runs[4]} cancelled\n"
    server.add_inbound_runner("box")
    server.finish(runs[-1])
    assert order.read_text().split() == list("012356789")
    cancelled = server.run_state(runs[4])
    assert (cancelled["result"], cancelled["node"], server.log(runs[4])) == ("ABORTED", None, b"")
    assert "had already finished with SUCCESS" in server.ctl("cancel", runs[0]).stdout


def test_bad_requests_make_no_run(server):
    server.apply(manifest("Team", "idle"))
    for fields, status, message in [
        ({"command": []}, 422, "command: is required"),
        ({"command": "make test"}, 422, "command: must be a list"),
        ({"command": ["--follow"]}, 422, "must name a program"),
        ({"lable": "x"}, 422, 'did you mean "label"?'),
        ({"label": "a &&"}, 422, "expected a label at column 5"),
        ({"label": "(" * 40 + "a" + ")" * 40}, 422, "nested parentheses"),
        ({"env": {"A B": "c"}}, 422, "a variable's name"),
        ({"env": {"A": "a\0b"}}, 400, "NUL"),
        ({"timeout": "10"}, 422, "not a duration"),
        ({"credentials": {"A": "absent"}}, 422, 'no Secret "absent"'),
        ({"command": ["x" * 90000] * 4}, 413, "limit of 256 KiB"),
        ({"tenant": None}, 422, "tenant: is required"),
        ({"tenant": "absent"}, 404, 'no team "absent"'),
        ({"tenant": "idle"}, 422, "no spec.pipelines"),
    ]:
        request = {"tenant": "payments", "command": ["true"], **fields}
        assert message in server.api("POST", "/api/v1/runs", request, status=status)["message"]
    assert server.api("GET", "/api/v1/runs") == {"items": []}


def test_a_credential_that_goes_while_the_run_waits(server):
    server.ctl(
        "secret", "set", "key", "--tenant", "payments", "--for", "build", "--from-file", "secret=-", stdin="value"
    )
    run = server.submit("echo ran", credentials={"KEY": "key"})
    server.ctl("delete", "secret", "key", "--tenant", "payments")
    server.add_inbound_runner("box")
    finished = server.finish(run)
    assert (finished["result"], server.log(run)) == ("NOT_BUILT", b"") and 'no Secret "key"' in finished["reason"]


def test_builds_lists_newest_first_and_in_pages(server):
    ours = [server.submit("true") for _ in range(5)]
    theirs = server.ctl("run", "--tenant", "search", "--", "echo", "\x1b[2J").stdout.strip()
    assert server.ctl("builds", "-o", "name").stdout.split() == [theirs, *reversed(ours)]
    assert [run["number"] for run in json.loads(server.ctl("builds", "payments", "-o", "json").stdout)["items"]] == [
        5,
        4,
        3,
        2,
        1,
    ]
    first = server.api("GET", "/api/v1/runs?tenant=payments&limit=3")
    second = server.api("GET", f"/api/v1/runs?tenant=payments&limit=3&continue={first['continue']}")
    assert [run["id"] for run in first["items"] + second["items"]] == ours[::-1] and "continue" not in second
    table = server.ctl("builds").stdout
    assert "\x1b" not in table and {line.index("QUEUED") for line in table.splitlines()[1:]} == {table.index("STATUS")}


def test_waiting_for_an_unfinished_run_answers_with_its_state(server):
    run = server.submit("true")
    assert server.api("GET", f"/api/v1/runs/{run}?wait=50ms")["state"] == "QUEUED"
    server.api("GET", f"/api/v1/runs/{run}?wait=soon", status=400)
    assert "not found" in server.ctl("logs", "../../tokens", code=1).stderr
