import signal
import socket
import time

import pytest

from harness.lab import free_port, is_alive, wait_for
from harness.peers import Sshd, fingerprint, new_key, program
from harness.server import Gate, Server


def test_connections_are_kept_between_builds(server, sshd):
    server.add_ssh_runner("box", sshd)
    for _ in range(12):
        server.build("true")
    assert sshd.logins == 1
    assert "token" not in server.runner("box")["status"]


def test_a_noisy_login_corrupts_nothing(lab, server):
    banner = lab.new_file("banner", "Authorised use only\n")
    login = lab.new_file(
        "login",
        "printf 'motd \\036varroa- fault\\nno newline\\377'; echo grumble >&2\n" 'eval "$SSH_ORIGINAL_COMMAND"\n',
    )
    server.add_ssh_runner("box", Sshd(lab, f"Banner {banner}", f"ForceCommand exec sh {login}"))
    assert server.build("printf 'clean\\0'") == b"clean\0"


@pytest.mark.parametrize("shell", ["bash", "busybox"])
def test_other_shells_serve_as_sh(lab, server, shell):
    tools = lab.new_directory("bin")
    for name in ["sh"] if shell == "bash" else "sh cat chmod grep mkdir rm sleep tail wc".split():
        (tools / name).symlink_to(program(shell))
    host = Sshd(lab, f'ForceCommand PATH={tools}:$PATH; eval "$SSH_ORIGINAL_COMMAND"')
    server.add_ssh_runner("box", host)
    assert server.build("echo a; sleep 0.2; echo b") == b"a\nb\n"
    assert server.build("", command=["printenv", "UID"], env={"UID": "1234"}) == b"1234\n"
    run = server.submit("sleep 200 & echo $!; wait")
    pid = int(server.wait_for_output(run, b"\n"))
    server.ctl("cancel", run)
    assert (server.finish(run)["exitCode"], is_alive(pid)) == (143, False)


@pytest.mark.parametrize("passphrase", ["", "open sesame"])
@pytest.mark.parametrize(
    "shape",
    [
        "-t ed25519",
        "-t ecdsa",
        "-t ecdsa -b 521 -m PEM",
        "-t rsa -b 2048",
        "-t rsa -b 2048 -m PEM",
        "-t rsa -b 2048 -m PKCS8",
    ],
)
def test_keys_of_every_shape_log_in(lab, server, sshd, shape, passphrase):
    key = sshd.authorize(new_key(lab, *shape.split(), passphrase=passphrase))
    server.set_login(sshd, key, passphrase)
    server.register_ssh("box", sshd.port)
    server.wait_for_runner("box")
    assert fingerprint(lab, key) in sshd.process.log


def test_a_key_saved_on_windows_logs_in(lab, server, sshd):
    saved = b"\xef\xbb\xbf" + sshd.client_key.read_bytes().replace(b"\n", b"\r\n  ").rstrip()
    server.set_login(sshd, lab.new_file("key", saved))
    server.register_ssh("box", sshd.port, host="localhost")
    assert server.wait_for_runner("box")["connected"] is True


def test_each_login_failure_has_its_own_message(lab, server, sshd):
    locked = sshd.authorize(new_key(lab, passphrase="right one"))
    locked_pem = new_key(lab, "-t", "ecdsa", "-m", "PEM", passphrase="right one")
    stranger = new_key(lab)
    server.register_ssh("box", sshd.port)
    for key, passphrase, message in [
        (lab.new_file("junk", "-----BEGIN RSA PRIVATE KEY-----\ncut short"), None, "privateKey is unreadable"),
        (locked, "wrong one", "wrong passphrase"),
        (stranger, None, "refused the key"),
        (locked_pem, "wrong one", "wrong passphrase"),
        (stranger, None, f"refused the key {fingerprint(lab, stranger)}"),
    ]:
        server.set_login(sshd, key, passphrase)
        server.wait_for_runner("box", "Offline", message)
    assert "wrong one" not in server.process.log
    without_passphrase = {"stringData": {"privateKey": locked.read_text()}}
    server.api("PATCH", "/api/v1/namespaces/team-payments/secrets/login", without_passphrase)
    server.wait_for_runner("box", "Offline", "add its passphrase")
    public = {"stringData": {"privateKey": stranger.with_suffix(".pub").read_text()}}
    server.api("PATCH", "/api/v1/namespaces/team-payments/secrets/login", public)
    server.wait_for_runner("box", "Offline", "it is a public key")
    server.set_login(sshd, locked, "right one")
    server.wait_for_runner("box")


def test_unreachable_hosts_say_so_and_delay_nobody(lab, server, sshd):
    with socket.create_server(("127.0.0.1", free_port())) as silent:
        server.set_login(sshd)
        server.register_ssh("silent", silent.getsockname()[1])
        server.register_ssh("closed", free_port())
        server.register_ssh("web", server.port)
        server.add_ssh_runner("box", sshd)
        server.wait_for_runner("closed", "Offline", "Connection refused")
        server.wait_for_runner("web", "Offline", "no SSH handshake")
        assert server.runner("silent")["status"]["connected"] is False


def test_a_rebuilt_host_is_refused_until_its_key_is_trusted(lab, server, sshd):
    server.add_ssh_runner("box", sshd)
    old = fingerprint(lab, sshd.host_keys[0])
    assert sshd.host_keys[0].with_suffix(".pub").read_text().startswith(server.runner("box")["status"]["hostKey"])
    assert "nothing to trust" in server.ctl("runner", "trust-host-key", "box", code=1).stderr

    sshd.host_keys = [new_key(lab, "-t", "ecdsa")]
    new = fingerprint(lab, sshd.host_keys[0])
    sshd.restart()
    server.restart(signal.SIGKILL)
    message = server.wait_for_runner("box", "Offline", "has changed")["conditions"][0]["message"]
    assert f"from {old} to {new}" in message and "varroactl runner trust-host-key box" in message
    assert sshd.logins == 0 and "authenticating user" not in sshd.process.log

    wait_for(lambda: "offeredHostKey" in server.runner("box")["status"], "the new key to be recorded")
    assert new in server.ctl("runner", "trust-host-key", "box", "--fingerprint", old, code=1).stderr
    assert new in server.ctl("runner", "trust-host-key", "box", "--fingerprint", new).stdout
    assert "offeredHostKey" not in server.wait_for_runner("box")
    assert server.build("echo trusted") == b"trusted\n"


def test_a_host_that_gains_a_key_type_is_still_the_same_host(lab, server, sshd):
    sshd.host_keys = [new_key(lab, "-t", "rsa", "-b", "2048")]
    sshd.restart()
    server.add_ssh_runner("box", sshd)
    sshd.host_keys.append(new_key(lab))
    sshd.restart()
    server.restart()
    assert server.wait_for_runner("box")["hostKey"].startswith("ssh-rsa ")


def test_a_new_address_gets_a_new_pin(lab, server, sshd):
    server.add_ssh_runner("box", sshd)
    other = Sshd(lab)
    other.authorize(sshd.client_key)
    server.ctl("patch", "runner", "box", "-p", f"spec: {{port: {other.port}}}")
    assert server.build('echo "$HOME"') == f"{other.home}\n".encode()


@pytest.mark.parametrize("settings, executors", [((), 25), (("MaxSessions 2",), 6), (("MaxSessions 1",), 3)])
def test_more_executors_than_sshd_has_sessions(lab, server, settings, executors):
    server.add_ssh_runner("box", Sshd(lab, *settings), "--executors", executors)
    gate = Gate(lab)
    runs = [server.submit(f"echo up; {gate.wait}") for _ in range(executors)]
    for run in runs:
        server.wait_for_output(run, b"up")
    server.ctl("cancel", runs[0])
    assert server.finish(runs[0])["exitCode"] == 143
    gate.open()
    assert {server.finish(run)["result"] for run in runs[1:]} == {"SUCCESS"}


def test_many_runners_on_one_host_stay_within_max_startups(server, sshd):
    server.set_login(sshd)
    names = [f"box-{number}" for number in range(24)]
    for name in names:
        server.register_ssh(name, sshd.port)
    server.restart()
    for name in names:
        server.wait_for_runner(name)
    assert "MaxStartups" not in sshd.process.log


def test_an_idle_connection_answers_the_servers_keepalives(lab, serve):
    server = serve("--heartbeat", "1s")
    host = Sshd(lab, "ClientAliveInterval 1", "ClientAliveCountMax 3", "RekeyLimit 256K")
    server.add_ssh_runner("box", host)
    assert len(server.build("sleep 6; head -c 3000000 /dev/zero")) == 3000000
    assert host.logins == 1


def test_deleting_a_runner_stops_its_build(server, sshd):
    server.add_ssh_runner("box", sshd)
    run = server.submit("echo $$; exec sleep 200")
    pid = int(server.wait_for_output(run, b"\n"))
    server.ctl("runner", "delete", "box")
    finished = server.finish(run)
    assert (finished["result"], finished["reason"]) == ("INTERRUPTED", "its runner was deleted")
    wait_for(lambda: not is_alive(pid), "the build to be stopped")


@pytest.mark.parametrize(
    "flags, host, message",
    [
        (["--deny-destination", "127.0.0.0/8"], "127.0.0.1", "--deny-destination"),
        (["--allow-destination", "127.0.0.2"], "127.0.0.1", "outside the server's --allow-destination"),
        (["--insecure-http"], "0.0.0.0", "--allow-loopback"),
    ],
)
def test_the_destination_policy_applies_after_dns(lab, sshd, flags, host, message):
    server = Server(lab, *flags, host=host)
    server.ctl("team", "create", "payments")
    server.set_login(sshd)
    seen = sshd.process.log
    server.register_ssh("box", sshd.port, host="localhost")
    server.wait_for_runner("box", "Offline", message)
    assert sshd.logins == 0 and sshd.process.log.count("\n") <= seen.count("\n") + 2


def test_logins_that_get_no_session_are_not_repeated_in_a_storm(lab, server, gate):
    host = Sshd(lab, "MaxSessions 2")
    server.add_ssh_runner("box", host, "--executors", "3")
    host.settings = ("MaxSessions 0",)
    host.restart()
    runs = [server.submit(gate.wait) for _ in range(3)]
    wait_for(lambda: host.logins >= 2, "some logins")
    time.sleep(2)
    assert host.logins < 12
    gate.open()
    assert {server.finish(run)["result"] for run in runs} == {"SUCCESS"}
