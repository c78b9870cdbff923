"""The parts of the POSIX dialect that no Linux runner reaches."""
import subprocess

from harness.lab import REPOSITORY, is_alive, wait_for


def test_a_tree_is_stopped_through_ps_where_there_is_no_proc(lab):
    prelude = f"{(REPOSITORY / 'src/node/posix.sh').read_text()}\n_vr_has_proc=false\n_vr_enter {lab.directory} node\n"
    pids = lab.new_file("pids", "")
    build = f"sleep 200 & echo $! >> {pids}; setsid sleep 200 & echo $! >> {pids}; wait"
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
        wait_for(lambda: len(pids.read_text().split()) == 2, "the build to start")
        assert "finished" in lab.run("sh", "-s", "second", stdin=f"{prelude}_vr_stop run\n").stdout
        assert b"\x1efirst end 143 0\n" in shell.communicate(timeout=60)[0]
    assert not any(is_alive(pid) for pid in pids.read_text().split())
