"""The Runner object: its rules, its status and "runner register"."""
import json
import time

import pytest

from harness.lab import VARROACTL
from harness.server import RUNNERS, manifest, runner_manifest

SSH = {"launcher": "ssh", "host": "127.0.0.1", "credentialRef": "login"}
LABEL = {"varroa.dev/runner-credential": "true"}


def test_every_field_rule(server):
    cases = [
        ({"team": None}, "spec.team: is required"),
        ({"launcher": None}, "spec.launcher: is required"),
        ({"remoteFS": ""}, "spec.remoteFS: is required"),
        ({"numExecutors": 0}, "spec.numExecutors: must be from 1 to 256"),
        ({"numExecutors": "2"}, "spec.numExecutors: must be a whole number"),
        ({"host": "h"}, "spec.host: is forbidden for an inbound runner"),
        ({"port": 22}, "spec.port: is forbidden"),
        ({"credentialRef": "c"}, "spec.credentialRef: is forbidden"),
        ({"javaPath": "java"}, "spec.javaPath: is forbidden"),
        ({**SSH, "host": None}, "spec.host: is required for an ssh runner"),
        ({**SSH, "credentialRef": None}, "spec.credentialRef: is required"),
        ({**SSH, "port": 65536}, "spec.port: must be from 1 to 65535"),
        ({**SSH, "host": "ci@box:22"}, "spec.host: must be a host name or IP address alone"),
        ({"remoteFS": "/home/${USER}"}, 'spec.remoteFS: must not contain "${"'),
        ({**SSH, "host": "${HOST}"}, 'spec.host: must not contain "${"'),
        ({**SSH, "javaPath": "${JAVA_HOME}/java"}, 'spec.javaPath: must not contain "${"'),
        ({"remoteFS": "/a\nb"}, "spec.remoteFS: must be one line"),
        ({"labels": "linux"}, "spec.labels: must be a list"),
        ({"labels": ["ok", "a varroa-tenant-search"]}, "spec.labels[1]: must be one word"),
        ({"team": "varroa", "labels": ["tenant-search"]}, 'spec.labels[0]: would render "varroa-tenant-search"'),
        ({"team": "varroa-tenant"}, "spec.team: would render"),
    ]
    for spec, message in cases:
        refusal = server.api("POST", RUNNERS, runner_manifest("box", **spec), status=422)
        assert message in refusal["message"]
        assert refusal["details"]["causes"][0]["field"] == message.split(":")[0]
    assert server.get("runners")["items"] == []


def test_defaults_status_and_rendered_labels(server):
    windows = {"remoteFS": "C:\\J", "javaPath": "C:\\Program Files\\Java\\bin\\java.exe"}
    server.apply(
        runner_manifest("win", **SSH, **windows, labels=["windows", "varroa-tenant-search"]), runner_manifest("lin")
    )
    ssh, inbound = server.runner("win"), server.runner("lin")
    assert ssh["spec"] == {
        "team": "payments",
        **SSH,
        **windows,
        "labels": ["windows", "varroa-tenant-search"],
        "numExecutors": 1,
        "port": 22,
    }
    assert ssh["status"]["labels"] == [
        "varroa-tenant-payments",
        "payments-runner",
        "payments-windows",
        "payments-varroa-tenant-search",
    ]
    assert "port" not in inbound["spec"] and "token" not in ssh["status"]
    status = inbound["status"]
    assert (status["nodeName"], status["cell"], status["cellNamespace"], status["connected"]) == (
        "payments-lin",
        "default",
        "varroa-system",
        False,
    )
    assert status["token"].replace("_", "").isalnum()


@pytest.mark.parametrize("change", [{"team": "search"}, SSH])
def test_team_and_launcher_are_immutable(server, change):
    server.apply(runner_manifest("box"))
    before = server.runner("box")["spec"]
    assert "is immutable" in server.apply(runner_manifest("box", **change), code=1).stderr
    assert "is immutable" in server.ctl("patch", "runner", "box", "-p", json.dumps({"spec": change}), code=1).stderr
    assert server.runner("box")["spec"] == before


def test_a_runner_applied_first_converges_through_each_reason(lab, server, sshd):
    def team(**spec):
        return manifest("Team", "late", spec={"namespaces": ["late-ns"], **spec})

    def secret(labels=LABEL, **values):
        return manifest("Secret", "login", "late-ns", labels, stringData=values)

    key = sshd.client_key.read_text()
    steps = [
        (
            runner_manifest("box", **SSH, team="late", port=sshd.port, remoteFS=str(lab.new_path("root"))),
            "TeamNotFound",
            "late",
        ),
        (team(), "TeamNotPipelines", "spec.pipelines"),
        (team(pipelines={"cell": "absent"}), "AwaitingPlacement", '"absent" does not exist'),
        (team(pipelines={"cell": "default"}), "CredentialMissing", 'no Secret "login" in the namespace late-ns'),
        (secret(None, username=sshd.user, privateKey=key), "CredentialMissing", "lacks the label"),
        (secret(username=sshd.user), "CredentialMalformed", "privateKey is missing"),
        (secret(privateKey=key), "CredentialMalformed", "username is missing"),
        (secret(username="${USER}", privateKey=key), "CredentialMalformed", 'username contains "${"'),
        (secret(username="no-such-user", privateKey=key), "Offline", "refused the key"),
        (secret(username=sshd.user, privateKey=key), "Connected", "online"),
    ]
    for step, reason, message in steps:
        server.apply(step)
        status = server.wait_for_runner("box", reason, message)
        assert status["connected"] is (reason == "Connected")
        assert status["conditions"][0]["status"] == str(reason == "Connected")
    server.ctl("delete", "secret", "login", "-n", "late-ns")
    assert server.wait_for_runner("box", "CredentialMissing")["connected"] is False


def test_an_unknown_launcher_or_a_dotted_name_is_stored_and_reported(server):
    server.apply(
        runner_manifest("odd", launcher="winrm"),
        runner_manifest("box.example"),
        manifest("Team", "a.b", spec={"namespaces": ["ab"], "pipelines": {}}),
        runner_manifest("box", team="a.b"),
    )
    server.wait_for_runner("odd", "LauncherUnsupported", '"winrm"')
    server.wait_for_runner("box.example", "TeamNameUnsupported", "Runner name")
    server.wait_for_runner("box", "TeamNameUnsupported", "Team name")


def test_names_and_labels_cannot_collide_with_a_node_name(server):
    server.apply(runner_manifest("b-c", team="a", labels=["gpu"]))
    for runner, field in [
        (runner_manifest("c", team="a-b"), "metadata.name"),
        (runner_manifest("x", team="a-b", labels=["c"]), "spec.labels[0]"),
        (runner_manifest("gpu", team="a"), "metadata.name"),
    ]:
        assert server.api("POST", RUNNERS, runner, status=422)["details"]["causes"][0]["field"] == field
    server.ctl("runner", "delete", "b-c")
    server.apply(runner_manifest("c", team="a-b"))


def test_the_probe_writes_only_on_change(server):
    agent = server.add_inbound_runner("box")
    connected = server.runner("box")
    # Each of these makes the probe report on every node again.
    for number in range(4):
        server.register(f"other-{number}")
        server.wait_for_runner(f"other-{number}", "Offline", "no agent")
        time.sleep(0.3)
    assert server.runner("box") == connected
    agent.stop()
    offline = server.wait_for_runner("box", "Offline", "is gone")
    assert offline["connected"] is False and offline["lastSeen"] > connected["status"]["lastSeen"]


def test_register_prints_the_launch_command(server):
    printed = server.register("lin-1", "--labels", "linux, amd64", "--executors", "3", root="/home/c i").stdout
    runner = server.runner("lin-1")
    token = runner["status"]["token"]
    assert (
        f"varroa agent -url {server.url}/runners/{token}/ -name payments-lin-1 -secret {token} -webSocket "
        "-workDir '/home/c i'\n"
    ) in printed
    assert (runner["spec"]["labels"], runner["spec"]["numExecutors"]) == (["linux", "amd64"], 3)
    assert (
        "already exists"
        in server.ctl("runner", "register", "lin-1", "--tenant", "payments", "--remote-fs", "/x", code=1).stderr
    )


def test_register_prints_the_secret_that_ssh_needs(server):
    printed = server.register_ssh("mac-1", 2222, "--java-path", "/opt/java").stdout
    for fact in ["login", "team-payments", 'varroa.dev/runner-credential: "true"', "username, privateKey, passphrase"]:
        assert fact in printed
    assert server.runner("mac-1")["spec"]["javaPath"] == "/opt/java"


def test_register_says_when_the_team_is_missing(server):
    assert "TeamNotFound" in server.register("box", team="paymnts").stderr


def test_register_checks_its_arguments_before_contacting_a_server(lab):
    for words, message in [
        (["Lin_1", "--remote-fs", "/w"], "DNS-1123 label"),
        (["a.b", "--remote-fs", "/w"], "DNS-1123 label"),
        (["a" * 64, "--remote-fs", "/w"], "DNS-1123 label"),
        (["ok"], "--remote-fs PATH is required"),
        (["ok", "--remote-fs", "/w", "--launcher", "ssh", "--credential", "c"], "--host HOST is required"),
        (["ok", "--remote-fs", "/w", "--launcher", "ssh", "--host", "h"], "--credential SECRET is required"),
        (["ok", "--remote-fs", "/w", "--host", "h"], "add --launcher ssh"),
        (["ok", "--remote-fs", "/w", "--executors", "many"], "--executors must be a whole number"),
        (["ok", "--remotefs", "/w"], 'did you mean "--remote-fs"?'),
    ]:
        assert message in lab.run(VARROACTL, "runner", "register", "--tenant", "payments", *words, code=2).stderr
