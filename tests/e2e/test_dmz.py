"""An appliance, a door in a DMZ that may dial one port of it, and a lab machine that reaches only the DMZ."""
import re
import shlex
import signal
from types import SimpleNamespace

import pytest

from harness import machines
from harness.git import new_certificate, write_files
from harness.lab import VARROA, free_port, wait_for
from harness.networks import Machine
from harness.peers import Sshd, nginx_argv, proxy_argv
from harness.server import JAR_AGENT, VARROA_AGENT, Server


@pytest.fixture
def site(lab, as_root):
    dmz, far = Machine(lab), Machine(lab)
    _, inside = dmz.plug_into(None, 1)
    _, outside = far.plug_into(dmz, 2)
    port = free_port()
    server = Server(
        lab, "--public-url", f"https://{inside}:{port}", "--allow-loopback", host="0.0.0.0", tls=True, port=port
    )
    server.ctl("team", "create", "payments")
    dmz.may_dial_only(inside, port)
    return SimpleNamespace(server=server, dmz=dmz, far=far, inside=inside, outside=outside)


def start_door(lab, site, url, listen=None):
    """Runs the command that came with the token."""
    made = site.server.ctl("token", "create", "--role", "door", "--door-url", url)
    directory = write_files(lab.new_directory("door"), {"door.token": made.stdout})
    command = made.stderr.splitlines()[-1].replace("varroa", f"exec {VARROA}", 1)
    command = re.sub(r"--listen \S+", f"--listen {listen}", command) if listen else command

    def start():
        process = lab.start(*site.dmz.prefix, "sh", "-c", f"cd {directory}; {command} --data-dir data")
        process.wait_for_log("listening on")
        return process

    process = start()
    wait_for(lambda: site.server.api("GET", "/api/v1/info")["door"].get("url") == url, "the door's hello")
    return SimpleNamespace(process=process, start=start, token=made.stdout.strip())


def join_with_java(lab, site):
    """Runs the commands that registering printed."""
    printed = site.server.register("lab").stdout.splitlines()
    commands = [line.strip() for line in printed if line.strip().startswith(("curl", "java"))]
    machine = lab.new_directory("machine")
    lab.run(*site.far.prefix, "sh", "-ec", f"cd {machine}; " + "\n".join(commands[:-1]))
    agent = lab.start(*site.far.prefix, "sh", "-c", f"cd {machine}; exec {commands[-1]}")
    site.server.wait_for_runner("lab")
    return agent


def test_a_developer_builds_on_a_mixed_fleet_that_took_no_yaml(lab, site):
    server = site.server
    start_door(lab, site, f"https://{site.outside}:443")
    join_with_java(lab, site)
    for name, sshd in [("unix", Sshd(lab)), ("windows", Sshd(lab, machines.powershell_login(lab)))]:
        login = ["--host", "127.0.0.1", "--port", sshd.port, "--ssh-user", sshd.user, "--generate-key"]
        place = ["--tenant", "payments", "--remote-fs", lab.new_path("work space")]
        printed = server.ctl("runner", "register", name, *place, *login).stdout
        sshd.authorized_keys.write_text(re.search("^ssh-ed25519 .*\n", printed, re.M)[0])
    developer = server.ctl("token", "create", "--role", "developer", "--tenant", "payments").stdout.strip()
    for name, shell in [("lab", "sh"), ("unix", "sh"), ("windows", "powershell")]:
        assert server.wait_for_runner(name)["shell"] == shell
        words = ["--label", f"payments-{name}", "--follow", "--", "printenv", "NODE_NAME"]
        assert server.ctl("run", *words, token=developer).stdout == f"payments-{name}\n"


def test_a_machine_with_only_java_builds_through_a_remote_door(lab, site, gate):
    server, url = site.server, f"https://{site.outside}:443"
    door = start_door(lab, site, url)
    lab.run(*site.far.prefix, "curl", "-sk", f"https://{site.inside}:{server.port}/healthz", code=7)
    agent = join_with_java(lab, site)

    run = server.submit(f"ip -o address | grep -c {site.outside[:-1]}2; {gate.wait}; echo done")
    server.wait_for_output(run, b"1\n")
    door.process.stop(signal.SIGKILL)
    door.start()
    wait_for(lambda: agent.log.count("connected to") == 2, lambda: agent.log)
    gate.open()
    assert (server.finish(run)["result"], server.log(run)) == ("SUCCESS", b"1\ndone\n")
    assert server.runner("lab")["status"]["lastDisconnect"]["address"].startswith(f"{site.outside[:-1]}2")

    for path in ["/api/v1/runs", "/api/v1/roles/door/feed", "/computer/api/json", "/wsagents/", "/hooks/payments"]:
        curl = ("curl", "-sko", "/dev/null", "-w", "%{http_code}", url + path)
        assert lab.run(*site.far.prefix, *curl).stdout == "404"
    for path in ["/api/v1/secrets", f"/api/v1/runs/{run}/log"]:
        server.api("GET", path, token=door.token, status=403)


@pytest.mark.parametrize("agent", [VARROA_AGENT, JAR_AGENT], ids=["native", "jar"])
def test_through_a_forward_proxy_to_a_door_behind_nginx(lab, site, agent):
    server, url = site.server, "https://127.0.0.2:8443"  # which only the proxy can reach
    ca, *identity = new_certificate(lab, "IP:127.0.0.2")
    start_door(lab, site, url, listen="127.0.0.1:7421")
    lab.start(*site.dmz.prefix, *nginx_argv(lab, "127.0.0.2:8443", 7421, identity))
    lab.start(*site.dmz.prefix, *proxy_argv(lab, site.outside, 3128, "pat", "word"))
    server.register("lab")
    flags = shlex.split(server.ctl("runner", "command", "lab").stdout)[2:]
    lab.start(
        *site.far.prefix, *agent, *flags, "-cert", ca, env={"https_proxy": f"http://pat:word@{site.outside}:3128"}
    )
    server.wait_for_runner("lab")
    assert server.build("seq 200000").endswith(b"199999\n200000\n")
