"""The Helm chart on the real cluster, and the Varroa that it brings up."""
import base64
import contextlib
import json
import os
import shutil

from .cluster import CHART, NODE_ADDRESSES, PROGRAMS, Namespace, resource
from .lab import REPOSITORY, SYSTEM_PATH, wait_for
from .server import Server

IMAGE = "localhost/varroa-in-pods:1"


class System(Namespace):
    """varroa-system, which other tests share, and the programs that install in it."""

    def __init__(self, lab):
        self.name = None
        super(Namespace, self).__init__(lab)
        self.name = "varroa-system"
        self.environment = {
            "PATH": f"{PROGRAMS}:{SYSTEM_PATH}",
            "KUBECONFIG": str(self.directory / "kubeconfig"),
            "CONTAINERD_ADDRESS": str(self.directory / "containerd.sock"),
        }

    def argv(self):
        return [*super().argv(), "--cache-dir", self.lab.directory / "kubectl"]

    def forget_kinds(self):
        """kubectl remembers for hours that "runners" were GitLab's."""
        shutil.rmtree(self.lab.directory / "kubectl")

    def run(self, *argv, env=None, **options):
        return self.lab.run(*argv, env={**self.environment, **(env or {})}, **options)

    def helm(self, *words, **options):
        return self.run("helm", "-n", self.name, *words, **options)

    def installer(self, *words, **options):
        return self.run(REPOSITORY / "deploy/install.sh", "--kubernetes", *words, **options)

    def secret(self, name, key):
        return base64.b64decode(json.loads(self.kubectl("get", "secret", name, "-o", "json"))["data"][key]).decode()

    def pods(self, role=None):
        selector = "app.kubernetes.io/name=varroa" + (f",app.kubernetes.io/component={role}" if role else "")
        return [pod for pod in self.get("pods", "-l", selector) if "deletionTimestamp" not in pod["metadata"]]

    def offer_volume(self):
        """For the operator's claim, since this cluster has no provisioner."""
        directory = self.lab.new_directory("ledger")
        directory.chmod(0o777)
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "20Gi"},
            "hostPath": {"path": str(directory)},
            "claimRef": {"namespace": self.name, "name": "varroa-operator"},
        }
        self.apply(resource("PersistentVolume", "ledger", spec=spec))

    def remove_definitions(self):
        self.kubectl("delete", "--ignore-not-found", "-f", CHART / "files/crds.yaml")

    def account(self):
        """All that a failure's report needs."""
        logs = "logs -l app.kubernetes.io/name=varroa --prefix --tail 40"
        asks = ["get pods,pvc -o wide", "get events --field-selector type=Warning", logs]
        return "\n".join(self.attempt(*ask.split()).stdout[-12000:] for ask in asks)


def save_image(lab, docker, package):
    """Builds the shipped Dockerfile, and returns a directory with the image's archive."""
    checkout, archives = lab.new_directory("checkout"), lab.new_directory("archives")
    shutil.copytree(REPOSITORY / "deploy", checkout / "deploy")
    shutil.copy(package, checkout / "varroa.deb")
    base = "localhost/debian-for-pods:1"
    docker.cli("import", os.environ["VARROA_DEBIAN"], base)
    recipe = ["-f", checkout / "deploy/Dockerfile", "--build-arg", f"BASE={base}", "--build-arg", "PACKAGE=varroa.deb"]
    docker.cli("build", "--network", "none", *recipe, "-t", IMAGE, checkout, env={"DOCKER_BUILDKIT": "0"})
    docker.cli("save", "-o", archives / "varroa.tar", IMAGE)
    return archives


class Installed(Server):
    """The operator's node port, as a user outside the cluster reaches it."""

    def __init__(self, system):
        self.lab, self.tls, self.host, self.port = system.lab, True, NODE_ADDRESSES[0], 30420
        self.url = f"https://{self.host}:{self.port}"
        self.ca_file = self.lab.new_file("ca.crt", system.secret("varroa-operator-ca", "ca.crt"))
        self.given_token = system.secret("varroa-tokens", "admin")

    @property
    def admin_token(self):
        return self.given_token

    def wait_until_reached(self):
        """kube-proxy learns of a new pod a moment after Helm does."""

        def answers():
            with contextlib.suppress(OSError):
                return self.http("GET", "/readyz").status == 200

        wait_for(answers, "the node port", pause=0.3)
