"""Whole runs that check a repository out, beside git on the same node. Both reach the forge over ssh, and git's
commands reach the node over an open ssh connection. VARROA_BENCH_FILES names other sizes than 1000 and 30000."""
import os
import random
import shlex
import shutil
import subprocess
from pathlib import Path

from harness.engines import TOOLS, Engine
from harness.git import GitOverSsh, Repository
from harness.lab import Lab, wait_for
from harness.peers import Sshd
from harness.server import Server

from .measuring import Api, control_master, judge, memory_mib, open_lab, take_turns, timed

LAUNCHERS = ("ssh", "inbound")
JENKINSFILES = {f"ci/{name}": f"node('{name}') {{ checkout scm }}" for name in LAUNCHERS} | {"ci/none": "echo 'Hello'"}


def import_commits(repository: Repository, commits: list[dict[str, bytes]], goes_on: bool = False) -> None:
    parts = []
    for number, files in enumerate(commits):
        parts.append(b"commit refs/heads/main\ncommitter Test <test@example.invalid> 1700000000 +0000\ndata 0\n")
        parts.append(b"from refs/heads/main^0\n" if goes_on and number == 0 else b"")
        parts += [
            b"M 100644 inline %s\ndata %d\n%s\n" % (name.encode(), len(data), data) for name, data in files.items()
        ]
    subprocess.run(["git", "-C", repository.path, "fast-import", "--quiet"], input=b"".join(parts), check=True)


def make_history(repository: Repository, count: int) -> None:
    """That many text files of about 4 KB, and 10 KB of history for each, in commits that change eleven files."""
    chance = random.Random(count)
    words = [chance.randbytes(chance.randint(1, 5)).hex().encode() for _ in range(2000)]
    text = b" ".join(chance.choices(words, k=2_000_000))

    def content() -> bytes:
        start = chance.randrange(len(text) - 8000)
        return text[slice(start, start + chance.randrange(8000))]

    names = [f"module-{number // 500}/part-{number // 20}/file-{number}.c" for number in range(count)]
    commits = [{name: content() for name in names} | {name: each.encode() for name, each in JENKINSFILES.items()}]
    for number in range(count // 10):
        commits.append({name: content() for name in chance.sample(names, 10)})
        commits[-1][f"images/{number % 50}.png"] = chance.randbytes(62_000)
    import_commits(repository, commits)
    repository.git("repack", "-adbq", "--window=0")


def loopback_bytes() -> int:
    line = next(line for line in Path("/proc/self/net/dev").read_text().splitlines() if "lo:" in line)
    return int(line.split()[1])


def measure(lab: Lab, count: int) -> None:
    server, sshd = Server(lab), Sshd(lab)
    server.ctl("team", "create", "payments")
    roots = {launcher: lab.new_path(launcher) for launcher in LAUNCHERS}
    server.add_ssh_runner("far", sshd, "--labels", "ssh", root=roots["ssh"])
    server.add_inbound_runner("near", "--labels", "inbound", root=roots["inbound"])
    key = f"privateKey={sshd.client_key}"
    server.ctl("secret", "set", "git", "--tenant", "payments", "--for", "checkout", "--from-file", key)
    forge, api, ssh = GitOverSsh(lab, sshd), Api(server), control_master(lab, sshd)
    app, tiny = forge.add("app"), forge.add("tiny", JENKINSFILES)
    make_history(app, count)
    size = sum(pack.stat().st_size for pack in app.path.glob(".git/objects/pack/*.pack"))
    print(f"\n--- {count} files and {size // 10**6} MB of history")
    login = (
        f"ssh -F /dev/null -i {sshd.client_key} -o StrictHostKeyChecking=no -o UserKnownHostsFile={lab.new_path('k')}"
    )
    kept, fresh, idle_mib = lab.new_path("kept"), lab.new_path("fresh"), memory_mib(server.process)

    def git(script: str):
        return lambda: lab.run(*ssh, f"export GIT_SSH_COMMAND={shlex.quote(login)}; {script}")

    def run(repository: Repository = app, **fields):
        return lambda: api.finish(api.submit(repositories=[{"url": repository.url}], repoCredential="git", **fields))

    def pipeline(name: str, repository: Repository = app):
        return run(repository, command=None, file=f"ci/{name}", job=f"{repository.path.name}-{name}")

    def after(prepare, work):
        """Nobody is timed removing or writing back what an earlier turn has left."""

        def turn():
            wait_for(lambda: not any(any(root.glob("workspace/*")) for root in roots.values()), "the clean-up")
            prepare()
            os.sync()
            return timed(work)()

        return turn

    def judged(title: str, most: float, rounds: int, contenders: dict) -> None:
        peer, *figures = take_turns(title, "ms", contenders, rounds).items()
        for name, figure in figures:
            judge(name, figure / peer[1], most=most)

    def push() -> None:
        import_commits(app, [{"module-0/part-0/file-0.c": os.urandom(200).hex().encode()}], goes_on=True)

    def push_after(work):
        """So that each contender is one commit behind."""
        return lambda: (work(), push())

    warm = {"git fetch and checkout -f": git(f"cd {kept} && git fetch -q && git checkout -qf origin/main")}
    warm |= {launcher: pipeline(launcher) for launcher in LAUNCHERS}
    git(f"git clone -q {app.url} {kept}")()
    for work in warm.values():
        work()
    judged("The same workspace, after no commit", 1.2, 15, {name: after(int, work) for name, work in warm.items()})
    judged("After one small commit", 1.2, 15, {name: after(push_after(work), work) for name, work in warm.items()})
    for launcher in LAUNCHERS:
        push()
        before = loopback_bytes()
        warm[launcher]()
        judge(f"all that is sent for one commit, {launcher}", (loopback_bytes() - before) / 2**20, " MiB", most=1)

    def forget(root: Path):
        return lambda: [shutil.rmtree(store) for store in root.glob("jobs/*/_store.git.*")]

    clone = {"git clone": after(lambda: shutil.rmtree(fresh, True), git(f"git clone -q {app.url} {fresh}"))}
    judged("A new workspace", 0.5, 5, clone | {name: after(int, run(label=name)) for name in LAUNCHERS})
    judged("A new node", 0.7, 5, clone | {name: after(forget(roots[name]), run(label=name)) for name in LAUNCHERS})
    if "VARROA_ENGINES" in os.environ:
        docker = Engine(lab, "docker")
        server.add_cloud("local", "--docker-host", docker.host)
        run(image=TOOLS)()

        def clear() -> None:
            wait_for(lambda: not docker.cli("ps", "-aq"), "the containers' removal")
            shutil.rmtree(fresh, True)

        def clone_and_run() -> None:
            git(f"git clone -q {app.url} {fresh}")()
            docker.cli("run", "--rm", "-v", f"{fresh}:/w", TOOLS, "true")

        contenders = {"git clone and docker run": clone_and_run, "a container without git": run(image=TOOLS)}
        judged("A new container", 0.5, 5, {name: after(clear, work) for name, work in contenders.items()})
    bare = {"on a tiny repository": timed(pipeline("none", tiny)), "on this one": timed(pipeline("none"))}
    judged("A pipeline that checks nothing out", 1.5, 15, bare)
    judge("growth of the server's memory", memory_mib(server.process, "VmHWM") - idle_mib, " MiB", most=32)


if __name__ == "__main__":
    for files in os.environ.get("VARROA_BENCH_FILES", "1000 30000").split():
        with open_lab() as opened:
            measure(opened, int(files))
