"""One team's slow git servers and SSH hosts do not use up the workers that another team needs."""
import socket

import pytest

from harness import pipelines
from harness.git import GitServer
from harness.lab import wait_for
from harness.server import manifest

MORE_THAN_THE_WORKERS = 270


@pytest.fixture
def silent_port(lab):
    """It takes connections, and says nothing."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    lab.cleanups.append(listener.close)
    return listener.getsockname()[1]


def check_that_the_other_team_clones(server, lab):
    url = GitServer(lab).add("app", {"a": "1"}).url
    run = pipelines.submit(server, "echo 'x'", team="search", repositories=[{"url": url}])
    assert server.api("GET", f"/api/v1/runs/{run}?wait=15s")["result"] == "SUCCESS"


def count_threads(server):
    return int(open(f"/proc/{server.process.pid}/status").read().split("Threads:")[1].split()[0])


def test_waiting_for_a_mirror_holds_no_worker(server, lab, silent_port):
    server.add_inbound_runner("box")
    text = f"""
        def branches = [:]
        for (i in 1..{MORE_THAN_THE_WORKERS}) branches["b$i"] = {{ git 'git://127.0.0.1:{silent_port}/app' }}
        node {{ parallel branches }}
    """
    idle = count_threads(server)
    run = pipelines.submit(server, text)
    wait_for(lambda: server.log(run).count(b"[Pipeline] git") == MORE_THAN_THE_WORKERS, "every step")
    server.wait_for_output(run, b"Fetching")
    check_that_the_other_team_clones(server, lab)
    assert count_threads(server) < idle + 10


def test_logins_to_a_silent_host_hold_few_workers(server, lab, sshd, silent_port):
    server.set_login(sshd)
    server.register_ssh("first", silent_port)
    spec = server.get("runner", "first")["spec"]
    runners = [manifest("Runner", f"box-{n}", spec=spec) for n in range(MORE_THAN_THE_WORKERS)]
    idle = count_threads(server)
    server.api("POST", "/api/v1/apply", {"items": runners})
    wait_for(lambda: all(each["status"].get("addresses") for each in server.get("runners")["items"]), "the look-ups")
    check_that_the_other_team_clones(server, lab)
    assert count_threads(server) < idle + 10
