"""200 ssh runners, of which 50 cannot be reached, beside the 150 alone and beside 20."""
import socket
import time

from harness.lab import Lab, free_port, wait_for
from harness.peers import Sshd
from harness.server import Server, runner_manifest

from .measuring import Api, compare, connected_runners, judge, open_lab, take_turns, through_api

RUNNERS_PER_SSHD = 10


def unreachable_ports(lab: Lab, count: int) -> list[int]:
    """Half are closed. The kernel accepts for the others, and nobody ever speaks."""
    silent = [socket.create_server(("127.0.0.1", free_port())) for _ in range(count // 2)]
    lab.cleanups += [each.close for each in silent]
    return [each.getsockname()[1] for each in silent] + [free_port() for _ in range(count - len(silent))]


class Fleet:
    def __init__(self, lab: Lab, sshds: list[Sshd], reachable: int, unreachable: int):
        self.reachable, self.server = reachable, Server(lab).wait_until_ready()
        self.server.ctl("team", "create", "payments")
        self.server.set_login(sshds[0])
        # The unreachable ones' names sort first, and so they are dialled first.
        ports = {f"dead{number}": port for number, port in enumerate(unreachable_ports(lab, unreachable))}
        ports |= {f"live{number}": sshds[number % len(sshds)].port for number in range(reachable)}
        ssh = {"launcher": "ssh", "host": "127.0.0.1", "credentialRef": "login"}
        runners = [
            runner_manifest(name, port=port, remoteFS=str(lab.new_path(name)), **ssh) for name, port in ports.items()
        ]
        Api(self.server).apply(runners)
        self.wait_for_all()

    def wait_for_all(self) -> None:
        wait_for(lambda: connected_runners(self.server) == self.reachable, "the reachable runners", 300, pause=0.05)

    def seconds_to_connect(self) -> float:
        self.server.process.stop()
        time.sleep(1)  # for the old sessions to end
        began = time.monotonic()
        self.server.start()
        self.wait_for_all()
        return time.monotonic() - began


def main() -> None:
    with open_lab() as lab:
        sshds = [Sshd(lab) for _ in range(150 // RUNNERS_PER_SSHD)]
        for sshd in sshds[1:]:
            sshd.authorize(sshds[0].client_key)
        few, alone, mixed = Fleet(lab, sshds, 20, 0), Fleet(lab, sshds, 150, 0), Fleet(lab, sshds, 150, 50)
        waits = {"150 runners": alone.seconds_to_connect, "150, and 50 unreachable": mixed.seconds_to_connect}
        peer, ours = take_turns("From a start until the reachable are connected", "s", waits, 9).values()
        judge("connecting", ours / peer, most=1.1)
        runs = {"20 runners": few, "150, and 50 unreachable": mixed}
        runs = {name: through_api(fleet.server, label="payments-live0") for name, fleet in runs.items()}
        peer, ours = compare("A trivial run", runs, 10, 50).values()
        judge("dispatch", ours / peer, most=1.1)


if __name__ == "__main__":
    main()
