"""What is stored of a run's reports: a part for each step, and kept files without their secrets."""
import json
import signal
import sqlite3
from contextlib import closing
from xml.sax.saxutils import escape, quoteattr

from harness.git import write_files
from harness.pipelines import submit
from harness.server import build_secret

SECRET = 'Zq9<canary>&"é'


def suite(name, count, inside=""):
    cases = "".join(f'<testcase name="t{i}">{inside}</testcase>' for i in range(count))
    return f'<testsuite name="{name}">{cases}</testsuite>'


def stored_bytes(server, sql, run):
    with closing(sqlite3.connect(f"file:{server.data / 'varroa.db'}?mode=ro", uri=True)) as database:
        return [size for size, in database.execute(sql, [run])]


def test_each_step_stores_only_its_own_results_across_a_crash(server):
    server.add_inbound_runner("box")
    files = {"good.xml": suite("G", 200), "bad.xml": suite("B", 1, "<failure/>"), "cut.xml": "<testsuite>"}
    writes = "\n".join(f"writeFile file: '{name}', text: '{text}'" for name, text in files.items())
    run = submit(
        server,
        f"""node {{ {writes}
            junit 'cut.xml'
            for (int i = 0; i < 4; i++) {{ junit 'good.xml' }}
            input 'Crashed?'
            parallel a: {{ junit 'good.xml' }}, b: {{ junit 'bad.xml' }} }}""",
    )
    server.wait_for_output(run, b"Crashed?")
    assert len(server.api("GET", f"/api/v1/runs/{run}/report")["tests"]["items"]) == 800
    journal = sum(stored_bytes(server, "SELECT length(body) FROM records WHERE run = ?", run))
    server.restart(signal.SIGKILL)
    server.ctl("input", run, "--approve")

    finished = server.finish(run)
    report = server.api("GET", f"/api/v1/runs/{run}/report")
    assert (finished["tests"], finished["brokenReports"]) == ({"passed": 1000, "failed": 1, "skipped": 0}, 1)
    assert [test["status"] for test in report["tests"]["items"]] == ["FAILED"] + ["PASSED"] * 1000
    assert [file["path"] for file in report["broken"]["items"]] == ["cut.xml"]
    parts = stored_bytes(server, "SELECT length(body) FROM reports WHERE run = ?", run)
    assert len(parts) == 7 and max(parts) < sum(parts) / 4
    assert journal < 4 * max(parts)


def test_kept_reports_are_masked(lab, server):
    server.add_inbound_runner("box")
    server.apply(build_secret("token", secret=SECRET), build_secret("pin", secret="q7z"))
    xml = f"""<testsuite><properties><property name="env.TOKEN" value={quoteattr(SECRET)}/></properties>
              <testcase name="t"><failure>{escape(SECRET)}</failure><system-out><![CDATA[{SECRET}]]></system-out>
              </testcase></testsuite>"""
    files = {
        "r/plain.xml": xml,
        "r/cut.xml": xml[:-20],
        "r/wide.xml": f'<?xml version="1.0" encoding="UTF-16"?>{xml}'.encode("utf-16"),
        "r/latin.xml": f'<?xml version="1.0" encoding="ISO-8859-1"?>{xml}'.encode("latin-1"),
        "r/ascii.xml": xml.replace("<![CDATA[" + SECRET + "]]>", "").encode("ascii", "xmlcharrefreplace"),
        "r/scan.sarif": json.dumps({"version": "2.1.0", "runs": [{"results": [{"message": {"text": SECRET}}]}]}),
        "r/output.txt": SECRET.replace("<", "\033[1m<"),
        "r/grows.txt": "q7z q7z",
        "r/clean.xml": "\ufeff<testsuite/>\r\n",
        "other.txt": "left as it is: q7z",
    }
    tree = write_files(lab.new_directory("tree"), files)
    flags = ["--credential", "A=token", "--credential", "B=pin", "--results", "r/*", "--artifacts", "*.txt"]
    done = server.follow("--dir", tree, *flags, "--", "ln", "r/plain.xml", "twin.txt", code=1)

    def kept(name):
        return server.http("GET", f"/api/v1/runs/{done.id}/artifacts/{name}", token=server.admin_token).body

    assert [name for name in [*files, "twin.txt"] if b"canary" in kept(name).replace(b"\0", b"")] == []
    assert kept("r/wide.xml") == kept("r/latin.xml") == kept("r/plain.xml") == kept("twin.txt")
    assert b"value='****'/></properties>" in kept("r/plain.xml")
    assert (kept("r/grows.txt"), kept("other.txt")) == (b"**** ****", b"left as it is: q7z")
    assert kept("r/clean.xml") == files["r/clean.xml"].encode()
    assert "canary" not in server.ctl("results", done.id, "-o", "json").stdout
    assert not [
        path for path in server.data.glob(f"**/*{done.id}*") if path.is_file() and b"canary" in path.read_bytes()
    ]
