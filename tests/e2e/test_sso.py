"""Signing in through OpenID Connect and LDAP, and losing access when the provider says so."""
import socket
from urllib.parse import parse_qsl, quote, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from harness.git import new_certificate
from harness.lab import REPOSITORY, VARROA, free_port, wait_for
from harness.providers import SIGN_IN, SUFFIX, GiteaProvider, Issuer, Slapd, Visitor, add_members, group_dn, user_dn

QUICKLY = ("--sso-recheck", "500ms")


def signed_in(server, name):
    visitor = Visitor(server)
    reply = visitor.give_password(name)
    assert reply.status == 201, (reply.text, server.process.log)
    return visitor


def test_a_directory_with_nested_groups(lab, serve):
    slapd = Slapd(lab)
    for name in ("lena", "mark", "nils", "outsider"):
        slapd.add_user(name)
    slapd.add_group("cards", user_dn("lena"), group_dn("pay"))  # a cycle
    slapd.add_group("backend", group_dn("cards"))
    slapd.add_group("pay", group_dn("backend"))
    # More than one search takes.
    wide = [f"wide-{number}-{'x' * 100}" for number in range(120)]
    slapd.add_groups({name: [user_dn("nils")] for name in wide} | {"top": [group_dn(wide[-1])]})
    slapd.add_group("staff", *map(user_dn, ("lena", "mark", "nils")))
    slapd.add(group_dn("find"), objectClass="posixGroup", gidNumber="1", memberUid="mark")
    silent = socket.create_server(("127.0.0.1", 0))  # never finishes a handshake
    lab.cleanups.append(silent.close)
    replicas = (f"ldap://127.0.0.1:{free_port()}", f"ldaps://127.0.0.1:{silent.getsockname()[1]}", slapd.url)
    server = serve(*slapd.flags(*replicas), *QUICKLY, "--sso-allowed-group", "staff")
    add_members(server, payments="pay", search="find")

    lena, mark, nils = (signed_in(server, name) for name in ("LENA", "mark", "nils"))
    assert (lena.session["user"], sorted(lena.session["groups"])) == ("lena", ["backend", "cards", "pay", "staff"])
    assert (lena.teams, mark.teams, nils.teams) == ({"payments": "developer"}, {"search": "developer"}, {})
    assert sorted(nils.session["groups"]) == ["staff", "top", *sorted(wide)]

    stranger = Visitor(server)
    for name in ("*", "l*", "lena)(uid=*", "*)(|(uid=lena", r"\6cena", "lena\\", "varroa", "absent"):
        assert stranger.give_password(name).status == 401, name
    for password in ("", " ", "wrong"):
        assert stranger.give_password("lena", password).status in (400, 401, 422), password
    assert stranger.give_password("outsider").status == 401
    server.process.wait_for_log("outsider is in no group")
    assert stranger.session is None

    # A renamed entry is the same user, and a new entry under an old name is not.
    slapd.change(user_dn("mark"), "modrdn", "newrdn: cn=Mark", "deleteoldrdn: 1")
    slapd.change(group_dn("staff"), "modify", "add: member", f"member: cn=Mark,ou=people,{SUFFIX}")
    slapd.change(user_dn("nils"), "delete")
    slapd.add_user("nils")
    slapd.change(group_dn("backend"), "delete")
    wait_for(lambda: lena.teams == {} and nils.session is None, "the recheck")
    assert signed_in(server, "mark").teams == {"search": "developer"}
    assert Visitor(server).give_password("nils").status == 403
    assert "searcher" not in server.process.log and "horse" not in server.process.log


def test_active_directorys_attributes_and_an_outage(lab, serve):
    slapd = Slapd(lab)
    for number, name in enumerate(("ada", "bo", "cy")):
        account = {"sAMAccountName": f"{name}.w", "objectCategory": "person", "userAccountControl": "512"}
        guid = b"\0*()\\\xff\xfe 1234567" + bytes([number])
        slapd.add_user(name, **account, objectGUID=guid, accountExpires="9223372036854775807")
    slapd.add_group("pay", user_dn("ada"))
    flags = ("--ldap-active-directory", "--ldap-group-prefix", "ad:", "--sso-grace", "3s")
    server = serve(*slapd.flags(slapd.tls_url), *QUICKLY, *flags)
    add_members(server, payments="ad:pay", search="pay")
    ada, bo, cy = (signed_in(server, f"{name}.w") for name in ("ada", "bo", "cy"))
    assert ada.teams == {"payments": "developer"}

    slapd.replace(user_dn("bo"), "userAccountControl", "514")
    slapd.replace(user_dn("cy"), "accountExpires", "132000000000000000")
    wait_for(lambda: bo.session is None and cy.session is None, "the recheck")
    assert [Visitor(server).give_password(name).status for name in ("bo.w", "cy.w")] == [401, 401]

    # That Varroa's own password is refused says nothing of a user, who is back when it is replaced.
    slapd.replace(f"cn=varroa,{SUFFIX}", "userPassword", "rotated")
    assert Visitor(server).give_password("ada.w").status == 503
    wait_for(lambda: ada.session is None, "the end of the grace")
    server.process.wait_for_log("check --ldap-bind-dn")
    slapd.password_file.write_text("rotated")
    assert wait_for(lambda: ada.session, "the next recheck")["user"] == "ada.w"


def test_a_directory_must_show_the_right_certificate(lab, serve):
    slapd = Slapd(lab)
    slapd.add_user("lena")
    other_ca = new_certificate(lab, "IP:127.0.0.1")[0]
    lab.environment["LDAPTLS_REQCERT"] = "never"
    misnamed = slapd.tls_url.replace("127.0.0.1", "127.0.0.2")
    for flags in (slapd.flags(slapd.tls_url, slapd.url, ca_file=other_ca), slapd.flags(misnamed)):
        server = serve(*flags)
        assert Visitor(server).give_password("lena").status == 503
        server.process.wait_for_log("its certificate must name that host")


def test_gitea_as_the_provider(lab, serve):
    port = free_port()
    gitea = GiteaProvider(lab, port)
    for name in ("olga", "piet", "rosa"):
        gitea.add_user(name)
    members = gitea.add_team("acme", "pay", "olga", "piet")
    server = serve(*gitea.flags, *QUICKLY, port=port)
    add_members(server, payments="acme:pay", search="acme:owners")

    olga, piet, rosa = (Visitor(server) for _ in range(3))
    back = gitea.authorize(olga, "olga", "?next=/runs")
    assert Visitor(server).open(back).status == 401, "another browser"
    assert olga.open(back).headers["Location"] == "/runs"
    assert (olga.session["user"], olga.teams) == ("olga", {"payments": "developer"})

    # A used code is refused with its own state, and with a new one. So is a fresh code of another sign-in.
    assert olga.open(back).status == 401
    for stolen in (back, gitea.authorize(olga, "olga")):
        thief = Visitor(server)
        state = dict(parse_qsl(urlsplit(thief.leave_for_provider()).query))["state"]
        code = dict(parse_qsl(urlsplit(stolen).query))["code"]
        assert thief.open(f"{SIGN_IN}/callback?code={code}&state={state}").status == 401
        assert thief.session is None

    piet.open(gitea.authorize(piet, "piet"))
    assert piet.teams == {"payments": "developer"}
    rosa.open(gitea.authorize(rosa, "rosa"))
    assert rosa.teams == {}
    gitea.api("DELETE", f"{members}/olga")
    gitea.api("PATCH", "/admin/users/rosa", {"login_name": "rosa", "prohibit_login": True})
    gitea.api("DELETE", "/admin/users/piet?purge=true")
    wait_for(lambda: olga.teams == {} and piet.session is None, lambda: server.process.log)
    server.process.wait_for_log("could not be asked about rosa")  # Gitea answers with a page, so the grace runs out


def test_what_an_issuer_says_is_checked(lab, serve):
    issuer = Issuer(lab)
    server = serve(*issuer.flags, "--oidc-parameter", "prompt=select account")

    def refusal(suffix="", status=401):
        visitor = Visitor(server)
        reply = visitor.open(issuer.authorize(visitor) + suffix)
        assert (reply.status, visitor.session) == (status, None), reply.text
        return reply.text

    sound = issuer.metadata
    for change, complaint in [
        ({"issuer": "https://other.invalid"}, "--oidc-issuer must be that"),
        ({"token_endpoint": "http://127.0.0.1:1/token"}, "no https:// URL as its token_endpoint"),
        ({"authorization_endpoint": "javascript://a/%0aalert(1)"}, "no https:// URL as its authorization_endpoint"),
    ]:
        issuer.metadata = sound | change
        reply = Visitor(server).open(SIGN_IN)
        assert reply.status == 503 and complaint in reply.text + server.process.log
    issuer.metadata = sound

    for issuer.claims, complaint in [
        ({"iss": "https://other.invalid"}, "another issuer"),
        ({"aud": "another"}, "another audience"),
        ({"exp": 1}, "has expired"),
        ({"nonce": "another"}, "nonce"),
        ({"sub": "8"}, "another user"),
    ]:
        assert complaint in refusal()
    issuer.claims = {}
    stranger = ec.generate_private_key(ec.SECP256R1())
    for key, algorithm, complaint in [
        (None, "none", "RSA or ECDSA"),
        (issuer.SECRET, "HS256", "RSA or ECDSA"),
        (stranger, "ES256", "any of its issuer's keys"),
    ]:
        issuer.sign = lambda claims: jwt.encode(claims, key, algorithm, {"kid": issuer.key_id})
        assert complaint in refusal()
    del issuer.sign
    assert "another issuer" in refusal("&iss=https://other.invalid")
    issuer.statuses = {"token/": 502}
    refusal(status=503)
    issuer.statuses = {}

    visitor = Visitor(server)
    state = dict(parse_qsl(urlsplit(visitor.leave_for_provider()).query))["state"]
    assert "access_denied" in visitor.open(f"{SIGN_IN}/callback?error=access_denied&state={state}").text
    for target in ("https://other.invalid", "//other.invalid", "/\\other.invalid", "/\t/other.invalid"):
        assert visitor.open(issuer.authorize(visitor, f"?next={quote(target)}")).headers["Location"] == "/", target

    issuer.rotate()
    assert visitor.open(issuer.authorize(visitor)).status == 303
    assert (visitor.session["user"], visitor.session["groups"]) == ("olga", ["pay"])
    asked = {name: issuer.asked[name] for name in ("policy", "prompt", "scope", "code_challenge_method")}
    assert list(asked.values()) == ["a", "select account", "openid profile offline_access", "S256"]
    assert issuer.SECRET not in server.process.log


def test_refresh_tokens_that_work_once(lab, serve):
    issuer = Issuer(lab)
    server = serve(*issuer.flags, *QUICKLY, "--oidc-unrefreshed", "1s")
    olga, piet = Visitor(server), Visitor(server)
    issuer.gives_refresh_tokens, issuer.claims = False, {"sub": "8", "preferred_username": "piet"}
    issuer.userinfo["sub"] = "8"
    assert piet.open(issuer.authorize(piet)).status == 303
    issuer.gives_refresh_tokens, issuer.claims = True, {}
    issuer.userinfo["sub"] = "7"
    assert olga.open(issuer.authorize(olga)).status == 303

    # The recheck fails when the token has been replaced already.
    issuer.statuses = {"userinfo": 500}
    server.process.wait_for_log("userinfo answered with status 500")
    issuer.userinfo["groups"], issuer.statuses = ["moved"], {}
    wait_for(lambda: olga.session["groups"] == ["moved"], "the next recheck")
    issuer.statuses = {"userinfo": 401}
    wait_for(lambda: olga.session is None and piet.session is None, "the refusal")
    assert server.process.log.count("about piet: the provider gave no refresh token") == 1


def test_settings_that_cannot_work_stop_the_start(lab):
    oidc = ("--oidc-issuer", "https://id.invalid", "--oidc-client-id", "a")
    ldap = ("--ldap-url", "ldaps://dc.invalid", "--ldap-user-base", "dc=a", "--ldap-group-base", "dc=a")
    empty = lab.new_file("empty", "\n")
    serve = (VARROA, "serve", "--data-dir", lab.new_path("data"), "--listen", f"127.0.0.1:{free_port()}")
    for flags, code, complaint in [
        (("--oidc-client-id", "a"), 2, "--oidc-client-id needs --oidc-issuer"),
        (("--sso-recheck", "1m"), 2, "needs --oidc-issuer or --ldap-url"),
        (("--role", "door", *oidc), 2, "is the operator's setting"),
        ((*oidc, "--sso-recheck", "2h"), 2, "--sso-grace must be longer"),
        (("--oidc-issuer", "http://id.invalid", *oidc[2:]), 2, "use https://"),
        ((*oidc, "--oidc-parameter", "redirect_uri=a"), 2, "does not set itself"),
        ((*oidc, "--oidc-client-secret-file", empty), 1, "--oidc-client-secret-file"),
        ((*ldap, "--ldap-bind-dn", "cn=a", "--ldap-bind-password-file", empty), 1, "--ldap-bind-password-file"),
        ((*ldap, "--ldap-ca-file", empty), 1, "--ldap-ca-file"),
        ((*ldap, "--ldap-url", "dc.invalid"), 2, "--ldap-url must look like"),
        ((*ldap, "--ldap-user-filter", "(uid=%s)"), 2, "no placeholder"),
        ((*ldap, "--ldap-group-filter", "(a=b))(c=d"), 2, "--ldap-group-filter must be a filter"),
        (("--id-token-lifetime", "2d"), 2, "--id-token-lifetime must be from 1m"),
    ]:
        assert complaint in lab.run(*serve, *flags, code=code).stderr


def test_the_installer_keeps_settings_that_the_server_reads(lab, serve):
    """Only the script's functions run, since the whole of it needs root and systemd."""
    slapd = Slapd(lab)
    slapd.add_user("lena")
    config = lab.new_directory("etc") / "server.yaml"
    config.write_text("ldap-url:\n  - ldap://old.invalid\n# Mine\nkeep-for: 3d")
    functions = (REPOSITORY / "deploy/install.sh").read_text().partition('\ncase " $* " in')[0]
    script = """
        install() { cp "$5" "$6"; }
        config=$1 settings= && shift
        while [ $# -gt 0 ]; do note_setting "${1#--}" "$2" && shift 2; done
        apply_settings
    """
    title = "O'Neil: #1 \\ &"
    lab.run("sh", "-c", functions + script, "sh", config, *slapd.flags(slapd.url, slapd.tls_url), "--ldap-title", title)
    assert config.read_text().startswith("# Mine\nkeep-for: 3d\n") and "old.invalid" not in config.read_text()
    slapd.password_file.unlink()
    server = serve("--config", config)
    assert [each["title"] for each in server.http("GET", "/api/v1/signin").json["providers"]] == [title]
    signed_in(server, "lena")
