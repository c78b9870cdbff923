"""An idle server's memory, and trivial runs a second on one executor, beside Debian's Buildbot."""
import shutil
import socket
import time
from pathlib import Path

from harness.lab import Lab, free_port, is_listening, wait_for
from harness.server import Server

from .measuring import Api, judge, memory_mib, open_lab, show, start_timed, take_turns, timed

SETTLE_SECONDS = 5


class Buildbot:
    def __init__(self, lab: Lab):
        self.lab, self.orders_port, self.worker_port = lab, free_port(), free_port()
        ports = {"ORDERS_PORT": str(self.orders_port), "WORKER_PORT": str(self.worker_port)}
        home = lab.new_path("master")
        self.log = home / "twistd.log"
        lab.run("buildbot", "create-master", home)
        shutil.copy(Path(__file__).with_name("buildbot_master.py"), home / "master.cfg")
        self.master = lab.start("buildbot", "start", "--nodaemon", home, env=ports)
        wait_for(lambda: is_listening(self.orders_port), self.log.read_text)

    def add_worker(self) -> None:
        home = self.lab.new_path("worker")
        self.lab.run("buildbot-worker", "create-worker", home, f"127.0.0.1:{self.worker_port}", "box", "password")
        self.lab.start("buildbot-worker", "start", "--nodaemon", home)
        self.build(1)

    def build(self, count: int) -> None:
        with socket.create_connection(("127.0.0.1", self.orders_port), 120) as orders:
            orders.sendall(b"%d\r\n" % count)
            assert orders.recv(100) == b"succeeded\r\n", self.log.read_text()


def main() -> None:
    with open_lab() as lab:
        buildbot, server = Buildbot(lab), Server(lab).wait_until_ready()
        time.sleep(SETTLE_SECONDS)
        sizes = {"Buildbot's master": memory_mib(buildbot.master), "Varroa": memory_mib(server.process)}
        judge("idle memory", show("Resident memory when idle", "MiB", sizes)["Varroa"], " MiB", most=25)

        def start(is_first: bool) -> float:
            server.process.stop()
            if is_first:
                shutil.rmtree(server.data)
            return start_timed(server)

        starts = {"a restart": lambda: start(False), "the first start": lambda: start(True)}
        judge("the slower", max(take_turns("From exec until ready", "ms", starts, 20).values()), " ms", most=100)

        buildbot.add_worker()
        server.ctl("team", "create", "payments")
        server.add_inbound_runner("box")
        api = Api(server)

        def build(count: int) -> None:
            for run in [api.submit() for _ in range(count)]:
                api.finish(run)

        rates = {
            "Buildbot": lambda: 20 * 1000 / timed(lambda: buildbot.build(20))(),
            "Varroa": lambda: 500 * 1000 / timed(lambda: build(500))(),
        }
        peer, ours = take_turns("Trivial runs on one executor", "a sec", rates, 5).values()
        judge("runs a second", ours / peer, least=25)


if __name__ == "__main__":
    main()
