"""A log of 75 MiB, masked and stored while a follower reads it, beside `ssh host cmd > file`."""
import os
import random
import subprocess
from pathlib import Path

from harness.lab import VARROACTL
from harness.peers import Sshd
from harness.server import Server, build_secret

from .measuring import compare, control_master, judge, memory_mib, open_lab

LOG_BYTES = 75 << 20
SECRET = "tok-4f9c2e71b8d6a035"


def compiler_output() -> bytes:
    chance = random.Random(1)
    words = "src build test core net util main warning: unused variable Compiling Linking object -O2 -Wall".split()
    lines = (
        f"[{number}] {' '.join(chance.choices(words, k=9))} {chance.getrandbits(48):x}\n" for number in range(9999)
    )
    block = "".join([*lines, f"token {SECRET}\n"]).encode()
    return (block * (LOG_BYTES // len(block) + 1))[:LOG_BYTES]


def main() -> None:
    with open_lab() as lab:
        server, sshd = Server(lab), Sshd(lab)
        server.ctl("team", "create", "payments")
        server.apply(build_secret("token", secret=SECRET))
        server.add_inbound_runner("near", "--labels", "inbound")
        server.add_ssh_runner("far", sshd, "--labels", "ssh")
        source, copy = lab.new_file("log", compiler_output()), lab.new_path("copy")
        ssh, environment = control_master(lab, sshd), {**lab.environment, **server.environment()}
        run = [VARROACTL, "run", "--tenant", "payments", "--credential", "TOKEN=token", "--follow", "--label"]

        def read(into: Path | str, *argv) -> None:
            with open(into, "wb") as file:
                quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                subprocess.run([*argv, "cat", source], stdout=file, env=environment, check=True, **quiet)

        contenders = {
            "ssh host cmd > file": lambda: read(copy, *ssh),
            "inbound runner": lambda: read(os.devnull, *run, "inbound", "--"),
            "ssh runner": lambda: read(os.devnull, *run, "ssh", "--"),
        }
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # forgets the peak so far
        before = memory_mib(server.process)
        for label in "inbound", "ssh":
            read(copy, *run, label, "--")
            assert copy.read_bytes() == source.read_bytes().replace(SECRET.encode(), b"****")

        def tidy() -> None:
            copy.unlink(missing_ok=True)
            os.sync()

        tidy()
        peer, inbound, over_ssh = compare("A log of 75 MiB", contenders, 11, 1, tidy).values()
        judge("inbound runner", inbound / peer, most=2)
        judge("ssh runner", over_ssh / peer, most=2)
        judge("the server's growth", memory_mib(server.process, "VmHWM") - before, " MiB", most=32)


if __name__ == "__main__":
    main()
