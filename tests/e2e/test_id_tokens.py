"""Builds' ID tokens, as a relying party sees them: through discovery, and with another JWT library."""
import signal

import jwt
import pytest

from harness import jobs, pipelines
from harness.clock import restart_ahead
from harness.git import GitServer
from harness.lab import wait_for

ISSUER = "https://ci.example.invalid/tokens"
JENKINSFILE = """
    node {
        withEnv(['BRANCH_NAME=main', 'GIT_COMMIT=0']) {
            withCredentials([idToken(audience: 'vault', variable: 'T'), idTokenFile(audience: 'sts', variable: 'F')]) {
                sh 'echo "token $T"; printf %%s "$T" >%(out)s/vault; cp "$F" %(out)s/sts'
            }
        }
    }
"""


def verify(server, token, audience):
    discovery = server.http("GET", "/.well-known/openid-configuration").json
    keys = server.http("GET", discovery["jwks_uri"].removeprefix(discovery["issuer"])).json
    assert all(set(key) == {"kty", "use", "alg", "kid", "n", "e"} for key in keys["keys"])
    key = jwt.PyJWKSet.from_dict(keys)[jwt.get_unverified_header(token)["kid"]].key
    algorithms = discovery["id_token_signing_alg_values_supported"]
    claims = jwt.decode(token, key, algorithms, audience=audience, issuer=discovery["issuer"])
    assert set(claims) <= set(discovery["claims_supported"])
    return claims


def assert_nowhere(server, *texts):
    for path in server.data.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        assert not any(text.encode() in content for text in texts), path


def test_a_commands_token_and_the_keys(lab, serve):
    server = serve("--id-token-issuer", ISSUER, "--id-token-lifetime", "5m")
    server.add_inbound_runner("box")
    out = lab.new_path("token")

    def issue():
        script = f'echo "token $TOKEN"; printf %s "$TOKEN" >{out}'
        done = server.follow("--id-token", "TOKEN=sts.amazonaws.com", "--", "sh", "-c", script)
        assert "token ****" in done.stdout
        return done.id, out.read_text()

    run, first = issue()
    claims = verify(server, first, "sts.amazonaws.com")
    assert (claims["iss"], claims["sub"], claims["team"]) == (ISSUER, "command:payments", "payments")
    assert (claims["protected"], claims["run_id"], claims["exp"] - claims["iat"]) == (False, run, 300)
    assert not {"pipeline", "ref", "commit"} & set(claims)
    with pytest.raises(jwt.InvalidAudienceError):
        verify(server, first, "vault")
    assert server.http("GET", "/api/v1/info", token=first).status == 401
    assert_nowhere(server, first.split(".")[2], '"dq"')

    for flags, complaint in [
        (("--id-token", "T="), "an audience is"),
        (("--id-token", "T=a", "--env", "T=b"), "keep one of the two"),
        (("--id-token", "1=a"), "a variable's name"),
    ]:
        assert complaint in server.ctl("run", "--tenant", "payments", *flags, "--", "true", code=1).stderr

    rotated = server.ctl("id-token", "rotate").stdout
    assert [line.split()[1] for line in rotated.splitlines()[1:]] == ["retired", "signing"]
    server.restart(signal.SIGKILL)
    assert server.ctl("id-token", "keys").stdout == rotated
    second = issue()[1]
    assert jwt.get_unverified_header(first)["kid"] != jwt.get_unverified_header(second)["kid"]
    assert verify(server, first, "sts.amazonaws.com")["jti"] != verify(server, second, "sts.amazonaws.com")["jti"]

    server.ctl("id-token", "rotate", "--revoke")
    for token in (first, second):
        with pytest.raises(KeyError):
            verify(server, token, "sts.amazonaws.com")
    audited = server.api("GET", "/api/v1/audit")["items"]
    assert {entry["action"] for entry in audited if entry["kind"] == "IdTokenKey"} == {"rotate", "revoke"}

    restart_ahead(server, 29 * 24 + 1)
    keys = "/api/v1/id-token-keys"
    wait_for(lambda: [key["state"] for key in server.api("GET", keys)["items"]] == ["signing", "next"], "the schedule")


def test_only_a_protected_branch_gets_its_subject(lab, server):
    server.add_inbound_runner("box")
    out = lab.new_directory("tokens")
    text = JENKINSFILE % {"out": out}
    repository = jobs.create(server, GitServer(lab), text, "--protected", "--branches", "**", "--tags", "*")
    repository.git("branch", "feature/x")
    repository.git("tag", "v1")

    def claims_of(run):
        assert server.finish(run)["result"] == "SUCCESS", server.log(run)
        assert b"token ****" in server.log(run)
        claims = verify(server, (out / "vault").read_text(), "vault")
        assert verify(server, (out / "sts").read_text(), "sts")["sub"] == claims["sub"] and claims["run_id"] == run
        return claims

    main = claims_of(jobs.start(server))
    assert (main["sub"], main["protected"], main["pipeline"]) == ("protected:payments:app:branch:main", True, "app")
    assert (main["ref"], main["commit"], main["repository"]) == ("refs/heads/main", repository.head, repository.url)
    repository.git("tag", "main")
    for ref, subject in [
        ("refs/heads/feature/x", "pipeline:payments:app:branch:feature/x"),
        ("refs/tags/main", "pipeline:payments:app:tag:main"),
    ]:
        claims = claims_of(jobs.start(server, ref=ref))
        assert (claims["sub"], claims["ref"], claims["protected"]) == (subject, ref, False)
    source = [{"url": repository.url, "ref": "refs/heads/main"}]
    script = claims_of(pipelines.submit(server, text, repositories=source))
    assert (script["sub"], script["protected"], script.get("ref")) == ("script:payments", False, None)

    # While it waits, its journal is on disk.
    waits = "withCredentials([idToken(audience: 'a', variable: 'T')]) { node { sh 'printf %%s $T >%s' }; input 'Go?' }"
    run = pipelines.submit(server, waits % (out / "held"))
    pipelines.await_input(server, run)
    assert_nowhere(server, (out / "held").read_text().split(".")[2])
