"""Nothing leaks. VARROA_SOAK=5000 spreads that many builds, checks and reconnections over every transport."""
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import census, pipelines
from harness.git import write_files
from harness.lab import wait_for
from harness.server import build_secret
from harness.transports import CLOUDS, RUNNERS, on

TOTAL = int(os.environ.get("VARROA_SOAK", 0))
TRANSPORTS = [*RUNNERS, *CLOUDS, "pwsh-ssh"] if TOTAL else ["ssh", "inbound"]
GROWTH_KIB = 16 << 10  # the database's page cache fills, and the allocator keeps some of its peak
# The server fills two pools on demand: sockets between its own roles, and a connection for each worker that queries.
POOLED = {"UNIX": 32, "varroa.db": 4, "varroa.db-wal": 4}

PIPELINE = """node {
    withCredentials([string(credentialsId: 'token', variable: 'T')]) { sh 'echo $T > made' }
    writeFile file: 'a.xml', text: '<testsuite><testcase name="a"/></testsuite>'
    stash 'made'; unstash 'made'; archiveArtifacts 'made'; junit 'a.xml'
    parallel a: { sh script: 'echo a', returnStdout: true }, b: { sh 'sleep 200 >/dev/null 2>&1 &' }
}"""
# A machine keeps two idle shells. Three steps that wait for each other leave it with both.
FILL_THE_POOL = """node { deleteDir(); parallel(['a', 'b', 'c'].collectEntries { name -> [name, {
    sh "touch $name; until [ -e a -a -e b -a -e c ]; do sleep 0.1; done" }] }) }"""


class Soak:
    def __init__(self, lab, server, node):
        self.server, self.node = server, node
        self.tree = write_files(lab.new_directory("tree"), {"data": "x" * 100_000})
        server.apply(build_secret("token", secret="s3cret-value"))
        self.has_runner = bool(server.get("runners")["items"])
        self.work = [self.command, self.failure, self.files, self.pipeline, self.background_child, self.check]
        self.work += [self.cancel, self.reconnection]

    def ends(self, run, result):
        finished = self.server.finish(run)
        assert finished["result"] == result, (finished, self.server.log(run))

    def command(self):
        self.server.build("seq 2000; echo $T", credentials={"T": "token"})

    def failure(self):
        self.ends(self.server.submit("exit 3"), "FAILURE")

    def files(self):
        self.server.follow("--dir", self.tree, "--artifacts", "data", "--", "true")

    def pipeline(self, text=PIPELINE):
        self.ends(pipelines.submit(self.server, text), "SUCCESS")

    def background_child(self):
        self.server.build("sleep 200 &")

    def check(self):
        self.server.ctl("runner", "check", "box") if self.has_runner else self.command()

    def cancel(self):
        run = self.server.submit("echo up; sleep 200")
        self.server.wait_for_output(run, b"up")
        self.server.ctl("cancel", run)
        self.ends(run, "ABORTED")

    def reconnection(self):
        gate = self.node.new_gate()
        run = self.server.submit(f"echo up; {gate.wait}")
        self.server.wait_for_output(run, b"up")
        self.node.cable.cut()
        gate.open(run)
        self.ends(run, "SUCCESS")

    def rounds(self, count):
        """The last two kinds of work run alone, since a cut would fail a check."""
        with ThreadPoolExecutor(3) as pool:
            for _ in range(count):
                list(pool.map(lambda work: work(), self.work[:-2]))
                for work in self.work[-2:]:
                    work()
        self.pipeline(FILL_THE_POOL)


@pytest.fixture
def server(lab, serve):
    lab.environment["ASAN_OPTIONS"] += ":quarantine_size_mb=0"  # or freed memory would count as growth
    return serve()


def at_rest(lab):
    """Once nothing has changed for a second."""
    seen = [None, 0]

    def steady():
        if (now := census.holdings(lab)) != seen[0]:
            seen[:] = now, time.monotonic()
        return time.monotonic() - seen[1] > 1 and now

    return wait_for(steady, "quiet", pause=0.3)


@on(*TRANSPORTS)
def test_a_soak_ends_with_what_it_began_with(lab, server, node):
    soak = Soak(lab, server, node)
    rounds = max(-(-TOTAL // (len(TRANSPORTS) * len(soak.work))), 2)
    soak.rounds(1 + rounds // 10)
    ours = [process for process in lab.processes if process.is_ours]
    began, memory = at_rest(lab), list(map(census.memory, ours))

    soak.rounds(rounds)
    allowed = began + Counter({f"{kind} of varroa {server.process.pid}": most for kind, most in POOLED.items()})

    def gained():
        return census.holdings(lab) - allowed

    wait_for(lambda: not gained(), lambda: f"the release of {dict(gained())}", timeout=40, pause=0.3)
    growth = [census.memory(process) - before for process, before in zip(ours, memory)]
    print(f"{rounds * len(soak.work)} builds, checks and reconnections: {memory} KiB grew by {growth}")
    assert max(growth) < GROWTH_KIB
    if hasattr(node, "root"):
        node.wait_until_clean(None)
