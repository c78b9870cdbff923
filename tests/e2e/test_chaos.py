"""Several teams' runs, while every process is killed, frozen and cut off at random, and the disks fill.

VARROA_CHAOS_FAULTS and VARROA_CHAOS_SEED make it longer, or another. VARROA_CHAOS_SHARDS shares the faults among
that many installations, each with its own seed, which can run at once. VARROA_CHAOS_PODS adds a team on Kubernetes."""
import collections
import contextlib
import itertools
import os
import random
import signal
import socketserver
import threading
import time
from pathlib import Path

import pytest

from harness import cluster, engines, pipelines
from harness.lab import wait_for
from harness.networks import Machine
from harness.peers import Cable, Sshd
from harness.server import manifest

FAULTS_PER_ROUND = 14
SHARDS = int(os.environ.get("VARROA_CHAOS_SHARDS", 1))
FAULTS = -(-int(os.environ.get("VARROA_CHAOS_FAULTS", FAULTS_PER_ROUND)) // SHARDS)  # of each
FIRST_SEED = int(os.environ.get("VARROA_CHAOS_SEED", 1))
FAULTS_PER_OUTAGE = 100  # a partition that lasts a minute
LINES = 12
EXECUTORS = 3
VOLUME = "192m"
POOLED_DATABASE_FILES = 8  # the operator opens up to four readers as it needs them
MOST_SOCKETS = 40  # of one role at rest, with the connections that it keeps for later

# Each step reports where it ran by a way that Varroa has no part in, and counts aloud.
STEP = (
    'echo "$VARROA_RUN_ID $1 $(readlink /proc/self/ns/net)" {report}; '
    'i=0; while [ $i -lt {lines} ]; do i=$((i + 1)); echo "> $1 $i $TOKEN"; sleep 0.15; done; echo $1 > $1.txt; '
    'echo "ended $VARROA_RUN_ID $1" {report}'
)
PIPELINE = """
    def step = { name ->
      withCredentials([string(credentialsId: 'token', variable: 'TOKEN')]) {
        timeout(30) { sh "set +x; sh -c \\"\\$STEP\\" sh ${name}" }
      }
      archiveArtifacts "${name}.txt"
    }
    node { step('first'); writeFile file: 'made', text: env.VARROA_RUN_ID; stash 'made' }
    parallel left: { node { unstash 'made'; assert readFile('made') == env.VARROA_RUN_ID; step('left') } },
             right: { lock('shared') { node { step('right') } } },
             asking: {
               def word = input message: 'Which word?', parameters: [string(name: 'WORD')]
               lock('shared') { echo "> answered $word" }
             },
             hanging: {
               node {
                 try { timeout(time: 1, unit: 'SECONDS') { sh 'exec sleep 600' } }
                 catch (org.jenkinsci.plugins.workflow.steps.FlowInterruptedException e) { echo '> timed out' }
               }
             }
    lock('shared') { echo '> locked again' }
"""

Team = collections.namedtuple("Team", "name report machine")


class World:
    """The operator, an ssh runner and an inbound one each have a machine. The cell, the door and Docker are here."""

    def __init__(self, lab, serve, docker):
        self.lab = lab
        self.docker = docker
        self.machines = office, far, near = Machine(lab), Machine(lab), Machine(lab)
        (office_address, here), (far_address, _), (_, door_address) = (
            machine.plug_into(None, 11 + index) for index, machine in enumerate(self.machines)
        )
        self.operator = serve("--role", "operator,probe", address=office_address, tls=True, before=office.prefix)
        self.cell = self.operator.start_role("cell", cell="default", address=here, tls=True).wait_until_ready()
        self.door = self.operator.start_role("door", address=door_address, tls=True).wait_until_ready()
        for role in self.operator, self.cell:
            move_to_small_volume(lab, role)
        self.roles = {"operator": self.operator, "cell": self.cell, "door": self.door}
        self.reports = lab.new_file("reports", "")
        self.roots = [lab.new_path("far"), lab.new_path("near")]
        self.teams = [Team("payments", f">> {self.reports}", far), Team("search", f">> {self.reports}", near)]
        self.cables = []
        self.pods = None

        executors = ("--executors", EXECUTORS)
        # By default, sshd takes two hours to notice a client that vanished.
        sshd = Sshd(lab, "ClientAliveInterval 10", address=far_address, before=far.prefix)
        self.operator.add_ssh_runner("far", sshd, *executors, host=far_address, root=self.roots[0])
        self.operator.register("near", *executors, team="search", root=self.roots[1])
        self.agent_argv = [*near.prefix, *self.operator.launch_command("near")]
        self.agent = lab.start(*self.agent_argv)
        self.operator.wait_for_runner("near")
        self.add_clouds(here)
        for team in self.teams:
            labels = {"varroa.dev/tenant-credential": "true"}
            self.operator.apply(
                manifest("Secret", "token", f"team-{team.name}", labels, stringData={"secret": "s3cret"})
            )

        self.work = itertools.cycle(itertools.product((True, False), self.teams))
        self.runs = {}
        self.finished = {}
        self.objects = set()
        self.severed = set()
        self.tally = collections.Counter()
        self.descriptors = {name: len(other_than_sockets(process)) for name, process in self.processes()}

    def add_clouds(self, here):
        reports = self.reports

        class Reporter(socketserver.StreamRequestHandler):
            def handle(self):
                with open(reports, "ab") as file:
                    file.write(self.rfile.readline())

        listener = socketserver.ThreadingTCPServer(("", 0), Reporter)
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        self.lab.cleanups += [listener.shutdown, listener.server_close]
        port = listener.server_address[1]

        self.operator.ctl("team", "create", "mobile")
        self.cables.append(Cable(self.lab, str(self.docker.socket)))
        flags = ("--docker-host", f"tcp://127.0.0.1:{self.cables[0].port}", "--default-image", engines.TOOLS)
        self.operator.add_cloud("engine", *flags, "--max-concurrent", EXECUTORS, teams="mobile")
        self.teams.append(Team("mobile", f"| nc {here} {port}", None))
        if "VARROA_CHAOS_PODS" in os.environ:
            self.operator.ctl("team", "create", "data")
            self.pods = cluster.Namespace(self.lab)
            self.cables.append(Cable(self.lab, cluster.API_PORT))
            kubeconfig = self.pods.kubeconfig(port=self.cables[1].port)
            self.pods.serve(self.operator, "pods", kubeconfig, spec={"teams": ["data"], "maxConcurrent": EXECUTORS})
            self.teams.append(Team("data", f"| nc {cluster.NODE_ADDRESSES[0]} {port}", None))

    def processes(self):
        return [*((name, role.process) for name, role in self.roles.items()), ("agent", self.agent)]

    def add_work(self):
        is_pipeline, team = next(self.work)
        step = STEP.format(report=team.report, lines=LINES)
        if is_pipeline:
            run = pipelines.submit(self.operator, PIPELINE, team.name, env={"STEP": step})
        else:
            command = ["sh", "-c", step, "sh", "only"]
            run = self.operator.submit("", team.name, command=command, credentials={"TOKEN": "token"})
        self.runs[run] = team, ["first", "left", "right"] if is_pipeline else ["only"]
        name = f"object-{len(self.objects)}"
        self.operator.api(
            "POST", "/api/v1/namespaces/team-payments/configmaps", manifest("ConfigMap", name), status=201
        )
        self.objects.add(name)

    def answer_inputs(self):
        for run in self.operator.api("GET", "/api/v1/queue")["items"]:
            if run.get("inputs"):
                answer = {"approve": True, "params": {"WORD": run["id"]}}
                self.operator.api("POST", f"/api/v1/runs/{run['id']}/input", answer)

    def start_agent_again(self, how):
        self.agent.stop(how)
        self.agent = self.lab.start(*self.agent_argv)

    def kill(self, chance, how=signal.SIGKILL):
        name = chance.choice(["operator", "cell", "cell", "door", "agent"])
        if name == "agent":
            self.start_agent_again(how)
        else:
            self.roles[name].restart(how)

    def stop(self, chance):
        self.kill(chance, signal.SIGTERM)

    def kill_all(self, chance):
        for role in self.roles.values():
            role.process.stop(signal.SIGKILL)
        for role in chance.sample(list(self.roles.values()), len(self.roles)):
            role.start()

    def freeze(self, chance):
        _, process = chance.choice(self.processes())
        process.popen.send_signal(signal.SIGSTOP)
        time.sleep(2 * chance.random())
        process.popen.send_signal(signal.SIGCONT)

    def partition(self, chance):
        """A runner's lasts through the next fault. The operator's cannot, since the work comes through it."""
        machine = chance.choice(self.machines)
        machine.cut_off(chance.choice(["silently", "inward", "outward", "reset", "reset"]))
        time.sleep(2 * chance.random())
        if machine is self.machines[0]:
            machine.rejoin()
        else:
            self.severed.add(machine)

    def cut_cloud(self, chance):
        cable = chance.choice(self.cables)
        cable.plugged = False
        cable.cut()
        time.sleep(2 * chance.random())
        cable.plugged = True

    def fill_disk(self, chance):
        """As another program might. Every other time, the role is killed before there is room again."""
        role = chance.choice([self.operator, self.cell])
        with open(role.data / "filler", "wb", buffering=0) as filler, contextlib.suppress(OSError):
            while True:
                filler.write(bytes(1 << 20))
        time.sleep(3 * chance.random())
        is_killed = chance.random() < 0.5
        if is_killed:
            role.process.stop(signal.SIGKILL)
        (role.data / "filler").unlink()
        if is_killed:
            role.start()
        self.operator.wait_until_ready()

    def outage(self, chance):
        machines = chance.sample(self.machines, chance.randint(1, len(self.machines)))
        for machine in machines:
            machine.cut_off("silently")
        time.sleep(60)
        for machine in machines:
            machine.rejoin()

    def heal(self, machines):
        for machine in machines:
            machine.rejoin()
        self.severed -= machines

    def do_harm(self, harm, chance):
        severed = set(self.severed)
        self.tally[harm.__name__] += 1
        print(time.strftime("%T"), harm.__name__, flush=True)
        harm(chance)
        self.heal(severed)

    def check_run(self, run, team, steps):
        def is_over():
            self.answer_inputs()
            return self.operator.run_state(run)["state"] == "FINISHED"

        wait_for(is_over, lambda: (self.operator.why(run), self.operator.log(run)), timeout=300, pause=0.3)
        finished, log = self.operator.run_state(run), self.operator.log(run)
        assert finished["result"] == "SUCCESS", f"{finished}\n{log.decode()}"
        reports = [line.split()[1:] for line in self.reports.read_text().splitlines() if line.startswith(run)]
        assert sorted(step for step, _ in reports) == steps, log
        runners = {machine.network for machine in self.machines}
        for step, network in reports:
            assert network == team.machine.network if team.machine else network not in runners
            said = [line for line in pipelines.said(log) if line.startswith(step)]
            assert said == [f"{step} {i + 1} ****" for i in range(LINES)], log
            if step != "only":
                path = f"/api/v1/runs/{run}/artifacts/{step}.txt"
                assert self.operator.http("GET", path, token=self.operator.admin_token).body == f"{step}\n".encode()
        assert log.count(b"[Pipeline] parallel") == (len(steps) > 1)
        others = sorted(line for line in pipelines.said(log) if line.split()[0] not in steps)
        assert others == ([f"answered {run}", "locked again", "timed out"] if len(steps) > 1 else []), log
        self.finished[run] = log

    def check_locks(self):
        """Of one team's steps under the lock, each has ended before the next begins."""
        reports = [line.removeprefix("ended ").split() for line in self.reports.read_text().splitlines()]
        for team in self.teams:
            runs = [run for run, step, *_ in reports if step == "right" and self.runs.get(run, [None])[0] is team]
            assert runs[::2] == runs[1::2]

    def check_round(self):
        self.heal(set(self.severed))
        for run, (team, steps) in self.runs.items():
            self.check_run(run, team, steps)
        self.check_locks()
        stored = self.operator.api("GET", "/api/v1/namespaces/team-payments/configmaps")["items"]
        assert {item["metadata"]["name"] for item in stored} == self.objects
        assert self.operator.api("GET", "/api/v1/queue")["items"] == []
        wait_for(lambda: not self.leftovers() or time.sleep(0.5), lambda: f"the end of {self.leftovers()}", timeout=150)
        self.runs.clear()

    def leftovers(self):
        found = [path for root in self.roots for each in ("workspace/*", ".varroa/*/*") for path in root.glob(each)]
        found += self.cell.data.glob("cell-*/runs/*")
        for name, process in self.processes():
            others = other_than_sockets(process)
            sockets = len(descriptors(process)) - len(others)
            # The agent has three pipes to each shell that waits for a step.
            spare = 3 * len(children(process)) if process is self.agent else 0
            spare += min(sum("varroa.db" in each for each in others), POOLED_DATABASE_FILES)
            if len(others) > self.descriptors[name] + spare or sockets > MOST_SOCKETS:
                found.append((name, sockets, collections.Counter(map(os.path.basename, others))))
        found += children(self.cell.process)
        for machine in self.machines[1:]:
            commands = [read(Path(f"/proc/{pid}/cmdline")).replace("\0", " ") for pid in machine.pids()]
            shells = [each for each in commands if " -s " in each]
            found += [each for each in commands if each and each not in shells and not is_resident(each)]
            found += shells if len(shells) > 2 * EXECUTORS + 2 else []
        if not found:
            labels = self.docker.cli("ps", "-a", "--format", '{{.Label "varroa.dev/run"}}').split()
            found += [label for label in labels if any(label.startswith(run) for run in self.finished)]
            found += self.pods.kubectl("get", "jobs,pods", "-o", "name").split() if self.pods else []
        return found


def move_to_small_volume(lab, role):
    role.process.stop()
    earlier = role.data.rename(lab.new_path("earlier"))
    role.data.mkdir()
    lab.run("mount", "-t", "tmpfs", "-o", f"size={VOLUME},mode=700", "volume", role.data)
    lab.run("cp", "-a", f"{earlier}/.", role.data)
    role.start()
    role.wait_until_ready()


def is_resident(command):
    return command.startswith("sshd") or "varroa agent" in command


def read(path):
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def descriptors(process):
    return [os.path.realpath(path) for path in Path(f"/proc/{process.pid}/fd").iterdir()]


def other_than_sockets(process):
    return [each for each in descriptors(process) if "socket:" not in each]


def children(process):
    return [pid for task in Path(f"/proc/{process.pid}/task").iterdir() for pid in read(task / "children").split()]


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SHARDS))
def test_no_fault_loses_repeats_or_leaks_anything(lab, serve, docker, seed):
    chance = random.Random(seed)
    world = World(lab, serve, docker)
    deck = [world.kill] * 4 + [world.partition] * 3 + [world.stop] * 2 + [world.kill_all, world.freeze, world.cut_cloud]
    deck += [world.fill_disk] * 2
    for done in range(FAULTS):
        if done % FAULTS_PER_ROUND == 0:
            chance.shuffle(deck)
            world.add_work()
        if done % 2 == 0:
            world.add_work()
        if chance.random() < 0.3:
            world.answer_inputs()
        time.sleep(1.5 * chance.random())
        is_outage = done % FAULTS_PER_OUTAGE == FAULTS_PER_OUTAGE // 2
        world.do_harm(world.outage if is_outage else deck[done % FAULTS_PER_ROUND], chance)
        if (done + 1) % FAULTS_PER_ROUND == 0 or done + 1 == FAULTS:
            world.check_round()
            print(f"{done + 1} faults, {len(world.finished)} runs: {dict(world.tally)}", flush=True)
    for run, log in world.finished.items():
        assert (world.operator.run_state(run)["result"], world.operator.log(run)) == ("SUCCESS", log)


def test_a_start_that_was_stuck_in_the_network_never_arrives(lab, server, as_root):
    """The kernel goes on sending what a dead process wrote. By then the step may be over, and its claim removed."""
    far, root, marks = Machine(lab), lab.new_path("far"), lab.new_path("marks")
    address, _ = far.plug_into(None, 14)
    server.add_ssh_runner("far", Sshd(lab, address=address, before=far.prefix), host=address, root=root)

    def sockets(*which):
        return [line.split() for line in lab.run("ss", "-Htn", "dst", address, *which).stdout.splitlines()]

    def wait_until_clean():
        wait_for(lambda: not list(root.glob(".varroa/*/*")), "the clean-up")

    server.build("true")
    wait_until_clean()
    server.build("true")  # by now a shell is kept for the next step
    wait_until_clean()
    port = sockets()[0][3].rpartition(":")[2]
    lab.run(*far.prefix, "iptables", "-A", "INPUT", "-p", "tcp", "--sport", port, "-j", "DROP")
    run = server.submit(f"echo ran >> {marks}")
    wait_for(lambda: int(sockets("sport", port)[0][2]) > 0 and server.run_state(run)["state"] == "RUNNING", "the start")
    server.restart(signal.SIGKILL)
    assert server.finish(run)["result"] == "SUCCESS"
    wait_until_clean()
    far.rejoin()
    wait_for(lambda: not sockets("sport", port), "the end of the old connection")
    server.build("true")
    assert marks.read_text() == "ran\n"
