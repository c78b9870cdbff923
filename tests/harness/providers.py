"""Identity providers: a real slapd, a real Gitea, and an issuer that says what a test tells it to."""
import base64
import hashlib
import html
import http.cookiejar
import json
import re
import secrets
import time
import urllib.error
import urllib.request
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from .forges import Gitea
from .git import GitServer, new_certificate
from .lab import free_port
from .peers import start_listener
from .server import TEAMS
from .users import PASSWORD

SIGN_IN = "/api/v1/signin/providers/oidc"
SUFFIX = "dc=example,dc=test"
ROOT_DN = f"cn=root,{SUFFIX}"

# The attributes and classes are the ones that Varroa reads of Active Directory, under its own numbers.
SLAPD_SETTINGS = """
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
include /etc/ldap/schema/inetorgperson.schema
attributetype (1.2.840.113556.1.4.221 NAME 'sAMAccountName' SUP name)
attributetype (1.2.840.113556.1.4.782 NAME 'objectCategory' SUP name)
attributetype (1.2.840.113556.1.4.8 NAME 'userAccountControl' SUP name)
attributetype (1.2.840.113556.1.4.159 NAME 'accountExpires' SUP name)
attributetype (1.2.840.113556.1.4.2 NAME 'objectGUID' EQUALITY octetStringMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.40)
objectclass (1.2.840.113556.1.5.9 NAME 'user' AUXILIARY
  MAY (sAMAccountName $ objectCategory $ userAccountControl $ accountExpires $ objectGUID))
objectclass (1.2.840.113556.1.5.8 NAME 'group' AUXILIARY)
modulepath /usr/lib/ldap
moduleload back_mdb
TLSCertificateFile {certificate}
TLSCertificateKeyFile {key}
# A name with no password then binds, as it does in Active Directory.
allow bind_anon_dn
database mdb
dbnosync
directory {directory}
suffix {suffix}
rootdn {root}
rootpw "{password}"
access to * by dn.exact=cn=varroa,{suffix} ssf=128 read by * auth
"""


def add_members(server, **groups):
    """Makes a group the developers of each team."""
    for team, group in groups.items():
        server.api("PUT", f"{TEAMS}/{team}/members", {"group": group, "role": "developer"})


def user_dn(name):
    return f"cn={name} (staff),ou=people,{SUFFIX}"


def group_dn(name):
    return f"cn={name},ou=groups,{SUFFIX}"


def ldif(dn, how, *lines):
    return "\n".join([f"dn: {dn}", f"changetype: {how}", *lines, ""])


def addition(dn, **attributes):
    lines = [
        f"{name}:: {base64.b64encode(value if isinstance(value, bytes) else value.encode()).decode()}"
        for name, values in attributes.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return ldif(dn, "add", *lines)


class Slapd:
    """Only Varroa's account may read it, and only over TLS."""

    def __init__(self, lab):
        self.lab = lab
        self.port, tls_port = free_port(), free_port()
        self.url, self.tls_url = f"ldap://127.0.0.1:{self.port}", f"ldaps://127.0.0.1:{tls_port}"
        self.ca_file, certificate, key = new_certificate(lab, "IP:127.0.0.1")
        places = {"certificate": certificate, "key": key, "directory": lab.new_directory("ldap")}
        settings = SLAPD_SETTINGS.format(**places, suffix=SUFFIX, root=ROOT_DN, password=PASSWORD)
        urls = f"{self.url} {self.tls_url} ldaps://127.0.0.2:{tls_port}"
        start_listener(lab, self.port, "slapd", "-d", "0", "-f", lab.new_file("slapd.conf", settings), "-h", urls)
        self.add(SUFFIX, objectClass=["dcObject", "organization"], o="Example")
        for unit in ("people", "groups"):
            self.add(f"ou={unit},{SUFFIX}", objectClass="organizationalUnit")
        self.add(f"cn=varroa,{SUFFIX}", objectClass="person", sn="Varroa", userPassword="searcher")
        # As Notepad saves them.
        self.password_file = lab.new_file("password", "\ufeffsearcher\r\n")
        self.ca_file.write_bytes(self.ca_file.read_text().replace("\n", "\r\n").encode("utf-16"))

    def flags(self, *urls, ca_file=None):
        return (
            *(word for url in urls or [self.url] for word in ("--ldap-url", url)),
            *("--ldap-ca-file", ca_file or self.ca_file),
            *("--ldap-bind-dn", f"cn=varroa,{SUFFIX}", "--ldap-bind-password-file", self.password_file),
            *("--ldap-user-base", f"ou=people,{SUFFIX}", "--ldap-group-base", f"ou=groups,{SUFFIX}"),
        )

    def apply(self, *records):
        self.lab.run("ldapmodify", "-x", "-H", self.url, "-D", ROOT_DN, "-w", PASSWORD, stdin="\n".join(records))

    def change(self, dn, how, *lines):
        self.apply(ldif(dn, how, *lines))

    def add(self, dn, **attributes):
        self.apply(addition(dn, **attributes))

    def replace(self, dn, name, value):
        self.change(dn, "modify", f"replace: {name}", f"{name}: {value}")

    def add_user(self, name, **more):
        usual = {"objectClass": ["inetOrgPerson", "user"], "uid": name, "sn": name, "userPassword": PASSWORD}
        self.add(user_dn(name), **usual | more)

    def add_group(self, name, *members):
        self.add_groups({name: list(members)})

    def add_groups(self, groups):
        classes = ["groupOfNames", "group"]
        self.apply(*(addition(group_dn(name), objectClass=classes, member=dns) for name, dns in groups.items()))


class Visitor:
    """Keeps cookies, as a browser does, and follows no redirect by itself."""

    def __init__(self, server):
        class Stay(urllib.request.HTTPRedirectHandler):
            def redirect_request(self, *_):
                return None

        self.server = server
        jar = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), jar, Stay)

    def open(self, url, body=None, headers=None):
        request = urllib.request.Request(url if "://" in url else self.server.url + url, body, headers or {})
        try:
            reply = self.opener.open(request, timeout=60)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            reply.text = reply.read().decode()
        return reply

    def submit(self, url, page, **fields):
        hidden = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.text)
        return self.open(url, urlencode({name: html.unescape(value) for name, value in hidden} | fields).encode())

    def give_password(self, name, password=PASSWORD):
        body = json.dumps({"name": name, "password": password, "provider": "ldap"}).encode()
        headers = {"Content-Type": "application/json", "Origin": self.server.url}
        return self.open("/api/v1/signin/password", body, headers)

    def leave_for_provider(self, query=""):
        reply = self.open(SIGN_IN + query)
        assert reply.status == 303, reply.text
        return reply.headers["Location"]

    @property
    def session(self):
        """None once it is refused."""
        reply = self.open("/api/v1/session")
        assert reply.status in (200, 401, 503), reply.text
        return json.loads(reply.text) if reply.status == 200 else None

    @property
    def teams(self):
        return {team["name"]: team["role"] for team in self.session["teams"]}


class GiteaProvider(Gitea):
    def __init__(self, lab, server_port):
        super().__init__(lab, with_oidc=True)
        back = f"http://127.0.0.1:{server_port}{SIGN_IN}/callback"
        client = {"name": "Varroa", "redirect_uris": [back], "confidential_client": True}
        client = self.api("POST", "/user/applications/oauth2", client)
        self.flags = (
            *("--oidc-issuer", self.url, "--oidc-title", "Gitea", "--oidc-client-id", client["client_id"]),
            *("--oidc-client-secret-file", lab.new_file("secret", client["client_secret"] + "\n")),
        )

    def add_user(self, name):
        user = {"username": name, "password": PASSWORD, "email": f"{name}@example.invalid"}
        self.api("POST", "/admin/users", {**user, "must_change_password": False})

    def add_team(self, organization, name, *members):
        """Its group is ORGANIZATION:NAME. Returns the path of its members."""
        self.api("POST", "/orgs", {"username": organization})
        team = self.api(
            "POST", f"/orgs/{organization}/teams", {"name": name, "units": ["repo.code"], "permission": "read"}
        )
        for member in members:
            self.api("PUT", f"/teams/{team['id']}/members/{member}")
        return f"/teams/{team['id']}/members"

    def authorize(self, visitor, name, query=""):
        """Returns the URL at which the visitor comes back to Varroa."""
        login = self.url + "/user/login"
        if (page := visitor.open(login)).status == 200:
            visitor.submit(login, page, user_name=name, password=PASSWORD)
        reply = visitor.open(visitor.leave_for_provider(query))
        if reply.status == 200:
            reply = visitor.submit(self.url + "/login/oauth/grant", reply, granted="true")
        assert reply.status in (302, 303), reply.text
        return reply.headers["Location"]


class Issuer:
    """Follows the specification, over TLS, but for what a test puts in its claims, metadata, sign or statuses."""

    SECRET = "s3cret: +/%"

    def __init__(self, lab):
        host = GitServer(lab, tls=True)
        host.intercept = self.answer
        self.url = host.url + "/realm/"
        self.metadata = {
            "issuer": self.url,
            "authorization_endpoint": self.url + "authorize?policy=a",
            "token_endpoint": self.url + "token/",
            "userinfo_endpoint": self.url + "userinfo",
            "jwks_uri": self.url + "keys",
            "scopes_supported": ["openid", "profile", "offline_access"],
        }
        self.flags = (
            "--oidc-issuer",
            self.url.rstrip("/"),
            "--oidc-client-id",
            "varroa",
            "--oidc-ca-file",
            host.ca_file,
        )
        self.flags += ("--oidc-client-secret-file", lab.new_file("secret", self.SECRET))
        self.userinfo = {"sub": "7", "preferred_username": "Olga", "groups": ["pay"]}
        self.claims, self.statuses, self.codes = {}, {}, {}
        self.refresh_tokens, self.gives_refresh_tokens = set(), True
        self.rotate()

    def rotate(self):
        self.key, self.key_id = ec.generate_private_key(ec.SECP256R1()), secrets.token_hex(4)

    def sign(self, claims):
        return jwt.encode(claims, self.key, "ES256", {"kid": self.key_id})

    def authorize(self, visitor, query=""):
        """Returns the URL at which the visitor comes back to Varroa."""
        self.asked = dict(parse_qsl(urlsplit(visitor.leave_for_provider(query)).query))
        self.codes[code := secrets.token_urlsafe()] = self.asked
        return self.asked["redirect_uri"] + "?" + urlencode({"code": code, "state": self.asked["state"]})

    def grant(self, request, form):
        login = base64.b64encode(f"varroa:{quote(self.SECRET, safe='')}".encode()).decode()
        if request.headers["Authorization"] != f"Basic {login}":
            return 401, {"error": "invalid_client"}
        claims = {"iss": self.url, "aud": "varroa", "sub": "7", "iat": int(time.time()), "exp": int(time.time()) + 60}
        if asked := self.codes.pop(form.get("code"), None):
            challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            if (asked["code_challenge"] + "=", asked["redirect_uri"]) != (challenge.decode(), form["redirect_uri"]):
                return 400, {"error": "invalid_grant"}
            claims["nonce"] = asked["nonce"]
        elif form.get("refresh_token") in self.refresh_tokens:
            self.refresh_tokens.remove(form["refresh_token"])
        else:
            return 400, {"error": "invalid_grant"}
        tokens = {"access_token": "access", "token_type": "Bearer", "id_token": self.sign(claims | self.claims)}
        if self.gives_refresh_tokens:
            self.refresh_tokens.add(refresh_token := secrets.token_urlsafe())
            tokens["refresh_token"] = refresh_token
        return 200, tokens

    def public_key(self):
        point = self.key.public_key().public_numbers()
        x, y = (jwt.utils.base64url_encode(number.to_bytes(32)).decode() for number in (point.x, point.y))
        return {"kty": "EC", "crv": "P-256", "x": x, "y": y, "kid": self.key_id}

    def answer(self, request, body):
        name = request.path.removeprefix("/realm/")
        documents = {
            ".well-known/openid-configuration": self.metadata,
            "keys": {"keys": [self.public_key()]},
            "userinfo": self.userinfo,
        }
        if name in self.statuses:
            return (self.statuses[name],)
        is_grant = name == "token/"
        status, document = self.grant(request, dict(parse_qsl(body.decode()))) if is_grant else (200, documents[name])
        return status, (), json.dumps(document).encode()
