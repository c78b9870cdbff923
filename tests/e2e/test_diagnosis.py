"""When a runner does not connect, or its credentials change."""
import re
import shlex
import signal

from harness.git import write_files
from harness.lab import SYSTEM_PATH, VARROA, VARROACTL, free_port, wait_for
from harness.peers import Cable, Sshd, new_key
from harness.server import RUNNERS, manifest


def failed_step(server, name):
    lines = server.ctl("runner", "check", name, code=1).stdout.splitlines()
    assert all(line.startswith("ok") for line in lines[:-1])
    return tuple(re.split("   +", lines[-1])[1:])


def test_check_passes_each_step_and_leaves_nothing(server, box):
    steps = server.api("POST", f"{RUNNERS}/box/check")["steps"]
    names = [step["name"] for step in steps if step["passed"]]
    assert names in (
        ["agent", "shell", "remoteFS", "tar"],
        ["private key", "DNS", "TCP", "host key", "login", *names[-3:]],
    )
    assert re.search("^ok +tar ", server.ctl("runner", "check", "box").stdout, re.M)
    box.wait_until_clean(None)


def test_check_names_the_step_that_fails_and_the_fix(lab, server, sshd):
    def expect(name, step, text):
        found = failed_step(server, name)
        assert found[0] == step and text in found[1], found

    server.register_ssh("box", sshd.port)
    expect("box", "settings", 'no Secret "login"')
    locked = {"username": sshd.user, "privateKey": new_key(lab, passphrase="long enough").read_text()}
    server.apply(
        manifest("Secret", "login", "team-payments", {"varroa.dev/runner-credential": "true"}, stringData=locked)
    )
    expect("box", "private key", "add its passphrase")
    server.set_login(sshd, key=new_key(lab))
    expect("box", "login", "authorized_keys")
    server.set_login(sshd)
    server.register_ssh("unnamed", 22, host="absent.invalid")
    expect("unnamed", "DNS", "check spec.host")
    server.register_ssh("closed", free_port())
    expect("closed", "TCP", "Connection refused")
    server.register_ssh("blocked", sshd.port, root=lab.new_file("file", "") / "below")
    expect("blocked", "remoteFS", "change spec.remoteFS")
    server.register("silent")
    expect("silent", "agent", 'start "varroa agent"')

    broken = write_files(lab.new_directory("bin"), {"tar": "#!/bin/sh\necho no good >&2; exit 2\n"})
    for name, command, step, text in [
        ("locked", "echo This account is not available.", "shell", "not available"),
        ("tarless", f'PATH={broken}:{SYSTEM_PATH} sh -c "$SSH_ORIGINAL_COMMAND"', "tar", "no good"),
    ]:
        host = Sshd(lab, f"ForceCommand {command}")
        host.authorize(sshd.client_key)
        server.register_ssh(name, host.port)
        expect(name, step, text)

    server.wait_for_runner("box")
    sshd.host_keys = [new_key(lab)]
    sshd.restart()
    expect("box", "host key", "varroactl runner trust-host-key box")
    wait_for(lambda: "offeredHostKey" in server.runner("box")["status"], "the offered key")
    server.ctl("runner", "trust-host-key", "box")
    server.ctl("runner", "check", "box")


def test_describe_shows_the_last_disconnect(server, box):
    box.cable.cut()
    wait_for(lambda: "lastDisconnect" in server.runner("box")["status"], "the loss to be noticed")
    server.wait_for_runner("box")
    server.restart()
    described = server.ctl("describe", "runner", "box").stdout
    assert re.search("Last disconnect address: +127.0.0.1", described)
    assert re.search("Last disconnect cause: +.*(closed|broke)", described)


def test_a_changed_secret_is_tried_beside_the_connection_that_works(lab, server, sshd, gate):
    cable = Cable(lab, sshd.port)
    server.add_ssh_runner("box", sshd, port=cable.port)
    run = server.submit(f"echo up; {gate.wait}")
    server.wait_for_output(run, b"up")
    key = new_key(lab)
    server.set_login(sshd, key=key)
    server.wait_for_runner("box", "Connected", "its changed Secret does not work")
    assert server.why(run)["code"] == "Running"

    sshd.authorized_keys.write_text("")
    sshd.authorize(key)
    assert "lastDisconnect" not in server.wait_for_runner("box", "Connected", "found the node online")
    cable.cut()
    gate.open()
    assert server.finish(run)["result"] == "SUCCESS"


def test_two_tokens_overlap_for_a_grace_that_the_door_keeps_by_itself(serve):
    operator = serve("--role", "operator")
    door = operator.start_role("door").wait_until_ready()
    operator.start_role("cell", cell="default")
    operator.start_role("probe")
    agent = operator.add_inbound_runner("box")

    def rotate(*flags):
        old = operator.runner("box")["status"]["token"]
        operator.ctl("runner", "rotate-token", "box", *flags)
        new = operator.runner("box")["status"]["token"]
        wait_for(lambda: works(new), "the new token")
        return old, new

    def works(token):
        return door.http("GET", f"/runners/{token}/login").status != 401

    first, second = rotate("--grace", "1h")
    assert operator.build("echo on") == b"on\n" and works(first) and agent.log.count("connected to") == 1
    assert first not in operator.ctl("get", "runner", "box", "-o", "yaml").stdout
    _, third = rotate()
    assert not works(first) and not works(second)
    agent.wait_for_log("refused the token")

    agent = operator.start_agent("box")
    agent.wait_for_log("connected to")
    _, fourth = rotate("--grace", "5s")
    operator.process.stop(signal.SIGKILL)
    agent.wait_for_log("refused the token")
    assert not works(third) and works(fourth)


def test_a_runner_says_that_its_old_token_expired(server):
    server.add_inbound_runner("box")
    server.ctl("runner", "rotate-token", "box", "--grace", "3s")
    server.wait_for_runner("box", "Offline", "the old token expired")
    shown = server.ctl("describe", "runner", "box").stdout
    assert "varroactl runner command box" in shown and "the connection closed" not in shown


def test_list_flags_an_agent_of_another_version(lab, server):
    version = server.api("GET", "/api/v1/info")["version"].encode()
    other = lab.new_file("varroa", open(VARROA, "rb").read().replace(version + b"\0", b"9" + version[1:] + b"\0"))
    other.chmod(0o755)
    server.add_inbound_runner("same")
    server.add_inbound_runner("newer", program=(str(other), "agent"))
    rows = {line.split()[0]: line for line in server.ctl("runner", "list").stdout.splitlines()}
    assert f"9{version[1:].decode()} (differs" in rows["newer"] and "differs" not in rows["same"]


def test_a_token_comes_with_the_command_that_uses_it(lab, serve):
    server = serve("--tls", tls=True)
    made = server.ctl("token", "create", "--tenant", "payments", "--role", "developer", "--name", "pat")
    assert made.stdout.strip() not in made.stderr
    login = shlex.split(made.stderr.splitlines()[-1])
    assert "as developer of team payments" in lab.run(VARROACTL, *login[1:], stdin=made.stdout).stdout
    assert re.search(r"pat +developer +payments +\S+ +admin", server.ctl("token", "list").stdout)

    url = f"https://127.0.0.1:{free_port()}"
    made = server.ctl("token", "create", "--role", "door", "--door-url", url)
    directory = write_files(lab.new_directory("dmz"), {"door.token": made.stdout})
    command = made.stderr.splitlines()[-1].replace("varroa", f"exec {VARROA}", 1)
    lab.start("sh", "-c", f"cd {directory}; {command}").wait_for_log("listening on")
    server.register("box")
    wait_for(lambda: url in server.ctl("runner", "command", "box").stdout, "the new door to be named")
    server.start_agent("box").wait_for_log(f"connected to {url}")
    assert f"-url {server.url}/" in server.ctl("runner", "command", "box", "--door", server.url).stdout


def test_the_admin_token_can_be_reset_whether_or_not_the_server_runs(lab, server):
    def reset():
        return lab.run(VARROA, "admin-token", "--reset", "--data-dir", server.data).stdout.strip()

    def statuses(*tokens):
        return [server.http("GET", "/api/v1/info", token=token).status for token in tokens]

    first, named_alike = server.admin_token, server.token("server-admin", name="admin")
    second = reset()
    assert statuses(first, second, named_alike) == [401, 200, 200] and server.admin_token == second
    server.process.stop()
    third = reset()
    server.start()
    assert statuses(first, second, third, named_alike) == [401, 401, 200, 200]
    assert "--data-dir" in lab.run(VARROA, "admin-token", "--reset", "--data-dir", lab.directory, code=1).stderr
