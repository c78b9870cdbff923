"""Jenkins cells whose controller rolls, refuses or hangs, which only the stand-in can be made to do."""
import base64
import json
import shlex
import ssl

import pytest

from harness.git import new_certificate
from harness.jenkins import CELL, QUICK, add_cell, serve_on, set_bundle, set_jobs
from harness.jenkins_routes import JAR
from harness.jenkins_standin import StandIn
from harness.lab import wait_for
from harness.peers import Sshd, new_key
from harness.server import TEAMS, manifest, runner_manifest


@pytest.fixture
def controller(lab):
    return StandIn(lab)


@pytest.fixture
def server(serve, controller):
    return serve_on(serve, controller)


def wait_for_passes(controller, count=3):
    def passes():
        return sum(path == "/computer/api/json" for _, path, _ in controller.requests)

    goal = passes() + 2 * count  # the probe asks too
    wait_for(lambda: passes() >= goal, "more polls")


def wait_for_warning(server, path, text):
    def warnings():
        return server.api("GET", path)["status"].get("warnings", [])

    wait_for(lambda: any(text in each for each in warnings()), lambda: f"{text!r} in {warnings()}")
    return warnings()


def test_a_roll_needs_no_action(server, controller, sshd, gate):
    server.add_ssh_runner("far", sshd)
    agent = controller.start_agent(server.register("near").stdout)
    server.wait_for_runner("near")
    set_jobs(server, "payments", waits=("payments-far", gate.wait))
    controller.start_build("payments", "waits")
    [run] = wait_for(lambda: server.api("GET", "/api/v1/runs")["items"], "a run")
    applied = len(controller.documents)
    wait_for_passes(controller)
    assert len(controller.documents) == applied

    controller.is_starting = True
    controller.roll()
    server.wait_for_ready(CELL, "Offline", "while it starts")
    server.wait_for_runner("far", "Offline")
    controller.is_starting = False
    for name in ("far", "near"):
        server.wait_for_runner(name)
    wait_for(lambda: agent.echoes == 2, "bytes to pass under the new secret")
    assert sshd.logins == 2 and "waits" in controller.folders["payments"]["jobs"]
    assert server.finish(run["id"])["result"] == "INTERRUPTED"


def test_a_controller_with_no_fence_gets_no_runners(serve, controller):
    server = serve(*QUICK)
    controller.script_faults["fence"] = "groovy.lang.MissingMethodException: no all()\n\tat Script1.run"
    add_cell(server, controller)
    server.ctl("team", "move", "payments", "--cell", "jenkins")
    server.register("near")
    status = server.wait_for_ready(CELL, "FenceUnverified", "MissingMethodException")
    assert status["conditions"][0]["status"] == "False"
    assert server.http("GET", f"/runners/{server.runner('near')['status']['token']}/login").status == 503
    wait_for_passes(controller)
    assert not controller.documents

    controller.script_faults.clear()
    server.wait_for_ready(CELL, "Connected", "")
    assert set(controller.nodes) == {"payments-near"}
    controller.script_faults["fence"] = ""
    server.register("next")
    server.wait_for_ready(CELL, "FenceUnverified", "printed nothing")
    assert not controller.nodes


def test_changes_by_hand_are_undone(server, controller):
    server.register("near")
    node = wait_for(lambda: controller.nodes.get("payments-near"), "the node")
    node.settings["labelString"] += " varroa-tenant-search"
    wait_for(lambda: "varroa-tenant-search" not in node.labels, "the label to go")
    controller.nodes.clear()
    wait_for(lambda: controller.nodes, "the node to return")


def test_a_changed_login_or_host_is_dialled_afresh(lab, server, controller, sshd, gate):
    server.add_ssh_runner("far", sshd)
    set_jobs(server, "payments", waits=("payments-far", gate.wait))
    build = controller.start_build("payments", "waits")
    wait_for(lambda: server.api("GET", "/api/v1/runs")["items"], "a run")
    key = sshd.authorize(new_key(lab))
    server.set_login(sshd, key=key)
    wait_for_passes(controller)
    assert sshd.logins == 1
    gate.open()
    assert controller.result(build) == "SUCCESS"
    wait_for(lambda: sshd.logins == 2, "a login with the new key, once the node is idle")

    other = Sshd(lab)
    other.authorize(key)
    server.ctl("patch", "runner", "far", "-p", json.dumps({"spec": {"port": other.port}}))
    wait_for(lambda: other.logins == 1, "a login to the host with another key")


def test_a_host_that_the_policy_refuses_never_reaches_the_controller(serve, controller, sshd):
    server = serve_on(serve, controller, "--deny-destination", "127.0.0.0/8")
    server.set_login(sshd)
    server.register_ssh("far", sshd.port, host="localhost")
    server.register("near")
    server.wait_for_runner("far", "Offline", "--deny-destination")
    wait_for(lambda: controller.nodes, "the other node")
    assert "payments-far" not in str(controller.documents)


def test_each_way_of_failing_to_log_in_is_named(serve, controller):
    server = serve(*QUICK)
    spec = {"engine": "jenkins", "url": controller.url, "credentialRef": "jenkins"}
    server.apply(manifest("Cell", "jenkins", "team-search", spec=spec))
    server.wait_for_ready(CELL.replace("varroa-system", "team-search"), "NamespaceShared", "the team search")
    assert "another Cell's" in server.apply(manifest("Cell", "twin", "varroa-system", spec=spec), code=1).stderr
    server.ctl("delete", "cell", "jenkins", "-n", "team-search")
    server.apply(manifest("Cell", "jenkins", "varroa-system", spec=spec))
    server.wait_for_ready(CELL, "CredentialMissing", 'no Secret "jenkins"')
    reader = {"username": "varroa-door", "token": controller.door_login["doorToken"]}
    for login, reason, saying in [
        ({"username": "varroa"}, "CredentialMalformed", "a token or a password"),
        ({"username": "varroa", "password": "a wrong one"}, "LoginRefused", "refused the login"),
        (reader, "LoginRefused", "Overall/Administer"),
    ]:
        add_cell(server, controller, login)
        server.wait_for_ready(CELL, reason, saying)
    add_cell(server, controller, url=controller.url.removesuffix("/ci"))
    server.wait_for_ready(CELL, "Offline", "check spec.url")
    assert "a wrong one" not in server.process.log and reader["token"] not in server.process.log


def test_a_password_a_private_ca_an_old_plugin_and_a_login_for_the_door(lab, serve):
    ca, *identity = new_certificate(lab, "IP:127.0.0.1")
    controller = StandIn(lab, identity)
    controller.has_old_plugin = True
    server = serve(*QUICK)
    login = {"username": "varroa", "password": "a password\n"}
    add_cell(server, controller, login)
    server.wait_for_ready(CELL, "Offline", "certificate")
    wait_for_warning(server, CELL, "hold the admin's login")

    add_cell(server, controller, {**login, **controller.door_login, "caCertificate": ca.read_text()})
    server.ctl("team", "move", "payments", "--cell", "jenkins")
    assert "warnings" not in server.wait_for_ready(CELL, "Connected", "")
    controller.start_agent(server.register("near").stdout)
    server.wait_for_runner("near")
    logins = {path: headers["Authorization"] for _, path, headers in controller.requests}
    assert "/configuration-as-code/apply" in logins and not logins["/wsagents/"]
    assert base64.b64decode(logins["/computer/payments-near/jenkins-agent.jnlp"][6:]).startswith(b"varroa-door:")


def test_each_engine_refuses_the_other_s_agent_with_the_fix(server, controller):
    controller.start_agent(server.register("near").stdout)
    server.wait_for_runner("near")
    server.ctl("team", "move", "payments", "--cell", "default")
    server.process.wait_for_log("does not take Jenkins' agent")
    own = server.start_agent("near")
    server.wait_for_runner("near")
    server.ctl("team", "move", "payments", "--cell", "jenkins")
    own.wait_for_log("takes only Jenkins' agent")


def test_the_commands_give_jenkins_agent_the_door_s_own_ca(lab, serve, controller):
    server = serve_on(serve, controller, "--tls", tls=True)
    server.register("near")
    *fetches, launch = server.ctl("runner", "command", "near").stdout.splitlines()
    arguments = lab.run("sh", "-ec", "\n".join([*fetches, launch.replace("java", r"printf '%s\0'", 1)])).stdout
    *_, flag, pem, _ = arguments.split("\0")
    assert (lab.directory / "agent.jar").read_bytes() == JAR and "-caFingerprint" not in shlex.split(launch)
    assert (flag, ssl.PEM_cert_to_DER_cert(pem)) == ("-cert", ssl.PEM_cert_to_DER_cert(server.ca_file.read_text()))


def test_a_controller_that_hangs_holds_up_nothing(serve, controller):
    server = serve(*QUICK)
    controller.hangs = True
    add_cell(server, controller)
    wait_for(lambda: controller.requests, "a request")
    server.add_inbound_runner("box")
    assert server.build("echo on") == b"on\n"
    server.process.popen.terminate()
    assert server.process.popen.wait(15) == 0  # a request is given 20 s


def test_a_team_s_bundle_gives_only_jobs(server, controller):
    clouds = "jenkins: {clouds: [{amazonEC2: {name: mine}}]}"
    set_bundle(
        server, "payments", {"jenkins.yaml": clouds, "plugins.txt": "ec2", "app.Jenkinsfile": "\ufeffecho '${x}'"}
    )
    warnings = wait_for_warning(server, f"{TEAMS}/payments", "jenkins.yaml was stripped")
    assert len(warnings) == 2 and "plugins.txt was stripped" in server.ctl("describe", "team", "payments").stdout
    wait_for(lambda: controller.folders["payments"]["jobs"] == {"app": "echo '${x}'"}, "the job")
    assert "mine" not in str(controller.documents) + server.ctl("cell", "render", "jenkins").stdout

    controller.script_faults["payments"] = "java.lang.IllegalStateException: the item is not a folder"
    set_bundle(server, "payments", {"other.Jenkinsfile": ""})
    assert len(wait_for_warning(server, f"{TEAMS}/payments", "is not a folder")) == 1
    server.wait_for_ready(CELL, "Connected", "")
    server.ctl("delete", "cm", "bundle", "-n", "team-payments")
    wait_for_warning(server, f"{TEAMS}/payments", 'no ConfigMap "bundle"')

    del controller.script_faults["payments"]
    set_bundle(server, "payments", {"app.Jenkinsfile": ""})
    wait_for(lambda: controller.folders["payments"]["jobs"] == {"app": ""}, "the job")
    with controller.lock:  # it restarts with its home, and the team leaves meanwhile
        controller.session = "restarted"
        server.ctl("delete", "team", "payments")
    wait_for(lambda: not controller.folders["payments"]["jobs"], "the closing of its folder")


def test_the_cell_s_bundle_is_applied_and_a_bad_one_keeps_no_runner_out(server, controller):
    def set_files(**files):
        data = {f"{name}.yaml": json.dumps(content) for name, content in files.items()}
        server.apply(manifest("ConfigMap", "bundle", "varroa-system", data=data))

    def pods(name, label):
        return {"kubernetes": {"name": name, "usageRestricted": True, "templates": [{"label": label}]}}

    def credentials(**fields):
        secret = {"string": {"scope": "SYSTEM", "id": "s", "secret": "hunter2 is it", **fields}}
        return {"credentials": {"system": {"domainCredentials": [{"credentials": [secret]}]}}}

    add_cell(server, controller, bundleRef="bundle")
    wait_for_warning(server, CELL, 'no ConfigMap "bundle"')
    sound = pods("pods", "varroa-tenant-search")
    set_files(a={"jenkins": {"clouds": [sound, pods("payments", "linux")]}}, b=credentials())
    warnings = wait_for_warning(server, CELL, "rule 4")
    assert sum('the cloud "payments" is not applied' in each for each in warnings) == 2
    wait_for(lambda: server.api("GET", CELL)["status"].get("clouds") == ["pods"], "the sound cloud")
    assert controller.clouds == [sound] and controller.folders["search"]["clouds"] == ["pods"]
    rendered = server.ctl("cell", "render", "jenkins")
    assert "hunter2" not in rendered.stdout and "rule 2" in rendered.stderr

    set_files(a={"jenkins": {"systemMessage": "a"}}, b={"jenkins": {"systemMessage": "b"}})
    wait_for_warning(server, CELL, "b.yaml: jenkins.systemMessage is already set")
    set_files(b=credentials(colour="red"))
    assert "hunter2" not in str(wait_for_warning(server, CELL, "colour")) + server.process.log
    server.register("near")
    wait_for(lambda: "payments-near" in controller.nodes, "the node")
    assert controller.clouds == [sound] and "s" in controller.credentials

    add_cell(server, controller)
    wait_for(lambda: not controller.clouds and not controller.credentials, "the bundle to go")


def test_one_team_cannot_fill_the_document(server, controller):
    def large(number):
        return runner_manifest(
            f"r{number}", remoteFS="/" + "d" * 1000, labels=[f"{each}" + "l" * 50 for each in range(60)]
        )

    server.apply(*map(large, range(700)), runner_manifest("small", team="search"))
    wait_for_warning(server, CELL, "runners of the team payments are left out")
    wait_for(lambda: "search-small" in controller.nodes, "the other team's node")


def test_builds_that_were_queued_before_a_move_wait_and_say_why(server):
    server.apply(manifest("Cell", "idle", "varroa-system"))
    server.ctl("team", "move", "payments", "--cell", "idle")
    server.register("near")
    pipeline = server.api("POST", "/api/v1/runs", {"tenant": "payments", "script": "echo 'hi'"}, status=201)["id"]
    command = server.submit("true")
    server.ctl("team", "move", "payments", "--cell", "jenkins")
    for run in (pipeline, command):
        assert "only Jenkins' own builds" in server.why(run)["message"]
    server.ctl("team", "move", "payments", "--cell", "default")
    assert server.finish(pipeline)["result"] == "SUCCESS"


def test_a_build_is_one_run_across_its_nodes_and_ends_if_its_controller_stays_away(serve, controller, sshd, gate):
    server = serve_on(serve, controller, heartbeat="200ms")
    for name in ("first", "second"):
        server.add_ssh_runner(name, sshd)
    set_jobs(server, "payments", waits=("payments-first", gate.wait))
    build = controller.start_build("payments", "waits")
    [run] = wait_for(lambda: server.api("GET", "/api/v1/runs")["items"], "a run")
    controller.builds[build].node = controller.nodes["payments-second"]
    wait_for(lambda: server.run_state(run["id"])["node"] == "payments-second", "the run to follow")
    server.ctl("runner", "delete", "first")
    wait_for(lambda: len(controller.nodes) == 1, "the node to go")
    assert [each["state"] for each in server.api("GET", "/api/v1/runs")["items"]] == ["RUNNING"]
    controller.is_starting = True
    assert "did not come back" in server.finish(run["id"])["reason"]
    controller.is_starting = False
