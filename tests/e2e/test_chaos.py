"""Several teams' runs, while every process is killed, frozen and cut off at random.

VARROA_CHAOS_FAULTS and VARROA_CHAOS_SEED make it longer, or another."""
import os
import random
import signal
import time
from pathlib import Path

from harness import pipelines
from harness.lab import wait_for
from harness.peers import Cable
from harness.server import manifest

FAULTS = int(os.environ.get("VARROA_CHAOS_FAULTS", 12))
FAULTS_PER_ROUND = 6
LINES = 25

# Each step writes where it ran to a file of its run's, and counts aloud.
STEP = (
    'echo "$1 $NODE_NAME" >> {marks}/$VARROA_RUN_ID; '
    'i=0; while [ $i -lt {lines} ]; do i=$((i + 1)); echo "> $1 $i"; sleep 0.05; done'
)
PIPELINE = """
    def step = { name -> sh "set +x; sh -c \\"\\$STEP\\" sh ${name}" }
    node { step('first'); writeFile file: 'made', text: env.VARROA_RUN_ID; stash 'made' }
    parallel left: { node { unstash 'made'; assert readFile('made') == env.VARROA_RUN_ID; step('left') } },
             right: { lock('shared') { node { step('right') } } }
"""


class World:
    """An operator, a cell and a door in processes of their own. One team's runner is dialled, and one's dials."""

    def __init__(self, lab, serve, sshd):
        self.operator = serve("--role", "operator,probe")
        self.cell = self.operator.start_role("cell", cell="default").wait_until_ready()
        self.door = self.operator.start_role("door").wait_until_ready()
        self.cables = [Cable(lab, sshd.port), Cable(lab, self.door.port)]
        self.roots = [lab.new_path("far"), lab.new_path("near")]
        self.marks = lab.new_directory("marks")
        executors = ("--executors", "3")
        self.operator.add_ssh_runner("far", sshd, *executors, port=self.cables[0].port, root=self.roots[0])
        self.operator.register("near", *executors, team="search", root=self.roots[1])
        words = self.operator.launch_command("near")
        self.agent_argv = [word.replace(self.door.url, self.cables[1].url) for word in words]
        self.agent = lab.start(*self.agent_argv)
        self.operator.wait_for_runner("near")
        self.lab = lab
        self.runs = {}
        self.objects = set()

    def add_work(self):
        step = STEP.format(marks=self.marks, lines=LINES)
        for team in ("payments", "search"):
            command = self.operator.submit("", team, command=["sh", "-c", step, "sh", "only"])
            self.runs[command] = team, ["only"]
            self.runs[pipelines.submit(self.operator, PIPELINE, team, env={"STEP": step})] = team, [
                "first",
                "left",
                "right",
            ]
        name = f"object-{len(self.objects)}"
        self.operator.apply(manifest("ConfigMap", name, "team-payments"))
        self.objects.add(name)

    def do_harm(self, chance):
        role = chance.choice([self.operator, self.cell, self.cell, self.door])
        kind = chance.choice(["kill", "kill", "stop", "freeze", "cut", "agent"])
        if kind in ("kill", "stop"):
            role.restart(signal.SIGKILL if kind == "kill" else signal.SIGTERM)
        elif kind == "freeze":
            role.process.popen.send_signal(signal.SIGSTOP)
            time.sleep(chance.random())
            role.process.popen.send_signal(signal.SIGCONT)
        elif kind == "cut":
            cable = chance.choice(self.cables)
            cable.plugged = False
            cable.cut()
            time.sleep(chance.random())
            cable.plugged = True
        else:
            self.agent.stop(signal.SIGKILL)
            self.agent = self.lab.start(*self.agent_argv)

    def check_runs(self):
        for run, (team, steps) in self.runs.items():
            finished, log = self.operator.finish(run), self.operator.log(run)
            assert finished["result"] == "SUCCESS", (finished, log)
            node = "payments-far" if team == "payments" else "search-near"
            assert sorted((self.marks / run).read_text().splitlines()) == [f"{step} {node}" for step in steps]
            for step in steps:
                said = [line for line in pipelines.said(log) if line.startswith(step)]
                assert said == [f"{step} {i + 1}" for i in range(LINES)], log
            assert log.count(b"[Pipeline] parallel") == (len(steps) > 1)
        self.runs.clear()
        assert {
            item["metadata"]["name"] for item in self.operator.get("configmaps", "-n", "team-payments")["items"]
        } == self.objects
        assert self.operator.api("GET", "/api/v1/queue")["items"] == []

    def leftovers(self):
        files = [
            path for root in self.roots for pattern in ("workspace/*", ".varroa/*/*") for path in root.glob(pattern)
        ]
        tasks = Path(f"/proc/{self.cell.process.pid}/task")
        children = [pid for task in tasks.iterdir() for pid in read(task / "children").split()]
        followers = [
            path
            for path in Path("/proc").glob("*/cmdline")
            if read(path).startswith("tail") and str(self.lab.directory) in read(path)
        ]
        scratch = [
            path
            for path in Path(f"/proc/{self.cell.process.pid}/fd").iterdir()
            if str(self.cell.data) in os.path.realpath(path)
        ]
        return files + children + followers + scratch + list(self.cell.data.glob("cell-*/runs/*"))


def read(path):
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def test_no_fault_loses_repeats_or_leaks_anything(lab, serve, sshd):
    chance = random.Random(int(os.environ.get("VARROA_CHAOS_SEED", 1)))
    world = World(lab, serve, sshd)
    for done in range(0, FAULTS, FAULTS_PER_ROUND):
        world.add_work()
        for _ in range(min(FAULTS_PER_ROUND, FAULTS - done)):
            time.sleep(chance.random())
            world.do_harm(chance)
        world.check_runs()
        wait_for(lambda: not world.leftovers(), lambda: f"the end of {world.leftovers()}")
