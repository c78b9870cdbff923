"""Containers on real dockerd and Podman: what a build gets, what it is kept from, and what is cleaned up."""
import json
import secrets
import signal

from harness.engines import DIRECTORY, TLS_HOST, TOOLS, Registry
from harness.git import write_files
from harness.lab import wait_for
from harness.peers import Cable, program
from harness.server import manifest

UNTIL_RELEASED = "echo up; i=0; while [ ! -e /tmp/go ] && [ $i -lt 1200 ]; do sleep 0.1; i=$((i + 1)); done"


def add_shared(server, engine, *flags):
    server.add_cloud("shared", "--docker-host", engine.host, *flags, teams="payments,search")


def start_held(server, **fields):
    run = server.submit(UNTIL_RELEASED, **{"image": TOOLS, **fields})
    server.wait_for_output(run, b"up\n")
    return run


def release(server, engine, run):
    engine.cli("exec", *engine.containers_of(run), "touch", "/tmp/go")
    assert server.finish(run)["result"] == "SUCCESS"


def set_pull_login(server, team, registry, user, password):
    words = ["--host", registry.address, "--from-literal", f"username={user}", "--from-file", "password=-"]
    server.ctl("secret", "set", "pull", "--tenant", team, "--for", "checkout", *words, stdin=password)


def test_a_build_gets_its_settings_within_the_limits_and_nothing_of_the_host(server, engine):
    add_shared(server, engine, "--max-cpu", "500m", "--max-memory", "256Mi", "--max-timeout", "10m")
    capped = start_held(server, cpu=8, memory="1Gi", timeout="1h", network="none", env={"A": "env-canary"})
    assert server.log(capped).decode().splitlines()[:3] == [
        "[varroa] --timeout 1h is capped at the cloud's limit of 10m",
        "[varroa] --cpu 8 is capped at the cloud's limit of 0.5",
        "[varroa] --memory 1Gi is capped at the cloud's limit of 256Mi",
    ]
    found = engine.inspect(capped)
    host = found["HostConfig"]
    assert (host["NanoCpus"], host["Memory"], host["MemorySwap"]) == (500_000_000, 256 << 20, 256 << 20)
    assert (host["NetworkMode"], host["PidsLimit"], host["Privileged"]) == ("none", 8192, False)
    assert [(mount["Type"], mount["Destination"]) for mount in found["Mounts"]] == [("volume", "/varroa-store")]
    assert "env-canary" not in json.dumps(found)
    release(server, engine, capped)

    modest = start_held(server, memory="64Mi", memorySwap="96Mi")
    host = engine.inspect(modest)["HostConfig"]
    assert (host["NanoCpus"], host["Memory"], host["MemorySwap"]) == (500_000_000, 64 << 20, 96 << 20)
    release(server, engine, modest)
    described = server.ctl("describe", "cloud", "shared").stdout
    assert engine.name.title() in described and engine.cli("version", "-f", "{{.Server.Version}}") in described


def test_each_team_has_a_network_of_its_own(server, engine):
    named = f"allowed-{secrets.token_hex(4)}"
    engine.cli("network", "create", named)
    add_shared(server, engine, "--networks", named)
    listener = server.submit(
        f"mkdir www; echo hello > www/index.html; httpd -p 80 -h www; {UNTIL_RELEASED}", image=TOOLS
    )
    server.wait_for_output(listener, b"up\n")
    [(network, settings)] = engine.inspect(listener)["NetworkSettings"]["Networks"].items()
    fetch = f"printf 'GET / HTTP/1.0\\r\\n\\r\\n' | nc -w 3 {settings['IPAddress']} 80 | tail -n 1"
    assert network.startswith("varroa-payments-")
    assert server.build(fetch, image=TOOLS) == b"hello\n"
    assert b"hello" not in server.build(fetch, image=TOOLS, team="search")
    assert b"hello" not in server.build(fetch, image=TOOLS, network=named)

    for forbidden in (network, "host", "bridge"):
        refused = server.finish(server.submit("true", image=TOOLS, network=forbidden, team="search"))
        assert (
            refused["result"] == "NOT_BUILT"
            and f"--network {forbidden} is not allowed; use none, {named}" in refused["reason"]
        )

    release(server, engine, listener)
    wait_for(lambda: not engine.containers_of(listener), "the container's removal")
    server.ctl("delete", "team", "payments")
    wait_for(lambda: network not in engine.cli("network", "ls"), "the network's removal")
    server.ctl("team", "create", "payments")
    assert server.why(server.submit("true", image=TOOLS))["code"] == "NoCloud"


def test_an_image_may_run_as_another_user_with_an_entry_point_of_its_own(lab, server, engine):
    add_shared(server, engine)
    image = engine.load(User="builder", Entrypoint=["false"], WorkingDir="/root", Env=["PATH=/bin", "OWN=kept"])
    tree = write_files(lab.new_directory("tree"), {"sub/file": "a"})
    script = "id -u; echo b >> sub/file; touch sub/new; echo $OWN"
    done = server.follow("--image", image, "--dir", tree, "--artifacts", "sub", "--", "sh", "-c", script)
    assert (done.stdout, done.run["artifacts"]) == ("1234\nkept\n", {"files": 2, "bytes": 3})


def test_running_out_of_memory_is_named_and_a_plain_kill_is_not(server, engine):
    add_shared(server, engine)
    killed = server.finish(server.submit("head -c 300000000 /dev/zero | tail", image=TOOLS, memory="32Mi"))
    assert killed["result"] == "FAILURE" and "OOM-killed at the container's limit of 32Mi" in killed["reason"]
    assert "OOM" not in server.finish(server.submit("kill -KILL $$", image=TOOLS, memory="32Mi"))["reason"]
    server.ctl("patch", "cloud", "shared", "-p", "spec: {limits: {memory: 32Mi}}")
    capped = server.finish(server.submit("head -c 300000000 /dev/zero | tail", image=TOOLS, memory="1Gi"))
    assert killed["reason"].endswith("raise --memory") and capped["reason"].endswith("spec.limits.memory")


def test_bad_images_fail_with_their_cause_and_pause_nothing(lab, server, engine):
    registry = Registry(lab)
    add_shared(server, engine)
    for image, cause in [
        (f"{registry.address}/absent:1", "cannot pull the image"),
        (registry.publish(architecture="s390x"), "architecture mismatch"),
        (engine.load(files={"bin/sh": None}), "the image has no sh"),
        (engine.load(User="stranger"), "stranger"),
        (engine.load(files={"varroa": b""}), "Not a directory"),
    ]:
        run = server.finish(server.submit("true", image=image))
        assert run["result"] == "FAILURE" and cause in run["reason"] and "requeues" not in run, run
    tree = write_files(lab.new_directory("tree"), {"a": "a"})
    for oddity in [
        {"Volumes": {"/unique": {}}},
        {"StopSignal": "BOGUS"},
        {"Env": ["PATH=/bin", "=x"]},
        {"User": "no space left on device"},
        {"files": {"bin/sh": b"#!/bin/ash\nsleep 0.2; exit 2\n"}},
    ]:
        run = server.ctl("run", "--tenant", "payments", "--image", engine.load(**oddity), "--dir", tree, "--", "true")
        assert "requeues" not in server.finish(run.stdout.strip()), oddity
    assert "paused" not in server.wait_for_cloud("shared")
    assert "at most 230" in server.ctl("run", "--tenant", "search", "--image", "a" * 300, "--", "id", code=1).stderr


def test_a_pull_shows_its_progress_and_is_not_charged_to_the_timeout(lab, server, engine):
    registry = Registry(lab)
    name = registry.publish().partition("/")[2]
    add_shared(server, engine)
    registry.process.popen.send_signal(signal.SIGSTOP)
    lab.cleanups.append(lambda: registry.process.popen.send_signal(signal.SIGCONT))
    run = server.submit("echo ran", image=f"{registry.address}/{name}", timeout="6s")
    wait_for(lambda: server.why(run)["code"] == "PullingImage", "the pull")
    assert f"is waiting: it is pulling the image {registry.address}/{name}" in server.ctl("why", run).stdout
    assert server.api("GET", f"/api/v1/runs/{run}?wait=7s")["state"] == "RUNNING"
    registry.process.popen.send_signal(signal.SIGCONT)
    assert server.finish(run)["result"] == "SUCCESS"
    log = server.log(run).decode()
    assert "[varroa] Pulling: " in log and "[varroa] Pulled " in log and log.endswith("ran\n")
    assert server.build("echo again", image=f"{registry.address}/{name}") == b"again\n"


def test_a_private_image_is_only_for_those_who_can_pull_it(lab, server, engine):
    registry = Registry(lab, login=("pay", "registry-canary"))
    image = registry.publish()
    add_shared(server, engine)
    assert "--image-credential" in server.finish(server.submit("true", image=image))["reason"]
    set_pull_login(server, "payments", registry, "pay", "registry-canary")
    assert server.build("env", image=image, imageCredential="pull").count(b"canary") == 0

    server.restart()
    found = json.loads(engine.cli("inspect", image))[0]
    short_id = found["Id"][len("sha256:") :][:12]
    set_pull_login(server, "search", registry, "pay", "wrong")
    assert server.build("echo own", image=found["RepoDigests"][0], imageCredential="pull").endswith(b"own\n")
    for fields in [{"image": image}, {"image": found["RepoDigests"][0]}, {"image": image, "imageCredential": "pull"}]:
        run = server.submit("echo breach", team="search", **fields)
        assert server.finish(run)["result"] == "FAILURE" and b"breach" not in server.log(run)
    server.ctl("patch", "cloud", "shared", "-p", "spec: {docker: {pullPolicy: Never}}")
    for name in (image, image.partition("/")[2], short_id):
        assert "has no image" in server.finish(server.submit("true", team="search", image=name))["reason"]
    assert "not its id" in server.ctl("run", "--tenant", "search", "--image", found["Id"], "--", "id", code=1).stderr
    assert "canary" not in server.process.log


def test_a_login_that_brought_no_secret_costs_other_teams_nothing(lab, server, docker):
    registry = Registry(lab)
    by_hand, public = registry.publish(), Registry(lab)
    docker.cli("pull", by_hand)
    add_shared(server, docker)
    set_pull_login(server, "search", public, "someone", "word")
    image = public.publish()
    server.build("true", image=image, team="search", imageCredential="pull")
    assert b"Pulled" in server.build("true", image=image)

    for each in (registry, public):
        each.process.stop()
    set_pull_login(server, "search", registry, "someone", "word")
    assert (
        server.finish(server.submit("true", image=by_hand, team="search", imageCredential="pull"))["exitCode"] is None
    )
    assert server.build("echo ok", image=by_hand) == server.build("echo ok", image=image) == b"ok\n"


def test_a_teams_network_that_was_made_twice_is_mended(lab, server, docker):
    add_shared(server, docker)
    held = start_held(server)
    [(name, settings)] = docker.inspect(held)["NetworkSettings"]["Networks"].items()
    twin = ["--json", f'{{"Name": "{name}"}}', "http://localhost/v1.41/networks/create"]
    lab.run("curl", "-fsS", "--unix-socket", docker.socket, *twin)
    server.build("true", image=TOOLS)
    assert docker.cli("network", "ls", "-q", "--no-trunc", "--filter", f"name={name}") == settings["NetworkID"]


def test_a_named_network_picks_the_cloud_that_allows_it(lab, server, docker):
    network = f"db-{secrets.token_hex(4)}"
    docker.cli("network", "create", network)
    lab.cleanups.append(lambda: docker.cli("network", "rm", network))
    server.add_cloud("roomy", "--docker-host", docker.host, "--max-concurrent", "8")
    server.add_cloud("wired", "--docker-host", docker.host, "--networks", network)
    run = server.finish(server.submit("true", image=TOOLS, network=network))
    assert (run["result"], run["cloud"]) == ("SUCCESS", "wired")
    wait_for(lambda: not docker.containers_of(run["id"]), "the container's removal")


def test_a_cloud_that_moves_or_goes_leaves_nothing_on_its_engine(lab, server, docker):
    add_shared(server, docker)
    run = start_held(server)
    cable = Cable(lab, str(docker.socket))
    cable.plugged = False
    server.ctl("patch", "cloud", "shared", "-p", f"spec: {{docker: {{host: 'tcp://127.0.0.1:{cable.port}'}}}}")
    assert server.finish(run)["reason"] == "the cloud was moved to another engine"
    wait_for(lambda: not docker.containers_of(run), "the container's removal")

    cable.plugged = True
    for host in (docker.host, f"tcp://127.0.0.1:{cable.port}"):  # back to each, while it is still being cleaned up
        server.ctl("patch", "cloud", "shared", "-p", f"spec: {{docker: {{host: '{host}'}}}}")
        server.build("true", image=TOOLS)
    image = Registry(lab).publish()
    server.build("true", image=image)
    server.ctl("cloud", "delete", "shared")
    wait_for(lambda: not docker.has_image(image), "the image's removal")


def test_the_clouds_own_login_serves_every_team(lab, server, docker):
    registry = Registry(lab, login=("all", "word"))
    image = registry.publish()
    config = json.dumps({"auths": {f"https://{registry.address}/v1/": {"auth": "YWxsOndvcmQ="}}})
    add_shared(server, docker)
    server.apply(manifest("Secret", "pull", "varroa-system", stringData={".dockerconfigjson": config}))
    server.ctl("patch", "cloud", "shared", "-p", "spec: {docker: {pullSecretRef: pull}}")
    assert server.build("echo ok", image=image, team="search").endswith(b"ok\n")


def test_clean_up_takes_only_what_this_installation_made(lab, serve, engine):
    ours, theirs, registry = serve(), serve(), Registry(lab)
    pulled, already_there = registry.publish(), registry.publish()
    engine.cli("pull", already_there)
    prefix = ("--container-prefix", "ci-")
    add_shared(ours, engine, *prefix)
    add_shared(theirs, engine, *prefix)
    bystander = engine.cli("run", "-d", "--name", f"ci-r{secrets.token_hex(5)}0", TOOLS, "sleep", "200")
    lab.cleanups.append(lambda: engine.cli("rm", "-f", bystander))
    ours.build("true", image=already_there)
    resumed, foreign, orphan = start_held(ours, image=pulled), start_held(theirs), f"r{secrets.token_hex(5)}0"
    assert engine.inspect(resumed)["Name"] == f"/ci-{resumed}"
    labels = {**engine.inspect(resumed)["Config"]["Labels"], "varroa.dev/run": orphan}
    engine.cli("run", "-d", *(f"--label={name}={value}" for name, value in labels.items()), TOOLS, "sleep", "200")

    ours.restart(signal.SIGKILL)
    wait_for(lambda: not engine.containers_of(orphan), "the orphan's removal")
    release(ours, engine, resumed)
    assert engine.has_image(pulled)
    ours.ctl("patch", "cloud", "shared", "-p", "spec: {docker: {imageCleanup: {interval: 300ms, maxIdle: 1s}}}")
    wait_for(lambda: not engine.has_image(pulled), "the idle image's removal")
    assert engine.has_image(already_there) and engine.has_image(TOOLS)
    assert engine.cli("inspect", "-f", "{{.State.Running}}", bystander) == "true"
    release(theirs, engine, foreign)


def test_a_flood_does_not_starve_another_team(server, docker):
    add_shared(server, docker, "--max-concurrent", "1")
    first = start_held(server, network="none")
    flood = [server.submit("true", image=TOOLS, network="none", priority=0) for _ in range(30)]
    other = server.submit("true", image=TOOLS, network="none", team="search", priority=9)
    why = server.why(other)
    assert why["code"] == "CloudCap" and "payments" not in json.dumps(why)
    release(server, docker, first)
    started = server.finish(other)["startedAt"]
    assert server.finish(flood[0])["startedAt"] > started
    server.ctl("cancel", "--tenant", "payments", "--all")

    token = server.token("admin", tenant="search")
    assert "payments" not in server.ctl("describe", "cloud", "shared", token=token).stdout
    assert server.api("GET", "/apis/varroa.dev/v1alpha1/clouds/shared/statistics", token=token)["builds"] == 1


def test_draining_a_cloud_and_deleting_one(server, docker):
    add_shared(server, docker)
    running = start_held(server)
    drain = server.ctl_in_background("cloud", "drain", "shared")
    drain.wait_for_log("waiting for 1 running build")
    held = server.submit(UNTIL_RELEASED, image=TOOLS)
    assert server.why(held)["nextStep"].endswith("varroactl cloud resume shared")
    release(server, docker, running)
    assert drain.popen.wait(60) == 0
    server.ctl("cloud", "resume", "shared")
    server.wait_for_output(held, b"up")
    server.ctl("cloud", "delete", "shared")
    assert server.finish(held)["result"] == "INTERRUPTED"
    wait_for(lambda: not docker.containers_of(held), "the container's removal")


def test_a_dead_engine_holds_the_queue_and_eats_none_of_it(lab, server, docker):
    cable = Cable(lab, str(docker.socket))
    server.add_cloud("shared", "--docker-host", f"tcp://127.0.0.1:{cable.port}")
    cable.plugged = False
    cable.cut()
    run = server.submit("echo ran", image=TOOLS)
    server.wait_for_cloud("shared", "Offline", "cannot reach")
    wait_for(lambda: server.why(run)["code"] == "Offline", lambda: server.why(run))
    cable.plugged = True
    finished = server.finish(run)
    assert (finished["result"], server.log(run)) == ("SUCCESS", b"ran\n") and finished["requeues"] >= 1


def test_an_engine_that_keeps_failing_is_paused(lab, server, docker):
    """Its every container meets a fault that is no team's doing: the team's network has no addresses left."""
    add_shared(server, docker)
    uid = server.get("team", "payments")["metadata"]["uid"]
    network = f"varroa-payments-{uid[:8]}"
    docker.cli("network", "create", "--subnet", f"172.21.{secrets.randbelow(256)}.0/30", network)
    squatter = docker.cli("run", "-d", "--network", network, TOOLS, "sleep", "200")
    run = server.submit("echo ran", image=TOOLS)
    wait_for(lambda: server.why(run)["code"] == "Paused", lambda: server.run_state(run))
    assert "no available IPv4" in server.ctl("describe", "cloud", "shared").stdout
    told = server.ctl("describe", "cloud", "shared", token=server.token("viewer", tenant="search")).stdout
    assert "AfterFaults" in told and "payments" not in told
    docker.cli("rm", "-f", squatter)
    server.ctl("cloud", "resume", "shared")
    assert (server.finish(run)["requeues"], server.log(run)) == (3, b"ran\n")


def test_a_container_that_is_removed_from_outside_interrupts_its_run(server, engine):
    add_shared(server, engine)
    run = start_held(server)
    engine.cli("rm", "-f", *engine.containers_of(run))
    finished = server.finish(run)
    assert finished["result"] == "INTERRUPTED" and "requeues" not in finished


def test_an_engine_over_tls(server, docker):
    created = server.ctl(
        "cloud", "create", "far", "--teams", "payments", "--docker-host", TLS_HOST, "--tls-dir", DIRECTORY
    )
    assert "Connected to Docker" in created.stderr
    assert server.build("echo secure", image=TOOLS) == b"secure\n"

    server.ctl("delete", "secret", "far-docker-tls", "-n", "varroa-system")
    server.wait_for_cloud("far", "CredentialMissing")
    files = {"ca.crt": "cert.pem", "tls.crt": "cert.pem", "tls.key": "key.pem"}
    data = {key: (DIRECTORY / name).read_text() for key, name in files.items()}
    server.apply(manifest("Secret", "far-docker-tls", "varroa-system", stringData=data))
    server.wait_for_cloud("far", "Offline", "certificate")


def test_files_that_a_container_wrote_as_root_are_removed(lab, server, docker):
    root = lab.new_directory("root")
    root.chmod(0o777)
    for directory in [*root.parents][:-2]:
        directory.chmod(directory.stat().st_mode | 0o011)
    as_nobody = ("setpriv", "--reuid", "65534", "--regid", "65534", "--groups", str(docker.socket.stat().st_gid))
    copy = lab.new_file("varroa", open(server.argv[0], "rb").read())
    copy.chmod(0o755)
    server.add_inbound_runner(
        "box", root=root, program=(*as_nobody, str(copy), "agent"), env={"DOCKER_HOST": docker.host}
    )
    script = (
        f'{program("docker")} run --rm -v "$PWD:/w" {TOOLS} sh -c "mkdir /w/d; touch /w/d/f"; rm -rf d || echo stuck'
    )
    assert server.build(script).endswith(b"stuck\n")
    wait_for(lambda: not list(root.glob("workspace/*")), "the workspace's removal")
