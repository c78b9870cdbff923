"""What holds on a runner, whose files and processes outlast a build, beyond the contract of every transport."""
import json
import subprocess
from pathlib import Path

from harness.lab import is_alive, wait_for
from harness.server import pids_in


def wait_until_dead(pids):
    assert pids
    wait_for(lambda: not any(is_alive(pid) for pid in pids), f"the end of {pids}")


def leftovers(box):
    return [*box.root.glob("workspace/*"), *box.root.glob(".varroa/*/*")]


def test_a_cancel_that_races_the_start_leaves_nothing_running(lab, server, box):
    started = lab.new_file("started", "")
    for _ in range(15):
        run = server.submit(f"echo pid $$ >> {started}; exec sleep 200")
        server.api("POST", f"/api/v1/runs/{run}/cancel", {})
        assert server.finish(run)["result"] == "ABORTED"
    assert not any(is_alive(pid) for pid in pids_in(started.read_bytes()))


def test_executors_bound_what_runs_at_once(server, attach, gate):
    attach(server, "--executors", "2")
    runs = [server.submit(f"echo up; {gate.wait}") for _ in range(3)]
    for run in runs[:2]:
        server.wait_for_output(run, b"up")
    assert server.why(runs[2])["code"] == "Busy"
    gate.open()
    assert [server.finish(run)["result"] for run in runs] == ["SUCCESS"] * 3


def test_a_link_that_dies_silently_is_given_up_and_replaced(serve, attach):
    server = serve("--heartbeat", "1s")
    box = attach(server)
    box.cable.plugged = False
    box.cable.silence()
    server.process.wait_for_log("heartbeat")
    server.wait_for_runner("box", "Offline")
    box.cable.plugged = True
    server.wait_for_runner("box")
    assert server.build("echo back") == b"back\n"


def test_a_node_that_stays_away_interrupts_its_run_and_the_stray_is_killed(serve, attach):
    server = serve("--heartbeat", "1s")
    box = attach(server)
    run = server.submit("echo pid $$; exec sleep 200")
    pids = pids_in(server.wait_for_output(run, b"\n"))
    box.cable.plugged = False
    box.cable.cut()
    finished = server.finish(run)
    assert finished["result"] == "INTERRUPTED" and "out of reach for 8s" in finished["reason"]
    assert is_alive(pids[0])
    box.cable.plugged = True
    wait_until_dead(pids)


def test_a_stale_pid_from_before_a_reboot_is_not_killed(lab, server, box):
    bystander = lab.start("sh", "-c", "trap 'kill $!' TERM; sleep 200 & wait")
    step = box.root / ".varroa" / "payments-box" / "r00000000000" / "1"
    step.mkdir(parents=True)
    (step / "pid").write_text(f"{bystander.pid} varroa-0123456789abcdef01234567\n")
    box.cable.cut()
    wait_for(lambda: not leftovers(box), "the sweep")
    assert is_alive(bystander.pid)


def test_an_unusable_work_directory_is_reported(lab, server, box):
    blocked = lab.new_file("file", "") / "below"
    server.ctl("patch", "runner", "box", "-p", json.dumps({"spec": {"remoteFS": str(blocked)}}))
    status = server.wait_for_runner("box", "Offline", "builds cannot run")
    assert "Not a directory" in status["conditions"][0]["message"]
    blocked.parent.unlink()
    server.wait_for_runner("box")


def test_cleaning_up_one_run_spares_another_whatever_its_variables_say(server, attach, gate):
    attach(server, "--executors", "2")
    bystander = server.submit(f"echo up; {gate.wait}", env={"MESSAGE": "Make resize() 2 x faster"})
    server.wait_for_output(bystander, b"up")
    other = server.submit("echo up; sleep 200")
    server.wait_for_output(other, b"up")
    server.ctl("cancel", other)
    server.finish(other)
    gate.open()
    assert server.finish(bystander)["result"] == "SUCCESS"


def test_reconnecting_leaves_no_shells_behind(server, box, gate):
    run = server.submit(f"echo up; {gate.wait}")
    server.wait_for_output(run, b"up")

    def followers():
        return subprocess.run(["pgrep", "-f", f"^tail .*/{run}/"], capture_output=True, text=True).stdout.split()

    def parent_of(pid):
        return int(Path(f"/proc/{pid}/stat").read_text().split()[3])

    shells = []
    for _ in range(2):
        earlier = followers()
        box.cable.cut()
        [follower] = wait_for(lambda: set(followers()) - set(earlier), "a new follower")
        shells.append(parent_of(follower))
    wait_until_dead(shells[:1])
    assert is_alive(shells[1])
