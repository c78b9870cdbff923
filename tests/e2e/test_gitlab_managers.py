"""GitLab runners' managers on a real cluster and on real engines. The image is a stand-in for gitlab-runner's."""
import json
import secrets
import signal
import tomllib
from pathlib import Path

import pytest

from harness.cluster import MANIFESTS, resource
from harness.engines import TOOLS
from harness.gitlab import VERIFY, Applied, own
from harness.lab import wait_for
from harness.peers import Cable
from harness.server import CLOUDS, manifest

# Like the real one, it listens on 9090 and takes SIGQUIT as the order to finish its jobs. /tmp/job is one.
MANAGER = """#!/bin/sh
trap 'touch /tmp/draining; while [ -e /tmp/job ]; do sleep 0.1; done; exit 0' QUIT
httpd -p 9090
while :; do sleep 1 & wait $!; done
"""
IMAGE = {"files": {"manager": MANAGER.encode()}, "Entrypoint": ["/manager"], "StopSignal": "SIGQUIT"}
FILES = "/etc/gitlab-runner"


@pytest.fixture
def server(serve):
    return serve("--heartbeat", "1s")


def test_a_deployment_is_made_rolled_and_removed(server, gitlab, pods):
    def shell(pod, script):
        return pods.attempt("exec", pod, "--", "sh", "-c", script).stdout

    def names():
        return [pod["metadata"]["name"] for pod in pods.get("pods")]

    def everything():
        return pods.kubectl(
            "get", "deploy,pods,sa,secrets,rolebindings", "-o", "name", "-l", "varroa.dev/service"
        ).split()

    def may(*words):
        return (
            pods.attempt("auth", "can-i", *words, "--as", f"system:serviceaccount:{pods.name}:{name}").stdout == "yes\n"
        )

    pods.serve(server, spec={"gitlab": {"managerImage": pods.load(**IMAGE)}})
    amounts = {"requests": {"cpu": "10m"}, "limits": {"memory": "64Mi"}}
    runner = Applied(server, gitlab.manifest(runner_resources=amounts, runner_env=[{"name": "TZ", "value": "UTC"}]))
    runner.wait("RBACFailed", "must apply deploy/kubernetes/gitlab.yaml")
    pods.kubectl("apply", "-f", MANIFESTS / "gitlab.yaml")
    assert runner.wait()["cloud"] == "pods"

    (deployment,), (first,) = pods.get("deployments"), names()
    name = deployment["metadata"]["name"]
    assert name.startswith("gitlab-runner-ci-") and gitlab.tokens[0] not in json.dumps(deployment)
    assert shell(first, f"cat {FILES}/config.toml {FILES}/ca.crt") == runner.files["config.toml"] + gitlab.ca
    assert shell(first, "echo $TZ; grep CapEff /proc/1/status").split() == ["UTC", "CapEff:", "0" * 16]
    assert shell(first, "cat /var/run/secrets/kubernetes.io/serviceaccount/namespace") == pods.name
    assert may("create", "pods") and may("create", "pods", "--subresource", "exec")
    assert not may("create", "rolebindings") and not may("create", "pods", "-n", "default")

    server.restart(signal.SIGKILL)
    runner.wait()
    wait_for(lambda: gitlab.made(VERIFY), "a check")
    assert gitlab.made(VERIFY)[0][0]["system_id"] == shell(first, f"cat {FILES}/.runner_system_id")
    pods.kubectl("delete", "secret", name)
    wait_for(lambda: f"secret/{name}" in everything(), "its Secret's return")
    assert pods.get("deployments")[0]["metadata"]["generation"] == 1

    runner.change(concurrent=2)
    runner.wait()
    (second,) = set(names()) - {first}
    assert tomllib.loads(shell(second, f"touch /tmp/job; cat {FILES}/config.toml"))["concurrent"] == 2

    runner.delete()
    wait_for(lambda: "draining" in shell(second, "ls /tmp"), "SIGQUIT")
    assert may("delete", "pods") and not gitlab.runners
    shell(second, "rm /tmp/job")
    wait_for(lambda: not everything(), lambda: f"the removal of {everything()}")


def test_what_holds_up_a_deployment_is_told(server, gitlab, pods):
    namespace = pods.name
    server.ctl("patch", "team", "payments", "-p", json.dumps({"spec": {"namespaces": ["team-payments", namespace]}}))
    pods.kubectl("apply", "-f", MANIFESTS / "gitlab.yaml")
    pods.apply(resource("Secret", "gitlab-runner-ci", stringData={"a": "b"}))
    pods.serve(
        server, imagePullPolicy="Never", spec={"gitlab": {"managerImage": f"localhost/{secrets.token_hex(6)}:1"}}
    )
    runner = Applied(server, gitlab.manifest(namespace=namespace, authentication=own(), runner_resources={}))
    runner.wait("ConfigSecretFailed", "is not Varroa's")
    assert pods.get("secrets")[0]["data"] == {"a": "Yg=="}
    pods.kubectl("delete", "secret", "gitlab-runner-ci")
    runner.wait("DeploymentFailed", "ErrImageNeverPull")
    server.ctl("cloud", "pause", "pods")
    runner.wait("CloudPaused")
    wait_for(lambda: pods.get("deployments")[0]["spec"]["replicas"] == 0, "its pause")
    server.api("DELETE", f"{CLOUDS}/pods")
    wait_for(lambda: not pods.get("deployments"), "its removal")


def test_a_container_is_made_replaced_and_removed(server, gitlab, engine):
    def containers():
        return engine.cli("ps", "-aq", "--filter", f"label=varroa.dev/service={uid}").split()

    def shell(container, script):
        return engine.cli("exec", container, "sh", "-c", script)

    server.add_cloud("shared", "--docker-host", engine.host, "--max-memory", "128Mi")
    runner = Applied(server, gitlab.manifest(runner_image=engine.load(**IMAGE, Volumes={FILES: {}})))
    uid = server.api("GET", runner.path)["metadata"]["uid"]
    assert runner.wait()["cloud"] == "shared"
    (first,) = containers()
    assert shell(first, f"cat {FILES}/config.toml {FILES}/ca.crt") == (runner.files["config.toml"] + gitlab.ca).strip()
    assert shell(first, f"stat -c %a {FILES}/config.toml; touch /tmp/job") == "600"
    described = json.loads(engine.cli("inspect", first))[0]
    assert described["HostConfig"]["Memory"] == 128 << 20 and gitlab.tokens[0] not in json.dumps(described)
    assert [mount["Destination"] for mount in described["Mounts"]] == [FILES]
    assert [name[:16] for name in described["NetworkSettings"]["Networks"]] == ["varroa-payments-"]

    server.restart(signal.SIGKILL)
    runner.wait()
    assert containers() == [first] and shell(first, "ls /tmp") == "job"

    socket = {"engineSocket": str(engine.socket), "trustedImages": [runner.manifest["spec"]["runner_image"]]}
    server.api("PATCH", f"{CLOUDS}/shared", {"spec": {"gitlab": socket}})
    runner.wait()
    (second,) = set(containers()) - {first}
    assert 'executor = "docker"' in shell(second, f"test -S /var/run/docker.sock && cat {FILES}/config.toml")
    scratch = Path(f"/proc/{described['State']['Pid']}/root/tmp")  # Podman allows no exec while it stops one
    wait_for((scratch / "draining").exists, "SIGQUIT")
    (scratch / "job").unlink()
    wait_for(lambda: containers() == [second], "the first one's removal")

    runner.delete()
    wait_for(lambda: not containers() and not gitlab.runners, "its removal")


def test_nothing_stays_behind_when_a_team_leaves_a_dead_cell_or_its_cloud_moves(lab, serve, gitlab, docker):
    def containers():
        return docker.cli("ps", "-aq", "--filter", f"label=varroa.dev/service={uid}").split()

    server = serve("--role", "operator", "--heartbeat", "1s")
    server.apply(manifest("Cell", "second", "varroa-system", spec={}))
    old, _ = (server.start_role("cell", cell=name) for name in ("default", "second"))
    server.add_cloud("shared", "--docker-host", docker.host)
    runner = Applied(server, gitlab.manifest(authentication=own(), runner_image=docker.load(**IMAGE)))
    uid = server.api("GET", runner.path)["metadata"]["uid"]
    run = server.submit("echo up; sleep 120", image=TOOLS)
    runner.wait()
    server.wait_for_output(run, b"up")
    (first,) = containers()

    old.process.stop(signal.SIGKILL)
    server.ctl("team", "move", "payments", "--cell", "second")
    runner.wait()
    wait_for(lambda: first not in containers() and not docker.containers_of(run), "the removal of the old cell's")
    assert len(containers()) == 1

    elsewhere = Cable(lab, str(docker.socket))
    elsewhere.plugged = False
    server.api("PATCH", f"{CLOUDS}/shared", {"spec": {"docker": {"host": f"tcp://127.0.0.1:{elsewhere.port}"}}})
    wait_for(lambda: not containers(), "the manager's removal from the engine that the cloud left")


def test_what_holds_up_a_container_is_told(server, gitlab, docker):
    def containers():
        return docker.cli("ps", "-aq", "--filter", f"label=varroa.dev/service={uid}").split()

    server.add_cloud("shared", "--docker-host", docker.host)
    server.api("PATCH", f"{CLOUDS}/shared", {"spec": {"docker": {"pullPolicy": "Never"}}})
    runner = Applied(server, gitlab.manifest(authentication=own()))
    uid = server.api("GET", runner.path)["metadata"]["uid"]
    runner.wait("DeploymentFailed", "no image gitlab/gitlab-runner:alpine-v19.3.0")
    runner.change(runner_image=docker.load(Cmd=["false"]))
    runner.wait("DeploymentFailed", "keeps stopping")
    runner.change(runner_image=docker.load(**IMAGE, User="builder"))
    runner.wait()
    server.ctl("cloud", "pause", "shared")
    wait_for(lambda: not containers(), "its pause")
    server.ctl("cloud", "resume", "shared")
    runner.wait()
    assert "glrt-canary-own" in docker.cli("exec", *containers(), "cat", f"{FILES}/config.toml")
    server.ctl("delete", "team", "payments")
    wait_for(lambda: not containers(), "its removal")
