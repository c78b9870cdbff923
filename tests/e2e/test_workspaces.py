"""When the workspaces that jobs keep on a runner go."""
import os
import time

import pytest

from harness import machines, pipelines
from harness.git import GitServer
from harness.lab import SYSTEM_PATH, wait_for
from harness.peers import program
from harness.server import VARROA_AGENT, manifest, runner_manifest

PATHS = {"gnu": lambda lab: SYSTEM_PATH, "busybox": machines.busybox_tools, "powershell": machines.powershell_only}
LEAVE_A_FILE = "node { sh 'mkdir -p shut; touch shut/file; chmod 500 shut' }"


@pytest.fixture
def server(serve):
    return serve("--heartbeat", "1s")


def store(server, name, script):
    server.apply(manifest("Pipeline", name, "team-payments", spec={"script": script}))


def start(server, name):
    return server.api("POST", "/api/v1/runs", {"tenant": "payments", "pipeline": name}, status=201)["id"]


def passes(server, run):
    assert server.finish(run)["result"] == "SUCCESS", server.log(run)


def wait_for_only(root, *names):
    """Until these are all that the runner has below its jobs."""

    def found():
        jobs = root / "jobs"
        own = [*jobs.glob("payments-box/[!_.]*"), *jobs.glob("payments-box/_/*"), *jobs.glob(".trash*")]
        return sorted(path.name.partition("_")[2].rpartition("-")[0] or path.name for path in own)

    wait_for(lambda: found() == sorted(names), found)


@pytest.mark.parametrize("tools", PATHS)
def test_a_workspace_goes_with_its_pipeline_or_with_age_but_not_while_in_use(lab, server, tools):
    root, env = lab.new_path("it's a root"), {"PATH": str(PATHS[tools](lab))}
    agent = server.add_inbound_runner("box", "--executors", "2", root=root, env=env)
    for name in ("online", "offline", "kept"):
        store(server, name, LEAVE_A_FILE)
        passes(server, start(server, name))
    store(server, "busy", "node { sh 'touch file' }; input 'Go on?'; node { sh 'test -e file' }")
    busy = start(server, "busy")
    server.wait_for_output(busy, b"Go on?")
    own = root / "jobs/payments-box"
    for name, days in {"old": 31, "recent": 29, "_/offline@2": 0, "_/busy": 31}.items():
        (own / name).mkdir(exist_ok=True)
        os.utime(own / name, (time.time() - days * 86400,) * 2)

    agent.stop()
    server.ctl("delete", "pipeline", "offline", "--tenant", "payments")
    server.start_agent("box", env=env)
    wait_for_only(root, "online", "kept", "busy", "recent")
    for name in ("busy", "online"):
        server.ctl("delete", "pipeline", name, "--tenant", "payments")
    wait_for_only(root, "kept", "busy", "recent")
    server.ctl("input", busy, "--approve")
    passes(server, busy)
    wait_for_only(root, "kept", "recent")

    passes(server, pipelines.submit(server, "node { sh 'true' }", job="recent"))
    wait_for(lambda: time.time() - (own / "recent").stat().st_mtime < 86400, "its use to be marked")


@pytest.mark.parametrize("below, is_replaying", [("root", True), ("jobs/payments-box", False)])
def test_a_custom_workspace_that_is_held_outlasts_a_sweep(lab, server, below, is_replaying):
    def sweep():
        trash = root / "jobs/.trash.payments-box.earlier"
        trash.mkdir()
        server.start_agent("box")
        wait_for(lambda: not list(root.glob("jobs/.trash*")), "the sweep")

    root = lab.new_directory("above") / below
    agent = server.add_inbound_runner("box", root=root)
    slow = "long n = 0; while (n < 400000) { n++ }" if is_replaying else "echo ''"
    body = "sh 'touch file'; input 'Go on?'; sh 'test -e file'"
    run = pipelines.submit(server, f"{slow}; node {{ ws('jobs/payments-box/shared') {{ {body} }} }}")
    server.wait_for_output(run, b"Go on?")
    agent.stop()
    os.utime(root / "jobs/payments-box/shared", (time.time() - 31 * 86400,) * 2)
    if is_replaying:
        server.restart()
        with pipelines.stopped_interpreter(server):
            sweep()
    else:
        sweep()
    server.ctl("input", run, "--approve")
    passes(server, run)


def test_a_workspace_goes_with_its_branch(lab, server):
    root = lab.new_path("root")
    server.add_inbound_runner("box", root=root)
    repository = GitServer(lab).add("app", {"Jenkinsfile": LEAVE_A_FILE})
    server.ctl("pipeline", "create", "payments/app", "--repo", repository.url)
    for words in (["status"], ["branch", "fix"]):
        repository.git(*words)
        passes(server, server.ctl("pipeline", "poll", "payments/app").stdout.strip())
    wait_for_only(root, "app", "fix")
    repository.git("branch", "-D", "fix")
    server.ctl("pipeline", "poll", "payments/app")
    wait_for_only(root, "app")


def test_a_deleted_teams_workspaces_go_and_no_later_team_sees_them(lab, server, sshd):
    root = lab.new_path("root")
    server.add_ssh_runner("box", sshd, root=root)
    passes(server, pipelines.submit(server, LEAVE_A_FILE))
    server.ctl("delete", "team", "payments")
    wait_for(lambda: not list((root / "jobs").iterdir()), "the removal over ssh")

    for name in ("box", "box", "other"):
        server.ctl("team", "create", "payments")
        agent = server.add_inbound_runner(name, root=root)
        passes(server, pipelines.submit(server, "node { sh 'test ! -e left; touch left' }"))
        wait_for(
            lambda: [path.name for path in (root / "jobs").iterdir()] == [f"payments-{name}"], "the others' removal"
        )
        agent.stop()
        server.ctl("delete", "team", "payments")


def test_a_build_does_not_get_ahead_of_a_first_sweep_that_a_large_fleet_puts_off(lab, server):
    root = lab.new_path("root")
    server.api("POST", "/api/v1/apply", {"items": [runner_manifest(f"r{n}", team="search") for n in range(300)]})
    for _ in range(2):
        agent = server.add_inbound_runner("box", root=root)
        passes(server, pipelines.submit(server, "node { sh 'test ! -e left; touch left' }"))
        agent.stop()
        server.ctl("delete", "team", "payments")
        server.ctl("team", "create", "payments")


@pytest.mark.parametrize("tools", ["gnu", "powershell"])
def test_a_runner_that_is_short_of_disk_gives_up_the_idlest_workspaces(lab, server, tools):
    root = lab.new_directory("small")
    mount = f'{program("mount")} -t tmpfs -o size=20m none "$0" && exec "$@"'
    small = (program("unshare"), "-mr" if os.getuid() else "-m", "/bin/sh", "-c", mount, str(root), *VARROA_AGENT)
    server.add_inbound_runner("box", root=root, program=small, env={"PATH": str(PATHS[tools](lab))})
    for job, megabytes in {"first": 6, "second": 6, "third": 7, "fourth": 6}.items():
        passes(server, pipelines.submit(server, f"node {{ sh 'head -c {megabytes}M /dev/zero > file' }}", job=job))
    listed = server.build(f"head -c 4M /dev/zero > file && ls {root}/jobs/payments-box")
    assert listed.split() == [b"fourth", b"third"]
