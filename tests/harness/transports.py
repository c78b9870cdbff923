"""Each way of reaching a node, behind one face, for the contract that all of them keep."""
import os
import secrets
import shlex
import subprocess
from urllib.parse import unquote, urlsplit

from . import cluster, engines, machines
from .lab import wait_for
from .peers import Cable, Sshd, program
from .server import JAR_AGENT, VARROA_AGENT


class Gate:
    """Lets a test decide when a build goes on. A build that is forgotten gives up after two minutes."""

    def __init__(self, transport):
        self.transport = transport
        self.path = f"{transport.scratch}/gate-{secrets.token_hex(6)}"
        self.wait = f"i=0; while [ ! -e {self.path} ] && [ $i -lt 1200 ]; do sleep 0.1; i=$((i + 1)); done"

    def open(self, run):
        self.transport.shell(run, f"touch {self.path}")


class Transport:
    """Gives team payments one node, with the label linux, whose link goes through .cable."""

    only = None  # or a part of the name of each test that is run on it

    def __init__(self, lab, server):
        self.lab = lab
        self.server = server
        self.scratch = lab.directory

    def shell(self, run, script):
        """Runs a script where the run's processes are, without Varroa. If that place is gone, it says nothing."""
        return subprocess.run(["sh", "-c", script], capture_output=True, text=True, timeout=60).stdout

    def new_gate(self):
        return Gate(self)

    def alive(self, run, pids):
        states = self.shell(run, "; ".join(f"cat /proc/{pid}/stat || ps -o pid= -o stat= -p {pid}" for pid in pids))
        return [line for line in states.splitlines() if " Z" not in line.rpartition(")")[2][:12]]

    def wait_until_dead(self, run, pids):
        assert pids
        wait_for(lambda: not self.alive(run, pids), lambda: f"the end of {self.alive(run, pids)}")

    def leftovers(self, run):
        root = shlex.quote(str(self.root))
        return self.shell(run, f"ls -d {root}/workspace/* {root}/.varroa/*/*").split("\n")[:-1]

    def wait_until_clean(self, run):
        wait_for(lambda: not self.leftovers(run), lambda: f"the removal of {self.leftovers(run)}")


class SshRunner(Transport):
    def __init__(self, lab, server, *flags, settings=()):
        super().__init__(lab, server)
        self.root = lab.new_path("it's a root")
        self.sshd = Sshd(lab, *settings)
        self.cable = Cable(lab, self.sshd.port)
        server.add_ssh_runner("box", self.sshd, *flags, "--labels", "linux", port=self.cable.port, root=self.root)


class InboundRunner(Transport):
    agent = VARROA_AGENT

    def __init__(self, lab, server, *flags, env=None):
        super().__init__(lab, server)
        self.root = lab.new_path("it's a root")
        self.cable = Cable(lab, server.port)
        options = {"url": self.cable.url, "root": self.root, "program": self.agent, "env": env}
        server.add_inbound_runner("box", *flags, "--labels", "linux", **options)


class JarRunner(InboundRunner):
    agent = JAR_AGENT


# These stand for other systems. PowerShell takes a second of CPU to start, so it keeps the whole contract only
# over ssh, and inbound what depends on the agent. The POSIX ones run what leans on the programs that they replace:
# all of them the tests of the shell, and those with their own tar, find, tail or ps the tests of these too.
OF_THE_SHELL = ("stay_text", "exit_codes", "signals_its_group", "background_child", "cancel_ends", "credentials")
OF_THE_TOOLS = ("there_and_back", "no_link_leads", "leaves_nothing", "kept_exactly", "outlives_its", "followed_again")


class PowerShellLogin(SshRunner):
    def __init__(self, lab, server, *flags, profile="'Welcome'; Write-Warning 'noise'"):
        super().__init__(lab, server, *flags, settings=[machines.powershell_login(lab, profile)])
        assert server.runner("box")["status"]["shell"] == "powershell"


class PowerShellInbound(InboundRunner):
    only = ("there_and_back", "stay_text", "kept_exactly", "cancel_ends", "outlives_its")

    def __init__(self, lab, server, *flags):
        super().__init__(lab, server, *flags, env={"PATH": str(machines.powershell_only(lab))})
        assert server.runner("box")["status"]["shell"] == "powershell"


class BusyBox(InboundRunner):
    only = OF_THE_SHELL + OF_THE_TOOLS
    programs = {}

    def __init__(self, lab, server):
        super().__init__(lab, server, env={"PATH": str(machines.busybox_tools(lab, **self.programs))})


class Dash(BusyBox):
    only = OF_THE_SHELL + ("there_and_back",)
    programs = {"sh": "dash", "tar": "bsdtar"}


class Zsh(Dash):
    only = OF_THE_SHELL + ("there_and_back", "no_link_leads", "outlives_its")
    programs = {"sh": "zsh", "tar": "bsdtar"}


class LikeMacOS(SshRunner):
    """zsh logs in, bash is sh and bsdtar is tar. There is no setsid and no /proc."""

    # On Linux, /dev/stderr goes with /proc, and the test of exact output writes to it.
    only = OF_THE_SHELL + tuple(set(OF_THE_TOOLS) - {"kept_exactly"}) + ("timeout_kills", "a_crash")

    def __init__(self, lab, server):
        tools = machines.busybox_tools(lab, without=["setsid"], sh="bash", tar="bsdtar")
        super().__init__(lab, server, settings=[machines.login_without_proc(lab, "zsh", tools)])


class OwnHost(Transport):
    """VARROA_TEST_HOST is ssh://USER@HOST[:PORT]/DIRECTORY, and VARROA_TEST_KEY is the private key's file."""

    def __init__(self, lab, server):
        super().__init__(lab, server)
        host, key = urlsplit(os.environ["VARROA_TEST_HOST"]), os.path.abspath(os.environ["VARROA_TEST_KEY"])
        self.root = f"{unquote(host.path)}/{secrets.token_hex(6)}"
        self.scratch = shlex.quote(self.root)
        self.cable = Cable(lab, (host.hostname, host.port or 22))
        self.ssh = [program("ssh"), "-i", key, "-p", str(host.port or 22), f"{host.username}@{host.hostname}"]
        options = ("BatchMode=yes", "IdentitiesOnly=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null")
        self.ssh[1:1] = ["-F", "/dev/null", *(f"-o{option}" for option in options)]
        login = ["--from-literal", f"username={host.username}", "--from-file", f"privateKey={key}"]
        server.ctl("secret", "set", "login", "--tenant", "payments", "--for", "runner", *login)
        server.register_ssh("box", self.cable.port, "--labels", "linux", root=self.root)
        server.wait_for_runner("box")
        lab.cleanups.append(lambda: self.shell(None, f"rm -rf {self.scratch}"))

    def shell(self, run, script):
        return subprocess.run([*self.ssh, "sh"], input=script, capture_output=True, text=True, timeout=60).stdout


class Cloud(Transport):
    engine_name = "docker"

    def __init__(self, lab, server):
        super().__init__(lab, server)
        self.scratch = "/tmp"
        self.engine = engines.Engine(lab, self.engine_name)
        flags = ("--labels", "linux", "--max-concurrent", "1", "--default-image", engines.TOOLS)
        server.add_cloud("shared", *self.connect(), *flags)

    def connect(self):
        self.cable = Cable(self.lab, str(self.engine.socket))
        return "--docker-host", f"tcp://127.0.0.1:{self.cable.port}"

    def shell(self, run, script):
        containers = self.engine.containers_of(run)
        if not containers:
            return ""
        # If the container has just stopped, Docker complains on standard output. Only the script's words count.
        argv = [program("docker"), "-H", self.engine.host, "exec", containers[0], "sh", "-c", f"echo BEGUN; {script}"]
        return subprocess.run(argv, capture_output=True, text=True, timeout=60).stdout.partition("BEGUN\n")[2]

    def leftovers(self, run):
        return self.engine.containers_of(run)


class PodmanCloud(Cloud):
    engine_name = "podman"


class RunnersEngine(Cloud):
    """The engine of an ssh runner whose login is noisy. The runner's one executor is never asked for."""

    only = ("repository", "there_and_back", "kept_exactly", "cancel_ends", "outlives_its", "followed_again", "crash")

    def connect(self):
        host = Sshd(
            self.lab, f'ForceCommand echo welcome; DOCKER_HOST={self.engine.host} sh -c "$SSH_ORIGINAL_COMMAND"'
        )
        self.cable = Cable(self.lab, host.port)
        self.server.add_ssh_runner("box", host, port=self.cable.port)
        self.server.run_defaults = {"image": engines.TOOLS}
        return "--runner", "box"


class Pods(Transport):
    """Under the shipped Role."""

    def __init__(self, lab, server):
        super().__init__(lab, server)
        self.scratch = "/tmp"
        self.namespace = cluster.Namespace(lab)
        self.cable = Cable(lab, cluster.API_PORT)
        kubeconfig = self.namespace.kubeconfig(port=self.cable.port)
        self.namespace.serve(server, "shared", kubeconfig, spec={"labels": ["linux"], "maxConcurrent": 1})

    def shell(self, run, script):
        return self.namespace.shell(run, script)

    def leftovers(self, run):
        return self.namespace.leftovers(run)


RUNNERS = {"ssh": SshRunner, "inbound": InboundRunner, "jar": JarRunner}
CLOUDS = {"docker": Cloud, "podman": PodmanCloud, "runners-docker": RunnersEngine, "kubernetes": Pods}
PLATFORMS = {
    "pwsh-ssh": PowerShellLogin,
    "pwsh-inbound": PowerShellInbound,
    "busybox": BusyBox,
    "dash": Dash,
    "zsh": Zsh,
    "like-macos": LikeMacOS,
}
ALL = {"own-host": OwnHost} if "VARROA_TEST_HOST" in os.environ else {**RUNNERS, **CLOUDS, **PLATFORMS}


def on(*names):
    """Limits a test to these transports."""

    def mark(test):
        test.transports = names
        return test

    return mark


def names_for(test, chosen):
    if chosen:
        return [name for name in chosen if name in ALL]
    return [name for name, kind in ALL.items() if not kind.only or any(part in test for part in kind.only)]
