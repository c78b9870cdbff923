"""Reports, artifacts, capped logs, statistics and retention."""
import io
import json
import os
import re
import signal
import tarfile

import pytest

from harness.git import write_files
from harness.lab import SYSTEM_PATH, wait_for
from harness.server import build_secret

PYTHON_TESTS = """
import pytest
def test_adds(): assert 1 + 1 == 2
def test_divides(): assert 7 // 2 == 4, "rounds the wrong way"
@pytest.mark.skip
def test_later(): pass
"""
C_TESTS = """
#include <criterion/criterion.h>
Test(ledger, balances) { cr_assert_eq(1, 1); }
Test(ledger, rounds) { cr_assert_eq(3, 4, "lost a cent"); }
"""
MAKEFILE = """
test:
\t-/usr/bin/python3 -m pytest -q -p no:cacheprovider --junitxml=python/results.xml >/dev/null
\t-mkdir c; cc -o c/unit unit.c -lcriterion && c/unit --xml=c/results.xml 2>/dev/null
"""


@pytest.fixture
def builds(server):
    server.add_inbound_runner("box")
    return server


def test_reports_of_real_tools(lab, builds):
    tree = write_files(
        lab.new_directory("tree"), {"test_sums.py": PYTHON_TESTS, "unit.c": C_TESTS, "Makefile": MAKEFILE}
    )
    done = builds.follow("--dir", tree, "--results", "**/*.xml", "--", "make", "-s", "test", code=1)
    assert (done.run["result"], done.run["tests"]) == ("UNSTABLE", {"passed": 2, "failed": 2, "skipped": 1})
    assert re.search("FAILED ledger.rounds: .*lost a cent", done.stdout)
    assert "FAILED test_sums.test_divides: AssertionError: rounds the wrong way" in done.stdout

    builds.restart(signal.SIGKILL)
    shown = builds.ctl("results", done.id).stdout
    assert "assert 7 // 2 == 4" in shown and "test_adds" not in shown
    assert "PASSED test_sums.test_adds" in builds.ctl("results", done.id, "--all").stdout
    assert builds.ctl("artifacts", done.id, "--list").stdout.split()[1::2] == ["c/results.xml", "python/results.xml"]
    assert builds.follow("--", "true").run["tests"]["passed"] == 0
    retried = builds.ctl("retry", done.id).stdout.strip()
    assert builds.finish(retried)["tests"] == done.run["tests"]


def test_what_cannot_be_read_is_said_and_secrets_stay_out(builds):
    builds.apply(build_secret("text", secret="a<canary>b"))
    script = r"""printf '<testsuite><testcase' > cut.xml; echo '<project/>' > pom.xml; printf no-newline
        echo '<checkstyle><file name="'$PWD'/a.c"><error line="3" message="a&lt;canary>b \&#27;[2J" source="x.Rule"/>
        </file></checkstyle>' > style.xml"""
    run = builds.submit(script, results=["*.xml", "reports/*.sarif"], credentials={"T": "text"})
    finished = builds.finish(run)
    assert (finished["result"], finished["findings"]) == ("UNSTABLE", 1)
    log = builds.log(run).decode()
    assert log.startswith("no-newline\n[varroa] --results 'reports/*.sarif' matched nothing")
    assert "cut.xml is a broken report" in log and "pom.xml is not a report" in log
    shown = builds.ctl("results", run).stdout
    assert "\na.c:3: ****" in shown and "\x1b" not in shown
    assert "canary" not in builds.ctl("results", run, "-o", "json").stdout


def test_a_broken_report_is_mentioned(builds):
    done = builds.follow(
        "--results", "*.xml", "--", "sh", "-c", "echo '<testsuite><t' >cut.xml; echo '<a/>' >pom.xml", code=1
    )
    assert "1 report could not be read" in done.stderr.splitlines()[-1] and done.run["brokenReports"] == 1
    shown = builds.ctl("results", done.id).stdout
    assert "\nBROKEN cut.xml: " in shown and "pom.xml" not in shown


def test_patterns_of_other_tools_are_refused_with_the_fix(builds):
    for pattern, fix in [
        ("**.xml", "write **/*.xml"),
        ("a/*.xml,b/*.xml", "separately"),
        ("**/*.{xml,json}", "separately"),
    ]:
        assert fix in builds.ctl("run", "--tenant", "payments", "--results", pattern, "--", "true", code=1).stderr
    assert builds.finish(builds.submit("touch a,b", artifacts=["a[,]b"]))["artifacts"]["files"] == 1


def test_limits_keep_the_reports_and_say_what_is_missing(builds):
    report = "echo '<testsuite><testcase name=\"a\"/></testsuite>' > z.xml"
    many = builds.finish(builds.submit(f"{report}; seq 10001 | xargs touch", results=["z.xml"], artifacts=["*"]))
    assert (many["result"], many["tests"]["passed"], many["artifacts"]["files"]) == ("UNSTABLE", 1, 10000)
    assert "limit of 10,000 files" in many["reason"]


def test_hard_links_count_towards_the_limits(builds):
    script = "printf '<testcase/>%4194293s' > 0; for i in $(seq {}); do ln 0 $i; done"
    kept = builds.finish(builds.submit(script.format(512), artifacts=["*"]))
    assert (kept["result"], kept["artifacts"]["files"]) == ("UNSTABLE", 512) and "limit of 2 GiB" in kept["reason"]
    assert builds.finish(builds.submit(script.format(127), results=["*"]))["result"] == "SUCCESS"
    read = builds.finish(builds.submit(script.format(128), results=["*"]))
    assert (read["result"], read["artifacts"]["files"]) == ("UNSTABLE", 129) and "limit of 512 MiB" in read["reason"]


def test_a_hostile_archive_gives_only_what_was_asked_for(lab, server):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, fields in [
            ("../escaped", {}),
            (f"{lab.directory}/escaped", {}),
            ("./link", {"type": tarfile.SYMTYPE, "linkname": "/etc/passwd"}),
            ("./hard", {"type": tarfile.LNKTYPE, "linkname": "/etc/passwd"}),
            ("./plain", {"size": 2}),
            ("./plain", {"size": 1}),
        ]:
            entry = tarfile.TarInfo(name)
            for field, value in fields.items():
                setattr(entry, field, value)
            archive.addfile(entry, io.BytesIO(b"ok"))
    tools = write_files(
        lab.new_directory("bin"), {"tar": f"#!/bin/sh\ncat {lab.new_file('tar', content.getvalue())}\n"}
    )
    server.add_inbound_runner("box", env={"PATH": f"{tools}:{SYSTEM_PATH}"})
    run = server.submit("touch link hard plain", artifacts=["*"])
    assert "hard could not be read" in server.finish(run)["reason"]
    listed = server.api("GET", f"/api/v1/runs/{run}/artifacts")["items"]
    assert [(file["path"], file["size"], file["executable"]) for file in listed] == [("plain", 2, False)]
    assert not any("escaped" in files for _, _, files in os.walk(lab.directory))  # the workspace is being removed
    server.api("GET", f"/api/v1/runs/{run}/artifacts/../log", status=404)


def test_a_download_writes_through_no_link(lab, builds):
    run = builds.submit("mkdir sub; echo new > sub/file; echo new > top", artifacts=["sub", "top"])
    builds.finish(run)
    output, elsewhere = lab.new_directory("output"), write_files(lab.new_directory("elsewhere"), {"top": "old"})
    (output / "sub").symlink_to(elsewhere)
    (output / "top").symlink_to(elsewhere / "top")
    assert "not a link" in builds.ctl("artifacts", run, "--output", output, code=1).stderr
    builds.ctl("artifacts", run, "top", "--output", output)
    assert [(path.name, path.read_text()) for path in elsewhere.iterdir()] == [("top", "old")]
    assert (output / "top").read_text() == "new\n"
    builds.api("GET", f"/api/v1/runs/{run}/artifacts/top", token=builds.token("admin", tenant="search"), status=404)


def test_an_upload_is_one_teams_and_must_be_whole(server):
    upload = server.api("POST", "/api/v1/uploads", {"tenant": "payments", "size": 4}, status=201)["id"]
    path, request = f"/api/v1/uploads/{upload}", {"tenant": "payments", "command": ["true"], "upload": upload}
    assert [server.api("PUT", f"{path}?at=0", b"ab")["received"] for _ in range(2)] == [2, 2]
    server.api("PUT", f"{path}?at=2", b"cde", status=409)
    server.api("PUT", f"{path}?at=2", b"cd", token=server.token("developer", tenant="search"), status=404)
    server.api("POST", "/api/v1/runs", request, status=422)
    server.restart(signal.SIGKILL)
    server.api("PUT", f"{path}?at=2", b"cd")
    server.api("POST", "/api/v1/runs", {**request, "tenant": "search"}, status=404)
    server.add_inbound_runner("box")
    assert server.finish(server.api("POST", "/api/v1/runs", request, status=201)["id"])["result"] == "FAILURE"


def test_a_long_log_keeps_its_head_and_tail(serve):
    server = serve("--max-log", "64Ki")
    server.add_inbound_runner("box")
    whole = "".join(f"{number}\n" for number in range(1, 500001)).encode()
    assert server.build("seq 500000 | head -c 65536") == whole[:65536]
    done = server.follow("--artifacts", "absent", "--", "seq", "500000", text=False)
    head, reached, omitted, rest = re.split(rb"\n?\[varroa\] ", done.stdout, maxsplit=3)
    assert head.rstrip() == whole[: 48 << 10].rstrip() and b"reached its limit" in reached
    note, _, tail = omitted.partition(b"\n")
    assert int(note.split()[0]) == len(whole) - (64 << 10) and tail + b"\n" == whole[-(16 << 10) :]
    assert b"matched nothing" in rest and done.run["logTruncated"]


def test_statistics_by_node_team_and_server(builds):
    for script, fields in [("true", {}), ("true", {}), ("false", {}), ("sleep 9", {"timeout": "100ms"})]:
        builds.finish(builds.submit(script, **fields))
    builds.ctl("cancel", builds.submit("true", team="search"))
    builds.submit("true", team="search")
    builds.restart(signal.SIGKILL)

    def described(*subject):
        return dict(re.findall(r"^(.*?): +(.*)$", builds.ctl("describe", *subject).stdout, re.M))

    runner, team = described("runner", "box"), described("team", "search")
    assert (runner["Builds"], runner["Timed out"]) == ("4: 2 SUCCESS, 1 FAILURE, 1 ABORTED", "1")
    assert (runner["Kind"], runner["Version"]) == ("Agent", builds.api("GET", "/api/v1/info")["version"])
    assert (team["Builds"], team["Queued"]) == ("1: 1 ABORTED", "1")
    assert described("server")["Builds"] == "5: 2 SUCCESS, 1 FAILURE, 2 ABORTED"

    tokens = [None, builds.token("viewer", tenant="search"), builds.admin_token]
    anyone, viewer, admin = (builds.http("GET", "/metrics", token=token).body.decode() for token in tokens)
    assert 'varroa_runs_finished_total{result="ABORTED"} 2\n' in anyone and "search" not in anyone
    assert 'varroa_team_runs_queued{team="search"} 1\n' in viewer and "payments" not in viewer
    assert '_finished_total{team="payments",kind="Runner",node="payments-box",result="SUCCESS"} 2\n' in admin
    builds.ctl("delete", "team", "search")
    builds.ctl("team", "create", "search")
    assert described("team", "search")["Builds"] == "0"


def test_old_runs_go_with_their_files(serve, gate):
    server = serve("--keep-runs", "3", "--heartbeat", "1s")
    server.add_inbound_runner("box", "--executors", "2")
    slow = server.submit(f"echo up; {gate.wait}")
    runs = [server.finish(server.submit("echo a | tee file", artifacts=["file"]))["id"] for _ in range(5)]
    other = server.submit("true", team="search")

    def listed():
        return [run["id"] for run in json.loads(server.ctl("builds", "-o", "json").stdout)["items"]][::-1]

    def files():
        return sorted(path.stem for path in server.data.glob("*/*/r*.*"))

    wait_for(lambda: listed() == [slow, *runs[2:], other], listed)
    assert files() == sorted([slow, *runs[2:] * 2])
    server.ctl("patch", "team", "payments", "-p", "spec: {pipelines: {retention: {maxAge: 1s}}}")
    wait_for(lambda: listed() == [slow, other], listed)
    assert files() == [slow] and server.run_state(server.submit("true"))["number"] == 7
