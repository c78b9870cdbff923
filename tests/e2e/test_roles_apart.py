"""Each role in a process of its own."""
import signal
import time
from types import SimpleNamespace

import pytest

from harness.lab import VARROA, wait_for
from harness.server import manifest


def start_apart(serve, *operator_flags, tls=False):
    flags = ["--tls"] if tls else []
    operator = serve("--role", "operator", *operator_flags, *flags, tls=tls)
    roles = {
        role: operator.start_role(role, *flags, cell="default" if role == "cell" else None, tls=tls).wait_until_ready()
        for role in ("cell", "door", "probe", "webhook")
    }
    return SimpleNamespace(operator=operator, **roles)


@pytest.mark.parametrize("tls", [False, True])
def test_five_processes_run_builds_on_both_kinds_of_runner(serve, sshd, tls):
    apart = start_apart(serve, tls=tls)
    operator = apart.operator
    operator.add_ssh_runner("far", sshd)
    agent = operator.add_inbound_runner("near")
    assert f"connected to {apart.door.url}" in agent.log
    for node in ("payments-far", "payments-near"):
        assert operator.build('printf "$NODE_NAME"', label=node).decode() == node
    assert operator.get("cell", "default")["status"]["url"] == apart.cell.url
    for path in ["/api/v1/runs", "/computer/api/json", "/wsagents/", "/hooks/payments"]:
        assert apart.door.http("GET", path, token=operator.admin_token).status == 404


def test_a_build_goes_on_while_the_operator_restarts(serve, gate):
    operator = start_apart(serve).operator
    operator.add_inbound_runner("box")
    run = operator.submit(f"echo one; {gate.wait}; seq 100000")
    operator.wait_for_output(run, b"one")
    operator.process.stop(signal.SIGKILL)
    gate.open()
    operator.start()
    assert operator.finish(run)["result"] == "SUCCESS"
    assert operator.log(run) == b"one\n" + b"".join(b"%d\n" % number for number in range(1, 100001))


def test_a_door_routes_from_its_cache_while_the_operator_is_away(serve):
    apart = start_apart(serve)
    agent = apart.operator.add_inbound_runner("box")
    token = apart.operator.runner("box")["status"]["token"]
    apart.operator.process.stop()
    apart.door.restart(signal.SIGKILL)
    wait_for(lambda: agent.log.count("connected to") == 2, lambda: f"a second connection:\n{agent.log}")
    assert token.encode() not in b"".join(path.read_bytes() for path in apart.door.data.iterdir())


def test_a_restarted_cell_resumes_its_run_and_gets_its_runners_back(serve, gate):
    apart = start_apart(serve)
    apart.operator.add_inbound_runner("box")
    run = apart.operator.submit(f"echo up; {gate.wait}")
    apart.operator.wait_for_output(run, b"up")
    apart.cell.process.stop(signal.SIGKILL)
    apart.operator.wait_for_runner("box", "Offline", "no answer from the cell")
    gate.open()
    apart.cell.start()
    assert (apart.operator.finish(run)["result"], apart.operator.log(run)) == ("SUCCESS", b"up\n")
    assert apart.operator.build("echo back") == b"back\n"


def test_a_cell_that_never_returns_leaves_no_run_running(serve, gate):
    apart = start_apart(serve, "--heartbeat", "1s")
    apart.operator.add_inbound_runner("box")
    run = apart.operator.submit(f"echo up; {gate.wait}")
    apart.operator.wait_for_output(run, b"up")
    apart.cell.process.stop(signal.SIGKILL)
    finished = apart.operator.finish(run)
    assert finished["result"] == "INTERRUPTED" and "cell stopped" in finished["reason"]


def test_reports_from_a_stale_cell_are_refused(server, gate):
    server.add_inbound_runner("box")
    run = server.submit(f"echo up; {gate.wait}")
    server.wait_for_output(run, b"up")
    for cell in ("default", "other"):
        server.api(
            "POST",
            f"/api/v1/roles/cell/runs/{run}/finish?instance=old&generation=1&offset=3",
            {"result": "SUCCESS"},
            server.token("cell", cell=cell),
            409,
        )
    assert server.run_state(run)["state"] == "RUNNING"


def test_two_processes_for_one_cell_do_not_take_turns(serve):
    operator = serve("--role", "operator,door,probe")
    first = operator.start_role("cell", cell="default").wait_until_ready()
    second = operator.start_role("cell", cell="default").wait_until_ready()
    first.process.wait_for_log("a newer process serves the cell")
    operator.add_inbound_runner("box")
    assert operator.get("cell", "default")["status"]["url"] == second.url


def test_a_team_takes_its_runners_to_another_cell(server, sshd, gate):
    server.add_ssh_runner("far", sshd)
    server.add_inbound_runner("near")
    server.apply(manifest("Cell", "second", "varroa-system"))
    second = server.start_role("cell", cell="second").wait_until_ready()
    run = server.submit(f"echo up; {gate.wait}", label="payments-far")
    server.wait_for_output(run, b"up")
    assert "no Cell" in server.ctl("team", "move", "payments", "--cell", "secnd", code=1).stderr
    server.ctl("team", "move", "payments", "--cell", "second")
    assert server.finish(run)["result"] == "INTERRUPTED"
    for node in ("payments-far", "payments-near"):
        server.build("true", label=node)
        assert f"{node} is online" in second.process.log


def test_a_revoked_door_stops_routing(server):
    door = server.start_role("door").wait_until_ready()
    agent = server.add_inbound_runner("box", url=door.url)
    [record] = [each for each in server.api("GET", "/api/v1/tokens")["items"] if each["role"] == "door"]
    server.ctl("token", "revoke", record["id"])
    server.wait_for_runner("box", "Offline")
    assert door.http("GET", "/readyz").status == 503
    assert "too slow" not in door.process.log  # it was told, and did not just time out
    agent.stop()
    server.start_agent("box")
    server.wait_for_runner("box")


def test_a_token_of_the_wrong_role_is_explained(lab, server):
    token_file = lab.new_file("token", server.token("door"))
    lab.start(VARROA, "serve", "--role", "probe", "--server", server.url, "--token-file", token_file).wait_for_log(
        "a door token may not do this"
    )


def test_a_build_with_output_backed_up_survives_losing_its_link(serve, attach, gate):
    operator = start_apart(serve, "--heartbeat", "1s").operator
    box = attach(operator)
    run = operator.submit(f"echo one; {gate.wait}; head -c 12000000 /dev/zero")
    operator.wait_for_output(run, b"one")
    operator.process.stop(signal.SIGKILL)
    gate.open()
    wait_for(lambda: list(box.root.glob(".varroa/*/*/*/exit")), "the build to end")
    time.sleep(1)
    box.cable.cut()
    time.sleep(6)  # longer than a run may go without its node
    operator.start()
    finished = operator.finish(run)
    assert (finished["result"], finished["logBytes"]) == ("SUCCESS", 12000004)


def test_a_hung_cell_or_a_missing_probe_is_noticed(serve, gate):
    apart = start_apart(serve, "--heartbeat", "1s")
    apart.operator.add_inbound_runner("box")
    apart.probe.process.stop()
    apart.operator.wait_for_runner("box", "Offline", "no probe is running")

    run = apart.operator.submit(f"echo up; {gate.wait}")
    apart.operator.wait_for_output(run, b"up")
    apart.cell.process.popen.send_signal(signal.SIGSTOP)
    try:
        assert apart.operator.finish(run)["result"] == "INTERRUPTED"
    finally:
        apart.cell.process.stop(signal.SIGKILL)
