"""The commands that "runner register" prints for a new machine."""
import json
import re
import ssl
import stat
from pathlib import Path

import pytest
from harness.joiner import Linux, Mac, Windows
from harness.lab import VARROACTL, wait_for
from harness.peers import start_forward_proxy
from harness.server import Server

SYSTEMS = pytest.mark.parametrize("system", [Linux, Mac, Windows])
DIALECTS = pytest.mark.parametrize("system", [Linux, Windows])
ACCOUNTS = pytest.mark.parametrize("privileged", [False, True], ids=["user", "root"])
GENERATE = ["--host", "127.0.0.1", "--ssh-user", "ci", "--generate-key"]


def token_of(server):
    return server.runner("box")["status"]["token"]


def command_for(server, machine, door=None):
    wait_for(lambda: (door or server).http("GET", f"/runners/{token_of(server)}/login").status == 200, "the route")
    return server.ctl("runner", "command", "box", "--os", machine.OS).stdout


@pytest.fixture
def secure(serve):
    server = serve("--tls", tls=True)
    server.register("box")
    return server


@SYSTEMS
@ACCOUNTS
def test_one_command_joins_a_machine_and_may_be_repeated(lab, serve, system, privileged):
    server, machine = serve("--tls", tls=True), system(lab, privileged)
    root = lab.new_path('it\'s "a" $(root) %h <&> ’')
    printed = server.register("box", "--os", machine.OS, root=root).stdout
    assert (
        command_for(server, machine) in printed and "-fsSL -o agent.jar" in printed and "java -jar agent.jar" in printed
    )

    for _ in range(2):
        said = machine.run(command_for(server, machine))
        assert "payments-box is installed" in said
        agent = machine.start_service()
        workspace, *environment = server.build("pwd; env").decode().splitlines()
        assert Path(workspace).parents[1] == root

        token = token_of(server)
        [holder] = [path for path in machine.files() if token.encode() in path.read_bytes()]
        assert holder.name == "token" and not list(holder.parent.glob("new*"))
        if system is not Windows:
            assert [stat.S_IMODE(path.stat().st_mode) for path in (holder, holder.parent)] == [0o600, 0o700]
        assert token not in "".join([said, agent.log, *environment, Path(f"/proc/{agent.pid}/cmdline").read_text()])
        agent.stop()
        server.ctl("runner", "rotate-token", "box")


@ACCOUNTS
def test_systemd_gets_a_sound_unit_that_spares_builds(lab, secure, privileged):
    machine = Linux(lab, privileged)
    machine.run(command_for(secure, machine))
    scope, unit = "--system" if privileged else "--user", machine.unit
    copy = lab.new_file(unit.name, unit.read_text())
    verdict = lab.run("systemd-analyze", scope, "verify", copy, env={"XDG_RUNTIME_DIR": str(lab.new_directory("run"))})
    assert unit.name not in verdict.stdout + verdict.stderr
    target = "multi-user.target" if privileged else "default.target"
    assert {"KillMode=process", "Restart=always", f"WantedBy={target}"} <= set(unit.read_text().splitlines())
    assert machine.calls == [
        *([] if privileged else [f"loginctl enable-linger {machine.uid}"]),
        *(f"systemctl {scope} {verb}" for verb in ("daemon-reload", f"enable {unit.name}", f"restart {unit.name}")),
    ]

    machine.stand_in("systemctl", "exit 1")
    assert "systemd did not start" in machine.run(command_for(secure, machine), code=1)


@ACCOUNTS
def test_launchd_gets_a_job_that_spares_builds(lab, secure, privileged):
    machine = Mac(lab, privileged)
    said = machine.run(command_for(secure, machine))
    job, domain = machine.job, "system" if privileged else f"gui/{machine.uid}"
    assert job["AbandonProcessGroup"] and job["KeepAlive"] and job["RunAtLoad"]
    assert machine.calls[1] == f"launchctl bootout {domain}/{job['Label']}"
    assert machine.calls[-1].startswith(f"launchctl bootstrap {domain} ")
    assert ("Xcode" in said) == privileged


def test_a_mac_without_a_login_session_is_told_so(lab, secure):
    machine = Mac(lab, False)
    machine.stand_in("launchctl", "exit 1")
    assert "once this user logs in" in machine.run(command_for(secure, machine))
    assert machine.job["RunAtLoad"]


@ACCOUNTS
def test_windows_gets_a_task_without_a_time_limit(lab, secure, privileged):
    machine = Windows(lab, privileged)
    said = machine.run(command_for(secure, machine))
    task = machine.task
    assert (task["Trigger"], task["Principal"]) == (("startup", "S4U") if privileged else ("logon", "Interactive"))
    assert task["Settings"] == 0 and ("only while you are logged on" in said) != privileged
    assert machine.calls == ["stop varroa-agent-payments-box", "start varroa-agent-payments-box"]


def test_the_java_command_for_windows_is_powershell_text(lab, server):
    root = "C:\\it's ’a’ $(root); x"
    printed = server.register("box", "--os", "windows", root=root).stdout
    line = re.search(r"^  java -jar agent.jar .*", printed, re.M)[0]
    assert json.loads(Windows(lab, False).run(f"function java {{ ConvertTo-Json $args }}\n{line}"))[-1] == root
    assert "curl.exe -fsSL -o agent.jar" in printed


def test_an_installed_varroa_is_used_in_place_of_java(lab, secure):
    machine = Linux(lab, False)
    machine.stand_in("java", "exit 1")
    assert "needs varroa, or Java" in machine.run(command_for(secure, machine), code=1)
    machine.install_varroa()
    machine.run(command_for(secure, machine))
    machine.start_service()
    assert secure.build("echo native") == b"native\n"
    assert "agent.jar" not in [path.name for path in machine.files()]


@pytest.mark.parametrize("shell", ["bash --posix", "busybox sh"])
def test_other_shells_run_the_command(lab, secure, shell):
    machine = Mac(lab, False)
    machine.run(command_for(secure, machine).replace("sh -eu", f"{shell} -eu", 1))
    machine.start_service()
    secure.wait_for_runner("box")


@DIALECTS
def test_a_door_that_the_pinned_ca_did_not_sign_changes_nothing(lab, serve, secure, system):
    machine, other = system(lab, False), serve("--tls", tls=True)
    command = command_for(secure, machine)
    machine.run(command)
    before = machine.calls, {path: path.read_bytes() for path in machine.files()}

    # It hands out the right CA, but its own certificate is from another.
    unsigned = Server(lab, "--tls-cert", other.ca_file, "--tls-key", other.data / "ca.key", tls=True)
    unsigned.ca_file.write_text(secure.ca_file.read_text())
    unsigned.restart()
    for door, message in [(other, "does not match the CA fingerprint"), (unsigned, "curl: (60)")]:
        assert message in machine.run(command.replace(f"127.0.0.1:{secure.port}", f"127.0.0.1:{door.port}"), code=1)
    assert "answered 401" in machine.run(command.replace(token_of(secure), "stale"), code=1)
    assert (machine.calls, {path: path.read_bytes() for path in machine.files()}) == before


@DIALECTS
def test_without_a_ca_the_jar_is_pinned_by_its_digest(lab, server, system):
    machine = system(lab, False)
    server.register("box")
    command = command_for(server, machine)
    assert "pinned digest" in machine.run(re.sub("sha256:[0-9a-f]{64}", "sha256:" + "0" * 64, command), code=1)
    assert not machine.files() and not machine.calls
    machine.run(command)
    machine.start_service()
    server.wait_for_runner("box")


@DIALECTS
def test_a_machine_joins_through_a_proxy_and_an_address_that_no_certificate_names(lab, serve, system):
    server, machine = serve("--tls", tls=True, host="0.0.0.0"), system(lab, False)
    port, proxy = start_forward_proxy(lab, "ci", "proxy-secret")
    server.register("box")
    command = command_for(server, machine).replace("127.0.0.1", "127.0.0.2")
    machine.run(command, env={"https_proxy": f"http://ci:proxy-secret@127.0.0.1:{port}"})
    tunnels = proxy.log.count("CONNECT 127.0.0.2")
    machine.start_service()
    server.wait_for_runner("box")
    assert proxy.log.count("CONNECT 127.0.0.2") > tunnels > 0 and token_of(server) not in proxy.log


def test_a_machine_joins_through_a_door_elsewhere(lab, serve):
    server, machine = serve("--role", "operator,cell,probe"), Linux(lab, False)
    door = server.start_role("door", "--tls", tls=True).wait_until_ready()
    assert door.http("GET", "/runners/ca.cer").body == ssl.PEM_cert_to_DER_cert(door.ca_file.read_text())
    server.register("box")
    machine.run(command_for(server, machine, door))
    machine.start_service().wait_for_log(f"connected to {door.url}")


def test_a_paste_that_is_cut_short_does_nothing(lab, secure):
    machine = Linux(lab, False)
    machine.run(command_for(secure, machine).rpartition("install_service")[0], code=2)
    assert not machine.files()


def test_a_generated_key_logs_in_once_it_is_authorized(server, sshd):
    admin = server.token("admin", tenant="payments")
    flags = ["--host", "127.0.0.1", "--port", sshd.port, "--ssh-user", sshd.user, "--generate-key"]
    printed = server.ctl("runner", "register", "box", "--remote-fs", server.lab.new_path("root"), *flags, token=admin)
    [line] = re.findall("^ssh-ed25519 .*", printed.stdout, re.M)
    assert "PRIVATE" not in printed.stdout + printed.stderr
    server.wait_for_runner("box", "Offline", "refused")
    sshd.authorized_keys.write_text(line + "\n")
    assert server.build("echo in") == b"in\n"
    secret = server.get("secret", "box-ssh-key", "--tenant", "payments")
    assert secret["metadata"]["annotations"]["varroa.dev/public-key"] == line


def test_a_failed_registration_leaves_no_key_and_replaces_none(server, sshd):
    server.register("taken")
    server.set_login(sshd)
    before = server.get("secrets", "--tenant", "payments")["items"]
    for name, flags, message in [
        ("taken", [], "already exists"),
        ("box", ["--labels", "two words"], "labels"),
        ("box", ["--credential", "login"], 'the Secret "login" already exists'),
    ]:
        words = ["runner", "register", name, "--tenant", "payments", "--remote-fs", "/w", *GENERATE, *flags]
        refusal = server.ctl(*words, code=1)
        assert message in refusal.stderr and refusal.stdout == ""
        assert server.get("secrets", "--tenant", "payments")["items"] == before
    assert len(server.get("runners")["items"]) == 1


def test_joining_flags_are_checked_before_contacting_a_server(lab):
    register = ["register", "box", "--tenant", "payments", "--remote-fs", "/w"]
    for words, message in [
        ([*register, "--os", "beos"], "--os must be linux, macos or windows"),
        (["command", "box", "--os", "beos"], "--os must be linux, macos or windows"),
        ([*register, *GENERATE, "--os", "linux"], "--os is for an inbound runner"),
        ([*register, *GENERATE, "--launcher", "inbound"], "is for an ssh runner"),
        ([*register, "--host", "h", "--generate-key"], "--ssh-user USER is required"),
        ([*register, "--launcher", "ssh", "--host", "h", "--ssh-user", "ci"], "goes with --generate-key"),
    ]:
        assert message in lab.run(VARROACTL, "runner", *words, code=2).stderr
