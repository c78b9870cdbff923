"""The stand-in's HTTP: logins, crumbs, permissions, "tree", and the agents' WebSocket."""
import base64
import hashlib
import json
import re
import secrets
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, unquote, urlsplit

from . import jenkins_casc

PREFIX = "/ci"
JAR = b"PK the stand-in's agent.jar"
CAPABILITY = "rO0ABXNyABpodWRzb24ucmVtb3RpbmcuQ2FwYWJpbGl0eQAAAAAAAAABAgABSgAEbWFza3hwAAAAAAAAAf4="
ANYONE, READ, CONNECT, ADMINISTER = range(4)
BUILD = r"(/job/[^/]+/job/[^/]+/\d+/)"


def parse_tree(tokens):
    tree = {}
    for token in tokens:
        if token == "]":
            break
        if token == "[":
            tree[next(reversed(tree))] = parse_tree(tokens)
        else:
            tree[token] = {}
    return tree


def prune(value, tree):
    """Only the fields that were asked for are given, and each object has a class."""
    if isinstance(value, list):
        return [prune(each, tree) for each in value]
    if isinstance(value, dict):
        return {"_class": "stand.In", **{key: prune(value[key], tree[key]) for key in tree if key in value}}
    return value


class Routes(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", headers=None):
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def reply_json(self, value):
        if value is None:
            return self.reply(404)
        tree = parse_tree(iter(re.findall(r"\w+|[][]", self.query["tree"][0])))
        self.reply(200, json.dumps(prune(value, tree)), {"X-Jenkins-Session": self.jenkins.session})

    def refusal(self, needed):
        """The status that keeps this request out, if any."""
        header = self.headers.get("Authorization")
        login = header and base64.b64decode(header.removeprefix("Basic ")).decode()
        if login and login not in self.jenkins.logins:
            return 401
        if self.jenkins.logins.get(login, ANYONE) < needed:
            return 403
        if self.command == "POST" and not re.search(":11[0-9a-f]{32}$", login):
            cookie = re.search(r"JSESSIONID\.\w+=(\w+)", self.headers.get("Cookie", ""))
            if not cookie or self.jenkins.crumbs.get(cookie[1], "") != self.headers.get("Jenkins-Crumb"):
                return 403

    def do_GET(self):
        self.jenkins = self.server.jenkins
        parts = urlsplit(self.path)
        self.query = parse_qs(parts.query)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        path = unquote(parts.path)
        self.jenkins.requests.append((self.command, path.removeprefix(PREFIX), self.headers))
        if self.jenkins.hangs:
            return self.jenkins.closed.wait()
        if self.jenkins.is_starting:
            return self.reply(503, "Please wait while Jenkins is getting ready to work")
        for method, pattern, needed, serve in self.ROUTES:
            if method == self.command and (match := re.fullmatch(PREFIX + pattern, path)):
                return self.reply(status) if (status := self.refusal(needed)) else serve(self, *match.groups())
        self.reply(404)

    do_POST = do_GET

    def issue_crumb(self):
        session, crumb = secrets.token_hex(8), secrets.token_hex(32)
        self.jenkins.crumbs[session] = crumb
        answer = json.dumps({"crumb": crumb, "crumbRequestField": "Jenkins-Crumb"})
        self.reply(200, answer, {"Set-Cookie": f"JSESSIONID.1a2b={session}; Path={PREFIX}; HttpOnly"})

    def configure(self, action):
        if action == "configure" and self.jenkins.has_old_plugin:
            return self.reply(404)
        try:
            document = jenkins_casc.read(self.body, with_start_up=action != "check")
        except jenkins_casc.Refusal as refusal:
            if action == "apply":
                return self.reply(500, "<html>Oops!</html>")
            return self.reply(400, json.dumps([{"line": -1, "message": str(refusal)}]))
        if action != "check":
            self.jenkins.apply(document)
        self.reply(200, {"check": "[]", "apply": "", "configure": "Configuration successfully applied."}[action])

    def run_script(self):
        assert self.headers["Content-Type"] == "application/x-www-form-urlencoded"
        self.reply(200, self.jenkins.run_script(parse_qs(self.body)["script"][0]))

    def give_secret(self, name):
        if name not in self.jenkins.nodes:
            return self.reply(404)
        arguments = f"<argument>{self.jenkins.agent_secret(name)}</argument><argument>{name}</argument>"
        self.reply(200, f"<jnlp><application-desc>{arguments}</application-desc></jnlp>")

    def act_on_node(self, name, action):
        node = self.jenkins.nodes.get(name)
        if node:
            node.disconnect() if action == "doDisconnect" else node.launch()
        self.reply(302 if node else 404, headers={"Location": "."})

    def stop_build(self, path):
        build = self.jenkins.builds.get(path)
        if build:
            build.stop()
        self.reply(302 if build else 404, headers={"Location": "."})

    def take_agent(self):
        """Its payload is echoed, so that a test can see bytes pass."""
        node = self.jenkins.nodes.get(self.headers.get("Node-Name"))
        wanted = ("Secret-Key", "X-Remoting-Capability", "Upgrade", "Sec-WebSocket-Key", "Sec-WebSocket-Version")
        if not node or not node.is_inbound or not all(name in self.headers for name in wanted):
            return self.reply(400)
        if self.headers["Secret-Key"] != self.jenkins.agent_secret(node.name):
            return self.reply(403)
        if node.link and node.cookie != self.headers.get("Connection-Cookie"):
            return self.reply(400)
        node.disconnect()
        node.cookie = self.headers.get("Connection-Cookie") or secrets.token_hex(32)
        proof = hashlib.sha1(self.headers["Sec-WebSocket-Key"].encode() + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11")
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(proof.digest()).decode())
        self.send_header("X-Remoting-Capability", CAPABILITY)
        self.send_header("Connection-Cookie", node.cookie)
        self.end_headers()
        self.close_connection = True
        node.link = self.connection
        try:
            while data := self.rfile.read1(65536):
                self.wfile.write(data)
        finally:
            node.link = None if node.link is self.connection else node.link

    ROUTES = [
        ("GET", "/jnlpJars/agent.jar", ANYONE, lambda self: self.reply(200, JAR)),
        ("GET", "/wsagents/", ANYONE, take_agent),
        ("GET", "/crumbIssuer/api/json", READ, issue_crumb),
        ("GET", "/computer/api/json", READ, lambda self: self.reply_json(self.jenkins.computers())),
        ("GET", "/computer/([^/]+)/jenkins-agent.jnlp", CONNECT, give_secret),
        ("POST", "/computer/([^/]+)/(doDisconnect|launchSlaveAgent)", ADMINISTER, act_on_node),
        ("POST", "/configuration-as-code/(check|apply|configure)", ADMINISTER, configure),
        ("POST", "/scriptText", ADMINISTER, run_script),
        ("GET", "/queue/api/json", READ, lambda self: self.reply_json(self.jenkins.queue())),
        (
            "GET",
            "/job/([^/]+)/job/([^/]+)/api/json",
            ADMINISTER,
            lambda self, *job: self.reply_json(self.jenkins.job(*job)),
        ),
        (
            "POST",
            "/job/([^/]+)/job/([^/]+)/build",
            ADMINISTER,
            lambda self, *job: self.reply(self.jenkins.enqueue(*job)),
        ),
        ("GET", BUILD + "api/json", ADMINISTER, lambda self, path: self.reply_json(self.jenkins.state_of(path))),
        ("POST", BUILD + "stop", ADMINISTER, stop_build),
    ]
