"""What the team "payments" does to the server in fair_teams."""
import base64
import contextlib
import json
import os
import socket
import sqlite3
import time

from harness.lab import SYSTEM_PATH, wait_for
from harness.peers import Sshd
from harness.server import TEAMS, Server, build_secret, runner_manifest

from .large_ledger import COPY
from .measuring import Api

# Where Linux shares the processor among sessions, nice counts only within one, and a runner starts many.
LOWLY_SHELL = '#!/bin/sh\n{ echo 19 >/proc/self/autogroup; } 2>/dev/null\nexec /bin/sh "$@"\n'
PRINT = ["sh", "-c", f"yes 'A line of a build log, of about the usual length for one' | head -c {75 << 20}"]


def pipeline(text: str) -> dict:
    return {"command": None, "script": text, "job": "app"}


def in_parallel(count: int, body: str) -> str:
    return f'def branches = [:]; for (i in 1..{count}) branches["b$i"] = {{ {body} }}; parallel branches'


class Load:
    """Making one prepares it, which is not timed."""

    server_flags = ()
    repeats = True
    takes_workers = False

    def __init__(self, server: Server):
        self.server, self.lab = server, server.lab
        server.ctl("team", "create", "payments")
        server.register("busy", "--executors", 16)
        self.start_elsewhere(*server.launch_command("busy"))
        server.wait_for_runner("busy")
        self.api = Api(server)
        self.prepare()

    def start_elsewhere(self, *argv) -> None:
        """Starts what would be on another machine, at the lowest priority."""
        shell = self.lab.new_directory("bin") / "sh"
        shell.write_text(LOWLY_SHELL)
        shell.chmod(0o755)
        environment = {"PATH": f"{shell.parent}:{SYSTEM_PATH}"}
        self.lab.start("nice", "-n", "19", shell, "-c", 'exec "$@"', "sh", *argv, env=environment)

    def repeat_elsewhere(self, count: int, path: str) -> None:
        """Starts clients that each fetch the path over and over."""
        fetch = ["curl", "-fsS", "-H", f"Authorization: Bearer {self.server.admin_token}", self.server.url + path]
        for _ in range(count):
            self.start_elsewhere("sh", "-c", 'while "$@" >/dev/null; do :; done', "sh", *fetch)
        self.clients = self.lab.processes[-count:]

    def check_clients(self) -> None:
        assert all(client.popen.poll() is None for client in self.clients), [client.log for client in self.clients]

    def restart(self, meanwhile=lambda: None) -> None:
        self.server.process.stop()
        meanwhile()
        self.server.start()
        for name in "quiet", "busy":
            self.server.wait_for_runner(name)
        self.api = Api(self.server)

    def await_input(self, run: str) -> None:
        wait_for(lambda: json.loads(self.api.fetch(f"/api/v1/runs/{run}")).get("inputs"), "an input", 300)

    def approve(self, run: str) -> None:
        self.api.fetch(f"/api/v1/runs/{run}/input", {"approve": True})

    def silent_port(self) -> int:
        listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.lab.cleanups.append(listener.close)
        return listener.getsockname()[1]

    def prepare(self) -> None:
        pass

    def run(self, seconds: float) -> None:
        """One round. A load that has no end of its own lasts for the seconds."""
        raise NotImplementedError


class Replay(Load):
    """After a restart, ten pipelines that hold nodes each replay 15 s of computing."""

    repeats = False

    def prepare(self) -> None:
        text = """node {
            def end = System.currentTimeMillis() + 15000
            while (System.currentTimeMillis() < end) { def sum = 0; for (i in 1..200000) { sum += i }; fileExists 'a' }
            input 'Go on?' }"""
        self.runs = [self.api.submit(**pipeline(text)) for _ in range(10)]
        for run in self.runs:
            self.await_input(run)
        self.restart()

    def run(self, seconds: float) -> None:
        for run in self.runs:
            self.approve(run)
        for run in self.runs:
            self.api.finish(run)


class Junit(Load):
    """A pipeline calls junit 1,000 times in a row, with 200 tests in each report."""

    calls = "for (i in 1..1000) { junit 'report.xml' }"

    def run(self, seconds: float) -> None:
        cases = "".join(f'<testcase classname="com.example.SomeTest" name="test{i}" time="0.01"/>' for i in range(200))
        write = f"writeFile file: 'report.xml', text: '<testsuite name=\"suite\">{cases}</testsuite>'"
        self.api.finish(self.api.submit(**pipeline(f"node {{ {write}; {self.calls} }}")))


class ParallelJunit(Junit):
    """The same calls in 1,000 parallel branches."""

    calls = in_parallel(1000, "junit 'report.xml'")


class Credential(Load):
    """Each of 500 parallel branches binds a file credential of 190 KiB, and runs sh."""

    branches, size = 500, 190 << 10

    def prepare(self) -> None:
        self.server.apply(build_secret("big", file=base64.encodebytes(os.urandom(self.size))[: self.size].decode()))

    def run(self, seconds: float) -> None:
        body = "withCredentials([file(credentialsId: 'big', variable: 'F')]) { sh 'wc -c <\"$F\"' }"
        self.api.finish(self.api.submit(**pipeline(f"node {{ {in_parallel(self.branches, body)} }}")))


class LargeCredential(Credential):
    """The same in 50 branches with 1 MiB, which is the limit."""

    branches, size = 50, 1 << 20


class Inputs(Load):
    """640 pipelines start, wait at an input with no node, and are then all approved."""

    def run(self, seconds: float) -> None:
        runs = [self.api.submit(**pipeline("input 'Go on?'")) for _ in range(640)]
        for step in self.await_input, self.approve, self.api.finish:
            for run in runs:
                step(run)


class Clones(Load):
    """2,560 git steps, in four pipelines, wait for a host that never answers. Half want the same mirror."""

    takes_workers = True

    def run(self, seconds: float) -> None:
        port, runs = self.silent_port(), []
        for name in "same", "same", "a${n++}", "b${n++}":
            step = f'git "git://127.0.0.1:{port}/{name}"'
            runs.append(self.api.submit(**pipeline(f"def n = 0; node {{ {in_parallel(640, step)} }}")))
        time.sleep(seconds)
        assert all(self.server.run_state(run)["state"] == "RUNNING" for run in runs)


class Logins(Load):
    """2,560 SSH runners are added, on ten ports that never answer."""

    takes_workers = True

    def prepare(self) -> None:
        self.server.set_login(Sshd(self.lab))

    def run(self, seconds: float) -> None:
        ports, ssh = [self.silent_port() for _ in range(10)], {"launcher": "ssh", "credentialRef": "login"}
        self.api.apply([runner_manifest(f"box{n}", host="127.0.0.1", port=ports[n % 10], **ssh) for n in range(2560)])
        time.sleep(seconds)


class Searches(Load):
    """Ten clients search 100,000 runs for a word that none has, without a pause."""

    server_flags = ("--keep-runs", 200_000)

    def prepare(self) -> None:
        uid = json.loads(self.api.fetch(f"{TEAMS}/payments"))["metadata"]["uid"]

        def fill() -> None:
            with contextlib.closing(sqlite3.connect(self.server.data / "varroa.db")) as database, database:
                database.execute(COPY, {"count": 100_000, "uids": json.dumps([uid] * 100)})
            os.sync()

        self.restart(fill)

    def run(self, seconds: float) -> None:
        self.repeat_elsewhere(10, "/api/v1/runs?tenant=payments&search=absent")
        time.sleep(seconds)
        self.check_clients()


class LogReads(Load):
    """Ten clients download a log of 75 MiB, without a pause."""

    def prepare(self) -> None:
        self.printed = self.api.submit(command=PRINT)
        self.api.finish(self.printed)

    def run(self, seconds: float) -> None:
        self.repeat_elsewhere(10, f"/api/v1/runs/{self.printed}/log")
        time.sleep(seconds)
        self.check_clients()


class LogWrites(Load):
    """Ten builds at once each print 75 MiB, as fast as they can."""

    def run(self, seconds: float) -> None:
        for run in [self.api.submit(command=PRINT) for _ in range(10)]:
            self.api.finish(run)


LOADS = {
    "replay": Replay,
    "junit": Junit,
    "parallel_junit": ParallelJunit,
    "credential": Credential,
    "large_credential": LargeCredential,
    "inputs": Inputs,
    "clones": Clones,
    "logins": Logins,
    "searches": Searches,
    "log_reads": LogReads,
    "log_writes": LogWrites,
}
