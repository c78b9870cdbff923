"""Priorities, estimates, retries, and runners that are paused or sick."""
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from harness.lab import wait_for


def seconds_between(run, start, end):
    return (datetime.fromisoformat(run[end]) - datetime.fromisoformat(run[start])).total_seconds()


def sicken(root):
    """The runner stays connected, but can make no workspace."""
    (root / "workspace").rmdir()
    (root / "workspace").touch()


def test_lower_priorities_start_first_also_after_a_restart(lab, server):
    order = lab.new_path("order")
    runs = {
        name: server.ctl(
            "run", "--tenant", "payments", *flags, "--", "sh", "-c", f"echo {name} >> {order}"
        ).stdout.strip()
        for name, flags in [("d", ["--priority", "9"]), ("b", []), ("a", ["--priority", "0"]), ("c", [])]
    }
    server.restart(signal.SIGKILL)
    queue = json.loads(server.ctl("queue", "-o", "json").stdout)["items"]
    assert [(run["id"], run["position"]) for run in queue] == [(runs[name], at) for at, name in enumerate("abcd", 1)]
    assert {run["estimatedStartAt"] for run in queue} == {None} and "unknown" in server.ctl("queue").stdout
    server.add_inbound_runner("box")
    server.finish(runs["d"])
    assert order.read_text().split() == list("abcd")


def test_estimates_come_from_the_same_commands_history(server, gate):
    server.add_inbound_runner("box")
    past = server.finish(server.submit("sleep 1"))
    server.build("true")
    server.wait_for_output(server.submit(f"echo up; {gate.wait}"), b"up")
    server.submit("sleep 1")
    server.submit("sleep 1")
    running, first, second = server.api("GET", "/api/v1/queue")["items"]
    assert (running["position"], running["node"], first["position"]) == (None, "payments-box", 1)
    assert seconds_between(first, "estimatedStartAt", "estimatedFinishAt") == seconds_between(
        past, "startedAt", "finishedAt"
    )
    assert (first["estimatedStartAt"], second["estimatedStartAt"]) == (
        running["estimatedFinishAt"],
        first["estimatedFinishAt"],
    )
    assert "running on payments-box" in server.ctl("queue", "payments").stdout
    assert server.ctl("queue", token=server.token("viewer", tenant="search")).stdout == ""


def test_an_idempotency_key_makes_one_run(server):
    request = {"tenant": "payments", "command": ["true"]}

    def post(body):
        return server.http("POST", "/api/v1/runs", body, server.admin_token, {"Idempotency-Key": "push-1"})

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(post, [request] * 8))
    assert sorted(reply.status for reply in replies) == [200] * 7 + [201]
    [run] = {reply.json["id"] for reply in replies}
    assert post(request | {"command": ["false"]}).status == 409
    assert post(request | {"tenant": "search"}).status == 201

    server.ctl("cancel", run)
    server.restart()
    again = server.ctl(
        "run", "--idempotency-key", "push-1", "--", "true", token=server.token("developer", tenant="payments")
    )
    assert again.stdout == f"{run}\n"
    assert post(request | {"command": ["false"]}).status == 409


def test_retry_makes_a_new_run_like_the_old(server):
    first = server.submit('echo "$WORD"', env={"WORD": "again"}, priority=7, idempotencyKey="once")
    assert "has not finished" in server.ctl("retry", first, code=1).stderr
    server.ctl("cancel", first)
    server.add_inbound_runner("box")
    assert server.ctl("retry", first, "--follow").stdout == "again\n"
    latest = server.api("GET", "/api/v1/runs")["items"][0]
    assert (latest["retryOf"], latest["number"], latest["priority"]) == (first, 2, 7)
    server.ctl("delete", "team", "payments")
    server.ctl("team", "create", "payments")
    assert "has been deleted" in server.ctl("retry", first, code=1).stderr


def test_cancelling_in_bulk(server, gate):
    for name in ("one", "two"):
        server.add_inbound_runner(name)
    one, two = (server.submit(gate.wait, label=f"payments-{name}") for name in ("one", "two"))
    queued, theirs = server.submit("true"), server.submit("true", team="search")

    def cancel(*flags):
        return [
            line.split()[0][4:] for line in server.ctl("cancel", "--tenant", "payments", *flags).stdout.splitlines()
        ]

    assert cancel("--queued") == [queued]
    assert cancel("--runner", "two") == [two]
    server.finish(two)
    assert cancel("--all") == [one]
    assert {server.finish(run)["result"] for run in (one, two, queued)} == {"ABORTED"}
    assert server.run_state(theirs)["state"] == "QUEUED"
    assert "has no runner" in server.ctl("cancel", "--tenant", "search", "--runner", "one", code=1).stderr
    server.ctl("cancel", code=2)


def test_drain_waits_for_running_builds_and_holds_new_ones(server, gate):
    server.add_inbound_runner("box", "--executors", "2")
    running = server.submit(gate.wait)
    assert "still busy" in server.ctl("runner", "drain", "box", "--timeout", "1ms", code=1).stderr
    drain = server.ctl_in_background("runner", "drain", "box")
    drain.wait_for_log("waiting for 1 running build")
    held = server.submit("true")
    gate.open()
    drain.wait_for_log("runner/box drained")
    assert (server.run_state(running)["result"], server.why(held)["code"]) == ("SUCCESS", "Paused")
    assert "ByRequest" in server.ctl("get", "runners").stdout


def test_a_sick_runner_is_paused_and_its_run_is_kept(server, box):
    sicken(box.root)
    run = server.submit("echo ran")
    wait_for(lambda: server.why(run)["code"] == "Paused", lambda: server.run_state(run))
    server.restart(signal.SIGKILL)
    assert "3 builds in a row" in server.why(run)["message"] and server.run_state(run)["requeues"] == 3
    described = server.ctl("describe", "runner", "box").stdout
    assert "AfterFaults" in described and "Not a directory" in described

    (box.root / "workspace").unlink()
    server.ctl("runner", "resume", "box")
    assert (server.finish(run)["result"], server.log(run)) == ("SUCCESS", b"ran\n")
    assert "paused" not in server.runner("box")["status"]


def test_requeues_are_bounded_and_a_pause_ends_by_itself(lab, serve):
    server = serve("--heartbeat", "1s")
    root = lab.new_path("root")
    server.add_inbound_runner("box", root=root)
    sicken(root)
    run = server.submit("true")
    wait_for(lambda: server.why(run)["code"] == "Paused", "the pause")
    server.ctl("runner", "resume", "box")
    finished = server.finish(run)
    assert (finished["result"], finished["requeues"]) == ("INTERRUPTED", 5)
    assert server.runner("box")["status"]["paused"] == "AfterFaults"
    (root / "workspace").unlink()
    assert server.build("echo well") == b"well\n"


def test_a_failing_script_is_not_requeued_and_pauses_nothing(lab, server):
    server.add_inbound_runner("box")
    starts = lab.new_path("starts")
    for script in ["exit 1", "exec no-such-program", "exit 2", "kill -KILL 0", "kill -KILL 0", "kill -KILL 0"]:
        assert "requeues" not in server.finish(server.submit(f"echo x >> {starts}; {script}"))
    assert starts.read_text() == "x\n" * 6 and "paused" not in server.runner("box")["status"]
