"""A stand-in for a Jenkins controller. It logs in to ssh runners for real, and runs builds' scripts itself.

It does not run Groovy: it knows Varroa's two scripts by sight, and its fence is an imitation. The scripts themselves
are run by test_jenkins_scripts.py.
"""
import ast
import base64
import contextlib
import hmac
import http.client
import os
import re
import secrets
import signal
import socket
import ssl
import subprocess
import threading
from http.server import ThreadingHTTPServer
from urllib.parse import urlsplit

from .jenkins import Controller
from .jenkins_routes import ADMINISTER, CAPABILITY, CONNECT, JAR, PREFIX, Routes
from .lab import REPOSITORY, free_port

FENCE = (REPOSITORY / "deploy/jenkins/init.groovy.d/varroa-fence.groovy").read_text()
FOLDER = (REPOSITORY / "src/jenkins/folder.groovy").read_text()


def hang_up(link):
    with contextlib.suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)


class Node:
    def __init__(self, jenkins, settings):
        self.jenkins, self.settings, self.name = jenkins, settings, settings["name"]
        self.known_hosts = jenkins.lab.new_path("known_hosts")
        self.link = self.cookie = None
        self.cause = ""

    @property
    def is_inbound(self):
        return "inbound" in self.settings["launcher"]

    @property
    def labels(self):
        return self.settings["labelString"].split()

    def launch(self):
        """The first host key is kept for as long as the node is. A failure is not tried again."""
        if self.is_inbound or self.link:
            return
        target = self.settings["launcher"]["ssh"]
        login = self.jenkins.credentials[target["credentialsId"]]
        key = self.jenkins.lab.new_file("key", login["privateKeySource"]["directEntry"]["privateKey"])
        key.chmod(0o600)
        options = (
            f"BatchMode=yes StrictHostKeyChecking=accept-new HostKeyAlias=node UserKnownHostsFile={self.known_hosts}"
        )
        argv = ["ssh", "-F/dev/null", *(f"-o{each}" for each in options.split()), "-i", key, f"-p{target['port']}"]
        done = subprocess.run([*argv, "-l", login["username"], target["host"], "true"], capture_output=True, text=True)
        self.link, self.cause = done.returncode == 0, done.stderr.strip()

    def disconnect(self):
        link, self.link = self.link, None
        if isinstance(link, socket.socket):
            hang_up(link)

    def describe(self):
        builds = [build for build in list(self.jenkins.builds.values()) if build.node is self and not build.result]
        return {
            "displayName": self.name,
            "description": self.settings.get("nodeDescription", ""),
            "offline": not self.link,
            "offlineCauseReason": "" if self.link else self.cause,
            "idle": not builds,
            "numExecutors": self.settings["numExecutors"],
            "assignedLabels": [{"name": name} for name in (*self.labels, self.name)],
            "executors": [{"currentExecutable": {"url": self.jenkins.url + build.path}} for build in builds]
            or [{"currentExecutable": None}],
        }


class Build:
    def __init__(self, path, team, pipeline):
        self.path, self.team = path, team
        self.label, self.script = re.fullmatch(r"node\('(.*)'\) { sh '''(.*)''' }", pipeline, re.S).groups()
        self.node = self.process = self.why = None
        self.stopped = False

    def start(self, node):
        self.process = subprocess.Popen(["sh", "-c", self.script], start_new_session=True)
        self.node = node

    def stop(self):
        if not self.result:
            self.stopped = True
            if self.process:
                os.killpg(self.process.pid, signal.SIGKILL)
                self.process.wait()

    @property
    def result(self):
        code = self.process and self.process.poll()
        return "ABORTED" if self.stopped else None if code is None else "FAILURE" if code else "SUCCESS"


class Agent(threading.Thread):
    """Makes the requests of Jenkins' agent, byte for byte, and never gives up."""

    def __init__(self, flags):
        super().__init__(daemon=True)
        self.url, self.name, self.secret = (flags[flags.index(flag) + 1] for flag in ("-url", "-name", "-secret"))
        self.stopping = threading.Event()
        self.link = self.cookie = None
        self.statuses, self.echoes = [], 0
        self.start()

    def connect(self):
        url = urlsplit(self.url)
        with contextlib.closing(http.client.HTTPConnection(url.netloc, timeout=30)) as login:
            login.request("GET", url.path + "login")
            if login.getresponse().status != 200:
                return
        with socket.create_connection((url.hostname, url.port)) as self.link, self.link.makefile("rb") as reader:
            cookie = f"Connection-Cookie:{self.cookie}\r\n" if self.cookie else ""
            self.link.sendall(
                f"GET {url.path}wsagents/ HTTP/1.1\r\nConnection:Upgrade\r\n{cookie}Host:{url.netloc}\r\n"
                f"Node-Name:{self.name}\r\nSec-WebSocket-Key:PjTS8ssKj82IH1myBRl3tw==\r\nSec-WebSocket-Version:13\r\n"
                f"Secret-Key:{self.secret}\r\nUpgrade:websocket\r\nX-Remoting-Capability:{CAPABILITY}\r\n\r\n".encode()
            )
            status = reader.readline()[9:12]
            headers = http.client.parse_headers(reader)
            self.cookie = headers["Connection-Cookie"]
            self.statuses.append(status)
            if status == b"101" and headers["X-Remoting-Capability"] == CAPABILITY:
                payload = os.urandom(8194)
                self.link.sendall(payload)
                self.echoes += reader.read(len(payload)) == payload
                reader.read()

    def run(self):
        while not self.stopping.wait(0.1):
            with contextlib.suppress(OSError, http.client.HTTPException):
                self.connect()

    def stop(self):
        self.stopping.set()
        if self.link:
            hang_up(self.link)


class StandIn(Controller):
    def __init__(self, lab, identity=None):
        port = free_port()
        url = f"{'https' if identity else 'http'}://127.0.0.1:{port}{PREFIX}"
        super().__init__(lab, url, "varroa", "11" + secrets.token_hex(16))
        self.door_login = {"doorUsername": "varroa-door", "doorToken": "11" + secrets.token_hex(16)}
        self.logins = {
            "{username}:{token}".format(**self.login): ADMINISTER,
            "varroa:a password": ADMINISTER,
            "{doorUsername}:{doorToken}".format(**self.door_login): CONNECT,
        }
        self.is_starting = self.hangs = self.has_old_plugin = False
        self.script_faults = {}  # what a script prints in place of its marker, by "fence" or by team
        self.requests, self.scripts, self.documents, self.unfenced_nodes = [], [], [], []
        self.nodes, self.builds = {}, {}
        self.lock = threading.RLock()
        self.closed = threading.Event()
        self.roll()
        self.http = ThreadingHTTPServer(("127.0.0.1", port), Routes)
        self.http.jenkins, self.http.handle_error = self, lambda *request: None
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*identity)
            self.http.socket = context.wrap_socket(self.http.socket, server_side=True)
        threading.Thread(target=self.http.serve_forever, args=[0.02], daemon=True).start()
        lab.cleanups.append(self.close)

    def close(self):
        self.closed.set()
        self.http.shutdown()
        self.http.server_close()
        self.roll()
        assert not self.unfenced_nodes

    def roll(self):
        """Starts again with an empty home, and with start-up files whose fence failed."""
        with self.lock:
            for build in self.builds.values():
                build.stop()
            for node in self.nodes.values():
                node.disconnect()
            self.session, self.home_key = secrets.token_hex(4), secrets.token_bytes(32)
            self.nodes, self.credentials, self.folders, self.builds, self.crumbs = {}, {}, {}, {}, {}
            self.clouds, self.is_fenced = [], False

    def launch(self, jar, flags):
        assert jar.read_bytes() == JAR
        agent = Agent(flags)
        self.lab.cleanups.append(agent.stop)
        return agent

    def agent_secret(self, name):
        return hmac.new(self.home_key, name.encode(), "sha256").hexdigest()

    def run_script(self, script):
        self.scripts.append(script)
        if script == FENCE:
            self.is_fenced = "fence" not in self.script_faults
            return self.script_faults.get("fence", "varroa-fence 1 installed\n")
        assert script.startswith(FOLDER)
        literal = re.sub(r"text(\(.*?\))", r"\1", script.removeprefix(FOLDER + "\nprovide"))
        team, uid, clouds, jobs = decode(ast.literal_eval(literal))
        if team not in self.script_faults:
            self.folders[team] = {"uid": uid, "clouds": clouds, "jobs": dict(jobs), "script": script}
        return self.script_faults.get(team, "varroa-folder ready\n")

    def apply(self, document):
        """A list that is absent changes nothing. A node that keeps its name keeps its link."""
        with self.lock:
            self.documents.append(document)
            self.clouds = document["jenkins"].get("clouds", self.clouds)
            if "credentials" in document:
                domains = document["credentials"]["system"]["domainCredentials"]
                bodies = [body for domain in domains for entry in domain["credentials"] for body in entry.values()]
                self.credentials = {body["id"]: body for body in bodies}
            if "nodes" not in document["jenkins"]:
                return
            wanted = {entry["permanent"]["name"]: entry["permanent"] for entry in document["jenkins"]["nodes"]}
            self.unfenced_nodes += [] if self.is_fenced else wanted
            for name in self.nodes.keys() - wanted.keys():
                self.nodes.pop(name).disconnect()
            for name, settings in wanted.items():
                if name in self.nodes:
                    self.nodes[name].settings = settings
                else:
                    self.nodes[name] = Node(self, settings)
                    self.nodes[name].launch()

    def objection(self, build, node):
        if not self.is_fenced:
            return None
        if [label for label in node.labels if label.startswith("varroa-tenant-")] != [f"varroa-tenant-{build.team}"]:
            return f"Varroa: the node is not one of team {build.team}"
        return "Varroa: the runner is paused" if "varroa-paused" in node.labels else None

    def dispatch(self):
        with self.lock:
            for build in self.builds.values():
                for node in self.nodes.values():
                    if not build.node and not build.result and node.link and build.label in (*node.labels, node.name):
                        build.why = self.objection(build, node)
                        if not build.why:
                            build.start(node)

    def computers(self):
        self.dispatch()
        built_in = {"displayName": "Built-In Node", "description": "", "offline": False, "assignedLabels": []}
        return {"computer": [built_in, *(node.describe() for node in list(self.nodes.values()))]}

    def queue(self):
        self.dispatch()
        return {"items": [{"why": build.why} for build in self.builds.values() if not build.node and not build.result]}

    def job(self, team, name):
        if name in self.folders.get(team, {}).get("jobs", {}):
            return {"nextBuildNumber": 1 + sum(path.startswith(f"/job/{team}/job/{name}/") for path in self.builds)}

    def enqueue(self, team, name):
        with self.lock:
            path = f"/job/{team}/job/{name}/{self.job(team, name)['nextBuildNumber']}/"
            self.builds[path] = Build(path, team, self.folders[team]["jobs"][name])
        return 201

    def state_of(self, path):
        self.dispatch()
        build = self.builds.get(path)
        return build and {"building": not build.result, "result": build.result}


def decode(value):
    """In the call of provide(), a text is a tuple of pieces of base64."""
    if isinstance(value, str) or isinstance(value, tuple) and all(isinstance(piece, str) for piece in value):
        return base64.b64decode("".join(value)).decode()
    return [decode(each) for each in value]
