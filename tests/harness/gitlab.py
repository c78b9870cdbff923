"""A stand-in for GitLab's runner API, over TLS and under a sub-path, and manifests that name it."""
import base64
import contextlib
import http.server
import itertools
import json
import re
import secrets
import ssl
import threading
import time
import tomllib
from datetime import datetime, timedelta, timezone

from .lab import free_port, wait_for

API_VERSION = "gitlab.k8s.alekc.dev/v1beta2"
ACCESS_TOKEN = "glpat-canary-create"
MANAGING_TOKEN = "glpat-canary-manage"
SCOPES = {ACCESS_TOKEN: {"create_runner"}, MANAGING_TOKEN: {"create_runner", "manage_runner"}, "glpat-read": set()}
PROJECT = {"runner_type": "project_type", "project_id": 7}
CREATE, VERIFY, ROTATE = "POST user/runners", "POST runners/verify", "POST runners/reset_authentication_token"
DELETE, DELETE_BY_ID = "DELETE runners", "DELETE runners/ID"
FORBIDDEN = 403, {"message": "403 Forbidden"}


def new_certificate(lab):
    certificate, key = lab.new_path("gitlab.crt"), lab.new_path("gitlab.key")
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=gitlab -addext".split()
    lab.run("openssl", *request, "subjectAltName=IP:127.0.0.1,DNS:localhost", "-out", certificate, "-keyout", key)
    return certificate, key


class GitLab:
    """faults[call] lists what its next calls get: an answer, or a function of the one that gives the real answer."""

    def __init__(self, lab):
        self.runners, self.calls, self.faults, self.tokens = {}, [], {}, []
        self.lifetime = None
        self.ids = itertools.count(101)
        certificate, key = new_certificate(lab)
        self.ca = certificate.read_text()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        gitlab = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def handle(self):
                with contextlib.suppress(OSError):
                    super().handle()

            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, answer, *headers = gitlab.take(self.command, self.path, self.headers, json.loads(body or "{}"))
                content = answer.encode() if isinstance(answer, str) else json.dumps(answer).encode()
                self.send_response(status)
                for header in [("Content-Length", len(content)), *headers]:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(content)

            do_DELETE = do_GET = do_POST

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", free_port()), Handler)
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        lab.cleanups.append(server.shutdown)
        self.url = f"https://127.0.0.1:{server.server_address[1]}/gitlab"

    def take(self, method, path, headers, body):
        call = f"{method} {re.sub('[0-9]+$', 'ID', path.removeprefix('/gitlab/api/v4/'))}"
        self.calls.append((call, body, time.monotonic()))
        fault = self.faults[call].pop(0) if self.faults.get(call) else lambda real: real()
        return fault(lambda: self.answer(call, path, headers, body)) if callable(fault) else fault

    def issue_token(self, number):
        expiry = self.lifetime and datetime.now(timezone.utc) + timedelta(seconds=self.lifetime)
        self.tokens.append(f"glrt-t3_{secrets.token_urlsafe(20)}.01.{secrets.token_hex(4)}")
        self.runners[number] |= {"token": self.tokens[-1], "token_expires_at": expiry and expiry.isoformat()}
        return self.describe(number)

    def describe(self, number):
        return {"id": number, **{key: self.runners[number][key] for key in ("token", "token_expires_at")}}

    def answer(self, call, path, headers, body):
        if call in (CREATE, DELETE_BY_ID):
            scopes = SCOPES.get(headers["PRIVATE-TOKEN"])
            if scopes is None:
                return 401, {"message": "401 Unauthorized"}
            if ("create_runner" if call == CREATE else "manage_runner") not in scopes:
                return 403, {"error": "insufficient_scope", "error_description": "It needs more.", "scope": "api"}
            if call == DELETE_BY_ID:
                gone = self.runners.pop(int(path.rpartition("/")[2]), None)
                return (204, "") if gone else (404, {"message": "404 Not found"})
            if body.get("project_id", 7) != 7:
                return 400, {"message": "400 Bad request - Missing/invalid scope"}
            self.runners[number := next(self.ids)] = {"options": body}
            return 201, self.issue_token(number)
        number = next((key for key, each in list(self.runners.items()) if each["token"] == body.get("token")), None)
        if call not in (VERIFY, ROTATE, DELETE):
            return 404, {"error": "404 Not Found"}
        if number is None:
            return FORBIDDEN
        if call == DELETE:
            del self.runners[number]
            return 204, ""
        return (200, self.describe(number)) if call == VERIFY else (201, self.issue_token(number))

    def made(self, call):
        """The body and the time of each such call."""
        return [details for name, *details in self.calls if name == call]

    def changes(self):
        return [name for name, *_ in self.calls if name != VERIFY]

    def manifest(self, name="ci", namespace="team-payments", annotations=None, **spec):
        """A managed Runner, unless the spec says otherwise."""
        mode = {} if "entries" in spec else {"authentication": managed()}
        spec = {"gitlab_instance_url": self.url, "caCertificate": {"value": self.ca}, **mode, **spec}
        return {
            "apiVersion": API_VERSION,
            "kind": "MultiRunner" if "entries" in spec else "Runner",
            "metadata": {"name": name, "namespace": namespace, "annotations": annotations or {}},
            "spec": {key: value for key, value in spec.items() if value is not None},
        }


def managed(access_token=ACCESS_TOKEN, **options):
    source = access_token if isinstance(access_token, dict) else {"value": access_token}
    return {"access_token": source, "create_options": {**PROJECT, **options}}


def own(token="glrt-canary-own"):
    return {"token": token if isinstance(token, dict) else {"value": token}}


class Applied:
    """One Runner or MultiRunner on a server."""

    def __init__(self, server, manifest):
        self.server, self.manifest = server, manifest
        self.name, self.namespace = manifest["metadata"]["name"], manifest["metadata"]["namespace"]
        is_multi = manifest["kind"] == "MultiRunner"
        self.path = f"/apis/{API_VERSION}/namespaces/{self.namespace}/{'multi' * is_multi}runners/{self.name}"
        self.secret_path = f"/api/v1/namespaces/{self.namespace}/secrets/gitlab-{'m' * is_multi}runner-{self.name}"
        server.apply(manifest)

    @property
    def status(self):
        return self.server.api("GET", self.path)["status"]

    def wait(self, reason="Reconciled", saying=""):
        return self.server.wait_for_ready(self.path, reason, saying)

    def wait_for_id(self, number):
        wait_for(lambda: self.status["runner_id"] == number, lambda: f"the id {number} in {self.status}")

    def wait_for_warning(self, text):
        wait_for(lambda: text in str(self.status.get("warnings")), lambda: f"{text!r} in {self.status}")

    def change(self, **spec):
        self.manifest["spec"] |= spec
        self.server.apply(self.manifest)

    def touch(self):
        """Any change has its tokens checked."""
        self.server.api("PATCH", self.path, {"metadata": {"labels": {"touched": secrets.token_hex(4)}}})

    def delete(self):
        self.server.api("DELETE", self.path)

    @property
    def files(self):
        data = self.server.api("GET", self.secret_path).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    @property
    def config(self):
        return tomllib.loads(self.files["config.toml"])
