"""The Kubernetes that tests/cluster starts for the first test that needs it, and a namespace in it for each test."""
import base64
import contextlib
import fcntl
import http.client
import json
import secrets
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from pathlib import Path

from . import engines
from .gitlab import API_VERSION as GITLAB_VERSION
from .lab import REPOSITORY, VARROA, free_port, wait_for
from .peers import program
from .server import Reply, manifest

PROGRAMS = Path("/var/cache/varroa/k8s/bin")
KUBECTL = PROGRAMS / "kubectl"
HELM = PROGRAMS / "helm"
CHART = REPOSITORY / "deploy/helm/varroa"
MANIFESTS = REPOSITORY / "deploy/kubernetes"
API_PORT = 6443
NODE_ADDRESSES = ("10.244.0.1", "fd00:244::1")
HELPER = "varroa-helper:local"
# The node has a taint, so that a test can meet one without tainting it for the others.
TOLERATIONS = [{"key": "tests", "operator": "Exists"}]


def resource(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


class Cluster:
    def __init__(self, lab):
        self.lab = lab
        self.directory = engines.DIRECTORY / "cluster"
        with open(engines.DIRECTORY / "cluster.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.directory.exists():
                self.start()
        self.token = (self.directory / "cell.token").read_text()

    def start(self):
        # Tests share it, and a process whose home is a test's ends with that test.
        shared = str(engines.DIRECTORY)
        self.lab.run(REPOSITORY / "tests/cluster", env={"VARROA_ENGINES": shared, "HOME": shared})
        pause = Path(program("catatonit")).read_bytes()
        self.load("localhost/pause:1", files={"pause": pause}, Cmd=["/pause", "-P"])
        self.load(engines.TOOLS, programs=[program("make")])
        self.load(f"docker.io/library/{HELPER}", programs=[program("nft")])
        self.kubectl("apply", "-f", MANIFESTS / "cell.yaml")

        def is_ready():
            nodes = self.get("nodes")
            return nodes and [taint["key"] for taint in nodes[0]["spec"]["taints"]] == ["tests"]

        wait_for(is_ready, lambda: f"the node:\n{(self.directory / 'kubelet.log').read_text()[-3000:]}", 120)
        token = self.kubectl("create", "token", "varroa-cell", "-n", "varroa-system", "--duration", "24h")
        (self.directory / "cell.token").write_text(token)

    def serve_services(self):
        """Runs kube-proxy and CoreDNS until this test ends. The zeros leave the machine's own settings alone."""
        kubeconfig = self.directory / "kubeconfig"
        flags = """--hostname-override=test-node --proxy-mode=iptables --masquerade-all
            --iptables-localhost-nodeports=false --healthz-bind-address= --metrics-bind-address= --oom-score-adj=0
            --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0"""
        self.lab.start(PROGRAMS / "kube-proxy", "--kubeconfig", kubeconfig, *flags.split())
        zone = f"kubernetes cluster.local {{\n kubeconfig {kubeconfig} test\n }}"
        corefile = self.lab.new_file("Corefile", f". {{\n bind {NODE_ADDRESSES[0]}\n {zone}\n}}\n")
        self.lab.start(PROGRAMS / "coredns", "-conf", corefile).wait_for_log("CoreDNS-")

    def argv(self):
        return [KUBECTL, "--kubeconfig", self.directory / "kubeconfig", "--cache-dir", self.directory / "cache"]

    def kubectl(self, *words, **options):
        return self.lab.run(*self.argv(), *words, **options).stdout.strip()

    def attempt(self, *words):
        return subprocess.run([*self.argv(), *words], capture_output=True, text=True, timeout=60)

    def get(self, *words):
        return json.loads(self.kubectl("get", "-o", "json", *words))["items"]

    def apply(self, *resources):
        self.kubectl("apply", "-f", "-", stdin="\n".join(json.dumps(each) for each in resources))

    def http(self, method, path, body=None, headers=None):
        """As an admin, for a fraction of what kubectl costs."""
        context = ssl.create_default_context(cafile=self.directory / "ca.crt")
        context.load_cert_chain(self.directory / "tls.crt", self.directory / "tls.key")
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection = http.client.HTTPSConnection("127.0.0.1", API_PORT, timeout=90, context=context)
        with contextlib.closing(connection):
            connection.request(method, path, body and json.dumps(body), {"Content-Type": kind, **(headers or {})})
            return Reply(connection.getresponse())

    def api(self, method, path, body=None):
        reply = self.http(method, path, body)
        assert reply.status < 300, f"{method} {path}: {reply.status} {reply.body}"
        return reply.json

    def install_crds(self):
        """Those of this build, GitLab's too. Any test may leave them installed."""
        definitions = self.lab.run(VARROA, "crds", "--gitlab").stdout

        def are_served():
            groups = [self.http("GET", f"/apis/{version}") for version in ("varroa.dev/v1alpha1", GITLAB_VERSION)]
            names = [each["name"] for group in groups if group.status == 200 for each in group.json["resources"]]
            return sum("/" not in name for name in names) == definitions.count("kind: CustomResourceDefinition")

        if not are_served():
            self.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=definitions)
            wait_for(are_served, "the definitions to be served")

    def import_image(self, archive):
        self.lab.run("ctr", "-a", self.directory / "containerd.sock", "-n", "k8s.io", "images", "import", archive)

    def load(self, name=None, **options):
        name, archive = engines.new_image(self.lab, name, **options)
        self.import_image(archive)
        return name

    def kubeconfig(self, user=None, port=API_PORT, **cluster):
        """By default, that of the cell's account, which has the shipped Role and nothing more."""
        authority = base64.b64encode((self.directory / "ca.crt").read_bytes()).decode()
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority-data": authority, **cluster}
        return json.dumps(
            {
                "clusters": [{"name": "test", "cluster": cluster}],
                "users": [{"name": "cell", "user": user or {"token": self.token}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "cell"}}],
                "current-context": "test",
            }
        )


class Namespace(Cluster):
    def __init__(self, lab, name=None):
        self.name = None
        super().__init__(lab)
        self.name = name or f"builds-{secrets.token_hex(4)}"
        self.api("POST", "/api/v1/namespaces", resource("Namespace", self.name))
        self.kubectl("apply", "-f", MANIFESTS / "builds.yaml")
        lab.cleanups.append(lambda: self.kubectl("delete", "jobs", "--all", "--wait=false"))

    def argv(self):
        return super().argv() + (["-n", self.name] if self.name else [])

    def cloud(self, name="pods", teams=("payments",), spec=None, **settings):
        settings = {
            "namespace": self.name,
            "kubeconfigSecretRef": f"{name}-kubeconfig",
            "workloadServiceAccount": "varroa-workload",
            "tolerations": TOLERATIONS,
            "defaultResources": {"cpu": "50m", "memory": "128Mi", "ephemeralStorage": "256Mi"},
            **settings,
        }
        spec = {"teams": teams, "defaultImage": engines.TOOLS, "kubernetes": settings, **(spec or {})}
        return manifest("Cloud", name, spec=spec)

    def serve(self, server, name="pods", kubeconfig=None, until="Connected", **options):
        """Makes or changes a Cloud that puts its pods here, and returns its status."""
        data = {"kubeconfig": kubeconfig or self.kubeconfig()}
        server.apply(
            manifest("Secret", f"{name}-kubeconfig", "varroa-system", stringData=data), self.cloud(name, **options)
        )
        return server.wait_for_cloud(name, until)

    def of_run(self, run, group, plural):
        return self.api("GET", f"{group}/namespaces/{self.name}/{plural}?labelSelector=varroa.dev/run%3D{run}")["items"]

    def pods_of(self, run):
        return self.of_run(run, "/api/v1", "pods")

    def leftovers(self, run):
        return [each["metadata"]["name"] for each in self.of_run(run, "/apis/batch/v1", "jobs") + self.pods_of(run)]

    def shell(self, run, script, container="builder"):
        """If the pod is gone, it says nothing."""
        return self.attempt(
            "exec", "--pod-running-timeout=1ms", f"job/varroa-{run}", "-c", container, "--", "sh", "-c", script
        ).stdout

    def try_a_pod(self):
        """What admission has against one."""
        return self.attempt("run", "trial", "--image", engines.TOOLS, "--dry-run=server").stderr

    def add_volume(self, claim, mode="ReadWriteMany", **volume):
        """Binds a claim to a new directory of the node, and returns that."""
        directory, name = self.lab.new_directory("volume"), f"{self.name}-{claim}"
        directory.chmod(0o777)
        shared = {"accessModes": [mode], "storageClassName": ""}
        volume = {**shared, "capacity": {"storage": "1Gi"}, "hostPath": {"path": str(directory)}, **volume}
        claim_spec = {**shared, "volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
        self.apply(
            resource("PersistentVolume", name, spec=volume), resource("PersistentVolumeClaim", claim, spec=claim_spec)
        )
        self.kubectl("wait", f"pvc/{claim}", "--for", "jsonpath={.status.phase}=Bound", "--timeout", "60s")
        return directory


class Meddler:
    """A relay in front of the API. meddle() gets each request's head, and returns a new one, or a whole answer."""

    def __init__(self, lab, cluster, meddle):
        self.heads = []
        context = ssl.create_default_context(cafile=cluster.directory / "ca.crt")
        relay = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                received = b""
                while b"\r\n\r\n" not in received and (more := self.request.recv(65536)):
                    received += more
                head, _, body = received.partition(b"\r\n\r\n")
                relay.heads.append(head.decode())
                head = meddle(head.decode())
                if head.startswith("HTTP/"):
                    head, _, body = head.partition("\r\n\r\n")
                    return self.request.sendall(f"{head}\r\nConnection: close\r\n\r\n{body}".encode())
                head += "" if "Upgrade" in head else "\r\nConnection: close"
                plain = socket.create_connection(("127.0.0.1", API_PORT))
                with context.wrap_socket(plain, server_hostname="127.0.0.1") as api, contextlib.suppress(OSError):
                    api.sendall(f"{head}\r\n\r\n".encode() + body)
                    carry(self.request, api)

        server = socketserver.ThreadingTCPServer(("127.0.0.1", free_port()), Handler)
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        lab.cleanups.append(server.shutdown)
        self.kubeconfig = cluster.kubeconfig(server=f"http://127.0.0.1:{server.server_address[1]}")


def carry(plain, secure):
    while True:
        for source in [secure] if secure.pending() else select.select([plain, secure], [], [])[0]:
            secure.setblocking(False)  # a session ticket makes it readable, with nothing to read
            try:
                data = source.recv(65536)
            except ssl.SSLWantReadError:
                continue
            secure.setblocking(True)
            if not data:
                return
            (plain if source is secure else secure).sendall(data)
