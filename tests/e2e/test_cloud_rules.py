"""Clouds as the operator sees them. No engine answers here."""
import shutil

from harness.git import GitServer, new_certificate
from harness.lab import free_port
from harness.server import CLOUDS, manifest

NOWHERE = {"host": "unix:///nonexistent/docker.sock"}


def cloud(name="shared", **spec):
    return manifest("Cloud", name, spec={"teams": ["payments"], "docker": NOWHERE, **spec})


def test_bad_clouds_are_refused(server):
    for spec, message in [
        ({"docker": {}}, "exactly one of host and runner"),
        ({"docker": {**NOWHERE, "runner": "box"}}, "exactly one of host and runner"),
        ({"docker": {"host": "ssh://me@there"}}, "register the machine as a runner"),
        ({"docker": {"host": "tcp://192.0.2.1:2375"}}, "tlsSecretRef: is required"),
        ({"docker": {"runner": "box"}, "teams": ["payments", "search"]}, "for the runner's team only"),
        ({"docker": {**NOWHERE, "architecture": "x86_64"}}, "must be amd64"),
        ({"limits": {"memory": 512}}, "counts bytes"),
        ({"limits": {"memory": "2Gi", "memorySwap": "1Gi"}}, "memory and swap together"),
        ({"limits": {"networks": ["host"]}}, "the host's own sockets"),
        ({"defaultImage": "Debian"}, "lower case"),
    ]:
        assert message in server.apply(cloud(**spec), code=1).stderr, spec
    server.apply(cloud(limits={"cpu": 1.5, "memory": "4g"}))
    assert server.get("cloud", "shared")["spec"]["limits"]["cpu"] == "1.5"


def test_why_follows_the_cause(server):
    def waits_because(run, code, text):
        why = server.why(run)
        assert why["code"] == code and text in f"{why['message']} {why['nextStep']}", why

    server.add_inbound_runner("box")
    imaged, limited = server.submit("true", image="debian"), server.submit("true", memory="1Gi")
    server.apply(cloud("theirs", teams=["search"], labels=["secret-label"]))
    waits_because(imaged, "NoCloud", "cloud create NAME --teams payments")
    server.apply(cloud(labels=["big"]))
    server.wait_for_cloud("shared", "Offline", "No such file")
    waits_because(imaged, "Offline", "/nonexistent/docker.sock")
    waits_because(limited, "NoCloud", "add --image")
    waits_because(
        server.submit("true", image="debian", label="payments-bog"), "NoMatch", "(payments-big, payments-cloud)"
    )
    server.ctl("cloud", "pause", "shared")
    waits_because(imaged, "Paused", "varroactl cloud resume shared")

    token = server.token("admin", tenant="payments")
    assert [item["metadata"]["name"] for item in server.get("clouds", token=token)["items"]] == ["shared"]
    server.api("GET", f"{CLOUDS}/theirs/statistics", token=token, status=404)


def test_a_runners_engine_is_for_its_own_team_and_says_what_is_missing(lab, server):
    tools = lab.new_directory("bin")
    for name in "sh cat chmod grep mkdir rm sleep tail wc uname".split():
        (tools / name).symlink_to(f"/bin/{name}")
    server.add_inbound_runner("box", env={"PATH": str(tools)})
    server.apply(cloud("stolen", teams=["search"], docker={"runner": "box"}), cloud("own", docker={"runner": "box"}))
    server.wait_for_cloud("stolen", "RunnerNotFound")
    server.wait_for_cloud("own", "Offline", "neither docker nor podman")
    server.ctl("runner", "delete", "box")
    server.wait_for_cloud("own", "RunnerNotFound")


def test_bad_requests_make_no_run(server):
    for fields, message in [
        ({"image": "a b"}, "image: must be an image's name"),
        ({"cpu": "fast"}, "cpu: must be from"),
        ({"memorySwap": "1Gi"}, "give a memory"),
        ({"network": "container:other"}, "network: must be"),
        ({"image": "a", "imageCredential": "absent"}, 'no Secret "absent"'),
        ({"results": ["../*.xml"]}, "inside the workspace"),
        ({"artifacts": ["/etc/passwd"]}, "inside the workspace"),
        ({"repositories": [{"url": "http://a/b", "directory": "../x"}]}, "repositories[0].directory"),
        ({"repositories": [{"url": "http://a/b"}, {"url": "http://a/c"}]}, "one directory"),
    ]:
        request = {"tenant": "payments", "command": ["true"], **fields}
        assert message in server.api("POST", "/api/v1/runs", request, status=422)["message"]
    assert "--image" in server.ctl("run", "--tenant", "payments", "--image", "", "--", "true", code=2).stderr
    assert server.api("GET", "/api/v1/runs") == {"items": []}


def test_cloud_create_names_an_unknown_team(server):
    refused = server.ctl("cloud", "create", "c", "--teams", "payments,serch", "--docker-host", NOWHERE["host"], code=1)
    assert 'no team "serch"; did you mean "search"?' in refused.stderr
    assert server.get("clouds")["items"] == []


def test_cloud_create_suggests_tls_to_an_engine_that_wants_it(lab, server):
    engine = GitServer(lab)
    engine.intercept = lambda *_: (400, [], b"Client sent an HTTP request to an HTTPS server.\n")
    made = server.ctl("cloud", "create", "c", "--teams", "payments", "--docker-host", f"tcp://127.0.0.1:{engine.port}")
    assert "--tls-dir DIR" in made.stderr
    assert "Secret" not in server.ctl("cloud", "delete", "c").stderr


def test_cloud_delete_names_the_secret_that_stays(lab, server):
    directory = lab.new_directory("tls")
    for source, name in zip(new_certificate(lab, "IP:127.0.0.1"), ("ca.pem", "cert.pem", "key.pem")):
        shutil.copy(source, directory / name)
    host = f"tcp://127.0.0.1:{free_port()}"
    server.ctl("cloud", "create", "c", "--teams", "payments", "--docker-host", host, "--tls-dir", directory)
    command = server.ctl("cloud", "delete", "c").stderr.partition("varroactl ")[2].split()
    assert command == ["delete", "secret", "c-docker-tls", "-n", "varroa-system"]
    server.ctl(*command)


def test_a_kubernetes_cloud_has_defaults_and_rules(lab, server):
    def pods(limits=None, **settings):
        return cloud(docker=None, limits=limits, kubernetes={"kubeconfigSecretRef": "access", **settings})

    claim, template = {"claimName": "cache", "mountPath": "/cache"}, {"name": "base", "yaml": "spec: {}"}
    for refused, message in [
        (cloud(kubernetes={}), "exactly one of docker and kubernetes"),
        (cloud(docker=None), "exactly one of docker and kubernetes"),
        (pods({"networks": ["lan"]}), "no named networks"),
        (pods({"memory": "1Gi", "memorySwap": "2Gi"}), "spec.limits.memorySwap"),
        (pods(namespace="a/b"), "spec.kubernetes.namespace"),
        (pods(tolerations=[{"value": "x"}]), "tolerations[0]: needs a key"),
        (pods(volumeClaims=[{**claim, "mountPath": "/varroa/cache"}]), "must lie outside /varroa"),
        (pods(volumeClaims=[claim, claim]), "volumeClaims[1].mountPath"),
        (pods(allowances=[{"teams": ["payments"], "hostPaths": ["/a/../etc"]}]), "absolute path"),
        (pods(podTemplates=[template, template]), "podTemplates[1].name"),
        (pods(podTemplates=[{**template, "yaml": "spec: ["}]), "podTemplates[0].yaml: yaml:"),
        (pods(podTemplates=[{**template, "yaml": "spec: {volume: []}"}]), 'did you mean "volumes"'),
    ]:
        assert message in server.apply(refused, code=1).stderr, message
    for flags, message in [
        (["--kubernetes", "--runner", "box"], "--runner is for Docker"),
        (["--namespace", "builds"], "--namespace needs --kubernetes"),
    ]:
        assert message in server.ctl("cloud", "create", "pods", "--teams", "payments", *flags, code=2).stderr

    server.apply(pods())
    assert server.get("cloud", "shared")["spec"]["kubernetes"] == {
        "kubeconfigSecretRef": "access",
        "helperImage": "varroa-helper:local",
        "imagePullPolicy": "IfNotPresent",
        "podStartTimeoutSeconds": 120,
        "resultCollectionTimeoutSeconds": 60,
        "jobTtlSeconds": 300,
        "activeDeadlineGraceSeconds": 60,
        "orphanCleanupIntervalSeconds": 30,
        "workspaceSizeLimit": "4Gi",
        "defaultResources": {"cpu": "2", "memory": "2Gi", "ephemeralStorage": "4Gi"},
    }
    server.wait_for_cloud("shared", "CredentialMissing")
    for data, reason, saying in [
        ({"config": "x"}, "CredentialMalformed", 'needs the key "kubeconfig"'),
        ({"kubeconfig": "token: [canary"}, "Offline", "the Secret's kubeconfig:"),
        ({"kubeconfig": "current-context: gone"}, "Offline", 'no context "gone"'),
    ]:
        server.apply(manifest("Secret", "access", "varroa-system", stringData=data))
        assert "canary" not in str(server.wait_for_cloud("shared", reason, saying))

    config = lab.new_file(
        "config", "contexts: [{name: a, context: {cluster: a}}]\nclusters: [{name: a, cluster: {proxy-url: x}}]"
    )
    flags = ["--teams", "payments", "--kubernetes", "--kubeconfig", config, "--kube-context", "a"]
    assert 'uses "proxy-url"' in server.ctl("cloud", "create", "pods", *flags).stderr


def test_capacity_shows_a_team_its_own_ceilings(server):
    server.add_inbound_runner("box", "--executors", "3")
    server.register("absent")
    server.apply(cloud(teams=["payments", "search"], paused=True))
    server.ctl("patch", "team", "payments", "-p", '{"spec": {"pipelines": {"maxConcurrentBuilds": 2}}}')
    viewer = server.token("viewer", tenant="payments")
    rows = [line.split()[:6] for line in server.ctl("capacity", token=viewer).stdout.splitlines()[1:]]
    assert rows == [
        ["payments", "runners", "0", "team", "2", "yes"],
        ["payments", "runners", "0", "executors", "3", "-"],
        ["payments", "cloud/shared", "0", "team", "2", "-"],
        ["payments", "cloud/shared", "0", "cloud", "4", "-"],
        ["payments", "cloud/shared", "0", "paused", "0", "yes"],
        ["payments", "cloud/shared", "0", "offline", "0", "yes"],
    ]
    server.ctl("capacity", "search", token=viewer, code=1)
    assert {item["tenant"] for item in server.api("GET", "/api/v1/capacity")["items"]} == {"payments", "search"}
