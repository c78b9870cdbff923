"""What the dashboard stands on: its files, sessions, events, usage, filters, previews and the audit log."""
import json
import re
import sqlite3

import pytest

from harness.lab import wait_for
from harness.server import RUNNERS, TEAMS, build_secret, manifest, runner_manifest

SESSION = "/api/v1/session"


class Session:
    def __init__(self, server, token, headers=None):
        reply = server.http("POST", SESSION, token=token, headers=headers)
        assert reply.status == 201, reply.body
        self.server, self.set_cookie, self.csrf = server, reply.headers["set-cookie"], reply.json["csrfToken"]
        self.cookie = {"Cookie": f"other=1; {self.set_cookie.split(';')[0]}"}

    def status(self, method="GET", path=SESSION, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.server.http(method, path, body, headers={**self.cookie, **headers}).status


class Events:
    def __init__(self, server, **options):
        _, self.response = server.open("GET", "/api/v1/events", **options)
        assert self.response.getheader("Content-Type") == "text/event-stream"
        self.until("ready")

    def until(self, wanted, **fields):
        """Returns all that came up to such an event."""
        seen = []
        while not seen or seen[-1][0] != wanted or not fields.items() <= seen[-1][1].items():
            event, data, _ = (self.response.readline().decode().partition(": ")[2] for _ in range(3))
            seen.append((event.strip(), json.loads(data)))
            assert [name for name, _ in seen].count("ping") < 3, seen
        return seen

    def is_cut(self, server):
        run = server.submit("true")
        lines = iter(self.response.readline, b"")
        return not any(run.encode() in line for line in lines)


def edit_database(server, *statements):
    server.process.stop()
    database = sqlite3.connect(server.data / "varroa.db")
    database.executescript(";".join(statements))
    database.close()
    server.start()
    server.wait_until_ready()


def test_pages_are_served_beside_the_other_routes(server):
    page = server.http("GET", "/")
    for path in ("/runs/abc", "/machines/runners/box", "/admin/audit"):
        assert server.http("GET", path).body == page.body
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert page.headers["cache-control"] == "no-store"
    assets = re.findall(r'(?:src|href)="(.*?)"', page.body.decode())
    assert len(assets) > 2
    for asset in assets:
        reply = server.http("GET", asset)
        assert reply.status == 200 and reply.headers["cache-control"].endswith("immutable"), asset

    html = {"Accept": "text/html"}
    lost = server.http("GET", "/nowhere", headers=html)
    assert (lost.status, lost.body) == (404, page.body)
    for path in ("/api/v1/runs", "/api/v2", "/runners/wrong/", "/previews/a/b/c", "/healthz"):
        assert server.http("GET", path, headers=html).body != page.body, path
    for path in ("/assets/main.js", "/assets/../varroa.db", "/package.json"):
        assert server.http("GET", path).status == 404
    assert server.http("POST", "/runs").status == 404


def test_a_session_needs_its_csrf_token_and_its_own_site(server):
    token = server.token("developer", tenant="payments")
    session, other = Session(server, token), Session(server, token, {"Origin": "https://ci.example"})
    assert session.set_cookie.endswith("; HttpOnly; SameSite=Strict") and other.set_cookie.endswith("; Secure")
    assert token not in session.set_cookie
    submit = ("POST", "/api/v1/runs", {"command": ["true"]})
    assert session.status(*submit) == session.status(*submit, X_CSRF_Token=other.csrf) == 403
    for site in ("same-site", "cross-site"):
        assert session.status(Sec_Fetch_Site=site) == 403
    assert server.api("GET", "/api/v1/runs")["items"] == []
    assert session.status(*submit, X_CSRF_Token=session.csrf, Sec_Fetch_Site="same-origin") == 201
    assert session.status("GET", "/api/v1/runs?tenant=search") == session.status("GET", "/api/v1/audit") == 403
    for path in (SESSION, f"{SESSION}/links"):
        assert session.status("POST", path, X_CSRF_Token=session.csrf) == 403
    assert server.http("POST", SESSION, token=server.token("door")).status == 403
    assert server.http("GET", SESSION, token=session.cookie["Cookie"].rpartition("=")[2]).status == 401


def test_a_session_outlasts_a_restart_but_not_its_token(server):
    created = server.api("POST", "/api/v1/tokens", {"role": "viewer", "tenant": "payments"}, status=201)
    session, left = Session(server, created["token"]), Session(server, created["token"])
    stream = Events(server, headers=left.cookie)
    assert left.status("DELETE", X_CSRF_Token=left.csrf) == 200
    assert stream.is_cut(server)
    server.restart()
    assert (session.status(), left.status()) == (200, 401)
    secret = session.cookie["Cookie"].rpartition("=")[2].encode()
    assert not any(secret in path.read_bytes() for path in server.data.glob("varroa.db*"))

    stream = Events(server, headers=session.cookie)
    server.api("DELETE", f"/api/v1/tokens/{created['id']}")
    assert stream.is_cut(server) and session.status() == 401
    brief = Session(server, server.token("viewer", tenant="payments", expires="5s"))
    wait_for(lambda: brief.status() == 401, "the session to expire with its token")


def test_a_token_keeps_its_latest_sessions(server):
    sessions = [Session(server, server.admin_token) for _ in range(51)]
    assert [session.status() for session in sessions] == [401] + [200] * 50


def test_a_link_signs_in_once_and_does_nothing_else(server):
    link = server.ctl("dashboard", token=server.token("viewer", tenant="search", name="pat")).stdout.strip()
    start, _, code = link.partition("#code=")
    assert start == f"{server.url}/signin"
    for method, path in (("GET", "/api/v1/runs"), ("GET", SESSION), ("POST", f"{SESSION}/links")):
        assert server.http(method, path, token=code).status == 401
    name = Session(server, server.admin_token).set_cookie.partition("=")[0]
    assert server.http("GET", SESSION, headers={"Cookie": f"{name}={code}"}).status == 401
    assert server.http("GET", SESSION, headers=Session(server, code).cookie).json["name"] == "pat"
    assert server.http("POST", SESSION, token=code).status == 401


def test_events_reach_only_those_who_may_see_them(server):
    admin = Events(server, token=server.admin_token)
    own, other = (Events(server, token=server.token("viewer", tenant=team)) for team in ("payments", "search"))
    server.apply(build_secret("npm", secret="hunter2"))
    server.add_inbound_runner("box")
    run = server.submit("echo hello")
    heard = own.until("run", id=run, state="FINISHED", result="SUCCESS")
    assert ("object", {"type": "ADDED", "kind": "Runner", "name": "box"}) in heard
    assert "Secret" not in str(heard) and "audit" not in dict(heard)
    size = server.finish(run)["logBytes"]
    assert ("log", {"id": run, "bytes": size}) in heard or own.until("log", id=run, bytes=size)

    marker = server.submit("true", team="search")
    heard = str(other.until("queue", tenant="search"))
    assert marker in heard and not re.search(f"{run}|payments|box|npm", heard)
    heard = admin.until("run", id=marker)
    assert "audit" in dict(heard) and run in str(heard) and "npm" in str(heard) and "hunter2" not in str(heard)


def test_usage_counts_executors_queue_and_waits(server, gate):
    server.add_inbound_runner("box", "--executors", "2")
    runs = [server.submit(gate.wait) for _ in range(3)]
    server.submit("true", team="search")

    def usage(query="", **options):
        found = server.api("GET", f"/api/v1/usage{query}", **options)
        return found, (found["executors"], found["busy"], found["queued"])

    assert (usage()[1], usage("?tenant=payments")[1]) == ((2, 2, 2), (2, 2, 1))
    assert usage(token=server.token("viewer", tenant="search"))[1] == (0, 0, 1)
    gate.open()
    waits = [server.finish(run)["startDelay"]["queueMs"] for run in runs]
    server.restart()
    for span, step in (("1h", 60_000), ("7d", 168 * 60_000)):
        found, _ = usage(f"?tenant=payments&span={span}")
        points = found["points"]
        assert (len(points), found["stepMs"], found["busy"]) == (60, step, 0)
        assert (max(point["busy"] for point in points), sum(point["started"] for point in points)) == (2, 3)
        assert max(point["longestWaitMs"] or 0 for point in points) == pytest.approx(max(waits), abs=500)
    assert not any(point["started"] for point in usage("?tenant=search")[0]["points"])
    assert "1h to 7d" in server.api("GET", "/api/v1/usage?span=8d", status=400)["message"]


def test_run_filters(server):
    server.add_inbound_runner("box")
    passed, failed = server.submit("echo '100% Fine'"), server.submit("exit 1")
    server.finish(passed), server.finish(failed)
    waiting, foreign = server.submit("true", label="gpu"), server.submit("echo fine", team="search")

    def found(query, **options):
        return [run["id"] for run in server.api("GET", f"/api/v1/runs?{query}", **options)["items"]]

    assert found("result=FAILURE") == [failed]
    assert found("state=QUEUED") == [foreign, waiting]
    assert found("node=payments-box") == [failed, passed]
    assert found("search=FINE") == [foreign, passed]
    assert found("search=fine", token=server.token("viewer", tenant="payments")) == [passed]
    assert found("search=%25") == found("search=fine&state=FINISHED&result=") == [passed]
    for nothing in ("node=payments", "job=x", "pipeline=x", "search=%ff%27"):
        assert found(nothing) == [], nothing
    page = server.api("GET", "/api/v1/runs?search=fine&limit=1")
    assert found(f"search=fine&continue={page['continue']}") == [passed]
    assert "FAILURE" in server.api("GET", "/api/v1/runs?result=red", status=400)["message"]


def test_a_filtered_page_looks_at_a_bounded_number_of_runs(server):
    server.ctl("cancel", sought := server.submit("needle"))
    edit_database(
        server,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)"
        " INSERT INTO runs (id, team_uid, result, body, input) SELECT 'r' || i, 't', 'SUCCESS', x'7b7d', x'' FROM n",
    )
    page = server.api("GET", "/api/v1/runs?search=needle")
    assert page["items"] == []
    page = server.api("GET", f"/api/v1/runs?search=needle&continue={page['continue']}")
    assert [run["id"] for run in page["items"]] == [sought] and "continue" not in page


def test_a_preview_is_sandboxed_and_grants_one_run(server):
    server.add_inbound_runner("box")
    script = "mkdir r; echo '<p>' >r/index.html; echo 1 >'r/a b#.js'"
    run, other = (server.finish(server.submit(script, artifacts=["r"]))["id"] for _ in range(2))
    viewer = server.api("POST", "/api/v1/tokens", {"role": "viewer", "tenant": "payments"}, status=201)
    download = server.http("GET", f"/api/v1/runs/{run}/artifacts/r/index.html", token=viewer["token"]).headers
    assert (download["content-type"], download["content-disposition"]) == ("application/octet-stream", "attachment")

    asked = f"/api/v1/runs/{run}/preview/r/a%20b%23.js"
    server.api("GET", asked, token=server.token("admin", tenant="search"), status=404)
    address = server.api("GET", asked, token=viewer["token"], status=303)["path"]
    page = server.http("GET", address.rpartition("/")[0] + "/")
    assert (page.body, page.headers["content-type"]) == (b"<p>\n", "text/html; charset=utf-8")
    policy = page.headers["content-security-policy"]
    assert policy.startswith("sandbox ") and "allow-same-origin" not in policy
    assert server.http("GET", address).body == b"1\n"

    as_script = {"Sec-Fetch-Site": "same-origin", "Sec-Fetch-Mode": "no-cors"}
    assert server.http("GET", address, headers=as_script).status == 403
    for altered in (address.replace(run, other), re.sub(r"-\d", "-9", address, 1)):
        assert server.http("GET", altered).status == 403
    server.api("DELETE", f"/api/v1/tokens/{viewer['id']}")
    assert server.http("GET", address).status == 403


def audit(server, *flags, **options):
    entries = json.loads(server.ctl("audit", "-o", "json", *flags, **options).stdout)["items"]
    return [(each["actor"], each["action"], each["kind"], each["name"], *each.get("fields", [])) for each in entries]


def test_the_audit_log_says_who_changed_what(server):
    made = server.api("POST", "/api/v1/tokens", {"role": "admin", "tenant": "payments", "name": "pat"}, status=201)
    pat = {"token": made["token"]}
    server.apply(runner_manifest("box"), build_secret("npm", secret="first-value"), **pat)
    server.apply(runner_manifest("box", labels=["gpu"]), build_secret("npm", second_key="second-value"), **pat)
    server.apply(runner_manifest("box", labels=["gpu"]), **pat)
    server.apply(runner_manifest("good"), runner_manifest("bad", numExecutors=-1), code=1, **pat)
    server.api("DELETE", f"{RUNNERS}/box?dryRun=All", **pat)
    runner_token = server.api("POST", f"{RUNNERS}/box/rotate-token", **pat)["status"]["token"]
    server.ctl("cancel", run := server.submit("true"), **pat)
    server.submit("true")
    server.api("POST", "/api/v1/queue/cancel", {}, **pat)
    server.ctl("runner", "delete", "box")
    Session(server, made["token"])
    server.apply(manifest("ConfigMap", "theirs", "team-search"))
    server.restart()

    assert audit(server, **pat)[::-1] == [
        ("admin", "create", "Team", "payments"),
        ("admin", "create", "Token", made["id"]),
        ("pat", "create", "Runner", "box"),
        ("pat", "create", "Secret", "npm"),
        ("pat", "update", "Runner", "box", "spec.labels"),
        ("pat", "update", "Secret", "npm", "data"),
        ("pat", "rotate-token", "Runner", "box"),
        ("pat", "cancel", "Run", run),
        ("pat", "cancel", "Queue", "payments"),
        ("admin", "delete", "Runner", "box"),
        ("pat", "sign-in", "Session", "pat"),
    ]
    assert audit(server, "--limit", "1") == [("admin", "create", "ConfigMap", "theirs")]
    assert audit(server, "--actor", "admin", "--kind", "runner") == [("admin", "delete", "Runner", "box")]
    assert len(audit(server, "--name", "npm")) == 2
    assert re.search(r"pat +t\w+ +update +Runner +box +payments +spec.labels", server.ctl("audit").stdout)
    whole = server.ctl("audit", "-o", "json").stdout
    assert not re.search(f"-value|second_key|Zmlyc3|c2Vjb2|vra_|{runner_token}", whole)

    foreign = server.api("GET", "/api/v1/audit?limit=1")["continue"]
    server.api("GET", f"/api/v1/audit?continue={foreign}", status=400, **pat)
    server.api("DELETE", f"{TEAMS}/payments")
    server.ctl("team", "create", "payments")
    assert len(audit(server, token=server.token("admin", tenant="payments"))) == 2


def test_the_audit_log_is_bounded_by_age_and_by_kind(server):
    server.apply(runner_manifest("box"))
    edit_database(
        server,
        "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)"
        " INSERT INTO audit SELECT NULL, 'e' || i, team_uid, kind, i, time, actor, 'filler', body"
        " FROM n, audit WHERE kind = 'Runner'",
        "UPDATE audit SET time = time - 366 * 86400000 WHERE name = 'search'",
    )
    server.apply(runner_manifest("last"))
    assert audit(server, "--name", "box") == []
    assert len(audit(server, "--kind", "Runner", "--limit", "20000")) == 10000
    assert audit(server, "--kind", "Team") == [("admin", "create", "Team", "payments")]
