"""Pods on a real Kubernetes, under the shipped Role: what a build gets, how a cell signs in, and what is cleaned up."""
import json
import os
import re
import secrets
import signal
import socket

from harness.cluster import API_PORT, MANIFESTS, NODE_ADDRESSES, Meddler, Namespace, resource
from harness.engines import TOOLS, Registry
from harness.git import write_files
from harness.lab import REPOSITORY, free_port, wait_for
from harness.server import Server, build_secret, manifest

HELD = "echo up; i=0; while [ ! -e /tmp/go ] && [ $i -lt 1200 ]; do sleep 0.1; i=$((i + 1)); done"


def start_held(server, before="true", **fields):
    run = server.submit(f"{before}; {HELD}", **fields)
    server.wait_for_output(run, b"up\n")
    return run


def wait_until_gone(pods, run):
    wait_for(lambda: not pods.leftovers(run), lambda: f"the removal of {pods.leftovers(run)}")


def test_a_pod_has_the_clouds_settings_and_nothing_of_the_cluster(server, pods):
    cache = pods.add_volume("cache")
    settings = {
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "imagePullSecrets": ["shared-login"],
        "volumeClaims": [{"claimName": "cache", "mountPath": "/cache"}],
        "workspaceSizeLimit": "100Mi",
        "jobTtlSeconds": 77,
    }
    status = pods.serve(server, spec={"limits": {"cpu": "100m", "timeout": "10m"}}, **settings)
    assert status["kind"] == "Kubernetes" and status["version"].startswith("v1.34")
    script = "echo kept > /cache/file; ls /var/run/secrets; grep Seccomp: /proc/self/status"
    run = start_held(server, script, cpu=8, memory="64Mi", env={"A": "env-canary"})
    log = server.log(run).decode()
    assert "--cpu 8 is capped at the cloud's limit of 0.1" in log and "No such file" in log and "Seccomp:\t2" in log
    assert (cache / "file").read_text() == "kept\n"

    (job,), (pod,) = pods.get("jobs"), pods.pods_of(run)
    spec = pod["spec"]
    builder, helper = spec["containers"]
    amounts = {"cpu": "100m", "memory": "64Mi", "ephemeral-storage": "256Mi"}
    assert builder["resources"] == {"requests": amounts, "limits": amounts} and "securityContext" not in builder
    assert [mount["mountPath"] for mount in helper["volumeMounts"]] == ["/varroa"]
    assert (spec["serviceAccountName"], spec["automountServiceAccountToken"]) == ("varroa-workload", False)
    assert (spec["nodeSelector"], spec["imagePullSecrets"]) == (settings["nodeSelector"], [{"name": "shared-login"}])
    assert spec["volumes"][0]["emptyDir"] == {"sizeLimit": "100Mi"} and "initContainers" not in spec
    assert (job["spec"]["ttlSecondsAfterFinished"], job["spec"]["activeDeadlineSeconds"]) == (77, 600 + 120 + 3 * 60)
    assert "env-canary" not in json.dumps([job, pod]) + server.ctl("why", run).stdout + server.ctl("capacity").stdout
    wait_for(lambda: "up" in pods.kubectl("logs", f"job/varroa-{run}", "-c", "builder").split(), "the mirrored output")

    delay = server.run_state(run)["startDelay"]
    assert set(delay) == {"queueMs", "createMs", "scheduleMs", "startMs", "connectMs"} and delay["startMs"] > 0
    pods.shell(run, "touch /tmp/go")
    assert server.finish(run)["result"] == "SUCCESS"
    wait_until_gone(pods, run)


def test_network_none_leaves_only_loopback(server, pods):
    pods.serve(server)
    port = free_port()
    with socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True):
        script = f"""for host in {' '.join(NODE_ADDRESSES)}; do
                timeout 2 nc $host {port} -e echo && echo reached
            done 2>&-
            nc -l -p 99 -e echo loopback & sleep 0.3; nc 127.0.0.1 99
            echo NET_ADMIN=$((0x$(sed -n 's/CapBnd:.//p' /proc/self/status) >> 12 & 1))"""
        runs = [server.submit(script, network=network) for network in ("none", None)]
        assert [server.finish(run)["result"] for run in runs] == ["SUCCESS"] * 2
    assert server.log(runs[0]).split() == [b"loopback", b"NET_ADMIN=0"]
    assert server.log(runs[1]).split() == [b"reached", b"reached", b"loopback", b"NET_ADMIN=0"]


def test_docker_and_kubernetes_serve_one_queue_alike(lab, server, pods, docker):
    pods.serve(server, spec={"maxConcurrent": 1})
    for flags, named in [
        (["--network", "lan"], "--network lan"),
        (["--memory", "1Gi", "--memory-swap", "2Gi"], "--memory-swap"),
    ]:
        refused = server.follow(*flags, "--", "true", code=1).run
        assert refused["result"] == "NOT_BUILT" and f"{named} is not supported on Kubernetes" in refused["reason"]

    server.add_cloud("engine", "--docker-host", docker.host, "--max-concurrent", "1")
    server.ctl("cloud", "pause", "engine")
    swapping = server.submit("true", image=TOOLS, memory="64Mi", memorySwap="96Mi")
    assert server.why(swapping)["code"] == "Paused"
    server.ctl("cloud", "resume", "engine")
    assert server.finish(swapping)["cloud"] == "engine"

    # An image with a user of its own, and no tar.
    image = f"localhost/{secrets.token_hex(6)}:1"
    docker.load(image, User="builder")
    pods.load(image, User="builder", files={"bin/tar": None})
    report = '<testsuite><testcase name="a"/><testcase name="b"><failure message="no"/></testcase></testsuite>'
    words = [
        "--image",
        image,
        "--dir",
        write_files(lab.new_directory("tree"), {"sub/in": report}),
        "--results",
        "**/*.xml",
    ]
    words += ["--", "sh", "-c", "sleep 1; id -un; mv sub/in sub/out.xml; chmod 600 sub/out.xml"]
    followers = [server.ctl_in_background("run", "--tenant", "payments", "--follow", *words) for _ in range(2)]
    assert [follower.popen.wait(120) for follower in followers] == [1, 1]
    runs = server.get("runs")["items"][:2]
    assert {run["cloud"] for run in runs} == {"pods", "engine"}
    outcomes = {
        (run["reason"], server.log(run["id"]), server.ctl("artifacts", run["id"], "--list").stdout) for run in runs
    }
    ((reason, log, files),) = outcomes
    assert reason == "1 test failed" and log.startswith(b"builder\n") and "sub/out.xml" in files


def test_the_shipped_helper_serves_a_debian_build(lab, server, pods, docker):
    base, helper = (f"localhost/{secrets.token_hex(6)}:1" for _ in range(2))
    docker.cli("import", os.environ["VARROA_DEBIAN"], base)
    recipe = ["-f", MANIFESTS / "Dockerfile", "--build-arg", f"BASE={base}", "-t", helper, REPOSITORY / "deploy"]
    docker.cli("build", "--network", "none", *recipe, env={"DOCKER_BUILDKIT": "0"})
    archive = lab.new_path("helper.tar")
    docker.cli("save", "-o", archive, helper)
    pods.import_image(archive)
    archive.unlink()

    pods.serve(server, helperImage=helper)
    tree = write_files(lab.new_directory("tree"), {"in": "text"})
    done = server.follow(
        "--image", helper, "--network", "none", "--dir", tree, "--artifacts", "out", "--", "cp", "in", "out"
    )
    assert server.ctl("artifacts", done.id, "--list").stdout.split() == ["4", "out"]


def test_a_private_image_needs_its_login_even_where_it_is_cached(lab, server, pods):
    registry = Registry(lab, login=("ci", "pull-canary"))
    image = registry.publish()
    hiccups = ["HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0"]
    relay = Meddler(lab, pods, lambda head: hiccups.pop() if hiccups and "/secrets " in head else head)
    pods.serve(server, teams=["payments", "search"], kubeconfig=relay.kubeconfig)
    words = ["--host", registry.address, "--from-literal", "username=ci", "--from-literal", "password=pull-canary"]
    server.ctl("secret", "set", "pull", "--tenant", "payments", "--for", "checkout", *words)
    server.apply(build_secret("token", secret="hunter2-token"))

    run = start_held(
        server,
        'echo "$TOKEN"; cat /var/run/varroa-login/*',
        image=image,
        imageCredential="pull",
        credentials={"TOKEN": "token"},
    )
    assert server.log(run).endswith(b"****\nup\n") and "pullMs" in server.run_state(run)["startDelay"]
    assert not hiccups and "only in its own, masked log" in pods.kubectl("logs", f"job/varroa-{run}", "-c", "builder")
    assert "pull-canary" not in json.dumps(pods.get("jobs,pods,events")) + server.process.log
    server.ctl("cancel", run)

    other = server.submit("true", team="search", image=image)
    wait_for(lambda: server.why(other)["code"] == "ImagePullFailed", lambda: server.why(other))
    wait_for(lambda: not pods.get("secrets"), "the login's removal")


def test_only_this_installations_orphans_are_removed(serve, pods):
    server, neighbour = serve(), serve()
    server.apply(manifest("Cell", "other", "varroa-system", spec={}))
    for cell in ("other", "default"):  # the team's second and third placements
        server.ctl("team", "move", "payments", "--cell", cell)
    for each in (server, neighbour):
        pods.serve(each, orphanCleanupIntervalSeconds=1)
    cut, kept = start_held(server), start_held(neighbour)
    job = next(job for job in pods.get("jobs") if cut in job["metadata"]["name"])

    server.ctl("cancel", cut)
    server.restart(signal.SIGKILL)
    assert server.finish(cut)["result"] == "ABORTED"
    wait_until_gone(pods, cut)
    # One that appears later, as from a creation whose answer was lost.
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "builder", "image": TOOLS}]}}
    late = resource("Job", "late", "batch/v1", spec={"suspend": True, "template": template})
    late["metadata"]["labels"] = job["metadata"]["labels"]
    elsewhere = {**job["metadata"]["labels"], "varroa.dev/cell": "other"}
    others = {
        "foreign": {"varroa.dev/run": "other"},
        "successors": {**elsewhere, "varroa.dev/placement": "4", "varroa.dev/run": "other"},
        "predecessors": {**elsewhere, "varroa.dev/placement": "2"},
    }
    pods.apply(*({**late, "metadata": {"name": name, "labels": labels}} for name, labels in others.items()), late)
    wait_until_gone(pods, cut)
    assert {job["metadata"]["name"] for job in pods.get("jobs")} == {"foreign", "successors", f"varroa-{kept}"}

    # A new login is no move, but another server is.
    pods.serve(neighbour, kubeconfig=pods.kubeconfig({"tokenFile": str(pods.directory / "cell.token")}))
    assert neighbour.why(kept)["code"] == "Running"
    pods.serve(neighbour, kubeconfig=pods.kubeconfig(port=free_port()), until="Offline")
    assert neighbour.finish(kept)["reason"] == "the cloud was moved to another cluster"
    wait_until_gone(pods, kept)


def test_a_cloud_without_a_namespace_uses_each_teams_own(lab, serve, pods):
    team = f"t{secrets.token_hex(4)}"
    own = Namespace(lab, f"team-{team}")
    server = serve("--objects", "local", "--kubeconfig", lab.new_file("kubeconfig", pods.kubeconfig()))
    server.ctl("team", "create", team)
    server.add_cloud(
        "pods", "--kubernetes", "--tolerate", "tests", "--default-cpu", "50m", "--default-memory", "64Mi", teams=team
    )
    run = start_held(server, team=team, image=TOOLS)
    assert len(own.pods_of(run)) == 1 and not pods.pods_of(run)


def test_each_way_of_signing_in(lab, server, pods):
    """The API lets anyone ask for its version, so each has to show its rights by listing quotas."""

    def reaches_quotas(kubeconfig):
        pods.serve(server, kubeconfig=kubeconfig)
        return "ResourceQuotas" not in server.ctl("capacity", "payments").stdout

    def refusal(kubeconfig):
        pods.serve(server, kubeconfig=kubeconfig, until="Offline")
        return wait_for(
            lambda: (said := server.wait_for_cloud("pods", "Offline")["conditions"][0]["message"]).endswith(
                "dialling it"
            )
            is False
            and said,
            "a verdict",
        )

    assert not reaches_quotas(pods.kubeconfig({"token": ""}))
    files = {"client-certificate": str(pods.directory / "tls.crt"), "client-key": str(pods.directory / "tls.key")}
    assert reaches_quotas(pods.kubeconfig(files, **{"tls-server-name": "api.test"}))
    assert reaches_quotas(pods.kubeconfig({"tokenFile": str(lab.new_file("token", pods.token + "\r\n"))}))

    # Its first token has expired. It prints no final newline.
    version, asked = "client.authentication.k8s.io/v1", lab.new_path("asked")
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "%s"}})
    script = f"""[ -e {asked} ] || TOKEN=expired; echo "$KUBERNETES_EXEC_INFO" >>{asked}; printf '{answer}' "$TOKEN" """
    plugin = {
        "apiVersion": version,
        "command": "sh",
        "args": ["-c", script],
        "env": [{"name": "TOKEN", "value": pods.token}],
    }
    assert reaches_quotas(pods.kubeconfig({"exec": plugin}))
    assert [json.loads(line)["kind"] for line in asked.read_text().splitlines()] == ["ExecCredential"] * 2

    assert "exited with 3: no login" in refusal(
        pods.kubeconfig({"exec": {**plugin, "args": ["-c", "echo no login >&2; exit 3"]}})
    )
    assert "refuses the kubeconfig's credentials" in refusal(pods.kubeconfig({"token": "wrong-canary"}))
    assert "certificate" in refusal(pods.kubeconfig(**{"tls-server-name": "other.test"}))
    assert "canary" not in server.process.log + server.ctl("describe", "cloud", "pods").stdout


def test_a_cell_finds_its_access_as_kubectl_does(lab, pods):
    def connects(environment, *before):
        lab.environment.update(environment)
        server = Server(lab, "--objects", "local", before=before).wait_until_ready()
        server.ctl("team", "create", "payments")
        server.add_cloud("pods", "--kubernetes", "--namespace", pods.name)
        return "ResourceQuotas" not in server.ctl("capacity").stdout

    # The first file to define a thing wins, and a path starts from its own file.
    first = lab.new_file("first", "\ufeffusers:\r\n- name: admin\r\n  user: {token: %s}\r\n" % pods.token)
    assert connects({"KUBECONFIG": f"/absent:{first}:{pods.directory}/kubeconfig"})

    account = write_files(
        lab.new_directory("account"), {"token": pods.token, "ca.crt": (pods.directory / "ca.crt").read_text()}
    )
    place = "/run/secrets/kubernetes.io/serviceaccount"
    mount = f'mount -t tmpfs tmpfs /run && mkdir -p {place} && mount --bind {account} {place} && exec "$@"'
    in_pod = {"KUBECONFIG": "/absent", "KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(API_PORT)}
    assert connects(in_pod, "unshare", "--mount", "sh", "-c", mount, "sh")


def test_an_old_and_busy_api(lab, server, pods):
    """It speaks only version 4 of exec, gives one item a page, ends watches early, and is at first too busy."""
    once = {"POST /apis/batch": "HTTP/1.1 429 Busy\r\nRetry-After: 1", "/exec?": "HTTP/1.1 429 Busy"}
    once.update({"resourcequotas?pretty=false&limit=500&continue=ey": "HTTP/1.1 410 Gone"})
    expired = []

    def meddle(head):
        for sign in [sign for sign in once if sign in head]:
            return once.pop(sign)
        if "/pods?" in head and "watch=1" in head and not expired:
            expired.append(head)
            return 'HTTP/1.1 200 OK\r\n\r\n{"type": "ERROR", "object": {"kind": "Status", "code": 410}}\n'
        head = head.replace("v5.channel.k8s.io, ", "").replace("limit=500", "limit=1")
        return head.replace("timeoutSeconds=300", "timeoutSeconds=1")

    relay = Meddler(lab, pods, meddle)
    pods.apply(*(resource("ResourceQuota", f"q{count}", spec={"hard": {"pods": str(count)}}) for count in (7, 8, 9)))
    wait_for(lambda: all("used" in quota["status"] for quota in pods.get("resourcequota")), "the quotas' status")
    pods.serve(server, kubeconfig=relay.kubeconfig)
    tree = write_files(lab.new_directory("tree"), {"in": "text"})
    done = server.follow("--dir", tree, "--artifacts", "out", "--", "sh", "-c", "sleep 2; cp in out; cat out")
    assert done.stdout == "text" and done.run["artifacts"]["bytes"] == 4 and done.run["startDelay"]["createMs"] >= 1000
    assert re.findall(r"ResourceQuota (q\d)", server.ctl("capacity").stdout) == ["q7", "q8", "q9"] and not once

    asked = ["watch" if "watch=1" in head else "list" for head in relay.heads if "/pods?" in head]
    assert asked[:4] == ["list", "watch", "list", "watch"] and set(asked[4:]) == {"watch"}
