"""People sign in as themselves, and have a role in each of their teams."""
import http.client
import json
import re
import select

import pytest

from harness.lab import VARROACTL
from harness.pipelines import await_input, said
from harness.server import RUNNERS, TEAMS, manifest
from harness.users import PASSWORD, add_user, session_from, sign_in, try_password


def status(server, path="/api/v1/runs", **options):
    return server.http("GET", path, **options).status


def stream(server, **options):
    _, response = server.open("GET", "/api/v1/events", **options)
    assert response.readline() == b"event: ready\n"
    return response


def assert_cut(response):
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        response.read()


def audit(server, kind):
    entries = server.api("GET", f"/api/v1/audit?kind={kind}")["items"]
    return [(entry["actor"], entry["action"], entry["name"]) for entry in reversed(entries)]


def test_a_user_has_their_present_role_in_each_team(server):
    server.ctl("team", "create", "other")
    server.add_inbound_runner("box")
    runs = {team: server.submit("true", team, label="absent") for team in ("payments", "search", "other")}
    pat = add_user(server, "Pat", ["finders"])
    assert "pat is in no team" in server.ctl("builds", token=pat, code=1).stderr
    server.ctl("member", "add", "payments", "--user", "PAT", "--role", "viewer")
    server.ctl("member", "add", "search", "--user", "pat", "--role", "viewer")
    server.ctl("member", "add", "search", "--group", "finders", "--role", "admin")
    server.ctl("member", "add", "other", "--group", "Finders", "--role", "admin")
    assert "payments:viewer,search:admin" in server.ctl("whoami", token=pat).stdout

    def teams_in(path, key="tenant"):
        return sorted({item[key] for item in server.api("GET", path, token=pat)["items"]})

    assert teams_in("/api/v1/runs") == teams_in("/api/v1/queue") == ["payments", "search"]
    first = server.api("GET", "/api/v1/runs?limit=1", token=pat)
    assert teams_in(f"/api/v1/runs?continue={first['continue']}") == ["payments"]
    assert teams_in("/api/v1/audit") == ["search"]
    assert server.ctl("team", "list", "-o", "name", token=pat).stdout.split() == ["team/payments", "team/search"]
    assert "--tenant TEAM is required" in server.ctl("run", "--", "true", token=pat, code=2).stderr
    assert "a viewer of team payments may not" in server.ctl("cancel", runs["payments"], token=pat, code=1).stderr
    assert "not found" in server.ctl("cancel", runs["other"], token=pat, code=1).stderr
    server.ctl("cancel", runs["search"], token=pat)

    # Being an admin of one team gives nothing in the other.
    box = server.api("GET", f"{RUNNERS}/box", token=pat)
    assert "token" not in box["status"]
    for taken in (box, {**box, "spec": {**box["spec"], "team": "search"}}, manifest("Secret", "s", "team-payments")):
        server.apply(taken, token=pat, code=1)
    assert server.runner("box")["spec"]["team"] == "payments"
    server.ctl("member", "add", "search", "--user", "sam", "--role", "developer", token=pat)
    server.ctl("member", "add", "payments", "--user", "pat", "--role", "admin", token=pat, code=1)
    assert audit(server, "Member")[-1] == ("pat", "add", "user sam")

    # A manifest that leaves the members out keeps them, and one that is unsound changes nothing.
    spec = {"namespaces": ["team-search"], "pipelines": {}}
    server.apply(manifest("Team", "search", spec=spec))
    for members, refusal in [
        ([{"role": "admin"}], "either a user or a group"),
        ([{"user": "a", "role": "server-admin"}], "must be viewer, developer or admin"),
        ([{"user": "a", "role": "admin"}, {"user": "A", "role": "viewer"}], "repeats an earlier member"),
    ]:
        assert refusal in server.apply(manifest("Team", "search", spec={**spec, "members": members}), code=1).stderr
    assert server.ctl("member", "list", "search", "-o", "name").stdout.split() == ["pat", "finders", "sam"]

    events = stream(server, token=pat)
    server.ctl("user", "update", "pat", "--group", "")
    assert_cut(events)
    events = stream(server, token=pat)
    server.ctl("member", "remove", "payments", "--user", "pat")
    assert_cut(events)
    assert status(server, f"/api/v1/runs/{runs['payments']}", token=pat) == 404
    assert server.api("GET", "/api/v1/info", token=pat)["tenant"] == "search"

    server.ctl("admin", "add", "--group", "ops")
    server.ctl("user", "update", "pat", "--group", "ops")
    server.restart()
    assert teams_in("/api/v1/runs") == ["other", "payments", "search"]
    events = stream(server, token=pat)
    server.ctl("admin", "remove", "--group", "ops")
    assert_cut(events)
    assert status(server, "/api/v1/users", token=pat) == 403
    server.apply(manifest("Team", "search", spec={**spec, "members": []}))
    assert status(server, token=pat) == 403


def test_a_token_says_when_it_ends_with_the_one_that_made_it(server):
    add_user(server, "pat", payments="admin")
    login = server.api("POST", "/api/v1/tokens", {"user": "pat", "expires": "90d"}, status=201)
    create = ("token", "create", "--tenant", "payments", "--role", "developer")
    for more in (), ("--expires", "365d"):
        assert f"expires at {login['expiresAt']}" in server.ctl(*create, *more, token=login["token"]).stderr
    assert "expires" not in server.ctl(*create).stderr
    server.ctl("token", "revoke", login["id"])
    assert "varroactl login" in server.ctl("builds", token=login["token"], code=1).stderr


def test_one_command_ends_all_of_a_users_access(server):
    own = add_user(server, "pat", password=PASSWORD, payments="admin")
    add_user(server, "sam", payments="viewer")
    server.ctl("admin", "add", "--user", "pat")
    browser = sign_in(server, "pat")

    def made(by, **request):
        return server.api("POST", "/api/v1/tokens", request, token=by, status=201)["token"]

    team = made(own, role="admin", tenant="payments", name="deploy")
    ended = [own, team, made(team, role="viewer", name="indirect"), made(own, user="sam")]
    door, unrelated = made(own, role="door"), server.token("viewer", tenant="payments")
    streams = [stream(server, headers=browser), *(stream(server, token=token) for token in ended)]
    device = server.api("POST", "/api/v1/signin/device", status=201)
    server.api("POST", f"/api/v1/devices/{device['code']}", token=own)
    invitation = server.api("POST", "/api/v1/users/pat/invite")["invitation"]["path"].partition("=")[2]

    listed = [line.split()[1:] for line in server.ctl("user", "disable", "pat").stdout.splitlines()[2:]]
    assert listed == [
        ["deploy", "admin", "payments", "revoked"],
        ["indirect", "viewer", "payments", "revoked"],
        ["-", "door", "-", "kept"],
    ]
    for response in streams:
        assert_cut(response)
    assert b"is disabled" in try_password(server, "pat").body

    server.ctl("user", "enable", "pat")
    assert [status(server, token=token) for token in ended] + [status(server, headers=browser)] == [401] * 5
    assert [status(server, "/api/v1/info", token=token) for token in (door, unrelated)] == [200, 200]
    server.api("POST", "/api/v1/signin/device/token", {key: device[key] for key in ("code", "secret")}, status=403)
    server.api("POST", "/api/v1/signin/invitation", {"code": invitation, "password": PASSWORD}, status=401)

    kept = made(made(None, user="pat"), role="viewer", tenant="payments")
    assert "token revoke" in server.ctl("member", "remove", "payments", "--user", "pat").stderr
    server.ctl("user", "disable", "pat", "--keep-tokens")
    assert status(server, token=kept) == 200
    assert [action for _, action, _ in audit(server, "User")][2:] == ["invite", "disable", "enable", "disable"]


def test_a_disabled_admins_invitations_end(server):
    own = add_user(server, "pat")
    add_user(server, "sam")
    server.ctl("admin", "add", "--user", "pat")
    indirect = server.api("POST", "/api/v1/tokens", {"role": "server-admin"}, token=own, status=201)["token"]
    invited = [
        server.api("POST", "/api/v1/users", {"name": "kim"}, token=own, status=201),
        server.api("POST", "/api/v1/users/sam/invite", token=indirect),
        server.api("POST", "/api/v1/users", {"name": "lee"}, token=own, status=201),
        server.api("POST", "/api/v1/users/lee/invite"),
    ]
    server.ctl("user", "disable", "pat")
    server.restart()
    for user, expected in zip(invited, [401, 401, 401, 201], strict=True):
        answer = {"code": user["invitation"]["path"].partition("=")[2], "password": PASSWORD}
        server.api("POST", "/api/v1/signin/invitation", answer, status=expected)


def test_passwords_and_invitations(lab, server):
    assert server.http("GET", "/api/v1/signin").json == {"passwords": False, "providers": []}
    for name, saved, refusal in [
        ("pat", "short\n", "at least 8"),
        ("pat", "\n", "exactly one line"),
        ("p t", PASSWORD, "letters"),
    ]:
        file = lab.new_file("password", saved)
        assert refusal in server.ctl("user", "create", name, "--password-file", file, code=1).stderr
    server.ctl("user", "create", "pat", "--password-file", lab.new_file("password", f"\ufeff{PASSWORD}\r\n"))
    assert "another user has" in server.ctl("user", "create", "PAT", code=1).stderr
    here, there = sign_in(server, " Pat"), sign_in(server, "pat")
    wrong, unknown = try_password(server, "pat", PASSWORD.upper()), try_password(server, "nobody")
    assert (wrong.status, wrong.body) == (401, unknown.body)
    assert try_password(server, "pat", "").status == 422

    def change(old):
        body = {"oldPassword": old, "password": "battery staple"}
        return server.http("POST", "/api/v1/session/password", body, headers=here).status

    assert (change("a guess"), change(PASSWORD)) == (422, 200)
    assert [status(server, "/api/v1/session", headers=each) for each in (here, there)] == [200, 401]

    # A stranger at the same address keeps many guesses waiting. The owner's browser, and other addresses, pass.
    guesses = [server.connect() for _ in range(16)]
    for connection in guesses:
        connection.request("POST", "/api/v1/signin/password", json.dumps({"name": "pat", "password": "guess"}))
    waiting, statuses = {connection.sock: connection for connection in guesses}, []
    while waiting and 429 not in statuses:
        statuses += [waiting.pop(each).getresponse().status for each in select.select(list(waiting), [], [])[0]]
    assert 429 in statuses
    for connection in guesses:
        connection.close()
    assert try_password(server, "pat", "battery staple", headers=here).status == 201
    assert try_password(server, "pat", "battery staple", source="127.0.0.2").status == 201

    link = server.ctl("user", "create", "sam").stdout.strip()
    assert link.startswith(f"{server.url}/signin#invitation=") and "invited" in server.ctl("user", "list").stdout
    answer = {"code": link.partition("=")[2], "password": PASSWORD}
    invited = session_from(server, "/api/v1/signin/invitation", answer)
    assert server.http("GET", "/api/v1/session", headers=invited).json["user"] == "sam"
    server.api("POST", "/api/v1/signin/invitation", answer, status=401)
    server.ctl("user", "set-password", "sam", "--password-file", "-", stdin="another one\n")
    assert status(server, "/api/v1/session", headers=invited) == 401
    login = lab.run(VARROACTL, "login", server.url, "--user", "sam", "--password-file", "-", stdin="another one")
    assert "as sam." in login.stdout

    server.process.stop()
    stored = b"".join(path.read_bytes() for path in server.data.iterdir() if path.is_file())
    assert not re.search(rb"battery staple|scrypt\$", stored + server.process.log.encode())


def test_varroactl_signs_in_through_a_browser_elsewhere(lab, server):
    pat = add_user(server, "pat", payments="developer")
    for method, code in (("DELETE", 1), ("POST", 0)):
        login = lab.start(VARROACTL, "login", server.url)
        login.wait_for_log("shows the code")
        (shown,) = re.findall(rf"{server.url}/device\?code=(\S+)", login.log)
        server.api("POST", "/api/v1/signin/device/token", {"code": shown, "secret": "guessed"}, status=401)
        asker = server.api(method, f"/api/v1/devices/{shown.lower().replace('-', '')}", token=pat)
        assert asker["name"].startswith("varroactl on ") and login.popen.wait(30) == code, login.log
    server.api("POST", f"/api/v1/devices/{shown}", token=pat, status=404)
    assert lab.run(VARROACTL, "whoami").stdout.split()[4:7] == ["pat", "user", "payments:developer"]
    assert "varroactl on " in lab.run(VARROACTL, "token", "list").stdout
    assert "or a server admin" in lab.run(VARROACTL, "token", "create", "--user", "sam", code=1).stderr


def test_runs_and_inputs_know_users_and_groups(server):
    old = {name: server.token("developer", tenant="payments", name=name) for name in ("pat", "Release", "bot")}
    pat = add_user(server, "pat", ["a", "b"], payments="developer", search="admin")
    sam = add_user(server, "sam", ["Release"], payments="developer")
    namesake = add_user(server, "release", payments="developer")
    for group in ("pat", "bot"):  # which another team's admin could do
        server.api("PUT", f"{TEAMS}/search/members", {"group": group, "role": "viewer"})
    server.ctl("user", "update", "pat", "--full-name", "Pat Doe", "--email", "pat@example.com")
    script = """withBuildUser { echo "> $BUILD_USER|$BUILD_USER_ID|$BUILD_USER_EMAIL|$BUILD_USER_GROUPS" }
    for (who in ['Release', 'PAT', 'bot'])
        echo '> ' + input(message: who, submitter: who, submitterParameter: 'BY')
    """

    def submit(token):
        request = {"tenant": "payments", "script": script}
        return server.api("POST", "/api/v1/runs", request, token=token, status=201)

    assert submit(old["pat"])["submittedBy"] == "pat (token)"
    run = submit(pat)
    assert run["submittedBy"] == "pat"
    for who, refused, allowed in [
        ("Release", [pat, old["Release"], namesake], sam),
        ("PAT", [sam, old["pat"]], pat),
        ("bot", [pat], old["bot"]),
    ]:
        await_input(server, run["id"], who)
        for token in refused:
            server.api("POST", f"/api/v1/runs/{run['id']}/input", {"approve": True}, token=token, status=403)
        server.api("POST", f"/api/v1/runs/{run['id']}/input", {"approve": True}, token=allowed)
    server.finish(run["id"])
    assert said(server.log(run["id"])) == ["Pat Doe|pat|pat@example.com|a,b", "sam", "pat", "bot"]
    entries = server.api("GET", "/api/v1/audit?kind=Run")["items"]
    assert [(entry.get("user"), entry["role"]) for entry in entries] == [(n, "developer") for n in (None, "pat", "sam")]

    protected = manifest("Pipeline", "live", "team-payments", spec={"script": "echo 'a'", "protected": True})
    assert "only a team admin" in server.apply(protected, token=pat, code=1).stderr
    server.api("PUT", f"{TEAMS}/payments/members", {"user": "pat", "role": "admin"})
    server.apply(protected, token=pat)
