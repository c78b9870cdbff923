"""The Helm chart, its installer and the laptop's script, on a real cluster."""
import json

import pytest
import yaml

from harness.chart import CHART, System
from harness.lab import REPOSITORY, VARROA

pytestmark = pytest.mark.xdist_group("custom-resources")

LAPTOP = REPOSITORY / "deploy/kubernetes/laptop"


@pytest.fixture
def system(lab, as_root):
    return System(lab)


def test_values_render_what_the_cluster_accepts(lab, system):
    def render(*flags, **options):
        return system.helm("template", "varroa", CHART, "--set", "crds.install=false", *flags, **options)

    def objects(*flags):
        return {
            (each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(render(*flags).stdout) if each
        }

    def dry_run(found):
        text = "\n".join(map(json.dumps, found))
        flags = ["--dry-run=server", "--server-side", "--force-conflicts", "--validate=strict"]
        system.run("kubectl", "apply", *flags, "-f", "-", stdin=text)

    system.helm("lint", "--strict", CHART)
    version = lab.run(VARROA, "version").stdout.split()[1]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version

    # A dry run makes no namespace, so these use ones that exist.
    flags = ["--set", "builds.namespace=default,builds.createNamespace=false,gitlab.enabled=true"]
    shared = objects("-f", CHART / "examples/cluster.yaml", *flags, "--set", "imagePullSecrets={pull},nodeSelector.a=b")
    dry_run(shared.values())
    door = yaml.safe_load(shared["ConfigMap", "varroa-door"]["data"]["server.yaml"])
    assert (door["public-url"], door["proxy-listen"]) == ("https://ci.example", "0.0.0.0:7480")
    shipped = next(yaml.safe_load_all((REPOSITORY / "deploy/kubernetes/builds.yaml").read_text()))
    assert shared["ClusterRole", "varroa-builds"]["rules"] == shipped["rules"]
    assert {"varroa-gitlab-managers", "varroa-gitlab-executor"} <= {name for _, name in shared}

    own = ",".join(f"existingSecrets.{key}=mine" for key in ("tokens", "operatorCa", "doorCa", "webhookCa"))
    flags = ["--set", f"{own},teams.manageNamespaces=false,teams.namespaces={{default}},builds.namespace="]
    flags += ["--set", "expose.type=Gateway,expose.host=ci.example,expose.gateway.parentRefs[0].name=public"]
    fixed = objects(*flags)
    assert fixed == objects(*flags), "with its own Secrets, nothing is random"
    route = fixed.pop(("HTTPRoute", "varroa"))  # this cluster has no Gateway API
    assert [rule["backendRefs"][0]["name"] for rule in route["spec"]["rules"]] == [
        f"varroa-{role}" for role in ("door", "webhook", "operator")
    ]
    dry_run(fixed.values())
    assert "rolebindings" not in json.dumps(fixed["ClusterRole", "varroa-operator"])
    assert "team-binding" not in fixed["ConfigMap", "varroa-operator"]["data"]["server.yaml"]

    for flags, complaint in [
        (["-n", "ci"], "--namespace varroa-system"),
        (["--set", "door.replica=3"], "'replica' not allowed"),
        (["--set", "expose.type=NodePort"], "needs expose.host"),
        (["--set", "builds.namespace=varroa-system"], "Varroa's own Secrets"),
    ]:
        assert complaint in render(*flags, code=1).stderr
    assert "--image-archive-dir" in system.installer(code=1).stderr
    for verb in ("up", "status", "test", "logs", "down"):
        assert "context is test, and this touches only docker-desktop" in system.run(LAPTOP, verb, code=1).stderr
