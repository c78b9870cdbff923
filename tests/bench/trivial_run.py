"""The time from submitting `true` to having its result, beside `ssh host true` over a ControlMaster."""
import subprocess

from harness.peers import Sshd
from harness.server import Server

from .measuring import compare, control_master, judge, open_lab, through_api


def main() -> None:
    with open_lab() as lab:
        server, sshd = Server(lab), Sshd(lab)
        server.ctl("team", "create", "payments")
        server.add_inbound_runner("near", "--labels", "inbound")
        server.add_ssh_runner("far", sshd, "--labels", "ssh")
        ssh = [*control_master(lab, sshd), "true"]
        contenders = {
            "ssh host true": lambda: subprocess.run(ssh, check=True, stdin=subprocess.DEVNULL, env=lab.environment),
            "inbound runner": through_api(server, label="inbound"),
            "ssh runner": through_api(server, label="ssh"),
        }
        peer, inbound, over_ssh = compare("A trivial run", contenders, 10, 50).values()
        judge("inbound runner", inbound / peer, most=1)
        judge("ssh runner", over_ssh / peer, most=2)


if __name__ == "__main__":
    main()
