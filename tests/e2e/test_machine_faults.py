"""Faults of a machine's own, which commands and pipelines meet alike."""
import re
import socket

from harness import machines, pipelines
from harness.engines import TOOLS
from harness.git import write_files
from harness.lab import SYSTEM_PATH, wait_for
from harness.peers import Cable
from harness.server import RUNNERS


def add_runner_with(lab, server, **scripts):
    """An inbound runner on which these programs are replaced."""
    tools = lab.new_directory("bin")
    for name, script in scripts.items():
        machines.add_script(tools, name, script)
    server.add_inbound_runner("box", env={"PATH": f"{tools}:{SYSTEM_PATH}"})


def test_a_full_disk_interrupts_a_pipeline_and_pauses_its_runner(lab, server):
    full = "echo 'write error: No space left on device' >&2; exit 1"
    add_runner_with(lab, server, cat=f'[ $# -gt 0 ] && exec /bin/cat "$@"; /bin/cat >/dev/null; {full}', tar=full)
    results = {
        "node { dir('/dev/null/x') { sh 'true' } }": "FAILURE",
        "node { sh 'true' }": "INTERRUPTED",
        "node { writeFile file: 'a', text: 'b' }": "INTERRUPTED",
        "node { try { sh 'true' } catch (e) { echo e.message } }": "SUCCESS",
    }
    assert {text: server.finish(pipelines.submit(server, text))["result"] for text in results} == results
    status = server.runner("box")["status"]
    assert status["paused"] == "AfterFaults" and "is the disk full?" in status["autoPauseReason"]
    assert server.api("GET", f"{RUNNERS}/box/statistics")["faults"] == 3


def test_a_pipeline_names_each_kill_for_memory_once_whatever_the_exit_code(server, docker):
    server.add_cloud("shared", "--docker-host", docker.host, "--default-image", TOOLS)
    server.ctl("patch", "cloud", "shared", "-p", "spec: {limits: {memory: 32Mi}}")
    text = """node { sh script: 'head -c 300000000 /dev/zero | tail || exit 2', returnStatus: true
                     echo 'Next'; sh 'exit 137' }"""
    first, _, second = pipelines.run(server, text, code=1).stdout.partition("Next")
    assert "OOM-killed" in first and "OOM-killed" not in second


class RefusingCable(Cable):
    """To an engine, which seems to fail each request for an exec."""

    refuses = True

    def _carry(self, near, far):
        if not self.refuses:
            return super()._carry(near, far)
        request = near.recv(65536)
        if b"/exec HTTP/" in request:
            body = b'{"message": "the shim is broken"}'
            near.sendall(b"HTTP/1.1 500 No\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            return near.shutdown(socket.SHUT_WR)
        # One request a connection, so that each is seen.
        far.sendall(request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
        return super()._carry(near, far)


def test_a_cloud_that_fails_every_exec_is_paused_and_loses_no_build(lab, serve, docker):
    server = serve("--heartbeat", "1s")
    cable = RefusingCable(lab, str(docker.socket))
    flags = ("--docker-host", f"tcp://127.0.0.1:{cable.port}", "--default-image", TOOLS, "--max-concurrent", "3")
    server.add_cloud("shared", *flags)
    tree = write_files(lab.new_directory("tree"), {"a": "b"})
    with_files = server.ctl("run", "--tenant", "payments", "--dir", tree, "--", "true").stdout.strip()
    runs = [with_files, server.submit("true"), pipelines.submit(server, "node { sh 'true' }")]
    wait_for(lambda: "AfterFaults" in server.ctl("describe", "cloud", "shared").stdout, "the pause", pause=1)
    wait_for(lambda: server.run_state(runs[1]).get("requeues"), "the command's return to the queue")
    cable.refuses = False
    server.ctl("cloud", "resume", "shared")
    assert [server.finish(run)["result"] for run in runs] == ["SUCCESS"] * 3


class DroppingCable(Cable):
    """To an engine, which hangs up on the first request that matches each of its patterns."""

    drops = []

    def _carry(self, near, far):
        request = near.recv(65536)
        for ending in self.drops:
            if re.match(ending + rb"\S* HTTP/", request):
                self.drops.remove(ending)
                return self._shut(near, far)
        far.sendall(request if b"Upgrade" in request else request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
        return super()._carry(near, far)


def test_an_engine_that_briefly_gives_no_answer_costs_no_build(lab, server, docker):
    cable = DroppingCable(lab, str(docker.socket))
    server.add_cloud("shared", "--docker-host", f"tcp://127.0.0.1:{cable.port}", "--default-image", TOOLS)
    cable.drops = [
        rb"GET \S*/images/\S+/json",
        rb"GET \S*/networks/",
        rb"POST \S*/containers/create",
        rb"POST \S*/containers/\S+/start",
    ]
    run = server.submit("echo up; until [ -e /tmp/go ]; do sleep 0.1; done")
    server.wait_for_output(run, b"up")
    assert cable.drops == []

    server.process.stop()
    cable.drops = [rb"GET \S*/containers/\S+/json"]
    server.start()
    docker.cli("exec", *docker.containers_of(run), "touch", "/tmp/go")
    finished = server.finish(run)
    assert (finished["result"], finished.get("requeues"), cable.drops) == ("SUCCESS", None, [])


def test_following_a_step_again_forks_nothing_while_it_runs(lab, server, gate):
    naps = lab.new_file("naps", "")
    add_runner_with(lab, server, sleep=f'echo >> {naps}; exec /bin/sleep "$@"')
    run = server.submit(f"for i in $(seq 600); do echo tick; [ -e {gate.path} ] && exit 3; /bin/sleep 0.2; done")
    server.wait_for_output(run, b"tick")
    server.restart()
    for _ in range(2):  # the first ticks may be those from while the server was away
        server.wait_for_output(run, server.log(run) + b"tick\n" * 4)
    assert not naps.read_text()
    gate.open()
    assert server.finish(run)["exitCode"] == 3
