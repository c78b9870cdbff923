"""A pipeline with many branches, or with much to compute, takes a bounded share of the server."""
import hashlib
import os
import signal
import sqlite3
from contextlib import closing

from harness.lab import wait_for
from harness.pipelines import approve, await_input, interpreters, said, submit
from harness.server import build_secret


def in_parallel(count, body):
    return f'for (i in 1..{count}) branches["b$i"] = {{ {body} }}; parallel branches'


def test_a_file_credential_is_journalled_once_and_outlasts_a_crash(server):
    server.add_inbound_runner("box")
    old, new = (f"{word}-line\n" + "x" * 100_000 for word in ("former", "latter"))
    server.apply(build_secret("big", file=old))
    bind = """withCredentials([file(credentialsId: 'big', variable: 'F')]) {
                  sh 'echo "> $(head -n 1 "$F") $(stat -c %a "$F") $(sha256sum <"$F")"' }"""
    missing = "try { withCredentials([file(credentialsId: 'no', variable: 'F')]) { } } catch (e) { echo '> none' }"
    text = f"""def branches = [:]
               node {{ {in_parallel(3, missing)}; {in_parallel(10, bind)}; {bind}
                       input 'Crashed?'; {bind}; input 'Changed?'; {bind} }}"""
    run = submit(server, text)
    await_input(server, run)
    with closing(sqlite3.connect(f"file:{server.data / 'varroa.db'}?mode=ro", uri=True)) as database:
        [(stored,)] = database.execute("SELECT sum(length(body)) FROM records WHERE run = ?", [run])
    assert stored < 2 * len(old)

    server.restart(signal.SIGKILL)
    approve(server, run)
    await_input(server, run, "Changed?")
    server.apply(build_secret("big", file=new))
    approve(server, run)
    assert server.finish(run)["result"] == "SUCCESS"
    digests = [hashlib.sha256(each.encode()).hexdigest() for each in [old] * 12 + [new]]
    assert said(server.log(run)) == ["none"] * 3 + [f"**** 600 {digest}  -" for digest in digests]


def test_few_file_steps_of_a_pipeline_run_at_once_on_a_node(server, lab, gate):
    """Each write runs tar, which here waits, and notes how many have begun when it goes on."""
    begun, seen, tar = lab.new_directory("begun"), lab.new_directory("seen"), lab.new_directory("bin") / "tar"
    tar.write_text(
        f"""#!/bin/sh
        case "$*" in *x*) : >{begun}/$$; {gate.wait}; ls {begun} | wc -l >{seen}/$$; rm {begun}/$$ ;; esac
        exec /bin/tar "$@" """
    )
    tar.chmod(0o755)
    server.add_inbound_runner("box", env={"PATH": f"{tar.parent}:{lab.environment['PATH']}"})
    writes = in_parallel(24, "writeFile file: \"f${n++}\", text: 'a'")
    run = submit(server, f"def branches = [:], n = 0; node {{ {writes}; sh 'echo \"> $(cat f*)\"' }}")
    wait_for(lambda: len(os.listdir(begun)) >= 8, "the first writes")
    gate.open()
    assert server.finish(run)["result"] == "SUCCESS"
    assert said(server.log(run)) == ["a" * 24]
    assert max(int(path.read_text()) for path in seen.iterdir()) == 8


def test_an_interpreter_that_computes_gives_way_to_the_server(server):
    run = submit(server, "while (true) { for (i in 1..100000) { }; sleep time: 1, unit: 'MILLISECONDS' }")
    [pid] = wait_for(lambda: interpreters(server), "its interpreter")
    lower = min(os.getpriority(os.PRIO_PROCESS, server.process.pid) + 10, 19)
    wait_for(lambda: os.getpriority(os.PRIO_PROCESS, pid) == lower, "a lower priority", timeout=20)
    # Only within a session does Linux always heed it, and only another group is spared the terminal's signals.
    assert os.getsid(pid) == os.getsid(server.process.pid) and os.getpgid(pid) == pid
    server.ctl("cancel", run)


def test_a_burst_of_runs_leaves_no_connections_between_the_roles(server):
    def descriptors():
        return len(os.listdir(f"/proc/{server.process.pid}/fd"))

    server.add_inbound_runner("box")
    server.build("true")
    before = descriptors()
    for run in [submit(server, "input 'Go on?'") for _ in range(20)]:
        await_input(server, run)
    wait_for(lambda: descriptors() <= before + 20 + 2, lambda: f"{descriptors()} to be near {before} + 20", timeout=10)
