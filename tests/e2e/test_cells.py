"""Several embedded cells: placement, moves, rolls, and what each may dial."""
import json
import os
import signal

import pytest

from harness.lab import is_alive, wait_for
from harness.names import Names
from harness.server import TEAMS, manifest, pids_in, runner_manifest

POLICIES = "/apis/networking.k8s.io/v1/namespaces/varroa-system/networkpolicies"


def cell(name, **spec):
    return manifest("Cell", name, "varroa-system", spec=spec)


def home_of(server, team):
    return server.api("GET", f"{TEAMS}/{team}")["status"].get("placement", {}).get("cell")


def rules_of(server, name="default"):
    rules = server.api("GET", f"{POLICIES}/{name}")["spec"]["egress"]
    return [(rule["to"][0]["ipBlock"]["cidr"], rule["ports"][0]["port"]) for rule in rules]


def wait_for_rules(server, wanted):
    wait_for(lambda: rules_of(server) == wanted, lambda: f"{wanted}, not {rules_of(server)}")


@pytest.fixture
def names(lab, gate):
    return Names(lab, gate)


def test_teams_go_where_there_is_room(server):
    server.apply(cell("default", maxTenants=2))
    assert "no Cell has room" in server.ctl("team", "create", "late").stderr
    server.register("box", team="late")
    server.wait_for_runner("box", "AwaitingPlacement", "no Cell has room")
    server.apply(cell("second", maxTenants=1))
    assert (home_of(server, "late"), server.runner("box")["status"]["cell"]) == ("second", "second")

    assert "is full" in server.ctl("team", "move", "search", "--cell", "second", code=1).stderr
    assert home_of(server, "search") == "default"
    assert "is full" in server.ctl("team", "create", "choosy", "--cell", "second").stderr
    server.ctl("delete", "team", "late")
    assert home_of(server, "choosy") == "second"

    server.apply(cell("default"), cell("idle"))
    server.ctl("team", "create", "last")
    assert home_of(server, "last") == "default"  # fuller than "idle", but connected


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "hung"])
def test_a_team_leaves_a_cell_that_does_not_answer(serve, sshd, gate, how):
    server = serve("--role", "operator,door,probe")
    old = server.start_role("cell", cell="default").wait_until_ready()
    server.add_ssh_runner("far", sshd)
    server.add_inbound_runner("near")
    token = server.runner("near")["status"]["token"]
    server.apply(cell("second"))
    new = server.start_role("cell", cell="second").wait_until_ready()
    runs = [server.submit(f"echo pid $$; {gate.wait}", label=node) for node in ("payments-far", "payments-near")]
    pids = [pid for run in runs for pid in pids_in(server.wait_for_output(run, b"\n"))]
    queued = server.submit("echo later", label="payments-far")

    old.process.stop(how) if how == signal.SIGKILL else os.kill(old.process.pid, how)
    try:
        server.ctl("team", "move", "payments", "--cell", "second")
        assert [server.finish(run)["result"] for run in runs] == ["INTERRUPTED"] * 2
        assert server.finish(queued)["result"] == "SUCCESS"
        server.build("true", label="payments-near")
        wait_for(lambda: not any(map(is_alive, pids)), "the new cell to stop the interrupted builds")
    finally:
        old.start() if how == signal.SIGKILL else os.kill(old.process.pid, signal.SIGCONT)
    assert (rules_of(server), rules_of(server, "second")) == ([], [("127.0.0.1/32", sshd.port)])
    assert server.runner("near")["status"]["token"] == token

    old.wait_until_ready()
    assert server.build('printf "$NODE_NAME"', label="payments-far") == b"payments-far"
    assert server.log(queued) == b"later\n" and new.process.log.count("is online") == 2
    assert [server.run_state(run)["result"] for run in runs] == ["INTERRUPTED"] * 2


def test_both_kinds_of_runner_return_after_a_roll(serve, sshd):
    server = serve("--role", "operator,door,probe")
    first = server.start_role("cell", cell="default").wait_until_ready()
    server.add_ssh_runner("far", sshd)
    server.add_inbound_runner("near")
    first.process.stop(signal.SIGKILL)
    server.start_role("cell", cell="default")  # with another address, and an empty directory
    for node in ("payments-far", "payments-near"):
        server.build("true", label=node)


def test_a_policy_has_a_rule_for_each_address_of_each_ssh_runner(serve, names):
    server = names.serve(serve, "--role", "operator", "--deny-destination", "192.0.2.66")  # no cell, so nothing dials
    names.set("192.0.2.9 pool.test", "2001:db8::9 pool.test", "192.0.2.66 pool.test", "192.0.2.8 pool.test")
    for name, host, port in [("a", "192.0.2.1", 22), ("b", "2001:DB8::0:1", 2222), ("c", "pool.test", 23)]:
        server.register_ssh(name, port, host=host)
    server.register_ssh("twin", 22, host="192.0.2.1")  # shares a's rule
    server.register_ssh("absent", 22, host="absent.test")
    server.register_ssh("homeless", 22, host="192.0.2.2", team="nobody")
    server.register("inbound")
    fixed = [("192.0.2.1/32", 22), ("2001:db8::1/128", 2222)]
    wait_for_rules(server, [*fixed, ("192.0.2.8/32", 23), ("192.0.2.9/32", 23), ("2001:db8::9/128", 23)])
    policy = server.get("networkpolicy", "default", "-n", "varroa-system")
    assert policy["spec"]["podSelector"] == {"matchLabels": {"varroa.dev/cell": "default"}}
    assert policy["spec"]["policyTypes"] == ["Egress"]
    assert policy["spec"]["egress"][0]["ports"] == [{"protocol": "TCP", "port": 22}]

    names.set(
        "192.0.2.8 pool.test",
        "192.0.2.66 pool.test",
        "2001:db8::9 pool.test",
        "192.0.2.9 pool.test",
        "192.0.2.66 absent.test",
    )
    wait_for(lambda: server.runner("absent")["status"].get("addresses"), "another round of lookups")
    server.ctl("patch", "runner", "a", "-p", '{"spec": {"labels": ["x"]}}')
    assert server.api("GET", f"{POLICIES}/default") == policy

    names.set("192.0.2.7 absent.test")
    wait_for_rules(server, [fixed[0], ("192.0.2.7/32", 22), fixed[1]])
    server.ctl("delete", "runner", "absent", "b")
    server.ctl("delete", "netpol", "default", "-n", "varroa-system")
    assert rules_of(server) == fixed[:1]
    assert "only the operator" in server.apply(policy, code=1).stderr
    server.api("GET", POLICIES, token=server.token("admin", tenant="payments"), status=403)
    server.ctl("delete", "cell", "default")
    assert server.api("GET", POLICIES)["items"] == []


def test_slow_names_hold_up_no_other_rule(serve, names, gate):
    server = names.serve(serve, "--role", "operator")
    names.set("192.0.2.5 slow.test", "127.0.0.1 localhost")
    ssh = {"launcher": "ssh", "credentialRef": "login"}
    # There are more of them than the operator has workers.
    server.apply(*(runner_manifest(f"slow-{n}", host="slow.test", port=1000 + n, **ssh) for n in range(300)))
    server.register_ssh("literal", 22, host="192.0.2.1")
    server.register_ssh("named", 22, host="localhost", team="search")
    wait_for(lambda: {("192.0.2.1/32", 22), ("127.0.0.1/32", 22)} <= set(rules_of(server)), "the other rules")
    server.ctl("delete", "runner", "slow-0", "slow-299")
    gate.open()
    wait_for(lambda: [cidr for cidr, _ in rules_of(server)].count("192.0.2.5/32") == 298, "the slow rules")


def test_a_restart_does_not_rewrite_the_policy(server, sshd):
    server.add_ssh_runner("far", sshd, host="localhost")
    policy = server.api("GET", f"{POLICIES}/default")
    assert ("127.0.0.1/32", sshd.port) in rules_of(server)
    server.restart()
    server.wait_until_ready().build("true")
    assert server.api("GET", f"{POLICIES}/default") == policy


def test_a_cell_dials_only_what_its_policy_has(serve, names, sshd):
    """The cell can resolve localhost and not box.test; the operator, whose answer counts, the other way round."""
    server = names.serve(serve, "--role", "operator,probe")
    server.start_role("cell", cell="default").wait_until_ready()
    names.set("127.0.0.2 localhost")
    server.set_login(sshd)
    server.register_ssh("box", sshd.port, host="localhost")
    server.wait_for_runner("box", "Offline", "Connection refused")
    server.ctl("patch", "runner", "box", "-p", json.dumps({"spec": {"host": "box.test"}}))
    server.wait_for_runner("box", "Offline", "cannot resolve box.test")
    assert sshd.logins == 0 and rules_of(server) == []
    names.set("127.0.0.1 box.test")
    server.wait_for_runner("box")
