"""Side services beside a command, on real dockerd, Podman and Kubernetes."""
import json
import signal

import pytest

from harness import cluster, engines, postgres
from harness.engines import TOOLS
from harness.lab import wait_for
from harness.server import build_secret

PASSWORD = "pa$$(word)-canary"


@pytest.fixture(params=["docker", "podman", "kubernetes"])
def place(request, lab, server, as_root):
    if request.param == "kubernetes":
        namespace = cluster.Namespace(lab)
        namespace.serve(server, defaultResources={"cpu": "50m", "memory": "256Mi", "ephemeralStorage": "512Mi"})
        return namespace
    engine = engines.Engine(lab, request.param)
    server.add_cloud("engine", "--docker-host", engine.host, "--max-memory", "768Mi")
    return engine


def leftovers(place, run):
    return place.leftovers(run) if isinstance(place, cluster.Namespace) else place.containers_of(run)


def test_a_command_finds_its_services_ready_and_keeps_them_through_a_restart(server, place):
    image = postgres.load(place)
    server.apply(build_secret("db", secret=PASSWORD))
    script = """
        psql -h db -U ci -d postgres -Atc "create table t (a text); insert into t values ('kept')"
        printf 'GET /etc/passwd HTTP/1.0\\r\\n\\r\\n' | nc web 8080 | grep -o '^builder'
        echo "not given: [$POSTGRES_PASSWORD]"; echo held; until [ -e /tmp/go ]; do sleep 0.1; done
        psql -h db -U ci -d postgres -Atc 'select a from t' -c 'show cluster_name'
    """
    flags = f"""--image {image} --credential PGPASSWORD=db --service db={image} --service-env db:POSTGRES_USER=ci
        --service-credential db:POSTGRES_PASSWORD=db --service-arg db=--cluster_name=$(POSTGRES_USER)$$
        --service web={TOOLS} --service-arg web=sh --service-arg web=-c --service-memory web=32Mi""".split()
    flags += ["--service-arg", "web=sleep 1; exec httpd -f -p 8080 -h /"]
    run = server.ctl("run", "--tenant", "payments", *flags, "--", "sh", "-ec", script).stdout.strip()
    server.wait_for_output(run, b"held\n")
    server.restart(signal.SIGKILL)

    if isinstance(place, cluster.Namespace):
        assert "canary" not in json.dumps(place.get("jobs,pods"))
        place.shell(run, "touch /tmp/go")
    else:
        found = json.loads(place.cli("inspect", *place.containers_of(run)))
        limits = {each["Name"].partition(run)[2]: each["HostConfig"]["Memory"] >> 20 for each in found}
        assert limits == {"": 368, "-service-db": 368, "-service-web": 32}
        place.cli("exec", f"varroa-{run}", "touch", "/tmp/go")
    result, log = server.finish(run)["result"], server.log(run).decode()
    assert result == "SUCCESS", log
    assert log.splitlines()[-5:] == ["builder", "not given: []", "held", "kept", "$(POSTGRES_USER)$$"]
    wait_for(lambda: not leftovers(place, run), lambda: leftovers(place, run))


@pytest.mark.parametrize("place", ["docker", "kubernetes"], indirect=True)
def test_a_service_that_does_not_start_shows_its_last_lines(server, place):
    server.apply(build_secret("db", secret=PASSWORD))

    def start(script, **fields):
        service = {"name": "db", "image": TOOLS, "args": ["sh", "-c", script], "credentials": {"WORD": "db"}}
        return server.submit("echo ran", image=TOOLS, network=fields.pop("network", None), services=[service | fields])

    crashed = start('exec >&2; seq 30; echo "bad $WORD"; exit 3')
    deaf = start("echo listening; exec httpd -f -p 81", port=80, timeout="1s", network="none")
    for run, reason, lines in [
        (crashed, "the service db ended with exit code 3 before it was ready", {"| 30", "| bad ****"}),
        (deaf, "the service db was not ready within 1s: nothing listens on the port 80", {"| listening"}),
    ]:
        ended, log = server.finish(run), server.log(run).decode().replace("[varroa] ", "")
        assert ended["result"] == "FAILURE" and ended["reason"].startswith(reason), ended
        assert lines <= set(log.splitlines()) and "| 10\n" not in log and "ran\n" not in log, log
        wait_for(lambda: not leftovers(place, run), lambda: leftovers(place, run))


@pytest.mark.parametrize("place", ["podman"], indirect=True)
def test_a_crash_while_a_service_starts_leaves_nothing_behind(server, place):
    service = {"name": "db", "image": TOOLS, "args": ["sleep", "999"], "ready": "test -e /tmp/go"}
    run = server.submit("echo ran", image=TOOLS, services=[service])
    wait_for(lambda: server.why(run)["code"] == "StartingService", lambda: server.why(run))
    first = place.containers_of(run)
    labels = json.loads(place.cli("inspect", f"varroa-{run}"))[0]["Config"]["Labels"] | {"varroa.dev/run": "rover"}

    def marked(role):
        return [f"--label={key}={value}" for key, value in (labels | {"varroa.dev/pod": role}).items()]

    volume = place.cli("volume", "create", *marked("lead"))
    lead = place.cli("create", *marked("lead"), "--network=none", "-v", f"{volume}:/a", TOOLS, "true")
    place.cli("create", *marked("member"), f"--network=container:{lead}", TOOLS, "true")
    server.restart(signal.SIGKILL)
    wait_for(lambda: volume not in place.cli("volume", "ls") and not place.containers_of("rover"), "the sweep")

    running = ("ps", "-q", "--filter", f"label=varroa.dev/run={run}")
    wait_for(lambda: len(set(place.cli(*running).split()) - set(first)) == 2, "the pod to be made afresh")
    assert b"ran" not in server.log(run)
    place.cli("exec", f"varroa-{run}-service-db", "touch", "/tmp/go")
    assert server.finish(run)["result"] == "SUCCESS"


def test_services_wait_for_a_cloud_and_mistakes_are_refused(server):
    server.add_inbound_runner("box")
    why = server.why(server.submit("true", services=[{"name": "db", "image": "postgres:15"}]))
    assert why["code"] == "NoCloud" and "it has services, so it needs a container" in why["message"]
    server.apply(build_secret("key", file="12345"))
    for flags, code, saying in [
        ("--service db", 2, "as in db=postgres:15"),
        ("--service db=a --service-env cache:A=canary", 2, "names a service that no --service does"),
        ("--service db=a --service-env db=canary", 2, "a variable's name"),
        ("--service db=a --service-port db=1 --service-port db=2", 2, "is given twice"),
        ("--service db=a --service-port db=http", 1, "services[0].port"),
        ("--service db=a --service db=b", 1, "has the name of an earlier service"),
        ("--service localhost=a", 1, "not be localhost"),
        ("--service a=a --service b=b --service-port a=1 --service-port b=1", 1, "they share one address"),
        ("--service db=a --service-credential db:A=absent", 1, "services[0].credentials.A"),
        ("--service db=a --service-credential db:A=key", 1, "a service takes only UTF-8 text"),
        ("--service db=a --service-image-credential db=absent", 1, "services[0].imageCredential"),
    ]:
        said = server.ctl("run", "--tenant", "payments", *flags.split(), "--", "true", code=code).stderr
        assert saying in said and "canary" not in said, said


def test_a_services_private_image_is_only_for_those_who_can_pull_it(lab, server, docker):
    registry = engines.Registry(lab, ("ci", "pull-word"))
    service = {"name": "web", "image": registry.publish(), "args": ["httpd", "-f"]}
    server.add_cloud("shared", "--docker-host", docker.host, teams="payments,search")
    words = ["--host", registry.address, "--from-literal", "username=ci", "--from-file", "password=-"]
    server.ctl("secret", "set", "pull", "--tenant", "payments", "--for", "checkout", *words, stdin="pull-word")
    server.build("true", image=TOOLS, services=[service | {"imageCredential": "pull"}])
    refused = server.finish(server.submit("true", image=TOOLS, services=[service], team="search"))
    assert refused["result"] == "FAILURE" and "cannot pull the image" in refused["reason"]
