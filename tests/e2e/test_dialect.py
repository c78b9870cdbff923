"""The POSIX dialect on machines that are slow, stubborn or unlike Linux."""
import os
import re
import subprocess
import sys

from harness import transports
from harness.lab import BUILD, REPOSITORY, SYSTEM_PATH, is_alive, wait_for

DIALECT = "".join((REPOSITORY / "src/node/shell" / name).read_text() for name in ("posix_files.sh", "posix.sh"))


def test_a_tree_is_stopped_through_ps_where_there_is_no_proc(lab):
    prelude = f"{DIALECT}\n_vr_has_proc=false\n_vr_enter {lab.directory} node\n"
    pids = lab.new_file("pids", "")
    child = f"sleep 200 & echo $! >> {pids}"
    build = f"{child}; setsid {child}; (setsid {child}); wait"
    with subprocess.Popen(
        ["sh", "-s", "first"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        env=lab.environment,
    ) as shell:
        shell.stdin.write(
            f"{prelude}_vr_write_files() {{ true; }}\n_vr_command() {{ exec sh -c '{build}'; }}\n"
            "_vr_step run 1 0 start\n".encode()
        )
        shell.stdin.flush()
        wait_for(lambda: len(pids.read_text().split()) == 3, "the build to start")
        assert "finished" in lab.run("sh", "-s", "second", stdin=f"{prelude}_vr_stop run\n").stdout
        assert b"\x1efirst end 143 0\n" in shell.communicate(timeout=60)[0]
    assert not any(is_alive(pid) for pid in pids.read_text().split())


def add_runner_with(lab, server, tool, script):
    """An inbound runner on which one program is replaced. Returns its root, and the replacement."""
    root, tools = lab.new_path("root"), lab.new_directory("bin")
    (tools / tool).write_text(f"#!/bin/sh\n{script}\n")
    (tools / tool).chmod(0o755)
    server.add_inbound_runner("box", root=root, env={"PATH": f"{tools}:{SYSTEM_PATH}"})
    return root, tools / tool


def test_a_slow_disk_loses_none_of_the_last_output(lab, server):
    add_runner_with(
        lab, server, "cat", "exec /usr/bin/python3 -c \"import os, time; time.sleep(1.5); os.execl('/bin/cat', 'cat')\""
    )
    assert server.build("echo last words") == b"last words\n"


def test_a_workspace_that_resists_removal_is_tried_again(lab, server):
    stubborn = (
        'for path; do case $path in */workspace/*) failed=1 ;; /*) /bin/rm -rf "$path" ;; esac; done; exit ${failed:-0}'
    )
    root, rm = add_runner_with(lab, server, "rm", stubborn)
    server.build("touch file")
    server.process.wait_for_log("cannot clean up")
    rm.write_text('#!/bin/sh\nexec /bin/rm "$@"\n')
    server.restart()
    wait_for(lambda: not list(root.glob("workspace/*")), "the second attempt")


def test_a_follower_that_died_is_not_mistaken_for_whoever_has_its_pid(lab):
    bystander = lab.start("sleep", "200")
    script = f"{DIALECT}\n_vr_follower={bystander.pid}\n_vr_unfollow\n_vr_has_proc=false\n_vr_unfollow\nsleep 0.2\n"
    lab.run("sh", "-s", "tag", stdin=script)
    assert is_alive(bystander.pid)


def test_a_build_removes_its_credential_files_with_no_cell_to_ask(lab, server, gate):
    root = lab.new_path("root")
    agent = server.add_inbound_runner("box", root=root)
    server.ctl("secret", "set", "key", "--tenant", "payments", "--for", "build", "--from-literal", "file=content")
    server.wait_for_output(server.submit(f"echo up; {gate.wait}", credentials={"KEY": "key"}), b"up")
    agent.stop()
    assert list(root.rglob("secret-*"))
    gate.open()
    wait_for(lambda: not list(root.rglob("secret-*")), "the file's removal")


def test_each_transport_names_tests_that_exist():
    contract = (REPOSITORY / "tests/e2e/test_contract.py").read_text()
    assert not [part for kind in transports.PLATFORMS.values() for part in kind.only or () if part not in contract]


def test_the_contract_can_be_pointed_at_ones_own_host(lab, sshd):
    root = lab.new_directory("own host")
    host = f"ssh://{sshd.user}@127.0.0.1:{sshd.port}{root}".replace(" ", "%20")
    env = {"VARROA_TEST_HOST": host, "VARROA_TEST_KEY": sshd.client_key.name, "VARROA_BUILD": str(BUILD)}
    env["PYTEST_XDIST_WORKER"] = os.environ.get("PYTEST_XDIST_WORKER", "gw0")  # which decides the ports
    suite = ["-c", REPOSITORY / "tests/pytest.ini", REPOSITORY / "tests/e2e/test_contract.py"]
    done = lab.run(sys.executable, "-m", "pytest", *suite, "-k", "cancel_ends or outlives", env=env)
    assert "2 passed" in done.stdout and not list(root.iterdir())


def test_no_function_of_the_dialect_hides_another():
    names = re.findall(r"^(\w+)\(\)", DIALECT, re.M)
    for path in REPOSITORY.glob("src/node/shell/*.ps1"):
        names += re.findall(r"^function ([\w-]+)", path.read_text(), re.M)
    assert len(names) == len(set(names))
