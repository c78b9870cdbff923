"""A Varroa server, reached as a user would: through varroactl and the HTTP API."""
import http.client
import json
import re
import shlex
import signal
import ssl

from .lab import BUILD, VARROA, VARROACTL, free_port, wait_for

RUNNERS = "/apis/varroa.dev/v1alpha1/runners"
CLOUDS = "/apis/varroa.dev/v1alpha1/clouds"
TEAMS = "/apis/varroa.dev/v1alpha1/teams"
AGENT_JAR = BUILD / "src/agent/agent.jar"
VARROA_AGENT = (VARROA, "agent")
JAR_AGENT = ("java", "-jar", str(AGENT_JAR))
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


def manifest(kind, name, namespace=None, labels=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {
        "apiVersion": "v1" if kind in ("Secret", "ConfigMap") else "varroa.dev/v1alpha1",
        "kind": kind,
        "metadata": {key: value for key, value in metadata.items() if value},
        **fields,
    }


def build_secret(name, **values):
    return manifest("Secret", name, "team-payments", {"varroa.dev/tenant-credential": "true"}, stringData=values)


def pids_in(log):
    return [int(line.split()[1]) for line in log.decode().splitlines() if line.startswith("pid ")]


def team_manifest(name):
    """As "varroactl team create" makes it."""
    return manifest(
        "Team", name, spec={"namespaces": [f"team-{name}"], "pipelines": {"agentNamespace": f"team-{name}"}}
    )


def runner_manifest(name, **spec):
    return manifest("Runner", name, spec={"team": "payments", "launcher": "inbound", "remoteFS": "/work", **spec})


class Reply:
    def __init__(self, response):
        self.status = response.status
        self.headers = {name.lower(): value for name, value in response.getheaders()}
        self.body = response.read()

    @property
    def json(self):
        return json.loads(self.body)


class Role:
    """A "varroa serve" process, which keeps its port and directory when it is started again."""

    host = "127.0.0.1"  # at which tests dial it

    def __init__(self, lab, *flags, address="127.0.0.1", host=None, tls=False, port=None, before=(), program=VARROA):
        """It listens on the host, and is dialled at the address."""
        self.lab = lab
        self.host, host = address, host or address
        self.port = port or free_port()
        self.data = lab.new_path("data")
        self.tls = tls
        self.url = f"{'https' if tls else 'http'}://{address}:{self.port}"
        self.ca_file = self.data / "ca.crt"
        self.argv = [*before, program, "serve", "--data-dir", self.data, "--listen", f"{host}:{self.port}", *flags]
        self.start()

    def start(self):
        self.process = self.lab.start(*self.argv)
        self.process.wait_for_log("listening on")

    def restart(self, how=signal.SIGTERM):
        self.process.stop(how)
        self.start()

    def wait_until_ready(self):
        wait_for(lambda: self.http("GET", "/readyz").status == 200, lambda: f"readiness:\n{self.process.log}")
        return self

    def connect(self, source=None):
        """The source is another of loopback's addresses to come from."""
        options = {"timeout": 90, "source_address": source and (source, 0)}
        if self.tls:
            context = ssl.create_default_context(cafile=self.ca_file)
            return http.client.HTTPSConnection(self.host, self.port, context=context, **options)
        return http.client.HTTPConnection(self.host, self.port, **options)

    def open(self, method, path, body=None, token=None, headers=None, source=None):
        connection = self.connect(source)
        self.lab.cleanups.append(connection.close)
        headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
        connection.request(method, path, body if isinstance(body, bytes | None) else json.dumps(body), headers)
        return connection, connection.getresponse()

    def http(self, *arguments, **options):
        connection, response = self.open(*arguments, **options)
        try:
            return Reply(response)
        finally:
            connection.close()


class Server(Role):
    run_defaults = {}

    @property
    def admin_token(self):
        return (self.data / "admin.token").read_text().strip()

    def environment(self, token=None):
        trust = {"VARROACTL_CA_FILE": str(self.ca_file)} if self.tls else {}
        return {"VARROACTL_SERVER": self.url, "VARROACTL_API_KEY": token or self.admin_token, **trust}

    def ctl(self, *words, token=None, env=None, **options):
        return self.lab.run(VARROACTL, *words, env={**self.environment(token), **(env or {})}, **options)

    def ctl_in_background(self, *words, token=None, env=None):
        return self.lab.start(VARROACTL, *words, env={**self.environment(token), **(env or {})})

    def api(self, method, path, body=None, token=None, status=200, **options):
        reply = self.http(method, path, body, token or self.admin_token, **options)
        assert reply.status == status, f"{method} {path}: {reply.status} {reply.body}"
        return reply.json

    def get(self, *words, **options):
        return json.loads(self.ctl("get", *words, "-o", "json", **options).stdout)

    def secrets(self, token=None):
        """Without the one that each team has for its webhook."""
        return self.api("GET", "/api/v1/secrets?fieldSelector=metadata.name!%3Dvarroa-webhook", token=token)["items"]

    def apply(self, *manifests, **options):
        return self.ctl("apply", "-f", "-", stdin="\n---\n".join(json.dumps(each) for each in manifests), **options)

    def token(self, role, **scope):
        return self.api("POST", "/api/v1/tokens", {"role": role, **scope}, status=201)["token"]

    def start_role(self, role, *flags, cell=None, **options):
        """Starts one role in a process of its own."""
        token_file = self.lab.new_file("token", self.token(role, cell=cell) + "\n")
        flags += ("--cell", cell) if cell else ()
        flags += ("--ca-file", self.ca_file) if self.tls else ()
        return Role(self.lab, "--role", role, "--server", self.url, "--token-file", token_file, *flags, **options)

    def runner(self, name):
        return self.api("GET", f"{RUNNERS}/{name}")

    def wait_for_ready(self, path, reason, saying):
        """Returns the object's status once its Ready condition has this reason, and text in its message."""

        def status_if_so():
            status = self.api("GET", path)["status"]
            ready = status["conditions"][0]
            return ready["reason"] == reason and saying in ready["message"] and status

        return wait_for(status_if_so, lambda: f"{reason} {saying!r}: {self.api('GET', path)['status']}")

    def wait_for_runner(self, name, reason="Connected", saying=""):
        return self.wait_for_ready(f"{RUNNERS}/{name}", reason, saying)

    def register(self, name, *flags, team="payments", root=None):
        root = root or self.lab.new_path(name)
        return self.ctl("runner", "register", name, "--tenant", team, "--remote-fs", root, *flags)

    def launch_command(self, name, program=VARROA_AGENT):
        return [*program, *shlex.split(self.ctl("runner", "command", name).stdout)[2:]]

    def start_agent(self, name, url=None, env=None, program=VARROA_AGENT):
        """Runs the printed command, through another address if one is given."""
        argv = self.launch_command(name, program)
        return self.lab.start(*(word.replace(self.url, url or self.url) for word in argv), env=env)

    def add_inbound_runner(self, name, *flags, url=None, env=None, program=VARROA_AGENT, **options):
        self.register(name, *flags, **options)
        agent = self.start_agent(name, url, env, program)
        self.wait_for_runner(name)
        return agent

    def set_login(self, sshd, key=None, passphrase=None, team="payments"):
        extra = ["--from-literal", f"passphrase={passphrase}"] if passphrase else []
        self.ctl(
            "secret",
            "set",
            "login",
            "--tenant",
            team,
            "--for",
            "runner",
            "--from-literal",
            f"username={sshd.user}",
            "--from-file",
            f"privateKey={key or sshd.client_key}",
            *extra,
        )

    def register_ssh(self, name, port, *flags, host="127.0.0.1", **options):
        return self.register(
            name, "--launcher", "ssh", "--host", host, "--port", port, "--credential", "login", *flags, **options
        )

    def add_ssh_runner(self, name, sshd, *flags, port=None, team="payments", **options):
        self.set_login(sshd, team=team)
        self.register_ssh(name, port or sshd.port, *flags, team=team, **options)
        self.wait_for_runner(name)

    def add_cloud(self, name, *flags, teams="payments"):
        self.ctl("cloud", "create", name, "--teams", teams, *flags)
        self.wait_for_cloud(name)

    def wait_for_cloud(self, name, reason="Connected", saying=""):
        return self.wait_for_ready(f"{CLOUDS}/{name}", reason, saying)

    def follow(self, *words, team="payments", **options):
        """Runs "varroactl run --follow", and adds the finished run to what it returns."""
        defaults = [word for field, value in self.run_defaults.items() for word in (f"--{field}", value)]
        done = self.ctl("run", "--tenant", team, "--follow", *defaults, *words, **options)
        done.id = re.search(r"^Run (\w+)", done.stderr, re.M)[1]
        done.run = self.run_state(done.id)
        return done

    def submit(self, script, team="payments", **fields):
        request = {"tenant": team, "command": ["sh", "-c", script], **self.run_defaults, **fields}
        return self.api("POST", "/api/v1/runs", request, status=201)["id"]

    def run_state(self, run):
        return self.api("GET", f"/api/v1/runs/{run}")

    def finish(self, run):
        finished = self.api("GET", f"/api/v1/runs/{run}?wait=80s")
        assert finished["state"] == "FINISHED", finished
        return finished

    def log(self, run):
        return self.http("GET", f"/api/v1/runs/{run}/log", token=self.admin_token).body

    def wait_for_output(self, run, text):
        wait_for(lambda: text in self.log(run), lambda: f"{text!r} from {self.run_state(run)}")
        return self.log(run)

    def build(self, script, **options):
        """Runs a script that must succeed, and returns its log."""
        run = self.submit(script, **options)
        finished = self.finish(run)
        assert finished["result"] == "SUCCESS", (finished, self.log(run))
        return self.log(run)

    def why(self, run):
        return self.api("GET", f"/api/v1/runs/{run}/why")


class Gate:
    """Lets a test decide when a build goes on. A build that is forgotten gives up after two minutes."""

    def __init__(self, lab):
        self.path = lab.new_path("gate")
        self.wait = (
            f"i=0; while [ ! -e {shlex.quote(str(self.path))} ] && [ $i -lt 1200 ]; " "do sleep 0.1; i=$((i + 1)); done"
        )
        lab.cleanups.append(self.open)

    def open(self):
        self.path.touch()
