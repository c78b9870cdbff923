"""A checkout sends a node only what it lacks, and leaves what git clone would."""
import os
import random
import shutil
from pathlib import Path

import pytest

from harness import machines, pipelines
from harness.git import GitServer, Link, Repository, write_files
from harness.lab import SYSTEM_PATH

NODES = {"git": lambda lab: SYSTEM_PATH, "busybox": machines.busybox_tools, "powershell": machines.powershell_only}
NAMES = ["a", "b", "c d", "é", "-x", "*", "new\nline"]
BUILT = {"built": "", "out/built": ""}


class Job:
    """Checks one repository out, again and again, in one workspace."""

    def __init__(self, lab, server, tools="git", files=None):
        self.lab, self.server = lab, server
        self.host = GitServer(lab)
        self.app = self.host.add("app", files or {"README": "one\n"})
        root = lab.new_path("root")
        server.add_inbound_runner("box", root=root, env={"PATH": str(NODES[tools](lab))})
        self.jobs = root / "jobs/payments-box"
        self.workspace = Repository.at(lab, self.jobs / "app")

    def run(self, script="node { checkout scm }", **options):
        run = pipelines.submit(self.server, script, repositories=[{"url": self.app.url, **options}])
        assert self.server.finish(run)["result"] == "SUCCESS", self.server.log(run)
        return self.server.log(run).decode()

    def stored(self):
        """Each file in the node's store, with what tells whether it was sent again."""
        return {(path.name, path.stat().st_ino) for path in self.jobs.glob("_store.git.*/**/*") if path.is_file()}


def contents(top):
    found = {}
    for directory, directories, files in os.walk(top):
        directories[:] = [name for name in directories if name != ".git"]
        for path in (top / directory / name for name in files + directories if name != ".git"):
            name = str(path.relative_to(top))
            if path.is_symlink():
                found[name] = Link(os.readlink(path))
            else:
                found[name] = None if path.is_dir() else (path.read_bytes(), path.stat().st_mode & 0o100)
    return found


def times(top):
    return {name: (top / name).lstat().st_mtime_ns for name, content in contents(top).items() if content}


def remove(path):
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


def put(top, name, content):
    """In place of whatever is in its way."""
    for above in reversed((top / name).parents):
        if above.is_symlink() or above.is_file():
            above.unlink()
    remove(top / name)
    write_files(top, {name: content})


class History:
    def __init__(self, job, rng):
        self.app, self.rng = job.app, rng
        self.library = job.host.add("library", {"file": "0"})

    def path(self):
        return "/".join(self.rng.choices(NAMES, k=self.rng.randint(1, 3)))

    def content(self):
        text = f"{self.rng.random()}\n"
        return self.rng.choice([text, text, f"#!{text}", Link(self.rng.choice([*NAMES, "../a", "absent"]))])

    def edit(self):
        top, rng = self.app.path, self.rng
        files = [name for name, content in contents(top).items() if content and name[0] != "."]
        for name in rng.sample(files, min(len(files), 3)):
            content = Link(os.readlink(top / name)) if (top / name).is_symlink() else "moved\n"
            if rng.random() < 0.3 and (top / name).is_file() and not (top / name).is_symlink():
                (top / name).chmod((top / name).stat().st_mode ^ 0o111)
            elif os.path.lexists(top / name):
                remove(top / name)
                put(top, self.path(), content)
        for _ in range(4):
            put(top, self.path(), self.content())

    def toggle_submodule(self):
        if not (self.app.path / ".gitmodules").exists():
            put(self.app.path, "deps/library/.keep", None)
        elif self.rng.random() < 0.5:
            self.app.git("rm", "-qrf", "--cached", "deps", ".gitmodules")
            remove(self.app.path / ".gitmodules")
            return put(self.app.path, self.rng.choice(["deps", "deps/library/file"]), "plain\n")
        self.app.git("rm", "-qrf", "--cached", "--ignore-unmatch", "deps")
        remove(self.app.path / "deps")
        (self.app.path / "deps/library").mkdir(parents=True)
        self.app.add_submodule("deps/library", self.library.url, self.library.commit({self.rng.choice("xy"): "1"}))

    def toggle_line_ends(self):
        has_them = (self.app.path / ".gitattributes").exists()
        write_files(self.app.path, {".gitattributes": None if has_them else "a eol=crlf\n"})

    def push(self):
        rng, git = self.rng, self.app.git
        if rng.random() < 0.25 and int(git("rev-list", "--count", "HEAD")) > 2:
            git("reset", "-q", "--hard", "HEAD~2")
        if rng.random() < 0.3:
            git(*rng.choice([["tag"], ["tag", "-m", f"{rng.random()}"], ["branch"]]), "-f", f"side{rng.randint(1, 2)}")
        rng.choice([self.edit, self.edit, self.toggle_submodule, self.toggle_line_ends])()
        self.edit()
        git("add", "-A")
        git("commit", "-q", "--allow-empty", "-m", "Change")

    def damage(self, workspace):
        """As builds do. Returns the path that it has touched, and what it may have made that git does not know."""
        top, rng = workspace.path, self.rng
        tracked = [name for name in workspace.git("ls-files", "-z").split("\0") if (top / name).is_file()]
        tracked = [name for name in tracked if not name.startswith(".many")]
        name = rng.choice(tracked or ["README"])
        kind = rng.randrange(8)
        if kind == 0 and not (top / name).is_symlink():
            (top / name).write_bytes(b"x" * (top / name).stat().st_size)
        elif kind == 1:
            put(top, name, rng.choice([None, Link("/")]))
        elif kind == 2:
            put(top, f"{name}/inside", "")
            return name, f"{name}/inside"
        elif kind == 3:
            name = name.partition("/")[0]
            put(top, name, Link(str(self.library.path)))
        elif kind == 4:
            remove(top / ".git")
        elif kind == 5:
            (top / ".git/index").write_bytes(b"DIRC" + bytes(40))
        elif kind == 6:
            put(top, "added/by/git", "")
            workspace.git("add", "added")
            workspace.git("update-index", "--skip-worktree", "--", name)
            put(top, name, "hidden")
        return name, name if kind == 3 else None


@pytest.mark.parametrize("tools, seed, rounds", [("git", 1, 16), ("busybox", 2, 16), ("powershell", 3, 5)])
def test_each_checkout_of_a_random_history_is_what_git_clone_gives(lab, server, tools, seed, rounds):
    # With so many files, the cell goes on from its last list of them.
    job = Job(lab, server, tools, {"README": "", **{f".many/{n}": "" for n in range(500 * (tools != "powershell"))}})
    history = History(job, random.Random(int(os.environ.get("VARROA_SEED", seed))))
    workspace, before, dates, touched, made = job.workspace, {}, {}, None, None
    for number in range(rounds):
        history.push()
        job.run()
        clone = Repository.at(lab, lab.new_path("clone"))
        lab.run("git", "clone", "-q", "--recurse-submodules", job.app.url, clone.path)
        wanted = contents(clone.path)
        assert all((workspace.path / name).exists() for name in BUILT) == (number > 0)
        if made in contents(workspace.path).keys() - wanted:
            remove(workspace.path / made)
            for above in Path(made).parents[:-1]:
                if str(above) not in wanted:
                    (workspace.path / above).rmdir()
        write_files(clone.path, BUILT), write_files(workspace.path, BUILT)
        assert contents(workspace.path) == contents(clone.path), number
        assert workspace.git("diff-index", "HEAD") == ""
        for words in ("show-ref --head", "cat-file --batch-all-objects --batch-check", "status -sb", "fsck"):
            assert workspace.git(*words.split()) == clone.git(*words.split()), number

        now = times(workspace.path)
        if wanted.get(".gitattributes") == before.get(".gitattributes"):
            kept = [name for name in dates if wanted.get(name, 0) == before.get(name)]
            kept = [name for name in kept if not f"{name}/".startswith((f"{touched}/", "deps/"))]
            assert not [(name, wanted[name]) for name in kept if now[name] != dates[name]], number
        before, dates, (touched, made) = wanted, now, history.damage(workspace)
    assert contents(history.library.path).keys() <= {"file", "x", "y"}


@pytest.mark.parametrize("tools", ["git", "busybox"])
def test_make_has_nothing_to_do_and_the_node_is_sent_only_what_is_new(lab, server, tools):
    files = {f"d/{number}": f"{number}\n" for number in range(200)}
    job = Job(lab, server, tools, {**files, "Makefile": "out: d/1 d/2\n\tcat $^ >out\n"})

    def build():
        job.run()
        return lab.run("make", "-C", job.workspace.path).stdout

    assert "cat d/1" in build()
    first = job.stored()
    assert "up to date" in build() and job.stored() == first
    job.app.commit({"d/3": "other\n"})
    assert "up to date" in build()
    job.app.commit({"d/2": "two\n"})
    assert "cat d/1" in build() and len(job.stored() - first) == 4

    # A new workspace takes all that it can from the store.
    before = job.stored()
    run = server.submit("cat d/2 d/3", repositories=[{"url": job.app.url}])
    assert server.finish(run)["result"] == "SUCCESS" and server.log(run).endswith(b"two\nother\n")
    assert before <= job.stored() and len(job.stored() - before) <= (0 if tools == "git" else 2)

    # Git dates a pack anew when a build writes an object that is in it.
    before = job.stored()
    job.workspace.git("hash-object", "-w", "d/7")
    build()
    assert job.stored() == before
    for pack in job.workspace.path.glob(".git/objects/pack/*.pack"):
        pack.chmod(0o644)
        pack.write_bytes(bytes(pack.stat().st_size))
    build()
    assert job.workspace.git("fsck") == ""
    for pack in job.workspace.path.glob(".git/objects/pack/*.pack"):
        pack.chmod(0)
    build()
    assert all(pack.stat().st_mode & 0o400 for pack in job.workspace.path.glob(".git/objects/pack/*.pack"))


def test_a_workspace_keeps_nothing_of_another_kind_of_source(lab, server):
    job = Job(lab, server)
    job.run()
    job.app = job.host.add("newer", {"other": ""}, object_format="sha256")
    job.run()
    assert sorted(os.listdir(job.workspace.path)) == [".git", "other"]
    pipelines.run(server, "node { checkout scm }")
    assert os.listdir(job.workspace.path) == ["Jenkinsfile"]


def test_many_commits_make_few_packs_and_a_force_push_spares_the_trunk(lab, server):
    job = Job(lab, server, files={"large": os.urandom(200000)})
    job.app.git("branch", "topic", job.app.git("commit-tree", "-p", "HEAD", "-m", "Topic", "HEAD^{tree}"))
    job.run()
    trunk = {each for each in job.stored() if next(job.jobs.glob(f"_store*/**/{each[0]}")).stat().st_size > 200000}
    for number in range(13):
        job.app.commit({"small": f"{number}"})
        job.run()
    job.app.git("branch", "-f", "topic")
    job.run()
    packs = list(job.workspace.path.glob(".git/objects/pack/*.pack"))
    assert len(packs) < 8 and trunk & {(pack.name, pack.stat().st_ino) for pack in packs}
    assert job.workspace.git("fsck", "--unreachable") == ""


@pytest.mark.parametrize("tools", ["git", "busybox"])
def test_a_checkout_that_was_cut_short_leaves_nothing_behind(lab, server, tools):
    job = Job(lab, server, tools)
    job.run()
    job.app.commit({"begun": "", "x" * 200 + "/y": ""})
    too_long = job.app.git("rev-parse", "HEAD:README")
    job.app.git("update-index", "--add", "--cacheinfo", f"100644,{too_long},{'z' * 300}")
    job.app.git("commit", "-qm", "Cannot be written")
    run = pipelines.submit(server, "node { checkout scm }", repositories=[{"url": job.app.url}])
    assert "too long" in server.finish(run)["reason"] and (job.workspace.path / "begun").exists()
    job.app.git("update-ref", "refs/heads/main", "HEAD~2")
    job.run()
    assert list(contents(job.workspace.path)) == ["README"]


def test_reading_a_jenkinsfile_fetches_no_other_file(lab, server):
    jenkinsfile = "echo '> ' + readTrusted('ci/note'); if (params.ALL) { node { checkout scm } }"
    declared = "properties([parameters([booleanParam(name: 'ALL')])]); "
    job = Job(lab, server, files={"ci/Build": declared + jenkinsfile, "ci/note": "hi", "large": os.urandom(500000)})
    job.app.git("config", "uploadpack.allowFilter", "true")
    words = ("--repo", job.app.url, "--file", "ci/Build", "--job", "app")
    assert pipelines.said(server.follow(*words).stdout) == ["hi"] and job.host.bytes_sent < 20000
    server.follow(*words, "--param", "ALL=true")
    assert job.workspace.git("fsck") == "" and (job.workspace.path / "large").stat().st_size == 500000

    # In the older protocol, which an sshd speaks unless it passes on GIT_PROTOCOL, it cannot ask for one file.
    old = job.host.add("old", {"Jenkinsfile": "echo '> hi'"})
    old.git("config", "uploadpack.allowFilter", "true")
    job.host.intercept = lambda request, _: request.headers.__delitem__("Git-Protocol")
    assert pipelines.said(server.follow("--repo", old.url, "--file", "Jenkinsfile").stdout) == ["hi"]


def test_a_server_that_is_shallow_gives_the_history_that_it_has(lab, server):
    job = Job(lab, server)
    whole = job.app
    whole.commit({"README": "two\n"})
    job.app = job.host.add("shallow")
    for count, option in ((1, "--depth=1"), (4, "--unshallow")):
        whole.commit({"Jenkinsfile": f"node {{ checkout scm }} // {count}"})
        job.app.git("pull", "-q", option, f"file://{whole.path}", "main")
        server.follow("--repo", job.app.url, "--file", "Jenkinsfile", "--job", "app")
        assert job.workspace.git("rev-list", "--count", "HEAD") == str(count) and job.workspace.git("fsck") == ""


def test_a_waiting_pipeline_keeps_its_commit_through_a_force_push_and_a_restart(lab, server):
    job = Job(lab, server)
    job.app.commit({"README": "two\n"})
    run = pipelines.submit(server, "input 'Go?'; node { checkout scm }", repositories=[{"url": job.app.url}])
    pipelines.await_input(server, run)
    job.app.git("reset", "--hard", "HEAD~")
    job.run("echo ''")
    job.host.intercept = lambda *_: (503,)
    server.restart()
    pipelines.approve(server, run)
    assert server.finish(run)["result"] == "SUCCESS" and (job.workspace.path / "README").read_text() == "two\n"
