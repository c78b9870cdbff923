import base64
import http.client
import json

import pytest

from harness.forges import hook_secret
from harness.lab import wait_for
from harness.server import RUNNERS, TEAMS, manifest, runner_manifest

SECRETS = "/api/v1/namespaces/team-payments/secrets"
ADMINS = {"server-admin", "admin"}
BUILDERS = ADMINS | {"developer"}
PEOPLE = BUILDERS | {"viewer"}


def tokens_for(server):
    tokens = {role: server.token(role, tenant="payments") for role in ("viewer", "developer", "admin")}
    tokens |= {role: server.token(role) for role in ("server-admin", "door", "probe", "webhook")}
    return tokens | {"cell": server.token("cell", cell="other")}


def test_a_team_sees_nothing_of_another(server):
    server.add_inbound_runner("box")
    server.apply(
        manifest("Secret", "key", "team-payments", stringData={"a": "b"}), manifest("ConfigMap", "map", "team-payments")
    )
    run = server.submit("echo private")
    server.finish(run)
    server.token("viewer", tenant="payments")
    other = server.token("admin", tenant="search")

    for path in [RUNNERS, "/api/v1/configmaps", "/api/v1/runs", "/api/v1/deliveries"]:
        assert server.api("GET", path, token=other)["items"] == []
    secrets = server.api("GET", "/api/v1/secrets", token=other)["items"]
    assert [secret["metadata"]["namespace"] for secret in secrets] == ["team-search"]  # its webhook's
    assert [team["metadata"]["name"] for team in server.api("GET", TEAMS, token=other)["items"]] == ["search"]
    assert [token["tenant"] for token in server.api("GET", "/api/v1/tokens", token=other)["items"]] == ["search"]

    for method, pattern, present, absent in [
        ("GET", RUNNERS + "/{}", "box", "bxo"),
        ("DELETE", RUNNERS + "/{}", "box", "bxo"),
        ("PATCH", RUNNERS + "/{}", "box", "bxo"),
        ("POST", RUNNERS + "/{}/rotate-token", "box", "bxo"),
        ("GET", TEAMS + "/{}", "payments", "absent"),
        ("GET", SECRETS + "/{}", "key", "kye"),
        ("GET", "/api/v1/runs?tenant={}", "payments", "absent"),
        ("GET", "/api/v1/queue?tenant={}", "payments", "absent"),
        ("POST", RUNNERS + "/{}/resume", "box", "bxo"),
        *(
            (method, "/api/v1/runs/{}" + suffix, run, "r00000000000")
            for method, suffix in [
                ("GET", ""),
                ("GET", "/log"),
                ("GET", "/why"),
                ("POST", "/cancel"),
                ("POST", "/retry"),
            ]
        ),
    ]:
        replies = [
            server.http(method, pattern.format(name), None if method == "GET" else {}, other)
            for name in (present, absent)
        ]
        assert replies[0].status in (403, 404)
        assert replies[0].body.replace(present.encode(), absent.encode()) == replies[1].body

    server.api("POST", "/api/v1/runs", {"tenant": "payments", "command": ["true"]}, other, 403)
    server.api("POST", "/api/v1/tokens", {"tenant": "payments", "role": "admin"}, other, 403)
    for foreign in [
        runner_manifest("mine"),
        runner_manifest("box"),
        runner_manifest("box", team="search"),
        manifest("Secret", "key", "team-payments"),
        manifest("Team", "search", spec={"namespaces": ["x"]}),
    ]:
        server.apply(foreign, token=other, code=1)
    assert server.wait_for_runner("box")["nodeName"] == "payments-box"


def test_a_watch_shows_only_the_teams_own_objects_and_hides_tokens(server):
    viewer = server.token("viewer", tenant="search")
    _, events = server.open("GET", f"{RUNNERS}?watch=1", token=viewer)
    server.register("theirs")
    server.register("ours", team="search")
    seen = [json.loads(events.readline())["object"] for _ in range(2)]
    assert {runner["metadata"]["name"] for runner in seen} == {"ours"}
    assert "token" not in seen[1]["status"]


def test_only_those_who_may_create_a_runner_see_its_token(server):
    server.register("box")
    token = server.runner("box")["status"]["token"]
    for role, bearer in tokens_for(server).items():
        if role in PEOPLE:
            assert (token in server.ctl("get", "runners", "-o", "yaml", token=bearer).stdout) == (role in ADMINS)
            assert token not in server.ctl("describe", "runner", "box", token=bearer).stdout
            server.ctl("runner", "command", "box", token=bearer, code=0 if role in ADMINS else 1)


def test_a_build_cannot_bind_a_runners_key(server, sshd):
    server.add_ssh_runner("box", sshd)
    refusal = server.ctl("run", "--tenant", "payments", "--credential", "KEY=login", "--", "true", code=1)
    assert "builds may bind no other" in refusal.stderr
    both = {"metadata": {"labels": {"varroa.dev/tenant-credential": "true"}}}
    assert "a Secret has one use" in server.api("PATCH", f"{SECRETS}/login", both, status=422)["message"]
    root = server.runner("box")["spec"]["remoteFS"]
    assert b"PRIVATE KEY" not in server.build(f"env; find {root} -type f ! -name out -exec cat {{}} +")

    both["metadata"]["labels"]["varroa.dev/runner-credential"] = None
    server.api("PATCH", f"{SECRETS}/login", both)
    assert (
        "runner's SSH login"
        in server.ctl("run", "--tenant", "payments", "--credential", "KEY=login", "--", "true", code=1).stderr
    )


def test_a_cell_is_told_only_of_its_own_tenants(server, sshd):
    server.set_login(sshd)
    server.register_ssh("box", sshd.port)
    server.apply(manifest("Cell", "other", "varroa-system"))
    server.ctl("team", "move", "search", "--cell", "other")
    server.register("theirs", team="search")

    def feed(role, hello, **scope):
        _, lines = server.open("POST", f"/api/v1/roles/{role}/feed", hello, server.token(role, **scope))
        return b"".join(iter(lines.readline, b'{"type":"SYNCED"}\n'))

    told = feed("cell", {"cell": "other", "instance": "a"}, cell="other")
    assert b"search-theirs" in told and b"payments" not in told
    routes = feed("door", {})
    assert b"search-theirs" in routes and b"PRIVATE KEY" not in routes and b"vrr_" not in routes
    server.api(
        "POST", "/api/v1/roles/cell/feed", {"cell": "default", "instance": "a"}, server.token("cell", cell="other"), 403
    )


def test_nothing_secret_is_on_disk_in_clear(server):
    developer = server.ctl("token", "create", "--tenant", "payments", "--role", "developer").stdout.strip()
    server.register("box")
    server.apply(manifest("Secret", "key", "team-payments", stringData={"secret": "canary-in-a-secret"}))
    server.submit("true", env={"SETTING": "canary-in-a-variable"})
    stored = b"".join(path.read_bytes() for path in server.data.glob("varroa.db*"))
    assert b"team-payments" in stored
    for secret in [
        developer,
        server.admin_token,
        server.runner("box")["status"]["token"],
        "canary",
        base64.b64encode(b"canary-in-a-secret").decode(),
    ]:
        assert secret.encode() not in stored and secret not in server.process.log
    for name in ["admin.token", "storage.key", "varroa.db", "varroa.db-wal", "."]:
        assert (server.data / name).stat().st_mode & 0o077 == 0, name


def test_revoking_a_token_cuts_off_its_streams(server):
    created = server.api("POST", "/api/v1/tokens", {"role": "viewer", "tenant": "payments", "name": "pat"}, status=201)
    _, log = server.open("GET", f"/api/v1/runs/{server.submit('true')}/log?follow=true", token=created["token"])
    listed = server.ctl("token", "list").stdout
    assert created["id"] in listed and "pat" in listed and created["token"] not in listed
    server.ctl("token", "revoke", created["id"])
    with pytest.raises(http.client.IncompleteRead):
        log.read()
    server.api("GET", "/api/v1/runs", token=created["token"], status=401)
    [admin] = server.ctl("token", "list", "-o", "name").stdout.split()
    assert "last server admin" in server.ctl("token", "revoke", admin, code=1).stderr


def test_tokens_expire_and_cannot_make_stronger_ones(server):
    brief = server.token("viewer", tenant="payments", expires="300ms")
    wait_for(lambda: server.http("GET", "/api/v1/runs", token=brief).status == 401, "the token to expire")
    parent = server.api("POST", "/api/v1/tokens", {"role": "admin", "tenant": "payments", "expires": "1h"}, status=201)
    child = server.api("POST", "/api/v1/tokens", {"role": "admin"}, parent["token"], 201)
    assert (child["tenant"], child["expiresAt"]) == ("payments", parent["expiresAt"])
    for role in ("server-admin", "door", "cell"):
        server.api("POST", "/api/v1/tokens", {"role": role}, parent["token"], 403)
    assert "--tenant TEAM is required" in server.ctl("token", "create", "--role", "admin", code=2).stderr


def test_a_team_made_again_inherits_nothing(server, gate):
    agent = server.add_inbound_runner("box")
    server.apply(manifest("Secret", "key", "team-payments", stringData={"a": "b"}))
    old_token, old_secret = server.token("admin", tenant="payments"), hook_secret(server)
    running, queued = server.submit(f"echo up; {gate.wait}"), server.submit("true")
    server.wait_for_output(running, b"up")

    server.ctl("delete", "team", "payments")
    server.ctl("team", "create", "payments")
    agent.wait_for_log("refused the token")
    server.restart()
    assert [server.run_state(run)["result"] for run in (running, queued)] == ["INTERRUPTED", "ABORTED"]
    server.api("GET", RUNNERS, token=old_token, status=401)
    new_token = server.token("admin", tenant="payments")
    for path in [RUNNERS, "/api/v1/runs"]:
        assert server.api("GET", path, token=new_token)["items"] == []
    assert server.secrets(new_token) == [] and hook_secret(server) != old_secret
    server.api("GET", f"/api/v1/runs/{running}/log", token=new_token, status=404)
    assert server.run_state(server.submit("true"))["number"] == 1


def test_a_new_team_cannot_watch_its_way_back_to_an_old_ones_secrets(server):
    since = server.api("GET", SECRETS)["metadata"]["resourceVersion"]
    server.apply(manifest("Secret", "key", "team-payments", stringData={"a": "b"}))
    assert (
        "still holds the Secret"
        in server.apply(manifest("Team", "payments", spec={"namespaces": ["other"]}), code=1).stderr
    )
    server.ctl("delete", "team", "payments")
    server.ctl("team", "create", "payments")
    path = f"{SECRETS}?watch=true&timeoutSeconds=1&resourceVersion={since}"
    assert server.api("GET", path, token=server.token("admin", tenant="payments"))["object"]["code"] == 410


def test_a_teams_own_tokens_cannot_fill_the_server(server):
    admin = server.token("admin", tenant="payments")
    maps = [manifest("ConfigMap", f"map-{number}", "team-payments") for number in range(1001)]
    server.apply(*maps[:1000], token=admin)
    assert "limit of 1000 configmaps" in server.apply(maps[1000], token=admin, code=1).stderr
    server.apply(maps[1000])
    assert "limit of 250000 values" in server.api("POST", "/api/v1/runs", [{}] * 200000, admin, 413)["message"]
