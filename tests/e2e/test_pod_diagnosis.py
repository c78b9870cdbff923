"""Each thing that keeps a pod from starting or ends it early, brought about on a real Kubernetes."""
import base64
import socket

from harness.cluster import API_PORT, MANIFESTS, resource
from harness.engines import Registry
from harness.lab import free_port, wait_for
from harness.peers import Cable

ADMISSION = "admissionregistration.k8s.io/v1"
HELD = "echo up; sleep 120"


def waits(server, run, phase, code, saying, advising):
    def answer():
        why = server.why(run)
        return why["code"] == code and saying in why["message"] and why

    why = wait_for(answer, lambda: f"{code}: {server.why(run)}")
    assert why["phase"] == phase and advising in why["nextStep"], why
    shown = server.ctl("why", run).stdout
    assert shown.startswith(f"{run} is waiting: ") and f"\nPhase: {phase}\nNext step: " in shown


def is_held_up(server, *expected, **fields):
    run = server.submit("true", **fields)
    waits(server, run, *expected)
    server.ctl("cancel", run)
    assert server.finish(run)["result"] == "ABORTED"
    return run


def ceilings(server):
    (item,) = server.api("GET", "/api/v1/capacity?tenant=payments")["items"]
    return {each["name"]: (each.get("builds"), each["binds"]) for each in item["ceilings"]}


def match_pods_of(pods):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": pods.name}}}, [rule]


def test_a_missing_right_is_named_and_the_build_goes_on_once_it_is_given(server, pods):
    pods.kubectl("delete", "rolebinding", "varroa-cell")
    pods.serve(server)
    run = server.submit("echo built")
    waits(server, run, "create", "Forbidden", 'cannot create resource "jobs"', "deploy/kubernetes/builds.yaml")
    pods.kubectl("apply", "-f", MANIFESTS / "builds.yaml")
    assert server.finish(run)["result"] == "SUCCESS"
    assert server.log(run).startswith(b"[varroa] Waiting: ") and server.log(run).endswith(b"built\n")

    pods.kubectl("patch", "role", "varroa-cell", "--type", "json", "-p", '[{"op": "remove", "path": "/rules/2"}]')
    refused = server.finish(server.submit("true"))
    assert refused["result"] == "FAILURE" and "get and create on pods/exec" in refused["reason"]


def test_a_quota_holds_a_build_back_and_shows_in_the_capacity(server, pods):
    pods.apply(resource("ResourceQuota", "small", spec={"hard": {"requests.memory": "200Mi", "pods": "5"}}))
    wait_for(lambda: "used" in pods.get("resourcequota")[0]["status"], "the quota's status")
    pods.serve(server, spec={"maxConcurrent": 3})
    first = server.submit(HELD)
    server.wait_for_output(first, b"up")
    is_held_up(server, "create", "QuotaExceeded", "exceeded quota: small", "varroactl capacity")
    found = ceilings(server)
    assert (found["team"], found["cloud"], found["ResourceQuota small"]) == ((None, False), (3, False), (1, True))
    row = next(line for line in server.ctl("capacity").stdout.splitlines() if "small" in line)
    assert (
        " ".join(row.split())
        == "payments cloud/pods 1 ResourceQuota small 1 yes requests.memory: 144Mi of 200Mi in use"
    )


def test_admission_and_pod_security_are_told_apart(server, pods):
    pods.serve(server)
    pods.kubectl("label", "namespace", pods.name, "pod-security.kubernetes.io/enforce=baseline")
    is_held_up(server, "create", "PodSecurity", "NET_ADMIN", "--network none needs privileged", network="none")
    assert server.build("echo baseline") == b"baseline\n"

    selector, rules = match_pods_of(pods)
    policy = {
        "matchConstraints": {**selector, "resourceRules": rules},
        "validations": [{"expression": "false", "message": "no builds today"}],
    }
    binding = {"policyName": pods.name, "validationActions": ["Deny"]}
    pods.apply(
        resource("ValidatingAdmissionPolicy", pods.name, ADMISSION, spec=policy),
        resource("ValidatingAdmissionPolicyBinding", pods.name, ADMISSION, spec=binding),
    )
    wait_for(lambda: "no builds today" in pods.try_a_pod(), "the policy to take effect")
    is_held_up(server, "create", "AdmissionRefused", "no builds today", "ask a cluster admin for an exception")


def test_a_webhook_that_never_answers(server, pods):
    port = free_port()
    selector, rules = match_pods_of(pods)
    client = {
        "url": f"https://127.0.0.1:{port}",
        "caBundle": base64.b64encode((pods.directory / "ca.crt").read_bytes()).decode(),
    }
    hook = {"name": "slow.varroa.test", "clientConfig": client, "rules": rules, **selector}
    hook.update(sideEffects="None", admissionReviewVersions=["v1"], timeoutSeconds=6)
    pods.apply(resource("ValidatingWebhookConfiguration", pods.name, ADMISSION, webhooks=[hook]))
    wait_for(lambda: "slow.varroa.test" in pods.try_a_pod(), "the webhook to take effect")
    pods.serve(server)
    with socket.create_server(("127.0.0.1", port)):
        run = server.submit("true")
        for saying in ("may be slow to answer", 'failed calling webhook "slow.varroa.test"'):
            waits(server, run, "create", "WebhookStalled", saying, "validatingwebhookconfigurations")


def test_no_node_fits(server, pods):
    pods.kubectl("apply", "-f", MANIFESTS / "nodes.yaml")
    pods.serve(server, tolerations=[])
    is_held_up(server, "schedule", "Tainted", "untolerated taint", "tolerations")
    assert ceilings(server)["nodes"] == (0, True)
    pods.serve(server, nodeSelector={"disk": "none"})
    is_held_up(server, "schedule", "NodeSelector", "node affinity/selector", "nodeSelector")
    pods.serve(server, podStartTimeoutSeconds=600)
    assert ceilings(server)["nodes"][0] > 4
    is_held_up(server, "schedule", "InsufficientResources", "Insufficient cpu", "--cpu", cpu=1000)
    is_held_up(server, "schedule", "InsufficientResources", "Insufficient memory", "--memory", memory="90Ti")

    pods.serve(server, podStartTimeoutSeconds=4)
    late = server.finish(server.submit("true", cpu=1000, timeout="1s"))
    assert late["result"] == "FAILURE" and "podStartTimeoutSeconds of 4" in late["reason"]
    assert "Insufficient cpu" in late["reason"] and late["startDelay"]["scheduleMs"] > 1000
    wait_for(lambda: not pods.get("jobs,pods"), "the pods' removal")


def test_a_claim_that_is_unbound_or_for_one_pod(server, pods):
    wish = {"accessModes": ["ReadWriteMany"], "storageClassName": "", "selector": {"matchLabels": {"no": "such"}}}
    pods.apply(
        resource("PersistentVolumeClaim", "unbound", spec={**wish, "resources": {"requests": {"storage": "1Gi"}}})
    )
    pods.serve(server, volumeClaims=[{"claimName": "unbound", "mountPath": "/cache"}])
    is_held_up(server, "schedule", "VolumeUnbound", "unbound immediate PersistentVolumeClaims", "describe pvc")

    elsewhere = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["another"]}
    pods.add_volume(
        "far", "ReadWriteOnce", nodeAffinity={"required": {"nodeSelectorTerms": [{"matchExpressions": [elsewhere]}]}}
    )
    pods.serve(server, volumeClaims=[{"claimName": "far", "mountPath": "/cache"}])
    is_held_up(server, "schedule", "VolumeOnOneNode", "node affinity", "ReadWriteMany")

    pods.add_volume("single", "ReadWriteOncePod")
    pods.serve(server, volumeClaims=[{"claimName": "single", "mountPath": "/cache"}])
    server.wait_for_output(server.submit(HELD), b"up")
    is_held_up(server, "schedule", "VolumeOnOneNode", "ReadWriteOncePod", "ReadWriteMany")


def test_a_bad_image_is_the_runs_fault_and_a_bad_helper_the_clouds(lab, server, pods):
    missing = f"{Registry(lab).address}/missing:1"
    pods.serve(server)
    crashing = {
        "executable file not found": server.submit("true", image=pods.load(files={"bin/sh": None})),
        "crashed with exit code 7": server.submit("true", image=pods.load(files={"bin/sh": b"#!/bin/ash\nexit 7\n"})),
    }
    is_held_up(server, "pull", "ImagePullFailed", "not found", "check the image's name", image=missing)
    for saying, run in crashing.items():
        assert server.finish(run)["result"] == "FAILURE"
        shown = server.ctl("why", run).stdout
        assert saying in shown and "the image needs a working sh" in shown
    assert server.api("GET", "/api/v1/statistics")["faults"] == 0

    pods.serve(server, helperImage=missing)
    is_held_up(server, "pull", "ImagePullFailed", "helperImage", "deploy/kubernetes/Dockerfile")
    pods.serve(server, helperImage=pods.load())
    run = server.submit("true", network="none")
    assert "nft: not found" in wait_for(lambda: server.run_state(run).get("requeueReason"), "another attempt")
    assert server.api("GET", "/api/v1/statistics")["faults"] > 0


def test_an_api_that_is_out_of_reach(lab, serve, pods):
    server = serve("--heartbeat", "3s")
    cable = Cable(lab, API_PORT)
    kubeconfig = pods.kubeconfig(port=cable.port)
    pods.serve(server, kubeconfig=kubeconfig, nodeSelector={pods.name: "yes"})
    begun = server.submit("echo built")
    waits(server, begun, "schedule", "NodeSelector", "", "")
    cable.plugged = False
    cable.cut()
    waits(server, begun, "schedule", "ApiUnreachable", f"cannot reach https://127.0.0.1:{cable.port}", "kubeconfig")
    server.wait_for_cloud("pods", "Offline", "cannot reach")
    why = server.why(server.submit("true"))
    assert (why["phase"], why["code"]) == ("queue", "Offline") and "cannot reach" in why["message"]
    assert ceilings(server)["offline"] == (0, True)

    # The watch has to catch up with a pod that started unseen.
    pods.kubectl("label", "node", "test-node", f"{pods.name}=yes")
    pods.kubectl("wait", "pod", "--all", "--for", "condition=Ready", "--timeout", "60s")
    cable.plugged = True
    assert server.finish(begun)["result"] == "SUCCESS"


def test_a_running_pod_outlasts_a_break_in_the_api_even_across_a_restart(lab, serve, pods):
    server = serve("--heartbeat", "3s")
    cable = Cable(lab, API_PORT)
    pods.serve(server, kubeconfig=pods.kubeconfig(port=cable.port))
    run = server.submit(
        "echo up; until [ -e /tmp/1 ]; do sleep 0.1; done; echo on; until [ -e /tmp/2 ]; do sleep 0.1; done"
    )
    server.wait_for_output(run, b"up")

    cable.plugged = False
    cable.cut()
    server.wait_for_cloud("pods", "Offline", "cannot reach")
    pods.shell(run, "touch /tmp/1")
    cable.plugged = True
    server.wait_for_output(run, b"\non\n")

    server.process.stop()
    cable.plugged = False
    server.start()
    server.wait_for_cloud("pods", "Offline", "cannot reach")
    pods.shell(run, "touch /tmp/2")
    cable.plugged = True
    finished = server.finish(run)
    assert (finished["result"], finished.get("requeues")) == ("SUCCESS", None), finished


def test_a_pod_that_ends_early_says_why_and_frees_its_place(server, pods):
    pods.serve(server, workspaceSizeLimit="8Mi")
    greedy = server.submit("tail /dev/zero", memory="32Mi")
    bulky = server.submit(f"head -c 20000000 /dev/zero > big; {HELD}")
    evicted, deleted = server.submit(HELD), server.submit(HELD)
    for run in (evicted, deleted):
        server.wait_for_output(run, b"up")
    name = pods.pods_of(evicted)[0]["metadata"]["name"]
    eviction = '{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "%s"}}' % name
    pods.kubectl("create", "--raw", f"/api/v1/namespaces/{pods.name}/pods/{name}/eviction", "-f", "-", stdin=eviction)
    pods.kubectl("delete", "pod", "--wait=false", "-l", f"varroa.dev/run={deleted}")

    for run, result, saying in [
        (greedy, "FAILURE", "limit of 32Mi; raise --memory"),
        (evicted, "INTERRUPTED", "evicted: EvictionByEvictionAPI"),
        (deleted, "INTERRUPTED", "deleted from under the build"),
        (bulky, "FAILURE", "workspaceSizeLimit"),
    ]:
        finished = server.finish(run)
        assert finished["result"] == result and saying in finished["reason"], finished
    assert server.api("GET", "/api/v1/capacity?tenant=payments")["items"][0]["running"] == 0
    wait_for(lambda: not pods.get("jobs,pods"), "the pods' removal")
