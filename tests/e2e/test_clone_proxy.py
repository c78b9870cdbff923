"""Cloning through a real Tinyproxy. The cell and the proxy each have a resolver of their own."""
import re

import pytest

from harness.git import GitDaemon, GitOverSsh
from harness.lab import VARROA, free_port
from harness.lfs import ATTRIBUTES, LfsServer
from harness.names import Names
from harness.peers import proxy_argv, start_listener


def test_every_kind_of_clone_goes_through_the_proxy_and_passes_the_policy(lab, serve, sshd, gate):
    # To the proxy every one of these is loopback, and the cell has no route to any.
    near, far = Names(lab, gate), Names(lab, gate)
    near.set("192.0.2.1 git.test", "192.0.2.9 denied.test", "192.0.2.1 two.far.test", "192.0.2.9 two.far.test")
    names = ("192.0.2.1", "192.0.2.9", "git.far.test", "two.far.test", "unlisted.test")
    far.set(*(f"127.0.0.1 {name}" for name in names))
    port = free_port()
    preload = ("env", f"LD_PRELOAD={far.library}")
    proxy = start_listener(lab, port, *preload, *proxy_argv(lab, "127.0.0.1", port, "cell", "proxy-word"))
    login = lab.new_file("login", "cell:proxy-word\r\n")
    lab.environment["VARROA_CLONE_PROXY"] = f"127.0.0.1:{port}"
    flags = (
        "--clone-proxy-login-file",
        login,
        "--clone-proxy-resolves",
        ".far.test",
        "--clone-no-proxy",
        "a.test,near.test",
    )
    server = near.serve(serve, *flags, "--deny-destination", "192.0.2.9")
    server.add_inbound_runner("box")

    host = LfsServer(lab, tls=True, certified="DNS:git.test,DNS:git.far.test")
    host.action = lambda oid: {"href": f"https://git.far.test:{host.port}/objects/{oid}"}
    host.add("app", {**ATTRIBUTES, "README.bin": host.keep(b"one\n")})
    keys = ("--from-file", f"caCertificate={host.ca_file}", "--from-file", f"privateKey={sshd.client_key}")
    server.ctl("secret", "set", "git", "--tenant", "payments", "--for", "checkout", *keys)

    def build(url, name, code=0):
        """Returns the run's reason, and what the proxy was asked for."""
        before = len(proxy.log)
        words = ("--repo", url.replace("127.0.0.1", name, 1), "--repo-credential", "git", "--", "cat", "README.bin")
        done = server.follow(*words, code=code)
        assert code or "\none\n" in done.stdout
        assert "proxy-word" not in done.stdout + done.stderr + server.process.log
        return done.run.get("reason"), set(re.findall(r"CONNECT (\S+):\d+ HTTP", proxy.log[before:]))

    assert build(f"{host.url}/app", "git.test")[1] == {"192.0.2.1", "git.far.test"}
    plain = LfsServer(lab)
    for other in (plain, GitDaemon(lab), GitOverSsh(lab, sshd)):
        app = other.add("app", {"README.bin": "one\n"})
        assert build(app.url, "git.far.test")[1] == {"git.far.test"}
    url = f"{plain.url}/app"
    assert build(url, "127.0.0.1")[1] == set()

    for name in ("denied.test", "192.0.2.9", "two.far.test"):
        reason, asked = build(url, name, 1)
        assert "the destination policy refuses 192.0.2.9" in reason and not asked
    reason, asked = build(url, "unlisted.test", 1)
    assert "have an admin add it to --clone-proxy-resolves" in reason and not asked
    reason, asked = build(url, "git.near.test", 1)
    assert "cannot resolve" in reason and "proxy" not in reason and not asked
    assert re.search(r"the proxy \S+ answered 5.. when asked for gone.far.test", build(url, "gone.far.test", 1)[0])
    host.action = lambda oid: {"href": f"https://denied.test:{host.port}/objects/{oid}"}
    host.add("other", {**ATTRIBUTES, "README.bin": host.keep(b"two\n")})
    reason, asked = build(f"{host.url}/other", "git.test", 1)
    assert "README.bin: the destination policy refuses 192.0.2.9" in reason and asked == {"192.0.2.1"}

    # Listing a Pipeline's branches.
    before = len(plain.requests)
    server.ctl("pipeline", "create", "payments/app", "--repo", url.replace("127.0.0.1", "git.test"))
    server.ctl("pipeline", "poll", "payments/app")
    assert len(plain.requests) > before

    proxy.stop()
    assert "an admin must check the --clone-proxy" in build(url, "git.test", 1)[0]
    proxy = start_listener(lab, port, *preload, *proxy_argv(lab, "127.0.0.1", port, "cell", "another"))
    assert "refused the cell's login; an admin must correct" in build(url, "git.test", 1)[0]


@pytest.mark.parametrize(
    "flags, complaint",
    [
        ("--clone-proxy http://cell:hidden@proxy.test", "put USER:PASSWORD in a --clone-proxy-login-file"),
        ("--clone-no-proxy a.test", "--clone-no-proxy needs --clone-proxy"),
        ("--role operator --clone-proxy proxy.test:3128", "--clone-proxy is for the cell role"),
    ],
)
def test_a_setting_that_would_do_nothing_or_show_a_password_is_refused(lab, flags, complaint):
    done = lab.run(VARROA, "serve", "--data-dir", lab.new_path("data"), *flags.split(), code=2)
    assert complaint in done.stderr and "hidden" not in done.stderr
