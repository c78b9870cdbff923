"""The time from submitting `true` to having its result, beside `ssh host true` over a ControlMaster."""
import subprocess
import tempfile
from pathlib import Path

from harness.lab import wait_for
from harness.peers import Sshd
from harness.server import Server

from .measuring import compare, open_lab, through_api


def over_control_master(lab, sshd):
    control = Path(tempfile.mkdtemp(prefix="varroa-")) / "control"
    lab.cleanups.append(lambda: (master.stop(), control.parent.rmdir()))
    ssh = ["ssh", "-F", "/dev/null", "-S", str(control), "-p", str(sshd.port), f"{sshd.user}@127.0.0.1"]
    master = lab.start(
        *ssh, "-MN", "-i", sshd.client_key, "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"
    )
    wait_for(control.exists, lambda: f"the ControlMaster:\n{master.log}")
    return lambda: subprocess.run([*ssh, "true"], check=True, stdin=subprocess.DEVNULL, env=lab.environment)


def main():
    with open_lab() as lab:
        server, sshd = Server(lab), Sshd(lab)
        server.ctl("team", "create", "payments")
        server.add_inbound_runner("near", "--labels", "inbound")
        server.add_ssh_runner("far", sshd, "--labels", "ssh")
        contenders = {
            "ssh host true": over_control_master(lab, sshd),
            "inbound runner": through_api(server, label="inbound"),
            "ssh runner": through_api(server, label="ssh"),
        }
        compare("A trivial run", contenders, 10, 50)


if __name__ == "__main__":
    main()
