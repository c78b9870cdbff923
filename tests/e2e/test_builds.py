"""The contract that every transport keeps."""
import hashlib
import json
import random
import signal
import subprocess
from pathlib import Path

from harness.lab import is_alive, wait_for
from harness.server import manifest


def pids_in(log):
    return [int(line.split()[1]) for line in log.decode().splitlines() if line.startswith("pid ")]


def wait_until_dead(pids):
    assert pids
    wait_for(lambda: not any(is_alive(pid) for pid in pids), f"the end of {pids}")


def leftovers(box):
    return [*box.root.glob("workspace/*"), *box.root.glob(".varroa/*/*")]


def build_secret(name, **values):
    return manifest("Secret", name, "team-payments", {"varroa.dev/tenant-credential": "true"}, stringData=values)


def test_make_test_gives_its_log_and_exit_status(lab, server, box):
    makefile = lab.new_file("Makefile", "test:\n\t@echo all good\nbroken:\n\t@echo oh no >&2; exit 3\n")
    command = ["run", "--tenant", "payments", "--label", "payments-linux", "--follow", "--", "make", "-f", makefile]
    passed = server.ctl(*command, "test")
    assert passed.stdout == "all good\n"
    assert passed.stderr.endswith("SUCCESS\n")

    failed = server.ctl(*command, "broken", code=1)
    assert failed.stdout.startswith("oh no\n")
    run = server.get("run", failed.stderr.split()[1])
    assert {key: run[key] for key in ("tenant", "number", "state", "result", "exitCode", "node", "stages")} == {
        "tenant": "payments",
        "number": 2,
        "state": "FINISHED",
        "result": "FAILURE",
        "exitCode": 2,
        "node": "payments-box",
        "stages": [],
    }
    assert run["tests"] == {"passed": 0, "failed": 0, "skipped": 0}


def test_log_is_live(server, box, gate):
    follower = server.ctl_in_background(
        "run", "--tenant", "payments", "--follow", "--", "sh", "-c", f"printf early; {gate.wait}; echo late"
    )
    follower.wait_for_log("early")
    assert "late" not in follower.log
    gate.open()
    assert follower.popen.wait(60) == 0
    assert "earlylate\nSUCCESS" in follower.log


def test_arguments_and_variables_stay_text(server, box):
    awkward = ["two words", "it's", '"quoted"', "$HOME", "`id`", "a\nb", "", "*", "\\n", "é✓", "}", "-n"]
    shown = server.ctl("run", "--tenant", "payments", "--follow", "--", "printf", "[%s]", *awkward)
    assert shown.stdout == "".join(f"[{word}]" for word in awkward)

    value = "a=b 'c' $(d) \\ \n e"
    shown = server.ctl(
        "run",
        "--tenant",
        "payments",
        "--env",
        f"VALUE={value}",
        "--env",
        "EMPTY=",
        "--follow",
        "--",
        "sh",
        "-c",
        'printf "%s|%s|%s|%s|%s" "$VALUE" "${EMPTY-unset}" "$CI" "$BUILD_NUMBER" "$NODE_NAME"',
    )
    assert shown.stdout == f"{value}||true|2|payments-box"
    assert server.build('printf "${VALUE-unset}"') == b"unset"


def test_exit_codes_and_their_reasons(server, box):
    for script, code, reason in [
        ("exit 255", 255, "exit code 255"),
        ("kill -KILL $$", 137, "SIGKILL"),
        ("kill -INT $$; sleep 5", 130, "SIGINT"),
        ("exec no-such-program", 127, "not found"),
    ]:
        run = server.finish(server.submit(script))
        assert (run["result"], run["exitCode"]) == ("FAILURE", code)
        assert reason in run["reason"]


def test_each_run_starts_in_a_fresh_directory_and_leaves_nothing(server, box):
    first = server.build('ls -A; pwd; echo "$WORKSPACE"; mkdir -p a/b; touch a/b/c; chmod -R a-w a').decode()
    directory, workspace = first.splitlines()
    assert directory == workspace and Path(directory).parent == box.root / "workspace"
    assert server.build("ls -A; cat") == b""
    wait_for(lambda: not leftovers(box), lambda: f"the removal of {leftovers(box)}")


def test_output_that_is_not_text_is_kept_exactly(lab, server, box):
    content = random.Random(13).randbytes(3_000_000) + b"\0\xff\xfe\x1evarroa-\r\n\x1e"
    run = server.submit(f"cat {lab.new_file('binary', content)}")
    assert server.ctl("logs", run, "-f", text=False).stdout == content
    assert server.log(run) == content
    assert (
        server.http("GET", f"/api/v1/runs/{run}/log?offset=2999990", token=server.admin_token).body == content[2999990:]
    )


def test_a_large_log_arrives_whole(server, box):
    shown = server.ctl("run", "--tenant", "payments", "--follow", "--", "seq", "3000000", text=False).stdout
    expected = "".join(f"{number}\n" for number in range(1, 3000001)).encode()
    assert hashlib.sha256(shown).digest() == hashlib.sha256(expected).digest()


def test_writing_to_dev_stderr_truncates_nothing(server, box):
    assert server.build("echo one; echo two >/dev/stderr; echo three >/dev/stdout") == b"one\ntwo\nthree\n"


def test_a_script_that_signals_its_group_still_reports(server, box):
    assert (
        server.build("trap '' TERM; sleep 100 & echo before; kill -KILL $!; kill 0; echo after") == b"before\nafter\n"
    )


def test_a_background_child_does_not_hold_the_step(server, box):
    log = server.build(
        "sleep 200 & echo pid $!; env -i sleep 200 & echo pid $!; setsid sleep 200 & echo pid $!; "
        "(sleep 0.02; echo drained) &"
    )
    assert log.endswith(b"drained\n")
    wait_until_dead(pids_in(log))
    wait_for(lambda: not leftovers(box), "the clean-up")


def test_a_chatty_background_child_does_not_hold_the_step(server, box):
    wait_until_dead(
        pids_in(server.build("(sleep 0.1; exec timeout 100 sh -c 'while :; do echo noise; done') & echo pid $!"))
    )


def test_cancel_ends_the_whole_tree_and_frees_the_executor(server, box):
    run = server.submit(
        """trap 'sleep 0.5 && echo cleaned up; exit 0' TERM
        sleep 200 & echo pid $!
        setsid env -i sleep 200 & echo pid $!
        (setsid sleep 200 & echo pid $!)
        echo ready; wait"""
    )
    pids = pids_in(server.wait_for_output(run, b"ready"))
    assert server.ctl("cancel", run).stdout == f"run/{run} is being cancelled\n"
    finished = server.finish(run)
    assert (finished["result"], finished["reason"]) == ("ABORTED", "cancelled by admin")
    assert len(pids) == 3 and not any(is_alive(pid) for pid in pids)
    assert server.log(run).endswith(b"cleaned up\n")
    assert server.build("echo next") == b"next\n"
    wait_for(lambda: not leftovers(box), "the clean-up")


def test_timeout_kills_what_ignores_sigterm(server, box):
    run = server.submit("trap '' TERM; setsid sleep 200 & echo pid $!; echo pid $$; sleep 200", timeout="3s")
    finished = server.finish(run)
    assert (finished["result"], finished["reason"]) == ("ABORTED", "timed out after 3s")
    wait_until_dead(pids_in(server.log(run)))
    assert server.build("echo next") == b"next\n"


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


def test_credentials_are_bound_and_masked(lab, server, box):
    key = "-----BEGIN KEY-----\nfirst-secret-line\nsecond-secret-line\n-----END KEY-----\n"
    server.apply(
        build_secret("text", secret="hunter2-token\n"),
        build_secret("pair", username="deploy", password="p4ss'word"),
        build_secret("key", username="git", privateKey=key),
    )
    binary = lab.new_file("binary", bytes(range(256)))
    server.ctl("secret", "set", "blob", "--tenant", "payments", "--for", "build", "--from-file", f"file={binary}")
    seen = lab.new_path("seen")
    script = f"""printf '%s|%s|%s|%s' "$TEXT" "$PAIR" "$PAIR_PSW" "$KEY_USR" > {seen}; cat "$KEY" >> {seen}
        cmp "$BLOB" {binary} && stat -c %a "$KEY"
        echo "a $TEXT b $PAIR_USR $PAIR_PSW"
        printf %s "$TEXT" | cut -c1-5 | tr -d '\\n'; sleep 0.4; printf '%s\\n' "$TEXT" | cut -c6-
        cat "$KEY"; sed -n 's/^/  /;3p' "$KEY"; printf %s "$TEXT" | base64; printf hunt"""
    shown = server.ctl(
        "run",
        "--tenant",
        "payments",
        "--credential",
        "TEXT=text",
        "--credential",
        "PAIR=pair",
        "--credential",
        "KEY=key",
        "--credential",
        "BLOB=blob",
        "--follow",
        "--",
        "sh",
        "-c",
        script,
    )
    assert seen.read_text() == f"hunter2-token|deploy:p4ss'word|p4ss'word|git{key}"
    assert shown.stdout == "600\na **** b deploy ****\n****\n****\n  ****\n****\nhunt"
    wait_for(lambda: not leftovers(box), "the removal of the key file")
    stored = b"".join(path.read_bytes() for path in server.data.rglob("*") if path.is_file())
    assert b"hunter2" not in stored and b"secret-line" not in stored
    assert "hunter2" not in server.process.log


def test_no_process_has_a_credential_in_its_arguments(server, box):
    server.apply(build_secret("text", secret="argv-canary-value"))
    script = 'cat /proc/[0-9]*/cmdline 2>/dev/null | tr "\\0" "\\n" | grep -c "argv-canary-valu[e]"; echo "${#TEXT}"'
    assert server.build(script, credentials={"TEXT": "text"}) == b"0\n17\n"


def test_a_build_outlives_its_link_and_runs_once(lab, server, box, gate):
    starts = lab.new_path("starts")
    run = server.submit(f"echo x >> {starts}; echo first; {gate.wait}; seq 20000; exit 4")
    server.wait_for_output(run, b"first")
    box.cable.plugged = False
    box.cable.cut()
    wait_for(lambda: server.why(run)["code"] == "Reconnecting", "the loss to be noticed")
    gate.open()
    wait_for(lambda: list(box.root.glob(".varroa/*/*/*/exit")), "the build to end unwatched")
    box.cable.plugged = True
    assert server.finish(run)["exitCode"] == 4
    assert server.log(run) == b"first\n" + b"".join(b"%d\n" % number for number in range(1, 20001))
    assert starts.read_text() == "x\n"


def test_a_build_is_followed_again_while_it_still_runs(server, box, gate):
    run = server.submit(f"i=0; while [ ! -e {gate.path} ]; do i=$((i + 1)); echo $i; sleep 0.01; done")
    for _ in range(2):
        before = len(server.wait_for_output(run, b"1\n"))
        box.cable.cut()
        wait_for(lambda: len(server.log(run)) > before + 200, "more output")
    gate.open()
    assert server.finish(run)["result"] == "SUCCESS"
    numbers = [int(line) for line in server.log(run).split()]
    assert numbers == list(range(1, len(numbers) + 1))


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
    assert finished["result"] == "INTERRUPTED" and "out of reach for 4s" in finished["reason"]
    assert is_alive(pids[0])
    box.cable.plugged = True
    wait_until_dead(pids)


def test_a_crash_interrupts_the_running_and_keeps_the_rest(server, box):
    done = server.submit("echo kept")
    running = server.submit("echo pid $$; exec sleep 200")
    queued = server.submit('echo "$WORD"', env={"WORD": "later"})
    pids = pids_in(server.wait_for_output(running, b"\n"))
    follower = server.ctl_in_background("logs", running, "-f")
    follower.wait_for_log("pid")

    server.restart(signal.SIGKILL)
    cut = server.finish(running)
    assert (cut["result"], cut["exitCode"]) == ("INTERRUPTED", None) and "restarted" in cut["reason"]
    assert pids_in(server.log(running)) == pids
    assert follower.popen.wait(60) == 0 and follower.log.count("pid") == 1
    assert server.finish(queued)["result"] == "SUCCESS"
    assert (server.log(done), server.log(queued)) == (b"kept\n", b"later\n")
    wait_until_dead(pids)
    assert server.run_state(server.submit("true"))["number"] == 4
    assert [run["id"] for run in json.loads(server.ctl("builds", "-o", "json").stdout)["items"]][1:] == [
        queued,
        running,
        done,
    ]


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


def test_shell_text_given_as_a_command_gets_a_hint(server, box):
    assert "-- sh -c" in server.ctl("run", "--tenant", "payments", "--follow", "--", "echo hi | wc", code=1).stderr
