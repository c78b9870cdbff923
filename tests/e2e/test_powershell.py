"""Finding a machine's shell, and what is particular to PowerShell. test_contract.py has the rest."""
import json
import os
import shutil
import socket
from pathlib import Path

from harness import engines, machines
from harness.git import write_files
from harness.lab import SYSTEM_PATH, is_alive, wait_for
from harness.mock_cell import HELLO
from harness.peers import Sshd, program
from harness.server import RUNNERS, build_secret, runner_manifest
from harness.transports import PowerShellInbound


def shell_of(server):
    return server.runner("box")["status"]["shell"]


def test_a_posix_host_is_asked_once_and_may_be_told_to_use_powershell(lab, server):
    asked, tools = lab.new_path("asked"), machines.powershell_only(lab)
    login = f'echo "$SSH_ORIGINAL_COMMAND" >> {asked}; PATH=$PATH:{tools}; eval "$SSH_ORIGINAL_COMMAND"'
    server.add_ssh_runner("box", Sshd(lab, f"ForceCommand {login}"))
    assert shell_of(server) == "sh"
    assert [line.split()[:2] for line in asked.read_text().splitlines()] == [["exec", "sh"]]

    patch = {"Content-Type": "application/merge-patch+json"}
    server.api("PATCH", f"{RUNNERS}/box", {"spec": {"shell": "powershell"}}, headers=patch)
    wait_for(lambda: shell_of(server) == "powershell", "the change of shell")
    assert "pwsh" in server.build("cat /proc/$PPID/comm").decode()
    assert "tar" in server.ctl("runner", "check", "box").stdout
    assert asked.read_text().count("exec sh") == 1


def test_a_shell_that_is_asked_for_is_the_only_one_tried(lab, server):
    server.register("box", "--shell", "sh")
    server.start_agent("box", env={"PATH": str(machines.powershell_only(lab))})
    status = server.wait_for_runner("box", "Offline", "cannot start sh")
    assert "PowerShell" not in status["conditions"][0]["message"]
    assert "must be sh or powershell" in server.apply(runner_manifest("other", shell="cmd"), code=1).stderr


def test_a_machine_with_no_shell_names_both_and_connects_once_it_has_one(lab, server):
    tools = lab.new_directory("bin")
    server.register("box")
    server.start_agent("box", env={"PATH": str(tools)})
    status = server.wait_for_runner("box", "Offline", "cannot start PowerShell")
    assert "cannot start sh" in status["conditions"][0]["message"]
    (tools / "powershell").symlink_to(machines.powershell_only(lab) / "pwsh")
    assert server.wait_for_runner("box")["shell"] == "powershell"


def test_an_agent_on_windows_is_never_asked_for_sh(server):
    server.register("box")
    token = server.runner("box")["status"]["token"]
    wait_for(lambda: server.http("GET", f"/runners/{token}/login").status == 200, "the door")
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as agent, agent.makefile("rb") as heard:
        agent.sendall(
            f"GET /runners/{token}/wsagents/ HTTP/1.1\r\nHost: door\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n".encode()
        )
        assert b" 101 " in b"".join(iter(heard.readline, b"\r\n"))
        hello = bytes([HELLO, 0, 0, 0, 0]) + json.dumps({"protocol": 1, "os": "Windows"}).encode()
        agent.sendall(bytes([0x82, 0x80 | len(hello), 0, 0, 0, 0]) + hello)
        said = b""
        while b"]}" not in said:
            said += heard.read(1)
    argv = json.loads(said[said.index(b'{"argv"') :])["argv"]
    assert argv[0] == "pwsh" and len(" ".join(argv)) < 1000


def test_a_login_shell_serves_itself_with_a_drive_letter_and_spaces(lab, server):
    drive = lab.new_directory("drive")
    profile = f"New-PSDrive -Name D -PSProvider FileSystem -Root {drive} -Scope Global; Set-StrictMode -Version 3"
    server.add_ssh_runner("box", Sshd(lab, machines.powershell_login(lab, profile)), root="D:\\my [ci] builds\\it's")
    done = server.follow("--", "sh", "-c", "pwd; cat /proc/$(ps -o ppid= -p $PPID | tr -d ' ')/comm")
    assert done.stdout.splitlines() == [f"{drive}/my [ci] builds/it's/workspace/{done.id}", "sshd"]


def test_a_missing_drive_is_named(lab, server):
    server.register("box", "--shell", "powershell", root="Q:\\builds")
    server.start_agent("box", env={"PATH": str(machines.powershell_only(lab))})
    assert "'Q'" in server.wait_for_runner("box", "Offline", "remoteFS is unusable")["conditions"][0]["message"]


def test_commands_are_found_and_started_as_sh_would(lab, server):
    PowerShellInbound(lab, server)
    files = {"a b.ps1": "$args -join '|'; exit 7", "data": "", "bin/tool": "#!/bin/sh\necho tool\n"}
    tree = write_files(lab.new_directory("tree"), files)
    words = ['a\\"b', "c d\\\\", "“e”", "\u00a0", "\t"]
    script = server.follow("--dir", tree, "--", "./a b.ps1", *words, code=1)
    assert (script.stdout, script.run["exitCode"]) == ("|".join(words) + "\n", 7)
    assert server.follow("--dir", tree, "--env", f"PATH=bin:{SYSTEM_PATH}", "--", "tool").stdout == "tool\n"
    assert server.follow("--dir", tree, "--", "./data", code=1).run["exitCode"] == 126
    assert (
        server.build("yes | head -1; printenv a A; exec >&- 2>&-; sleep 0.5", env={"a": "1", "A": "2"}) == b"y\n1\n2\n"
    )


def test_a_step_is_recorded_while_its_link_is_silent(lab, server, gate):
    node = PowerShellInbound(lab, server)
    server.apply(build_secret("key", file="content"))
    run = server.submit(f"echo up; {gate.wait}; head -c 9000000 /dev/zero; exit 3", credentials={"KEY": "key"})
    server.wait_for_output(run, b"up")
    assert [path.stat().st_mode & 0o077 for path in node.root.glob(".varroa/*")] == [0]
    assert list(node.root.rglob("secret-*"))
    node.cable.silence()
    gate.open()
    assert wait_for(lambda: list(node.root.rglob("exit")), "the exit code")[0].read_text() == "3\n"
    assert not list(node.root.rglob("secret-*"))


def test_a_step_whose_shell_was_killed_is_lost_and_its_processes_are_ended(lab, server):
    node = PowerShellInbound(lab, server)
    run = server.submit("echo $PPID $$; exec sleep 200")
    shell, build = map(int, server.wait_for_output(run, b"\n").split())
    assert Path(f"/proc/{shell}/comm").read_text() == "pwsh\n"
    os.kill(shell, 9)
    assert "vanished" in server.finish(run)["reason"]
    node.wait_until_dead(run, [build])


def test_a_recorded_pid_that_is_now_anothers_is_left_alone(lab, server):
    bystander = lab.start("sh", "-c", "sleep 60 & echo pid $!; wait")
    bystander.wait_for_log("\n")
    lab.cleanups.append(lambda: os.killpg(bystander.pid, 9))
    root = write_files(lab.new_directory("root"), {".varroa/payments-box/raaaaaaaaaaa/1/pid": f"{bystander.pid} 1\n"})
    server.add_inbound_runner("box", root=root, env={"PATH": str(machines.powershell_only(lab))})
    wait_for(lambda: not list(root.glob(".varroa/*/*")), "the clean-up")
    assert is_alive(bystander.pid) and is_alive(int(bystander.log.split()[1]))


def test_the_machines_own_engine_is_dialled(lab, server, docker):
    tools = lab.new_directory("bin")
    machines.add_script(tools, "pwsh", f'DOCKER_HOST={docker.host} PATH={SYSTEM_PATH} {machines.pwsh()} "$@"')
    server.add_inbound_runner("box", env={"PATH": str(tools)})
    server.add_cloud("own", "--runner", "box")
    run = server.submit("echo inside", image=engines.TOOLS)
    # Each of several connections waits for a PowerShell of its own.
    wait_for(lambda: server.run_state(run)["state"] == "FINISHED", lambda: server.why(run), timeout=300)
    assert server.log(run) == b"inside\n", server.run_state(run)


def test_what_is_locked_or_was_written_as_root_is_removed(lab, server, docker):
    root, tools = lab.new_directory("root"), machines.powershell_only(lab)
    root.chmod(0o777)
    for directory in [*root.parents][:-2]:
        directory.chmod(directory.stat().st_mode | 0o011)
    shutil.copy(server.argv[0], tools / "varroa")
    nobody = (program("setpriv"), "--reuid", "65534", "--regid", "65534", "--groups", str(docker.socket.stat().st_gid))
    env = {"DOCKER_HOST": docker.host, "PATH": str(tools), "HOME": str(root), "TMPDIR": str(root)}
    server.add_inbound_runner("box", root=root, program=(*nobody, str(tools / "varroa"), "agent"), env=env)
    kept = write_files(root / "kept", {"file": ""})
    server.build(f"mkdir -p a/b; touch a/b/c; ln -s {kept} a/link; chmod 0 a/b; chmod a-w a")
    server.build(f'docker run --rm -v "$PWD:/w" {engines.TOOLS} sh -c "mkdir /w/d; touch /w/d/f"; ! rm -rf d')
    wait_for(lambda: not list(root.glob("workspace/*")), "the workspaces' removal")
    assert (kept / "file").exists()
