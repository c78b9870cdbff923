"""A pipeline that only waits for an input, a lock or a timer keeps no other from running."""
import signal

from harness.lab import wait_for
from harness.pipelines import approve, await_input, interpreters, said, submit
from harness.server import TEAMS

INTERPRETERS_PER_TEAM = 128


def limit_builds(server, most):
    server.ctl("patch", "team", "payments", "-p", f"spec: {{pipelines: {{maxConcurrentBuilds: {most}}}}}")


def await_reason(server, run, code):
    return wait_for(lambda: (why := server.why(run))["code"] == code and why, lambda: server.why(run))


def ceilings(server):
    [item] = server.api("GET", "/api/v1/capacity?tenant=payments")["items"]
    return {each["name"]: each for each in item["ceilings"]}


def test_many_wait_with_few_interpreters_and_others_run(server):
    server.add_inbound_runner("box")
    asking = [submit(server, "echo '> before'; input 'Go on?'; echo '> after'") for _ in range(100)]
    submit(server, "lock('db') { input 'Go on?' }")
    for _ in range(20):
        submit(server, "sleep 9999")
        submit(server, "timeout(time: 3, unit: 'DAYS') { lock('db') { sleep 9999 } }")
    assert server.finish(submit(server, "node { sh 'true' }"))["result"] == "SUCCESS"
    assert len(interpreters(server)) <= INTERPRETERS_PER_TEAM
    assert len(server.api("GET", "/api/v1/queue")["items"]) == 141

    approve(server, asking[0])
    server.ctl("cancel", asking[1])
    assert (server.finish(asking[0])["result"], said(server.log(asking[0]))) == ("SUCCESS", ["before", "after"])
    assert server.finish(asking[1])["result"] == "ABORTED"
    server.api("DELETE", f"{TEAMS}/payments")
    wait_for(lambda: not interpreters(server), "the end of the team's pipelines")


def test_capacity_names_the_limit_on_pipelines_while_it_binds(server):
    waiting = submit(server, "input 'Go on?'; node { }")
    await_input(server, waiting)
    assert "pipelines" not in ceilings(server)
    runs = [submit(server, "node { }") for _ in range(65)]
    await_reason(server, runs[63], "NoRunners")
    assert "64 running pipelines" in await_reason(server, runs[64], "TeamCap")["message"]
    assert ceilings(server)["pipelines"]["binds"] and "1 more only wait" in ceilings(server)["pipelines"]["detail"]
    approve(server, waiting)
    assert "64 running pipelines" in await_reason(server, waiting, "TeamCap")["message"]
    server.ctl("cancel", runs[0])
    await_reason(server, waiting, "NoRunners")
    assert server.run_state(runs[64])["state"] == "QUEUED"


def test_one_that_has_waited_is_held_to_the_teams_limit_again(server, gate):
    server.add_inbound_runner("box", "--executors", "4")
    limit_builds(server, 1)
    waiting, cancelled = (submit(server, "input 'Go on?'; node { echo '> on' }") for _ in range(2))
    busy = server.submit(f"echo begun; {gate.wait}")
    server.wait_for_output(busy, b"begun")
    queued = server.submit("true")
    for run in waiting, cancelled:
        approve(server, run)
        await_reason(server, run, "TeamCap")
    server.restart(signal.SIGKILL)
    await_reason(server, waiting, "TeamCap")
    server.ctl("cancel", cancelled)
    assert server.finish(cancelled)["result"] == "ABORTED"
    gate.open()
    first, second, third = map(server.finish, (busy, waiting, queued))
    assert first["finishedAt"] <= second["finishedAt"] <= third["startedAt"]
    assert said(server.log(waiting)) == ["on"] and "0 in use" in ceilings(server)["team"]["detail"]


def test_one_whose_lock_keeps_the_last_place_busy_goes_on(server):
    server.add_inbound_runner("box", "--executors", "4")
    limit_builds(server, 1)
    holder = submit(server, "lock('db') { input 'Go on?'; node { } }")
    between = submit(server, "lock('stage') { lock('db') { node { } } }")
    last = submit(server, "node { lock('stage') { } }")
    await_reason(server, last, "Locked")
    approve(server, holder)
    assert [server.finish(run)["result"] for run in (holder, between, last)] == ["SUCCESS"] * 3
