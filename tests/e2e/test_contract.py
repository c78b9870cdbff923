"""The contract that every transport keeps. Nothing here shares a file or a process table with the node."""
import hashlib
import random
import signal

from harness.git import GitServer, Link, write_files
from harness.lab import wait_for
from harness.server import build_secret, pids_in

REPORT = '<testsuite><testcase name="adds"/><testcase name="{}"><failure message="{}"/></testcase></testsuite>'


def tree(lab, files):
    return write_files(lab.new_directory("tree"), files)


def test_a_repository_is_built_and_its_failed_tests_are_shown(lab, server, node):
    makefile = "test:\n\t@mkdir -p out/deep; cp report out/deep/unit.xml; echo ran\nbroken: test\n\t@exit 3\n"
    repository = GitServer(lab).add("app", {"Makefile": makefile, "report": REPORT.format("divides", "1 != 2")})
    command = ["--label", "payments-linux", "--repo", repository.url, "--results", "**/*.xml", "--", "make"]

    unstable = server.follow(*command, "test", code=1)
    assert unstable.stdout.endswith(
        "ran\n[varroa] FAILED divides: 1 != 2\n[varroa] Tests: 1 passed, 1 failed, 0 skipped, in 1 report\n"
    )
    assert unstable.stderr.endswith("UNSTABLE: 1 test failed\n")
    assert (unstable.run["exitCode"], unstable.run["repositories"][0]["commit"]) == (0, repository.head)

    failed = server.follow(*command, "broken", code=1).run
    assert {key: failed[key] for key in ("number", "result", "reason", "exitCode", "stages", "tests")} == {
        "number": 2,
        "result": "FAILURE",
        "reason": "exit code 2; 1 test failed",
        "exitCode": 2,
        "stages": [],
        "tests": {"passed": 1, "failed": 1, "skipped": 0},
    }
    node.wait_until_clean(failed["id"])


def test_files_go_there_and_back_unchanged(lab, server, node):
    content = random.Random(3).randbytes(9_000_000)
    files = {"big.bin": content, "a b/it's $x é.txt": "text", "-n": "", "run": "#!/bin/sh\necho hi\n", "l": Link("run")}
    script = "./l && ln big.bin twin.bin && mkdir .hidden && cp run .hidden/run"
    done = server.follow("--dir", tree(lab, files), "--artifacts", "**", "--", "sh", "-c", script)
    assert done.stdout == "hi\n"

    output = lab.new_path("output")
    server.ctl("artifacts", done.id, "--output", output)
    kept = {str(path.relative_to(output)): path.read_bytes() for path in output.rglob("*") if path.is_file()}
    assert kept.pop("big.bin") == content and kept.pop("twin.bin") == content
    program = files["run"].encode()
    assert kept == {"a b/it's $x é.txt": b"text", "-n": b"", "run": program, "l": program, ".hidden/run": program}
    assert (output / "run").stat().st_mode & 0o100 and not (output / "-n").stat().st_mode & 0o100


def test_no_link_leads_a_collection_out_of_the_workspace(server, node):
    script = "ln -s /etc out; ln -s /etc/passwd p.xml; mkdir real; echo 1 > real/in; ln -s real inside; mkfifo pipe.xml"
    patterns = ["out/*", "out/passwd", "*.xml", "**/passwd", "inside/*"]
    run = server.submit(script, artifacts=patterns)
    assert server.finish(run)["result"] == "UNSTABLE"
    assert server.ctl("artifacts", run, "--list").stdout.split() == ["2", "inside/in"]
    log = server.log(run).decode()
    assert "out is a link that leads out of the workspace" in log and log.count("matched nothing") == 4


def test_log_is_live(server, node):
    gate = node.new_gate()
    run = server.submit(f"printf early; {gate.wait}; echo late")
    follower = server.ctl_in_background("logs", run, "--follow")
    follower.wait_for_log("early")
    assert "late" not in follower.log
    gate.open(run)
    assert follower.popen.wait(60) == 0 and follower.log.endswith("earlylate\n")


def test_arguments_and_variables_stay_text(server, node):
    awkward = ["two words", "it's", '"quoted"', "$HOME", "`id`", "a\nb", "", "*", "\\n", "é✓", "}", "-n", "a\\", "%A%"]
    value = "a=b 'c' $(d) \\ \n e"
    script = 'printf "[%s]" "$@" "$VALUE" "${EMPTY-unset}" "$CI" "$BUILD_NUMBER" "$NODE_NAME"'
    shown = server.follow("--env", f"VALUE={value}", "--env", "EMPTY=", "--", "sh", "-c", script, "sh", *awkward)
    assert shown.stdout == "".join(f"[{word}]" for word in [*awkward, value, "", "true", 1, shown.run["node"]])
    assert server.build('printf "${VALUE-unset}"') == b"unset"


def test_exit_codes_and_their_reasons(server, node):
    for script, code, reason in [
        ("exit 255", 255, "exit code 255"),
        ("kill -KILL $$", 137, "SIGKILL"),
        ("kill -INT $$; sleep 5", 130, "SIGINT"),
    ]:
        run = server.finish(server.submit(script))
        assert (run["result"], run["exitCode"]) == ("FAILURE", code)
        assert reason in run["reason"]
    hinted = server.follow("--", "echo hi | wc", code=1).run
    assert hinted["exitCode"] == 127 and "-- sh -c" in hinted["reason"]


def test_each_run_starts_in_a_fresh_directory_and_leaves_nothing(server, node):
    first = server.follow("--", "sh", "-c", 'ls -A; pwd; echo "$WORKSPACE"; mkdir -p a/b; touch a/b/c; chmod -R a-w a')
    directory, workspace = first.stdout.splitlines()
    assert directory == workspace and directory.endswith(f"/workspace/{first.id}")
    assert server.build("ls -A; cat") == b""
    node.wait_until_clean(first.id)


def test_output_is_kept_exactly(lab, server, node):
    content = random.Random(13).randbytes(3_000_000) + b"\0\xff\xfe\x1evarroa-\r\n\x1e"
    count = "seq 999999"  # BSD's seq goes on with 1e+06
    script = f"cat binary; echo one; echo two >/dev/stderr; echo three >/dev/stdout; {count}; {count}; {count}"
    done = server.follow("--dir", tree(lab, {"binary": content}), "--", "sh", "-c", script, text=False)
    expected = content + b"one\ntwo\nthree\n" + "".join(f"{number}\n" for number in range(1, 1000000)).encode() * 3
    digests = {hashlib.sha256(log).digest() for log in (expected, done.stdout, server.log(done.id))}
    assert len(digests) == 1
    rest = server.http("GET", f"/api/v1/runs/{done.id}/log?offset={len(expected) - 10}", token=server.admin_token)
    assert rest.body == expected[-10:]


def test_a_script_that_signals_its_group_still_reports(server, node):
    script = "trap '' TERM; sleep 100 & echo before; kill -KILL $!; kill 0; echo after"
    assert server.build(script) == b"before\nafter\n"


def test_a_background_child_does_not_hold_the_step(server, node):
    quiet = "sleep 200 & echo pid $!; env -i /bin/sleep 200 & echo pid $!; (sleep 0.02; echo drained) &"
    chatty = "(sleep 0.1; i=0; while [ $i -lt 99999999 ]; do echo noise; i=$((i + 1)); done) & echo pid $!"
    for script, last in [(quiet, b"drained\n"), (chatty, b"")]:
        run = server.submit(script)
        assert server.finish(run)["result"] == "SUCCESS" and server.log(run).endswith(last)
        node.wait_until_dead(run, pids_in(server.log(run)))
        node.wait_until_clean(run)


def test_cancel_ends_the_whole_tree_and_frees_the_executor(server, node):
    run = server.submit(
        """trap 'sleep 0.5 && echo cleaned up; exit 0' TERM
        sleep 200 & echo pid $!
        $(command -v setsid) env -i /bin/sleep 200 & echo pid $!
        ($(command -v setsid) sleep 200 & echo pid $!)
        echo ready; wait"""
    )
    pids = pids_in(server.wait_for_output(run, b"ready"))
    assert len(node.alive(run, pids)) == 3
    assert server.ctl("cancel", run).stdout == f"run/{run} is being cancelled\n"
    finished = server.finish(run)
    assert (finished["result"], finished["reason"]) == ("ABORTED", "cancelled by admin")
    assert not node.alive(run, pids)
    assert server.log(run).endswith(b"cleaned up\n")
    assert server.build("echo next") == b"next\n"
    node.wait_until_clean(run)


def test_timeout_kills_what_ignores_sigterm(server, node):
    script = "trap '' TERM; $(command -v setsid) sleep 200 & echo pid $!; echo pid $$; sleep 200"
    run = server.submit(script, timeout="5s")
    finished = server.finish(run)
    assert (finished["result"], finished["reason"]) == ("ABORTED", "timed out after 5s")
    node.wait_until_dead(run, pids_in(server.log(run)))


def test_credentials_are_bound_and_masked(lab, server, node):
    key = "-----BEGIN KEY-----\nfirst-secret-line\nsecond-secret-line\n-----END KEY-----\n"
    server.apply(
        build_secret("text", secret="hunter2-token\n"),
        build_secret("pair", username="deploy", password="p4ss'word"),
        build_secret("key", username="git", privateKey=key),
    )
    binary = lab.new_file("binary", bytes(range(256)))
    server.ctl("secret", "set", "blob", "--tenant", "payments", "--for", "build", "--from-file", f"file={binary}")
    script = """{ printf '%s|%s|%s|%s' "$TEXT" "$PAIR" "$PAIR_PSW" "$KEY_USR"; cat "$KEY" "$BLOB"; } |
        { sha256sum || shasum -a 256; } 2>/dev/null | cut -c1-64
        ls -l "$KEY" | cut -c1-10
        echo "a $TEXT b $PAIR_USR $PAIR_PSW"
        printf %s "$TEXT" | cut -c1-5 | tr -d '\\n'; sleep 0.4; printf '%s\\n' "$TEXT" | cut -c6-
        ps -A -o args | grep -c "hunter2-toke[n]"
        cat "$KEY"; sed -n 's/^/  /;3p' "$KEY"; printf %s "$TEXT" | base64; printf hunt"""
    credentials = {"TEXT": "text", "PAIR": "pair", "KEY": "key", "BLOB": "blob"}
    run = server.submit(script, credentials=credentials)
    server.finish(run)
    digest = hashlib.sha256(f"hunter2-token|deploy:p4ss'word|p4ss'word|git{key}".encode() + bytes(range(256)))
    masked = "-rw-------\na **** b deploy ****\n****\n0\n****\n  ****\n****\nhunt"
    assert server.log(run).decode() == f"{digest.hexdigest()}\n{masked}"
    node.wait_until_clean(run)
    stored = b"".join(path.read_bytes() for path in server.data.rglob("*") if path.is_file())
    assert b"hunter2-token" not in stored and b"secret-line" not in stored
    assert "hunter2" not in server.process.log


def test_a_build_outlives_its_link_and_runs_once(server, node):
    gate = node.new_gate()
    run = server.submit(
        f"echo x >> starts; echo first; {gate.wait}; seq 20000; cat starts; touch {gate.path}-done; exit 4"
    )
    server.wait_for_output(run, b"first")
    node.cable.plugged = False
    node.cable.cut()
    wait_for(lambda: server.why(run)["code"] == "Reconnecting", "the loss to be noticed")
    gate.open(run)
    wait_for(lambda: node.shell(run, f"ls {gate.path}-done"), "the build to end unwatched")
    node.cable.plugged = True
    assert server.finish(run)["exitCode"] == 4
    assert server.log(run) == b"first\n" + b"".join(b"%d\n" % number for number in range(1, 20001)) + b"x\n"


def test_a_build_is_followed_again_while_it_still_runs(server, node):
    gate = node.new_gate()
    run = server.submit(
        f"i=0; while [ ! -e {gate.path} ] && [ $i -lt 9000 ]; do i=$((i + 1)); echo $i; sleep 0.01; done"
    )
    for _ in range(2):
        before = len(server.wait_for_output(run, b"1\n"))
        node.cable.cut()
        wait_for(lambda: len(server.log(run)) > before + 200, "more output")
    gate.open(run)
    assert server.finish(run)["result"] == "SUCCESS"
    numbers = [int(line) for line in server.log(run).split()]
    assert numbers == list(range(1, len(numbers) + 1))


def test_a_crash_or_a_restart_loses_no_run_and_repeats_nothing(server, node):
    gates = node.new_gate(), node.new_gate()
    done = server.submit("echo kept")
    server.apply(build_secret("token", secret="s3cret-value"))
    script = f"echo pid $$; printf s3cret-; {gates[0].wait}; echo value; {gates[1].wait}; echo $TOKEN; exit 3"
    running = server.submit(script, credentials={"TOKEN": "token"})
    queued = server.submit('echo "$WORD"', env={"WORD": "later"})
    pids = pids_in(server.wait_for_output(running, b"\n"))
    follower = server.ctl_in_background("logs", running, "-f")
    follower.wait_for_log("pid")

    server.ctl("delete", "secret", "token", "-n", "team-payments")
    server.restart(signal.SIGKILL)
    gates[0].open(running)
    server.wait_for_output(running, b"****")
    server.process.stop()
    gates[1].open(running)
    server.start()
    finished = server.finish(running)
    assert (finished["result"], finished["exitCode"]) == ("FAILURE", 3)
    assert server.log(running) == f"pid {pids[0]}\n****\n****\n".encode()
    assert follower.popen.wait(60) == 0 and follower.log.count("pid") == 1
    assert server.finish(queued)["result"] == "SUCCESS"
    assert (server.log(done), server.log(queued)) == (b"kept\n", b"later\n")
    node.wait_until_clean(running)
    assert [(run["id"], run["number"]) for run in server.get("runs")["items"]] == [(queued, 3), (running, 2), (done, 1)]
