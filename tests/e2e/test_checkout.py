"""Checkouts and uploads, against real git servers."""
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from harness.git import GitDaemon, GitOverSsh, GitServer, Link, Repository, write_files
from harness.lab import SYSTEM_PATH, free_port, wait_for
from harness.machines import busybox_tools
from harness.peers import fingerprint, new_key

FILES = {"README": "one\n"}


class Builds:
    """A server on which team payments has an inbound runner."""

    def __init__(self, lab, serve, *flags):
        self.lab = lab
        self.server = serve(*flags)
        self.data = self.server.data
        self.add_runner("payments")

    def add_runner(self, team):
        self.server.add_inbound_runner(f"{team}-box", "--executors", "4", team=team)

    def login(self, *servers, **keys):
        """Makes a Secret whose hosts are these servers, and returns the flags that use it."""
        name = f"git-{self.lab.new_path('login').name}"
        sources = [("--from-file", f"{key}={self.lab.new_file(key, value)}") for key, value in keys.items()]
        sources += [("--host", server.url.split("/")[2]) for server in servers]
        self.server.ctl("secret", "set", name, "--tenant", "payments", "--for", "checkout", *sum(sources, ()))
        return "--repo-credential", name

    def start(self, *urls, flags=(), script="cat README", team="payments"):
        repositories = [word for url in urls for word in ("--repo", url)]
        return self.server.ctl("run", "--tenant", team, *repositories, *flags, "--", "sh", "-ec", script).stdout.strip()

    def cancel(self, run):
        self.server.ctl("cancel", run)

    def finish(self, run):
        return SimpleNamespace(**self.server.finish(run), log=self.server.log(run).decode(errors="replace"))

    def run(self, *urls, **options):
        done = self.finish(self.start(*urls, **options))
        assert done.result == "SUCCESS", done
        done.output = [line for line in done.log.splitlines() if not line.startswith("[varroa]")]
        return done

    def output(self, *urls, **options):
        return self.run(*urls, **options).output

    def refusal(self, *urls, **options):
        done = self.finish(self.start(*urls, **options))
        assert done.result == "FAILURE" and str(self.data) not in done.reason, done
        return done.reason

    def mirrors(self):
        return [path for path in self.data.glob("**/mirrors/*") if path.is_dir()]


@pytest.fixture
def start_builds(lab, serve):
    return lambda *flags: Builds(lab, serve, *flags)


@pytest.fixture
def builds(start_builds):
    return start_builds()


@pytest.fixture
def host(lab):
    return GitServer(lab)


def test_a_build_gets_a_whole_clone(builds, host):
    app = host.add("app", {**FILES, "run": "#!/bin/sh\necho ran\n", "link": Link("README"), "d" * 200 + "/\udcff": "x"})
    app.git("tag", "-a", "v1", "-m", "First")
    commit = app.commit({"README": "two\n"})
    done = builds.run(
        app.url,
        script=f"""git diff-index HEAD; ./run; cat link
        git describe --dirty --abbrev=7; git rev-list --count HEAD; git status -sb; git remote get-url origin
        git fsck --no-progress; grep -rl {builds.data} . || true""",
    )
    assert done.output == ["ran", "two", f"v1-1-g{commit[:7]}", "2", "## main...origin/main", app.url]
    assert done.repositories == [{"url": app.url, "commit": commit, "branch": "main"}]
    assert f"[varroa] Checked out refs/heads/main at {commit}" in done.log


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_every_kind_of_ref(builds, host, object_format):
    app = host.add("app", FILES, object_format=object_format)
    first = app.head
    app.git("tag", "-a", "v1", "-m", "First")
    app.git("branch", "release/1", app.commit({"README": "two\n"}))
    app.git("checkout", "-q", "--detach")
    unadvertised = app.commit({"README": "three\n"})
    pull = app.commit({"README": "pull\n"})
    app.git("update-ref", "refs/pull/1/head", pull)
    app.git("checkout", "-q", "main")
    app.commit({"README": "last\n"})

    for ref, content, branch in [
        ("v1", "one", None),
        ("release/1", "two", "release/1"),
        ("refs/heads/main", "last", "main"),
        ("refs/pull/1/head", "pull", None),
        (first, "one", None),
        (first[:8], "one", None),
        (pull[:8], "pull", None),
        (unadvertised, "three", None),
    ]:
        done = builds.run(f"{app.url}#{ref}", script="cat README; git for-each-ref refs/varroa")
        assert (done.output, done.repositories[0].get("branch")) == ([content], branch), ref


def test_errors_name_the_cause(builds, host):
    app = host.add("app", FILES)
    assert 'no branch, tag or ref "mian"; did you mean "main"?' in builds.refusal(f"{app.url}#mian")
    assert "give the whole id" in builds.refusal(f"{app.url}#abcdef1")
    assert "no such commit" in builds.refusal(f"{app.url}#{'1' * 40}")
    assert "is empty" in builds.refusal(host.add("empty").url)
    assert "no such repository" in builds.refusal(f"{host.url}/absent")
    assert "cannot connect" in builds.refusal(f"http://127.0.0.1:{free_port()}/app")
    app.git("symbolic-ref", "HEAD", "refs/heads/master")
    assert "no default branch" in builds.refusal(app.url)


def test_several_repositories_share_a_workspace_but_no_path(lab, builds, host):
    outside = lab.new_directory("outside")
    app = host.add("app", {**FILES, "src/a": "", "away": Link(outside)})
    tools = GitDaemon(lab).add("tools", {"README": "tools\n"})
    done = builds.run(f"third/party={tools.url}", app.url, script="cat README third/party/README")
    assert done.output == ["one", "tools"]
    assert [each["commit"] for each in done.repositories] == [tools.head, app.head]

    assert "has files in" in builds.refusal(app.url, f"src={tools.url}")
    assert "a link in the way" in builds.refusal(app.url, f"away/x={tools.url}")
    assert not list(outside.iterdir())


def test_submodules_are_recursive_and_relative(builds, host):
    leaf = host.add("leaf", {"README": "leaf\n"})
    library = host.add("library", FILES)
    library.add_submodule("deps/leaf", leaf.url, leaf.head)
    app = host.add("app", FILES)
    app.add_submodule("lib", "../library", library.head)
    app.add_submodule("optional", "../absent", library.head, update="none")
    app.commit({".gitmodules": "\ufeff" + (app.path / ".gitmodules").read_text().replace("\n", "\r\n")})
    leaf.commit({"README": "later\n"})

    done = builds.run(
        app.url, script="cat lib/deps/leaf/README; git status -s; git submodule status --recursive | cut -c1"
    )
    assert done.output == ["leaf", " ", " ", "-"]
    assert "update = none" in done.log
    assert len(builds.mirrors()) == 3


def test_a_submodule_is_checked_like_any_url(lab, start_builds, host):
    builds = start_builds("--deny-destination", "127.0.0.2")
    denied = GitServer(lab, address="127.0.0.2")
    secret = denied.add("secret", FILES)
    app = host.add("app", FILES)
    for url, saying in [
        (str(secret.path), "starts with https://"),
        (f"file://{secret.path}", "starts with https://"),
        (f"ext::touch {lab.directory}/ran", "starts with https://"),
        (secret.url, "--deny-destination"),
    ]:
        app.add_submodule("lib", url, secret.head)
        reason = builds.refusal(app.url)
        assert "submodule lib: " in reason and saying in reason
    assert not denied.requests and not (lab.directory / "ran").exists()


def test_mistakes_in_urls_are_shown(start_builds, host):
    """The address is denied, so nothing is dialled."""
    builds = start_builds("--deny-destination", "127.0.0.2")
    assert "if 2222 is a port, write ssh://" in builds.refusal("git@127.0.0.2:2222/app")
    reason = builds.refusal("127.0.0.2:a/b.git")
    assert "--deny-destination" in reason and "is a port" not in reason
    app = host.add("app", FILES)
    for url, saying in [
        ("127.0.0.2:a/b.git", "--deny-destination"),
        ("ftp://127.0.0.2/lib", '"ftp://127.0.0.2/lib"'),
        ("https://ann:hunter2@127.0.0.2/lib?hunter2", '"https://****@127.0.0.2/lib"'),
    ]:
        app.add_submodule("lib", url, app.head)
        reason = builds.refusal(app.url)
        assert saying in reason and "hunter2" not in reason


def test_submodules_and_trees_are_bounded(builds, host):
    chain = host.add("chain", FILES)
    for _ in range(9):
        chain.add_submodule("inner", chain.url, chain.head)
    assert "deeper than the limit of 8" in builds.refusal(chain.url)

    def repeat(entry, times):
        return chain.git("mktree", stdin="".join(f"{entry}\t{i}\n" for i in range(times)))

    def refusal_of(tree):
        return builds.refusal(f"{chain.url}#{chain.git('commit-tree', '-m', 'Large', tree)}")

    assert "limit of 200 submodules" in refusal_of(repeat(f"160000 commit {chain.head}", 201))
    thousand = repeat(f"100644 blob {chain.git('rev-parse', 'HEAD:README')}", 1000)
    assert "limit of 1000000 files" in refusal_of(repeat(f"040000 tree {thousand}", 1001))
    assert "which git does not allow" in refusal_of(chain.git("mktree", stdin=f"040000 tree {thousand}\t.Git\n"))

    builds.server.ctl("delete", "runner", "payments-box", "--tenant", "payments")
    builds.server.add_inbound_runner("plain", env={"PATH": str(busybox_tools(builds.lab))})
    megabyte = chain.git("hash-object", "-w", "--stdin", stdin=bytes(1 << 20))
    assert "limit of 8 GiB" in refusal_of(repeat(f"100644 blob {megabyte}", 9000))


def test_https_with_a_private_ca_and_a_login(lab, builds):
    host = GitServer(lab, tls=True, logins=["ann:hunter2-pw", "x-access-token:the-token"])
    app = host.add("app", FILES)
    ca = host.ca_file.read_text()
    assert "under caCertificate" in builds.refusal(app.url)
    assert "wants a login" in builds.refusal(app.url, flags=builds.login(caCertificate=ca))
    assert "refused the login" in builds.refusal(app.url, flags=builds.login(host, caCertificate=ca, secret="stale"))
    assert builds.output(app.url, flags=builds.login(host, caCertificate=ca, secret="the-token")) == ["one"]

    login = builds.login(host, caCertificate=ca, username="ann", password="hunter2-pw")
    search = "cat README; env | grep -i 'hunter[2]\\|author[i]z' || true; grep -ril 'hunter[2]\\|basic' . || true"
    assert builds.output(app.url, flags=login, script=search) == ["one"]
    assert "for another name" in builds.refusal(
        app.url.replace("127.0.0.1", "localhost"), flags=builds.login(caCertificate=ca)
    )
    assert "wants a login" in builds.refusal(app.url, flags=builds.login(caCertificate=ca)), "despite the mirror"

    host.intercept = lambda *_: (403, [("Content-Type", "text/plain")], b"hunter2-pw is \x1b[31mblocked\n")
    reason = builds.refusal(app.url, flags=login)
    assert "**** is" in reason and "blocked" in reason and "\x1b" not in reason


def test_a_builds_secret_will_do_but_not_a_runners_login(lab, builds, sshd):
    app = GitServer(lab, logins=["x-access-token:the-token"]).add("app", FILES)
    builds.server.ctl(
        "secret", "set", "api", "--tenant", "payments", "--for", "build", "--from-literal", "secret=the-token"
    )
    assert builds.output(app.url, flags=("--repo-credential", "api")) == ["one"]
    builds.server.set_login(sshd)
    request = {"tenant": "payments", "command": ["true"], "repositories": [{"url": app.url}], "repoCredential": "login"}
    reply = builds.server.http("POST", "/api/v1/runs", request, builds.server.admin_token)
    assert 400 <= reply.status < 500 and "login" in reply.json["message"]


def test_a_submodule_or_a_redirect_gets_a_login_only_on_its_hosts(lab, builds):
    home, other = GitServer(lab, logins=["ann:hunter2"]), GitServer(lab, address="127.0.0.2")
    login = builds.login(home, username="ann", password="hunter2")
    near, far, app = home.add("near", FILES), other.add("far", FILES), home.add("app", FILES)
    app.add_submodule("near", near.url, near.head)
    app.add_submodule("far", far.url, far.head)
    home.redirects["moved"] = far.url
    assert builds.output(app.url, flags=login, script="cat near/README far/README") == ["one", "one"]
    assert builds.output(f"{home.url}/moved", flags=login) == ["one"]
    assert {offered for _, offered in other.requests} == {""}

    other.logins = home.logins
    assert "not among the hosts" in builds.refusal(app.url, flags=login)
    login = builds.login(home, other, username="ann", password="hunter2")
    assert "only to servers that the run's own repositories name" in builds.refusal(app.url, flags=login)
    assert builds.output(app.url, f"again={far.url}", flags=login) == ["one"]


def test_a_listed_host_gets_the_login_over_https_though_the_run_does_not_name_it(lab, builds, host):
    secure = GitServer(lab, tls=True, logins=["ann:hunter2"])
    host.redirects["moved"] = secure.add("app", FILES).url
    login = builds.login(host, secure, username="ann", password="hunter2", caCertificate=secure.ca_file.read_text())
    assert builds.output(f"{host.url}/moved", flags=login) == ["one"]


def test_a_submitter_cannot_choose_where_a_password_goes(lab, server, host):
    """The team has no runner until the end, so what is accepted only waits."""
    developer = server.token("developer", tenant="payments")
    address, other = f"127.0.0.1:{host.port}", GitServer(lab)
    path = "/api/v1/namespaces/team-payments/secrets/git"
    words = ["secret", "set", "git", "--tenant", "payments", "--for", "checkout"]
    words += ["--from-literal", "username=ann", "--from-literal", "password=hunter2"]
    assert "--host HOST[:PORT]" in server.ctl(*words, code=1).stderr
    for bad in ("", host.url, "*.example", "a@b", "a:0"):
        assert "HOST" in server.ctl(*words, "--host", bad, code=1).stderr
    server.ctl(*words, "--host", address, "--host", "Git.Example")

    def answer(status, *urls, image=None):
        repositories = [{"url": url, "directory": f"d{i}"} for i, url in enumerate(urls)]
        fields = (
            {"image": image, "imageCredential": "git"}
            if image
            else {"repositories": repositories, "repoCredential": "git"}
        )
        reply = server.api("POST", "/api/v1/runs", {"command": ["true"], **fields}, developer, status)
        return reply["message"] if status == 422 else server.ctl("cancel", reply["id"])

    answer(201, f"{host.url}/a", "https://git.example/a", "git@git.example:a")
    answer(201, image=f"{address}/x:1")
    answer(201, image="git.example/x:1")
    for url in (
        other.url,
        "http://git.example",
        "http://git.example:443",
        "https://git.example:8443",
        "https://git.example.test",
    ):
        assert "is not for" in answer(422, f"{host.url}/a", f"{url}/a")
    for image in (f"127.0.0.1:{other.port}/x:1", "git.example:5000/x", "debian"):
        assert "is not for" in answer(422, image=image)

    queued = server.submit("true", repositories=[{"url": f"{host.url}/a"}], repoCredential="git")
    server.api("PATCH", path, {"data": {"hosts": None}})
    assert "but no hosts" in answer(422, f"{host.url}/a") and "but no hosts" in answer(422, image=f"{address}/x")
    server.api("PATCH", path, {"stringData": {"hosts": "git.example\n"}})
    server.add_inbound_runner("box")
    finished = server.finish(queued)
    assert finished["result"] == "NOT_BUILT" and "is not for" in finished["reason"]
    assert not host.requests and not other.requests


def test_redirects_are_followed_within_the_policy(lab, start_builds, host):
    builds = start_builds("--deny-destination", "127.0.0.2")
    denied = GitServer(lab, address="127.0.0.2")
    secret, app = denied.add("secret", FILES), host.add("app", FILES)
    host.redirects.update(older=f"{host.url}/old", old="/app", loop="/loop", out=secret.url, file=f"file://{app.path}")
    assert builds.output(f"{host.url}/older", script="git remote get-url origin") == [f"{host.url}/older"]
    assert "more than 5 times" in builds.refusal(f"{host.url}/loop")
    assert "redirects elsewhere" in builds.refusal(f"{host.url}/file")
    for url in (f"{host.url}/out", secret.url, f"git://127.0.0.2:{denied.port}/x", f"ssh://127.0.0.2:{denied.port}/x"):
        assert "--deny-destination" in builds.refusal(url)

    # Only the first request may be redirected.
    host.intercept = lambda request, _: request.command == "POST" and (307, [("Location", secret.url)])
    builds.refusal(app.url)
    assert not denied.requests

    secure = GitServer(lab, tls=True)
    secure.redirects["app"] = app.url
    trust = builds.login(caCertificate=secure.ca_file.read_text())
    assert "from https:// to http://" in builds.refusal(f"{secure.url}/app", flags=trust)


def test_a_dumb_server_works_but_not_its_alternates(lab, start_builds, host):
    builds = start_builds("--deny-destination", "127.0.0.2")
    denied = GitServer(lab, address="127.0.0.2")
    secret, app = denied.add("secret", {"README": "secret\n"}), host.add("app", FILES)
    app.git("update-server-info")

    def as_files(request, _):
        path = app.path / ".git" / request.path.partition("?")[0][len("/app/") :]
        return (200, [], path.read_bytes()) if path.is_file() else (404,)

    host.intercept = as_files
    assert builds.output(app.url) == ["one"]
    borrowed = {
        "info/refs": f"{secret.head}\trefs/heads/main\n",
        "objects/info/http-alternates": f"{secret.url}/objects\n",
    }
    write_files(app.path / ".git", borrowed)
    builds.refusal(app.url)
    assert not denied.requests


def test_git_connects_to_an_address_that_passed(lab, start_builds, host, sshd):
    """Only the server can resolve the name: first to a denied address, and then to one where nothing listens."""
    hosts = lab.new_file("hosts", "".join(f"127.0.0.{last} git.localhost\n" for last in (2, 3, 1)))
    lab.environment.update(
        LD_PRELOAD="libnss_wrapper.so", NSS_WRAPPER_HOSTS=str(hosts), NSS_WRAPPER_DISABLE_DEEPBIND="1"
    )
    lab.environment["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    builds = start_builds("--deny-destination", "127.0.0.2")
    del lab.environment["LD_PRELOAD"]
    login = builds.login(privateKey=sshd.client_key.read_text())
    for each in (host, GitDaemon(lab), GitOverSsh(lab, sshd)):
        url = each.add("app", FILES).url.replace("127.0.0.1", "git.localhost")
        assert builds.output(url, flags=login) == ["one"]

    # Left to itself, curl takes the name for 127.0.0.1.
    elsewhere = GitServer(lab, address="127.0.0.3").add("app", FILES)
    assert builds.output(elsewhere.url.replace("127.0.0.3", "git.localhost")) == ["one"]
    denied = GitServer(lab, address="127.0.0.2")
    assert "cannot connect" in builds.refusal(denied.add("app", FILES).url.replace("127.0.0.2", "git.localhost"))
    assert not denied.requests


def test_ssh_pins_the_first_key_for_each_team(lab, builds, sshd):
    app = GitOverSsh(lab, sshd).add("app", FILES)
    key = sshd.client_key.read_text()
    login = builds.login(privateKey=key)
    assert fingerprint(lab, sshd.host_keys[0]) in builds.run(app.url, flags=login).log
    logins = sshd.process.log.count("Accepted publickey")
    app.commit({"other": ""})
    assert "Pinned" not in builds.run(app.url, flags=login).log
    assert sshd.process.log.count("Accepted publickey") == logins + 1, "listing and fetching share a connection"
    assert "that has a privateKey" in builds.refusal(app.url)
    assert "refused the login" in builds.refusal(app.url, flags=builds.login(privateKey=new_key(lab).read_text()))

    def known_hosts():
        return lab.run("ssh-keyscan", "-H", "-p", sshd.port, "127.0.0.1").stdout

    old = known_hosts()
    sshd.host_keys = [new_key(lab)]
    sshd.restart()
    for flags in (login, builds.login(privateKey=key, knownHosts=old)):
        reason = builds.refusal(app.url, flags=flags)
        assert "not the pinned one" in reason and fingerprint(lab, sshd.host_keys[0]) in reason
    unrelated = f"other {sshd.host_keys[0].with_suffix('.pub').read_text()}"
    assert "not among those pinned" in builds.refusal(app.url, flags=builds.login(privateKey=key, knownHosts=unrelated))
    assert builds.output(app.url, flags=builds.login(privateKey=key, knownHosts=known_hosts())) == ["one"]

    builds.add_runner("search")
    assert "wants a login" in builds.refusal(app.url, team="search")


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_a_key_may_have_a_passphrase(lab, builds, sshd, kind):
    url = GitOverSsh(lab, sshd).add("app", FILES).url.replace(f"{sshd.user}@127.0.0.1", "localhost")
    keys = {
        "username": sshd.user,
        "privateKey": sshd.authorize(new_key(lab, "-t", kind, passphrase="sesame")).read_text(),
    }
    assert builds.output(url, flags=builds.login(**keys, passphrase="sesame")) == ["one"]
    assert "wrong passphrase" in builds.refusal(url, flags=builds.login(**keys, passphrase="barley"))
    assert not [path for path in builds.data.glob("**/key") if path.is_file()]


def test_the_mirror_saves_fetching_and_shows_nothing_withdrawn(lab, builds, host):
    app = host.add("app", {**FILES, "noise": lab.run("head", "-c", "500000", "/dev/urandom", text=False).stdout})
    app.git("checkout", "-q", "-b", "leak")
    leak = app.commit({"README": "leak\n"})
    app.git("tag", "leaked")
    app.git("checkout", "-q", "main")
    assert builds.output(f"{app.url}#{leak}") == ["leak"]

    app.git("branch", "-D", "leak")
    app.git("tag", "-d", "leaked")
    app.git("reflog", "expire", "--expire=now", "--all")
    app.git("gc", "-q", "--prune=now")
    app.commit({"README": "two\n"})
    host.bytes_sent = 0
    assert builds.output(app.url, script=f"cat README; git cat-file -e {leak} || echo absent") == ["two", "absent"]
    assert host.bytes_sent < 50000
    for ref in (leak, leak[:10], "leak", "leaked"):
        builds.refusal(f"{app.url}#{ref}")

    builds.add_runner("search")
    builds.run(app.url, team="search")
    assert host.bytes_sent > 500000


def test_checkouts_at_once_and_after_damage(builds, host):
    app = host.add("app", FILES)
    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(builds.run, [app.url] * 4))
    assert [each.output for each in done] == [["one"]] * 4

    (mirror,) = builds.mirrors()
    for pattern, keeps_size in ("*.pack", False), ("*.pack", True), ("*.idx", True), ("layers", False):
        for path in mirror.glob(f"whole/{pattern}"):
            write_files(path.parent, {path.name: b"x" * path.stat().st_size * keeps_size})
        app.commit({"README": f"{pattern} {keeps_size}\n"})
        assert builds.output(app.url) == [f"{pattern} {keeps_size}"]


def test_cancel_ends_git_and_leaves_the_mirror_usable(builds, host):
    app = host.add("app", FILES)
    asked, hung_up = threading.Event(), threading.Event()

    def stall(request, body):
        if b"command=fetch" in body:
            asked.set()
            request.rfile.read(1)
            hung_up.set()

    host.intercept = stall
    run = builds.start(app.url)
    wait_for(asked.is_set, "the fetch")
    builds.cancel(run)
    assert builds.finish(run).result == "ABORTED" and hung_up.wait(10)
    host.intercept = lambda *_: None
    assert builds.output(app.url) == ["one"]


def test_nothing_of_the_servers_account_is_used(lab, start_builds):
    host = GitServer(lab, logins=["admin:hunter2"])
    app = host.add("app", {**FILES, ".gitattributes": "* filter=mark\n"})
    mark = lab.new_path("mark")
    settings = f'[filter "mark"]\nsmudge = touch {mark}\n[http]\nproxy = http://127.0.0.1:{free_port()}\n'
    home = write_files(
        lab.new_directory("account"),
        {".gitconfig": settings, ".netrc": "machine 127.0.0.1 login admin password hunter2"},
    )
    write_files(Repository(lab, lab.directory).path, {".git/config": settings})
    lab.environment.update(HOME=str(home), GIT_CONFIG_SYSTEM=f"{home}/.gitconfig", GIT_TRACE=str(mark))
    builds = start_builds()
    del lab.environment["GIT_TRACE"]

    assert "wants a login" in builds.refusal(app.url)
    host.logins = []
    assert builds.output(app.url) == ["one"] and not mark.exists()


def test_a_missing_or_old_git_is_named(lab, start_builds, host):
    url = host.add("app", FILES).url
    programs = lab.new_directory("bin")
    builds = start_builds()
    lab.environment["PATH"] = str(programs)
    builds.server.restart(signal.SIGTERM)
    lab.environment["PATH"] = SYSTEM_PATH
    assert "git is not installed" in builds.finish(builds.start(url)).reason
    write_files(programs, {"git": "#!/bin/sh\necho git version 2.9.5\n"})
    assert "git version 2.9.5" in builds.finish(builds.start(url)).reason


def test_dir_sends_uncommitted_work(lab, builds):
    work = Repository(lab, lab.new_path("work"), files={**FILES, ".gitignore": "*.env\n", "gone": ""})
    write_files(work.path, {"README": "edited\n", "new": "#!/bin/sh\necho new\n", "a.env": "", "gone": None})
    output = builds.output(flags=("--dir", work.path), script="cat README; ./new; LC_ALL=C ls -A")
    assert output == ["edited", "new", ".gitignore", "README", "new"]


def test_an_idempotency_key_knows_an_unchanged_tree(lab, server):
    tree = write_files(lab.new_directory("tree"), {**FILES, "src/a": "a"})
    words = ["run", "--tenant", "payments", "--dir", tree, "--idempotency-key", "once", "--"]
    first = server.ctl(*words, "true").stdout
    assert server.ctl(*words, "true").stdout == first
    server.ctl("cancel", first.strip())
    server.restart()
    assert server.ctl(*words, "true").stdout == first
    assert "different request" in server.ctl(*words, "false", code=1).stderr
    write_files(tree, {"README": "two\n"})
    assert "different request" in server.ctl(*words, "true", code=1).stderr
