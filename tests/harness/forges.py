"""Forges: a real Gitea, and stand-ins for GitHub and GitLab that follow their documentation."""
import base64
import hashlib
import hmac
import json
import urllib.request
import uuid

from .git import GitServer
from .lab import free_port, wait_for
from .peers import new_key, start_listener
from .suites import from_conda

ZERO = "0" * 40
GITEA_SETTINGS = """
WORK_PATH = {directory}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
DOMAIN = 127.0.0.1
ROOT_URL = http://127.0.0.1:{port}/
{transports}
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = bcrypt$4
[webhook]
ALLOWED_HOST_LIST = loopback
[oauth2]
ENABLED = {with_oidc}
JWT_SIGNING_ALGORITHM = ES256
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
"""
GITEA_LFS_SETTINGS = """
LFS_START_SERVER = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = {port}
SSH_SERVER_HOST_KEYS = {host_key}
"""


def hook_secret(server, team="payments"):
    return json.loads(server.ctl("webhook", "show", "--tenant", team, "-o", "json").stdout)["secret"]


def runs_of(server, team="payments"):
    return server.api("GET", f"/api/v1/runs?tenant={team}")["items"][::-1]


def set_token(server, port, token):
    flags = ("--for", "checkout", "--host", f"127.0.0.1:{port}", "--from-literal", f"secret={token}")
    server.ctl("secret", "set", "forge", "--tenant", "payments", *flags)


class Gitea:
    """It has one user, the admin ann."""

    PASSWORD = "test-password"

    def __init__(self, lab, with_lfs=False, with_oidc=False):
        """With LFS, it also serves SSH."""
        program = from_conda("gitea", "Gitea") / "bin/gitea"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        directory = lab.new_directory("gitea")
        transports = "DISABLE_SSH = true"
        if with_lfs:
            ssh_port = free_port()
            self.ssh_url = f"ssh://git@127.0.0.1:{ssh_port}"
            transports = GITEA_LFS_SETTINGS.format(port=ssh_port, host_key=new_key(lab))
        settings = GITEA_SETTINGS.format(**vars(self), directory=directory, transports=transports, with_oidc=with_oidc)
        gitea = (program, "--config", lab.new_file("app.ini", settings))
        start_listener(lab, self.port, *gitea, "web")
        user = ("--username", "ann", "--password", self.PASSWORD, "--email", "ann@example.invalid", "--admin")
        lab.run(*gitea, "admin", "user", "create", *user, "--must-change-password=false")

    def api(self, method, path, body=None):
        login = base64.b64encode(f"ann:{self.PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/api/v1{path}", json.dumps(body).encode(), headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return json.loads(reply.read() or "null")

    def push_url(self, name):
        return f"http://ann:{self.PASSWORD}@127.0.0.1:{self.port}/{name}.git"


class StandIn:
    """Serves the repository pay/app, announces changes to it, and records the statuses that it is sent."""

    TOKEN = "forge-token"

    def __init__(self, lab, server, files):
        self.server = server
        self.secret = hook_secret(server)
        self.host = GitServer(lab)
        self.repository = self.host.add("pay/app.git", files)
        self.host.intercept = self.take_status
        self.statuses = []  # (commit, body)
        self.refusal = None  # an HTTP status for them
        set_token(server, self.host.port, self.TOKEN)

    def create_pipeline(self, *flags, name="app"):
        source = ("--repo", self.repository.url, "--forge-credential", "forge")
        self.server.ctl("pipeline", "create", f"payments/{name}", *source, *flags)

    def take_status(self, request, body):
        if not request.path.startswith("/api/"):
            return None
        route, _, commit = request.path.rpartition("/")
        if self.refusal or (route, request.headers["Authorization"]) != (self.STATUSES, f"Bearer {self.TOKEN}"):
            return (self.refusal or 404,)
        self.statuses.append((commit, json.loads(body)))
        return 201, (), b"{}"

    def wait_for_status(self, commit, state):
        def found():
            return next((body for at, body in self.statuses if (at, body["state"]) == (commit, state)), None)

        return wait_for(found, lambda: f"{state} among {self.statuses}")

    def deliver(self, event, payload, status=200, secret=None, team="payments", to=None):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        headers = self.headers(event, body, self.secret if secret is None else secret)
        reply = (to or self.server).http("POST", f"/hooks/{team}", body, headers=headers)
        assert reply.status == status, reply.body
        return reply.json if status == 200 else reply.body.decode()

    def start(self, event, payload):
        """Returns the id of the one run that a delivery starts."""
        (outcome,) = self.deliver(event, payload)["outcomes"]
        assert "run" in outcome, outcome
        return outcome["run"]


class GitHub(StandIn):
    STATUSES = "/api/v3/repos/pay/app/statuses"
    PULLS = "refs/pull"
    FAILED = "failure"

    def headers(self, event, body, secret):
        signature = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        return {"X-GitHub-Event": event, "X-GitHub-Delivery": str(uuid.uuid4()), "X-Hub-Signature-256": signature}

    def about(self):
        urls = {"clone_url": self.repository.url, "ssh_url": "git@127.0.0.1:pay/app.git"}
        return {"repository": {"id": 1, "default_branch": "main", **urls}, "sender": {"login": "ann"}}

    def push(self, ref):
        after, commit = self.repository.git("rev-parse", ref, f"{ref}^{{commit}}").split()
        return "push", {**self.about(), "ref": ref, "after": after, "deleted": False, "head_commit": {"id": commit}}

    def deletion(self, ref):
        return "push", {**self.about(), "ref": ref, "after": ZERO, "deleted": True, "head_commit": None}

    def change(self, number, commit, action, fork=False):
        head = {"sha": commit, "ref": "topic", "repo": {"id": 2 if fork else 1, "full_name": "eve/app"}}
        pull = {"number": number, "title": "It's $(new)", "user": {"login": "ann"}, "head": head}
        pull["base"] = {"ref": "main", "repo": {"id": 1}}
        word = {"open": "opened", "update": "synchronize", "close": "closed"}[action]
        return "pull_request", {**self.about(), "action": word, "pull_request": pull}


class GitLab(StandIn):
    STATUSES = "/api/v4/projects/pay%2Fapp/statuses"
    PULLS = "refs/merge-requests"
    FAILED = "failed"

    def headers(self, event, body, secret):
        return {"X-Gitlab-Event": event, "Idempotency-Key": str(uuid.uuid4()), "X-Gitlab-Token": secret}

    def about(self):
        urls = {"git_http_url": self.repository.url, "git_ssh_url": "git@127.0.0.1:pay/app.git"}
        return {"project": {"id": 1, "default_branch": "main", **urls}, "user_username": "ann"}

    def push(self, ref):
        after, commit = self.repository.git("rev-parse", ref, f"{ref}^{{commit}}").split()
        event = "Tag Push Hook" if ref.startswith("refs/tags/") else "Push Hook"
        return event, {**self.about(), "ref": ref, "after": after, "checkout_sha": commit}

    def deletion(self, ref):
        return "Push Hook", {**self.about(), "ref": ref, "after": ZERO, "checkout_sha": None}

    def change(self, number, commit, action, fork=False):
        request = {"iid": number, "action": action, "title": "It's $(new)", "last_commit": {"id": commit}}
        request |= {"source_branch": "topic", "target_branch": "main", "source": None}
        request |= {"source_project_id": 2 if fork else 1, "target_project_id": 1}
        request |= {"oldrev": ZERO} if action == "update" else {}
        return "Merge Request Hook", {**self.about(), "user": {"username": "ann"}, "object_attributes": request}
