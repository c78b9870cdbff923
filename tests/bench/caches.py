"""A run that restores a cache of 1 GiB and 30,000 files, beside `tar` over an open ssh connection to the same node.
VARROA_BENCH_SCALE=0.1 makes it a tenth of that."""
import os
import random
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from harness.lab import wait_for
from harness.peers import Sshd
from harness.server import Server

from .measuring import Api, control_master, judge, memory_mib, open_lab, take_turns, timed

SCALE = float(os.environ.get("VARROA_BENCH_SCALE", 1))
FILES, BYTES = int(30_000 * SCALE), int(2**30 * SCALE)
LAUNCHERS = ("ssh", "inbound")
PIPELINE = "node('%s') { cache(caches: [arbitraryFileCache(path: 'deps')]) { sh '%s' } }"


def make_tree(directory: Path) -> None:
    """Like a tree of dependencies: most files are small text, and half of the bytes are in archives."""
    chance = random.Random(21)
    words = [chance.randbytes(chance.randint(1, 5)).hex().encode() for _ in range(2000)]
    text = b" ".join(chance.choices(words, k=2_000_000))
    archives = FILES // 100
    for number in range(FILES):
        path = directory / f"package-{number // 50}" / f"part-{number // 10}" / f"file-{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if number % 100 == 0:
            path.write_bytes(chance.randbytes(BYTES // 2 // archives))
        else:
            start = chance.randrange(len(text) // 2)
            path.write_bytes(text[slice(start, start + BYTES // 2 // (FILES - archives))])


def judge_all(figures: dict[str, float]) -> None:
    peer = figures.pop("tar over ssh")
    for name, figure in figures.items():
        judge(name, figure / peer, most=0.7 if name.startswith("new") else 0.1)


def main() -> None:
    with open_lab() as lab:
        server, sshd = Server(lab), Sshd(lab)
        server.ctl("team", "create", "payments")
        roots = {launcher: lab.new_path(launcher) for launcher in LAUNCHERS}
        server.add_ssh_runner("far", sshd, "--labels", "ssh", root=roots["ssh"])
        server.add_inbound_runner("near", "--labels", "inbound", root=roots["inbound"])
        source, target, api = lab.new_directory("source"), lab.new_path("target"), Api(server)
        make_tree(source)
        ssh = shlex.join([*control_master(lab, sshd), f"mkdir {target} && tar -C {target} -xf -"])
        is_whole = f"test -s deps/package-{(FILES - 1) // 50}/part-{(FILES - 1) // 10}/file-{FILES - 1}"

        def settled(work, discard=lambda: []):
            """Nobody is timed removing or writing back what an earlier turn has left."""

            def measure():
                wait_for(lambda: not any(any(root.glob("workspace/*")) for root in roots.values()), "the clean-up")
                for directory in discard():
                    shutil.rmtree(directory, ignore_errors=True)
                os.sync()
                return timed(work)()

            return measure

        def expect(outcome, **request):
            run = api.submit(**request)
            api.finish(run)
            log = api.fetch(f"/api/v1/runs/{run}/log").decode()
            assert f"Cache deps: {outcome}" in log, log

        def command(launcher, outcome, script=is_whole):
            return lambda: expect(outcome, label=launcher, caches=[{"path": "deps"}], command=["sh", "-c", script])

        def pipeline(launcher, outcome, script=is_whole):
            return lambda: expect(outcome, command=None, job="app", script=PIPELINE % (launcher, script))

        def tar_over_ssh():
            subprocess.run(f"tar -C {source} -cf - . | {ssh}", shell=True, check=True, env=lab.environment)

        def stores_of(launcher):
            return lambda: list(roots[launcher].glob("jobs/*/_store.cache.*"))

        idle_mib, began = memory_mib(server.process), time.perf_counter()
        command("ssh", "saved", f"cp -al {source} deps")()
        print(
            f"\nSaving {FILES} files of {BYTES >> 20} MiB from an ssh runner took {time.perf_counter() - began:.2f} s"
        )
        contenders = {"tar over ssh": settled(tar_over_ssh, lambda: [target])}
        for launcher in LAUNCHERS:
            cold = settled(command(launcher, "restored from the server"), stores_of(launcher))
            contenders[f"new node, {launcher}"] = cold
            contenders[f"node that has it, {launcher}"] = settled(command(launcher, "restored from the node"))
        judge_all(take_turns("A command with that cache, from its submit to its result", "ms", contenders, 5))

        pipeline("ssh", "saved", f"cp -al {source} deps")()
        pipeline("inbound", "restored")()
        contenders = {"tar over ssh": contenders["tar over ssh"]}
        for launcher in LAUNCHERS:
            contenders[f"workspace that has it, {launcher}"] = settled(pipeline(launcher, "restored in place"))
        judge_all(take_turns("A pipeline with that cache", "ms", contenders, 3))
        judge("growth of the server's memory", memory_mib(server.process, "VmHWM") - idle_mib, " MiB", most=64)


if __name__ == "__main__":
    main()
