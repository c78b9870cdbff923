"""`varroactl run --dir` of 30,000 files, beside `rsync` over an open ssh connection to the same node.
VARROA_BENCH_SCALE=0.1 makes it a tenth of that."""
import itertools
import os
import random
import shlex
import shutil
import subprocess
from pathlib import Path

from harness.lab import wait_for
from harness.peers import Sshd
from harness.server import Server

from .measuring import control_master, judge, memory_mib, open_lab, take_turns, timed

FILES = int(30_000 * float(os.environ.get("VARROA_BENCH_SCALE", 1)))
LAUNCHERS = ("ssh", "inbound")
ROUNDS = 7


def source_file(tree: Path, number: int) -> Path:
    return tree / f"module-{number // 500}" / f"part-{number // 20}" / f"file-{number}.c"


def make_tree(tree: Path) -> None:
    """Text, of 5 kB a file on average."""
    chance = random.Random(21)
    words = [chance.randbytes(chance.randint(1, 5)).hex() for _ in range(2000)]
    for number in range(FILES):
        source_file(tree, number).parent.mkdir(parents=True, exist_ok=True)
        source_file(tree, number).write_text(" ".join(chance.choices(words, k=chance.randint(10, 1400))))


def main() -> None:
    with open_lab() as lab:
        server, sshd = Server(lab), Sshd(lab)
        server.ctl("team", "create", "payments")
        roots = {launcher: lab.new_path(launcher) for launcher in LAUNCHERS}
        server.add_ssh_runner("far", sshd, "--labels", "ssh", root=roots["ssh"])
        server.add_inbound_runner("near", "--labels", "inbound", root=roots["inbound"])
        tree, target, serial = lab.new_directory("tree"), lab.new_path("target"), itertools.count()
        make_tree(tree)
        lab.run("sh", "-c", 'cd "$0" && git init -q && git add .', tree)
        *ssh, host = control_master(lab, sshd)
        last = source_file(Path(), FILES - 1)
        idle_mib = memory_mib(server.process)

        def rsync():
            words = ["rsync", "-a", "--delete", "--exclude=.git", "-e", shlex.join(ssh), f"{tree}/", f"{host}:{target}"]
            for argv in words, [*ssh, host, f"test -s {target / last}"]:
                subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, env=lab.environment)

        def run(*words):
            return lambda: server.ctl("run", "--tenant", "payments", "--dir", tree, "--follow", *words)

        def command(launcher):
            return run("--label", launcher, "--", "test", "-s", last)

        def pipeline(launcher):
            script = f"node('{launcher}') {{ checkout scm; sh 'test -s {last}' }}"
            return run("--file", lab.new_file("Jenkinsfile", script), "--job", launcher)

        def after(prepare, work):
            def measure():
                wait_for(lambda: not any(any(root.glob("workspace/*")) for root in roots.values()), "the clean-up")
                prepare()
                os.sync()
                return timed(work)()

            return measure

        def edit():
            with source_file(tree, next(serial) * 7 % FILES).open("a") as file:
                file.write("edited\n")

        def empty_target():
            shutil.rmtree(target, ignore_errors=True)

        def forget():
            empty_target()
            shutil.rmtree(Path(lab.environment["HOME"]) / ".cache", ignore_errors=True)

        def stored_bytes():
            return sum(path.stat().st_size for path in server.data.glob("uploads/*/*"))

        contenders = {"rsync over ssh": after(forget, rsync), "command, ssh": after(forget, command("ssh"))}
        take_turns(f"A tree of {FILES} files that the server has not seen", "ms", contenders, 3)

        # A command starts in an empty directory, so its node writes every file, from its own store.
        for title, kind, prepare_peer in ("a kept workspace", pipeline, edit), ("an empty one", command, empty_target):
            contenders = {"rsync over ssh": after(prepare_peer, rsync)}
            contenders |= {f"{kind.__name__}, {launcher}": after(edit, kind(launcher)) for launcher in LAUNCHERS}
            for warm_up in contenders.values():
                warm_up()
            before = stored_bytes()
            figures = take_turns(f"After an edit of one file, into {title}", "ms", contenders, ROUNDS)
            peer = figures.pop("rsync over ssh")
            for name, figure in figures.items():
                judge(name, figure / peer, most=1.2)
            judge("sent for a run", (stored_bytes() - before) / (ROUNDS * len(figures)) / 1024, " KiB", most=64)
        judge("growth of the server's memory", memory_mib(server.process, "VmHWM") - idle_mib, " MiB", most=64)


if __name__ == "__main__":
    main()
