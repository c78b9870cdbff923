"""Git LFS: what the cell fetches, where it sends the login, and what git then does on a node."""
import json
import random
import threading

import pytest

from harness import machines
from harness.forges import Gitea, GitHub
from harness.git import GitOverSsh, Repository, write_files
from harness.lab import SYSTEM_PATH, wait_for
from harness.lfs import ATTRIBUTES, LfsServer, oid_of, pointer
from harness.peers import Sshd, new_key, program
from test_warm_checkouts import Job

LOGIN = {"username": "ann", "password": "s3cret word"}


class Builds:
    def __init__(self, lab, server):
        self.lab, self.server = lab, server

    def login(self, *hosts, **keys):
        name = f"git-{self.lab.new_path('login').name}"
        flags = [
            word for key, value in keys.items() for word in ("--from-file", f"{key}={self.lab.new_file(key, value)}")
        ]
        flags += [word for host in hosts for word in ("--host", host.url.split("/")[2])]
        self.server.ctl("secret", "set", name, "--tenant", "payments", "--for", "checkout", *flags)
        return "--repo-credential", name

    def output(self, url, *flags, script="cat *.bin"):
        done = self.server.follow("--repo", url, *flags, "--", "sh", "-ec", script)
        self.log = done.stdout
        return [line for line in done.stdout.splitlines() if not line.startswith("[varroa]")]

    def refusal(self, url, *flags):
        run = self.server.follow("--repo", url, *flags, "--", "true", code=1).run
        assert run["result"] == "FAILURE", run
        return run["reason"]


@pytest.fixture
def builds(lab, serve):
    server = serve("--deny-destination", "127.0.0.3")
    server.add_inbound_runner("box")
    return Builds(lab, server)


def test_objects_are_fetched_once_and_only_if_they_are_right(lab, builds):
    host = LfsServer(lab, tls=True, logins=["ann:s3cret word"])
    login = builds.login(host, **LOGIN, caCertificate=host.ca_file.read_text())
    many = {f"many/{number}.bin": host.keep(b"%d\n" % number) for number in range(105)}
    files = {"a.bin": host.keep(b"one\n"), "twin.bin": pointer(b"one\n"), "empty.bin": pointer(b"")}
    files |= {"crlf.bin": host.keep(b"two\n").replace("\n", "\r\n"), "plain.bin": "no pointer\n"}
    app = host.add("app", {**ATTRIBUTES, **many, **files})
    script = "cat *.bin; cat many/* | sort -u | wc -l"
    assert builds.output(app.url, *login, script=script) == ["one", "two", "no pointer", "one", "105"]
    assert sorted(host.downloads) == sorted(host.objects) and "Fetching 108 Git LFS objects" in builds.log
    assert host.seen[0][0] == "/app.git/info/lfs/objects/batch"

    # A server that stumbles, and a link that has expired, are asked again.
    host.seen.clear()
    stumbles = [None, None, (403, [], b""), None, (503, [], b"")]
    host.bend = lambda request: stumbles.pop()
    app.commit({"a.bin": host.keep(b"three\n")})
    assert builds.output(app.url, *login, script="cat a.bin twin.bin") == ["three", "one"]
    assert host.downloads == [oid_of(b"three\n")] * 2 and not stumbles
    host.bend = lambda request: None

    def refusal_of(text):
        app.commit({"dir/new file.bin": text})
        reason = builds.refusal(app.url, *login)
        assert "cannot fetch the Git LFS file " in reason and "s3cret" not in reason
        return reason

    assert "dir/new file.bin: the server does not have its content; whoever" in refusal_of(pointer(b"four\n"))
    four = oid_of(b"four\n")
    for wrong in (b"five\n", b"fo", b"four\n" * 100000):
        host.objects[four] = wrong
        assert "does not have the pointer's size and SHA-256" in builds.refusal(app.url, *login)
    assert not list(builds.server.data.glob(f"**/{four}"))
    host.bend = lambda request: (403, [], json.dumps({"message": "not s3cret word"}).encode())
    assert "answered 403 (not ****); check that the --repo-credential" in refusal_of(host.keep(b"six\n"))
    host.bend = lambda request: (200, [], b"<html>Sign in")
    assert "may be a login page" in builds.refusal(app.url, *login)
    host.bend = lambda request: (307, [("Location", "http" + host.url[5:] + request.path)], b"")
    assert "redirects from https:// to http://" in builds.refusal(app.url, *login)
    host.bend = lambda request: None
    assert "LFS extension" in refusal_of(pointer(b"six\n").replace("oid ", f"ext-0-zip sha256:{'0' * 64}\noid "))
    assert "limit of 8 GiB" in refusal_of(pointer(b"six\n").replace("size 4", f"size {9 << 30}"))

    # A pointer that lies about an object's size does not cost the cache that object.
    lie = pointer(b"one\n").replace("size 4", "size 3")
    assert "another pointer gives its object a different size" in refusal_of(lie)
    app.commit({"twin.bin": None})
    assert "size and SHA-256" in builds.refusal(app.url, *login)
    app.commit({"dir/new file.bin": None, "twin.bin": pointer(b"one\n")})
    host.seen.clear()
    assert builds.output(app.url, *login, script="cat twin.bin") == ["one"] and not host.seen


def test_every_address_passes_the_policy_and_the_login_stays_with_its_host(lab, builds):
    host = LfsServer(lab, logins=["ann:s3cret word"])
    store, denied = LfsServer(lab, address="127.0.0.2"), LfsServer(lab, address="127.0.0.3")
    store.objects = denied.objects = host.objects
    login = builds.login(host, store, **LOGIN)
    app = host.add("app", ATTRIBUTES)

    def change(settings=None):
        content = f"{len(host.objects)}"
        app.commit({"a.bin": host.keep(f"{content}\n".encode()), **({".lfsconfig": settings} if settings else {})})
        store.seen.clear()
        return [content]

    def redirect_to(other):
        return lambda request: request.command == "GET" and (302, [("Location", other.url + request.path)], b"")

    host.action = lambda oid: {"href": f"{store.url}/objects/{oid}", "header": {"Authorization": "Bearer signed"}}
    assert change() == builds.output(app.url, *login) and [login for _, login in store.seen] == ["Bearer signed"]
    host.action = store.action
    assert change() == builds.output(app.url, *login) and [login for _, login in store.seen] == [None]
    host.action, host.bend = lambda oid: {"href": f"{host.url}/objects/{oid}"}, redirect_to(store)
    assert change() == builds.output(app.url, *login) and [login for _, login in store.seen] == [None]

    change()
    host.bend = redirect_to(denied)
    assert "the destination policy refuses 127.0.0.3" in builds.refusal(app.url, *login)
    host.bend = redirect_to(host)
    assert "redirects more than 5 times" in builds.refusal(app.url, *login)
    host.action = lambda oid: {"href": f"{denied.url}/objects/{oid}?signature=hidden"}
    reason = builds.refusal(app.url, *login)
    assert "the destination policy refuses 127.0.0.3" in reason and "hidden" not in reason
    host.action = lambda oid: {"href": lab.new_file("object", host.objects[oid]).as_uri()}
    assert "must be an https:// or http:// URL" in builds.refusal(app.url, *login)
    change(f"[lfs]\nurl = {denied.url}/lfs\n")
    assert "the destination policy refuses 127.0.0.3" in builds.refusal(app.url, *login)
    assert not denied.requests

    marker = lab.new_path("ran")
    settings = f'\ufeff[remote "origin"]\r\nlfsurl = {store.url}/lfs/\r\n[lfs]\r\nstandalonetransferagent = x\r\n'
    settings += f'[lfs "customtransfer.x"]\r\npath = touch\r\nargs = {marker}\r\n'
    assert change(settings) == builds.output(app.url, *login) and not marker.exists()
    assert store.seen[0][0] == "/lfs/objects/batch" and {login for _, login in store.seen} == {None}
    store.logins = host.logins
    change()
    assert "never goes to another host that .lfsconfig names" in builds.refusal(app.url, *login)

    host.action, host.bend = lambda oid: {"href": f"{host.url}/objects/{oid}"}, lambda request: None
    app.commit({name: pointer(b"absent") for name in ("art/raw/b.bin", "deep/in/c.huge.bin", "other/d.bin")})
    wanted = change(
        f"[lfs]\nurl = {host.url}/shared\nfetchinclude = /a.bin, art, deep/\nfetchexclude = raw,*.huge.bin\n"
    )
    assert wanted + ["3"] == builds.output(app.url, *login, script="cat a.bin; grep -rl ^oid art deep other | wc -l")
    assert "Left 3 Git LFS files as pointers" in builds.log

    # Cancelling hangs up on a server that says nothing.
    asked, hung_up = threading.Event(), threading.Event()
    host.bend = lambda request: asked.set() or request.rfile.read(1) or hung_up.set()
    change()
    run = builds.server.ctl("run", "--tenant", "payments", "--repo", app.url, *login, "--", "true").stdout.strip()
    wait_for(asked.is_set, "the request")
    builds.server.ctl("cancel", run)
    wait_for(hung_up.is_set, "the end of the connection", timeout=10)


def test_a_fork_cannot_aim_the_login_at_another_repository(lab, server):
    server.add_inbound_runner("box")
    store = LfsServer(lab, logins=[f"x-access-token:{GitHub.TOKEN}"])
    forge = GitHub(lab, server, {**ATTRIBUTES, "Jenkinsfile": "node { checkout scm; sh 'cat a.bin' }"})
    forge.host.intercept = lambda *request: store.answer(*request) or forge.take_status(*request)
    store.url, app = forge.host.url, forge.repository
    forge.create_pipeline("--repo-credential", "forge")

    def propose(number, fork):
        app.git("update-ref", f"refs/pull/{number}/head", app.head)
        run = forge.start(*forge.change(number, app.head, "open", fork=fork))
        if fork:
            server.ctl("approve", run)
        return server.finish(run)["result"], server.log(run).decode()

    app.git("checkout", "--detach")
    app.commit({"a.bin": store.keep(b"its own\n")})
    assert "its own" in propose(1, fork=True)[1]
    app.commit({"a.bin": store.keep(b"another's\n"), ".lfsconfig": f"[lfs]\nurl = {store.url}/private.git/info/lfs"})
    assert "another's" in propose(2, fork=False)[1]
    result, log = propose(3, fork=True)  # though the cell has that object now
    assert result == "FAILURE" and "a pull request from a fork gets no login" in log and store.seen[-1][1] is None


def test_a_key_is_traded_for_a_token(lab, builds):
    store = LfsServer(lab, logins=["nobody:else"])
    answer = lab.new_file(
        "answer", json.dumps({"href": f"{store.url}/lfs", "header": {"Authorization": "Bearer lfs-token"}})
    )
    store.action = lambda oid: {"href": f"{store.url}/objects/{oid}", "header": {"Authorization": "Bearer lfs-token"}}
    asked = lab.new_path("asked")
    tools = write_files(
        lab.new_directory("bin"), {"git-lfs-authenticate": f'#!/bin/sh\necho "$1|$2" >{asked}; cat {answer}'}
    )
    sshd = Sshd(lab, f'ForceCommand PATH={tools}:$PATH; eval "$SSH_ORIGINAL_COMMAND"')
    app = GitOverSsh(lab, sshd).add("it's;app", {**ATTRIBUTES, "a.bin": store.keep(b"one\n")})
    login = builds.login(privateKey=sshd.client_key.read_text())
    assert builds.output(app.url, *login) == ["one"] and asked.read_text() == f"{app.path}|download\n"
    answer.unlink()
    app.commit({"a.bin": store.keep(b"two\n")})
    assert "a.bin: the server gives no access to LFS over SSH; turn LFS on there" in builds.refusal(app.url, *login)


def without_git_lfs(lab):
    """A PATH with git and BusyBox."""
    tools = machines.busybox_tools(lab)
    (tools / "git").symlink_to(program("git"))
    return str(tools)


@pytest.mark.parametrize("has_git_lfs", [False, True])
def test_git_works_on_the_files_in_a_workspace(lab, server, has_git_lfs):
    assert program("git-lfs")
    server.add_inbound_runner("box", env={"PATH": SYSTEM_PATH if has_git_lfs else without_git_lfs(lab)})
    host = LfsServer(lab)
    name, content = "-a 'b' $c.bin", random.Random(1).randbytes(70000)
    app = host.add("app", {**ATTRIBUTES, "dir/old.bin": host.keep(b"old\n")})
    app.commit({"dir/old.bin": host.keep(b"one\n"), name: host.keep(content), "small.bin": host.keep(b"\0\1")})
    script = """
        export GIT_CONFIG_NOSYSTEM=1 # where the package git-lfs registers itself
        export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@b GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@b
        git status --porcelain; cp -R . "$1"; cd "$1/dir"; touch ../*.bin *.bin; git status --porcelain
        echo two >old.bin; git status --porcelain; git stash -q; cat old.bin; git stash pop -q; cat old.bin
        git commit -qam Two; git show HEAD:dir/old.bin
        rm ../*.bin; git reset -q --hard HEAD~; cat old.bin; sha256sum <"../$2"; git status --porcelain
        git worktree add -q --detach ../../other; cat ../../other/dir/old.bin
        git checkout -q HEAD~ 2>/dev/null; head -n 1 old.bin; git status --porcelain
        ! command -v git-lfs >/dev/null || { git lfs install --local >/dev/null; git lfs pull; git status --porcelain; }
    """
    copy = lab.new_directory("elsewhere") / "copy"
    done = server.follow("--repo", app.url, "--", "sh", "-ec", script, "sh", copy, name)
    assert [line for line in done.stdout.splitlines() if not line.startswith("[varroa]")] == [
        *(" M dir/old.bin", "one", "two", *pointer(b"two\n").splitlines()),
        *("one", f"{oid_of(content)}  -", "one"),
        "old" if has_git_lfs else pointer(b"").splitlines()[0],  # only git-lfs can fetch another commit's
    ]


@pytest.mark.parametrize("tools", ["git", "powershell"])
def test_a_kept_workspace_is_sent_each_object_once(lab, server, tools):
    store, job = LfsServer(lab), Job(lab, server, tools)
    job.host.intercept, top = store.answer, job.workspace.path
    rng, wanted = random.Random(3), {}

    def change(files):
        wanted.update(files)
        job.app.commit({**ATTRIBUTES, **{name: store.keep(content) for name, content in files.items()}})

    def check():
        job.run()
        assert {name: (top / name).read_bytes() for name in wanted} == wanted and not list(top.glob(".git/hooks/*"))
        assert job.workspace.git("status", "--porcelain") == "" and (top / "new/big.bin").stat().st_mode & 0o200

    change({"new/big.bin": rng.randbytes(300000), "small.bin": b"one\n"})
    check()
    stored, written = job.stored(), (top / "new/big.bin").stat().st_mtime_ns
    assert sum(path.stat().st_size >= 300000 for path in job.jobs.glob("_store.git.*/**/*")) == 1
    (top / "small.bin").write_text("bad\n")
    check()
    assert (job.stored(), (top / "new/big.bin").stat().st_mtime_ns) == (stored, written)
    # With so many, the node's git is passed over.
    change({"new/big.bin": rng.randbytes(300000), **{f"{number}.bin": b"%d" % number for number in range(20)}})
    check()
    assert sorted(store.downloads) == sorted(store.objects)
    if tools == "git":
        job.run(lfs=False)
        assert (top / "small.bin").read_text() == pointer(b"one\n")
        job.app.commit({".lfsconfig": "[lfs]\nfetchexclude = /[0-9]*.bin"})
        wanted |= {f"{number}.bin": pointer(b"%d" % number).encode() for number in range(20)}
        check()


def test_a_private_repository_on_gitea(lab, server):
    gitea = Gitea(lab, with_lfs=True)
    builds = Builds(lab, server)
    server.add_inbound_runner("git", "--labels", "git", env={"PATH": without_git_lfs(lab)})
    server.add_inbound_runner("bare", "--labels", "bare", env={"PATH": str(machines.busybox_tools(lab))})
    big = random.Random(2).randbytes(3 << 20)

    def push(name, files, submodule=None):
        gitea.api("POST", "/user/repos", {"name": name, "private": True, "default_branch": "main"})
        clone = Repository(lab, lab.new_path(name))
        clone.git("lfs", "install", "--local")
        clone.commit({**ATTRIBUTES, **files})
        if submodule:
            clone.add_submodule("lib", "../lib.git", submodule.head)
        clone.git("-c", "lfs.locksverify=false", "push", gitea.push_url(f"ann/{name}"), "main")
        return clone

    app = push("app", {"big.bin": big, "docs/a.bin": "manual\n"}, push("lib", {"b.bin": "library\n"}))
    assert app.git("show", "HEAD:big.bin") == pointer(big).strip()
    token = gitea.api("POST", "/users/ann/tokens", {"name": "ci", "scopes": ["read:repository"]})["sha1"]
    http = (f"{gitea.url}/ann/app", *builds.login(gitea, secret=token))
    key = new_key(lab)
    gitea.api("POST", "/user/keys", {"title": "ci", "key": key.with_suffix(".pub").read_text()})
    ssh = (f"{gitea.ssh_url}/ann/app.git", *builds.login(privateKey=key.read_text()))

    assert (
        builds.output(*http, "--label", "git", "--no-lfs", script="cat docs/a.bin") == pointer(b"manual\n").splitlines()
    )
    assert "Git LFS object" not in builds.log
    assert builds.output(*http, "--label", "git", "--sparse", "/docs/", script="cat docs/a.bin") == ["manual"]
    assert "Fetching 1 Git LFS object (7" in builds.log and not list(server.data.glob(f"**/mirrors/*/{oid_of(big)}"))

    script = "sha256sum <big.bin; cat docs/a.bin lib/b.bin"
    script += "; ! command -v git >/dev/null || GIT_CONFIG_NOSYSTEM=1 git status --porcelain"
    wanted = [f"{oid_of(big)}  -", "manual", "library"]
    for source, label, fetches in ((http, "git", 2), (http, "git", 0), (http, "bare", 0), (ssh, "bare", 2)):
        assert builds.output(*source, "--label", label, script=script) == wanted
        assert builds.log.count("Fetching 1 Git LFS object") + builds.log.count("Fetching 2 Git LFS") == fetches
