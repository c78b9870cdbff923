"""A data directory that the first release made."""
import base64
import contextlib
import shutil
import sqlite3
from pathlib import Path

from harness import pipelines
from harness.lab import VARROA
from harness.server import Server

FORMAT_1 = Path(__file__).with_name("format-1")


class UpgradedServer(Server):
    def start(self):
        shutil.copytree(FORMAT_1, self.data, ignore=shutil.ignore_patterns("*.sql"), copy_function=shutil.copyfile)
        with contextlib.closing(sqlite3.connect(self.data / "varroa.db")) as database:
            database.executescript((FORMAT_1 / "varroa.sql").read_text() + "PRAGMA journal_mode = WAL;")
            database.executescript("UPDATE runs SET finished_at = unixepoch() * 1000 WHERE finished_at")  # not expired
        for path in (self.data, *self.data.rglob("*")):
            path.chmod(0o700 if path.is_dir() else 0o600)
        super().start()


def test_the_first_releases_data_opens_whole(lab):
    server = UpgradedServer(lab).wait_until_ready()
    assert "from format version 1" in server.process.log and (server.data / "varroa.db.format-1").exists()
    queued, pipeline, command = [run["id"] for run in server.api("GET", "/api/v1/runs")["items"]]

    assert server.log(command).startswith(b"built\n") and pipelines.said(server.log(pipeline)) == ["after null"]
    assert server.api("GET", f"/api/v1/runs/{command}/report")["tests"]["passed"] == 1
    files = server.api("GET", f"/api/v1/runs/{command}/artifacts")["items"]
    modes = {file["path"]: (file["mode"], file["executable"]) for file in files}
    assert (modes["notes.txt"], modes["tool"]) == ((0o644, False), (0o755, True))
    assert server.http("GET", f"/api/v1/runs/{command}/artifacts/tool", token=server.admin_token).body == b"true\n"
    assert base64.b64decode(server.secrets()[0]["data"]["text"]) == b"hunter2-hunter2"

    held = sum(path.stat().st_size for path in FORMAT_1.glob("*/*/*"))
    assert held < server.api("GET", "/api/v1/storage")["items"][0]["usedBytes"] < held + 1000  # with the report

    server.add_inbound_runner("box")
    assert (server.finish(queued)["result"], server.log(queued)) == ("SUCCESS", b"waited\n")
    second = server.ctl("run", "payments/app", "--follow")
    assert pipelines.said(second.stdout) == ["after SUCCESS"]
    lab.run(VARROA, "doctor", "--data-dir", server.data, "--listen", f"127.0.0.1:{server.port}")
