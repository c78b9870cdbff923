"""The guides' commands work as they are written."""
import contextlib
import os
import shutil
import signal
import sqlite3

import pytest

from harness.lab import BUILD, REPOSITORY, SYSTEM_PATH, wait_for
from harness.pages import blocks_in
from harness.server import Server

SEALED = REPOSITORY / "tests/sealed"


def test_the_quick_start(lab):
    script = "".join(blocks_in(REPOSITORY / "docs/quickstart.md", "sh")) + 'wait "$agent"; wait "$server"\n'
    # It uses the default port, so it gets a network of its own.
    if lab.run(SEALED, "true").stderr and lab.run("ss", "-Htln", "sport = 7420").stdout:
        pytest.skip("no network namespace is available, and port 7420 is taken")
    shell = lab.start(SEALED, "sh", "-euc", f"cd\n{script}", env={"PATH": f"{BUILD}:{SYSTEM_PATH}"})
    try:
        wait_for(lambda: shell.popen.poll() is not None, lambda: f"the end of:\n{shell.log}")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    assert shell.popen.returncode == 0, shell.log
    for promised in ("has no runner", "\nLinux\n", "Connected", "sums.adds"):
        assert promised in shell.log
    assert list(lab.directory.glob("*-home/varroa-tour/kept/report.xml"))


def test_backing_up_and_going_back(lab):
    back_up, restore, rotate, go_back = blocks_in(REPOSITORY / "docs/operations.md", "sh")
    server = Server(lab)
    snapshot, backup = server.data / "varroa.db.format-1", lab.new_path("backup")
    variables = {
        "data": str(server.data),
        "snapshot": str(snapshot),
        "backup": str(backup),
        "PATH": f"{BUILD}:{SYSTEM_PATH}",
    }

    def teams():
        return [team["metadata"]["name"] for team in server.get("teams")["items"]]

    server.ctl("team", "create", "before")
    lab.run("sh", "-euc", back_up, env=variables)
    server.process.stop()
    with contextlib.closing(sqlite3.connect(server.data / "varroa.db")) as database:
        with contextlib.closing(sqlite3.connect(snapshot)) as copy:
            database.backup(copy)

    server.start()
    server.ctl("team", "create", "after")
    server.process.stop(signal.SIGKILL)  # leaves a WAL, which must not reach the snapshot
    lab.run("sh", "-euc", go_back, env=variables)
    server.start()
    assert teams() == ["before"]

    server.process.stop()
    shutil.rmtree(server.data)
    lab.run("sh", "-euc", restore + rotate, env=variables)
    server.start()
    assert teams() == ["before"]
