"""Starting, stopping, storage and TLS."""
import contextlib
import re
import resource
import shlex
import shutil
import signal
import socket
import sqlite3
import threading
import time
from pathlib import Path

import pytest

from harness.lab import VARROA, VARROACTL, free_port, wait_for
from harness.server import Server, manifest

MAPS = "/api/v1/namespaces/default/configmaps"


def test_everything_is_still_there_after_a_restart(server, sshd):
    server.add_ssh_runner("far", sshd, "--labels", "ssh")
    server.add_inbound_runner("near", "--labels", "inbound")
    developer = server.token("developer", tenant="payments")
    run = server.submit("echo remembered")

    def snapshot():
        objects = [each for kind in ("teams", "cells", "runners", "secrets") for each in server.get(kind)["items"]]
        return (
            [
                (
                    each["metadata"]["uid"],
                    each.get("spec"),
                    each.get("data"),
                    each.get("status", {}).get("token"),
                    each.get("status", {}).get("hostKey"),
                )
                for each in objects
            ],
            server.finish(run),
            server.admin_token,
        )

    before = snapshot()
    server.restart()
    assert snapshot() == before
    assert server.ctl("logs", run, token=developer).stdout == "remembered\n"
    for label in ("ssh", "inbound"):
        assert server.build("echo again", label=label) == b"again\n"


def test_an_acknowledged_write_survives_kill_9(server):
    acknowledged = []

    def write(prefix):
        with contextlib.suppress(Exception):
            for number in range(100000):
                server.api("POST", MAPS, manifest("ConfigMap", f"{prefix}-{number}"), status=201)
                acknowledged.append(f"{prefix}-{number}")

    writers = [threading.Thread(target=write, args=(prefix,)) for prefix in "abc"]
    for writer in writers:
        writer.start()
    wait_for(lambda: len(acknowledged) > 200, "some writes")
    server.process.stop(signal.SIGKILL)
    for writer in writers:
        writer.join()
    server.start()
    assert set(acknowledged) <= {each["metadata"]["name"] for each in server.api("GET", MAPS)["items"]}


def test_a_disk_that_takes_no_writes_is_reported_and_survived(server):
    limit = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (8192, limit[1]))
    assert "is not on disk" in server.api("POST", MAPS, manifest("ConfigMap", "first"), status=503)["message"]
    assert "nothing was changed" in server.api("POST", MAPS, manifest("ConfigMap", "second"), status=503)["message"]
    assert server.http("GET", "/readyz").status == 503 and len(server.get("teams")["items"]) == 2

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limit)
    server.wait_until_ready()
    server.api("POST", MAPS, manifest("ConfigMap", "third"), status=201)
    server.restart(signal.SIGKILL)
    assert [each["metadata"]["name"] for each in server.api("GET", MAPS)["items"]] == ["first", "third"]


def run_sql(statement):
    def damage(data):
        with contextlib.closing(sqlite3.connect(data / "varroa.db")) as database, database:
            assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
            database.execute(statement)

    return damage


def rewrite(name, change):
    return lambda data: (data / name).write_bytes(change((data / name).read_bytes()))


@pytest.mark.parametrize(
    "damage, message",
    [
        (run_sql("PRAGMA user_version = 999"), "format version 999, which is newer"),
        (run_sql("PRAGMA application_id = 7"), "is not a Varroa database"),
        (run_sql("UPDATE documents SET body = x'7b' WHERE key = 'search'"), "record of Team search"),
        (rewrite("varroa.db", lambda old: b"not a database" * 500), "is damaged"),
        (rewrite("varroa.db", lambda old: b""), "is damaged"),
        (rewrite("varroa.db", lambda old: old[: len(old) // 2]), "is damaged"),
        (rewrite("varroa.db", lambda old: old[:-4096] + b"\xa5" * 4096), "is damaged"),
        (rewrite("storage.key", lambda old: b"0" * 64), "is not the key of"),
        (lambda data: (data / "storage.key").unlink(), "secrets need this key"),
        (lambda data: (data / "varroa.db").unlink(), "varroa.db is missing"),
    ],
)
def test_a_newer_or_damaged_database_is_refused_untouched(lab, server, damage, message):
    def files():
        return {path: path.read_bytes() for path in server.data.rglob("*") if path.is_file()}

    server.process.stop()
    damage(server.data)
    before = files()
    assert message in lab.run(*server.argv, code=1).stderr
    assert files() == before


def test_a_directory_or_port_in_use_is_refused(lab, server):
    assert (
        "another Varroa is using"
        in lab.run(VARROA, "serve", "--data-dir", server.data, "--listen", "127.0.0.1:0", code=1).stderr
    )
    assert "already in use" in lab.run(VARROA, "serve", "--listen", f"127.0.0.1:{server.port}", code=1).stderr


def test_flags_that_contradict_are_refused(lab):
    for flags, message in [
        ("--role dor", "unknown role"),
        ("--role door", "--server URL is required"),
        ("--listen 7420", "is not HOST:PORT"),
        ("--server http://x", "is for roles apart"),
        ("--tls-cert a", "go together"),
        ("--client-timeout 0s", "from 1s to 1h"),
        ("--tls --insecure-http", "no TLS here"),
        ("--role door,probe --server http://x --token-file a", "once for each"),
        ("--public-url ci.example", "--public-url: "),
        ("--deny-destination 10.0.0.0/33", "is not a network"),
    ]:
        assert message in lab.run(VARROA, "serve", *flags.split(), code=2).stderr
    assert not list(lab.directory.rglob("varroa*"))


def test_a_config_file_stands_in_for_flags(lab):
    config = lab.new_file(
        "varroa.yaml",
        "\ufeff# ours\r\nlisten: 127.0.0.1:1\r\ndoorUrl: https://door.example\r\n"
        "deny-destination: [10.0.0.0/8]\r\ninsecure-http: true\r\n",
    )
    assert Server(lab, "--config", config).api("GET", "/api/v1/info")["door"]["url"] == "https://door.example"
    typo = lab.new_file("typo.yaml", "tls: false\nlisen: x\n")
    assert (
        f'{typo}:2: lisen: unknown setting; did you mean "listen"?'
        in lab.run(VARROA, "serve", "--config", typo, code=1).stderr
    )


def test_a_config_file_may_have_bare_numbers(lab):
    Server(lab, "--config", lab.new_file("varroa.yaml", "keep-runs: 1500\nmax-log: 1048576\n"))
    for setting, complaint in [
        ("keep-runs: 0", "--keep-runs"),
        ("keep-runs: 1.5", "keep-runs"),
        ("heartbeat: 5", "a unit"),
    ]:
        config = lab.new_file("wrong.yaml", setting)
        assert complaint in lab.run(VARROA, "serve", "--config", config, code=1 if "1.5" in setting else 2).stderr


def test_health_and_metrics_need_no_token_and_name_no_team(server):
    server.add_inbound_runner("box")
    server.build("true")
    server.submit("true", team="search")
    assert server.http("GET", "/healthz").body == b"ok\n"
    metrics = server.http("GET", "/metrics").body.decode()
    for line in ["varroa_runners_online 1", "varroa_runs_queued 1", 'varroa_runs_finished_total{result="SUCCESS"} 1']:
        assert line in metrics.splitlines()
    assert "payments" not in metrics


def test_any_other_address_gets_tls_and_the_printed_command_works(lab, serve):
    server = serve(host="0.0.0.0", tls=True)
    [line] = [line for line in server.register("box").stdout.splitlines() if "varroa agent" in line]
    lab.start(VARROA, *shlex.split(line)[1:])
    assert (
        len(server.ctl("run", "--tenant", "payments", "--follow", "--", "head", "-c", "9000000", "/dev/zero").stdout)
        == 9000000
    )

    authority = server.ca_file.read_text()
    server.restart()
    assert server.build("echo again") == b"again\n" and server.ca_file.read_text() == authority
    assert (
        lab.run("curl", "-sS", "--cacert", server.ca_file, f"https://localhost:{server.port}/healthz").stdout == "ok\n"
    )
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as plain:
        plain.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert b"use https://" in plain.recv(1000)


def test_clients_refuse_a_server_they_have_no_reason_to_trust(lab, serve):
    server, impostor = serve("--tls", tls=True), serve("--tls", tls=True)
    server.register("box")
    command = server.launch_command("box")
    fingerprint = command[-1]
    lab.start(*command[:-2]).wait_for_log("certificate is not trusted")
    lab.start(*command[:-2], "-cert", impostor.ca_file).wait_for_log("certificate is not trusted")
    server.start_agent("box", url=impostor.url).wait_for_log("does not match the CA fingerprint")
    for trust in (f"@{server.ca_file}", server.ca_file.read_text()):
        agent = lab.start(*command[:-2], "-cert", trust)
        agent.wait_for_log("connected to")
        agent.stop()

    login = [VARROACTL, "login", "--token-file", server.data / "admin.token"]
    assert "--ca-file" in lab.run(*login, server.url, code=1).stderr
    assert "not trusted" in lab.run(*login, impostor.url, "--ca-fingerprint", fingerprint, code=1).stderr
    lab.run(*login, server.url, "--ca-fingerprint", fingerprint)
    assert "payments" in lab.run(VARROACTL, "get", "teams").stdout


def new_certificate(lab, names):
    certificate, key = lab.new_path("tls.crt"), lab.new_path("tls.key")
    lab.run(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=test",
        "-addext",
        f"subjectAltName={names}",
        "-out",
        certificate,
        "-keyout",
        key,
    )
    return certificate, key


def test_sending_the_pinned_ca_along_is_not_enough(lab, serve):
    server = serve("--tls", tls=True)
    server.register("box")
    certificate, key = new_certificate(lab, "IP:127.0.0.1")
    chain = lab.new_file("chain", certificate.read_text() + server.ca_file.read_text())
    impostor = Server(lab, "--tls-cert", chain, "--tls-key", key, tls=True)
    server.start_agent("box", url=impostor.url).wait_for_log("certificate is not trusted")


def test_a_given_certificate_is_served_and_its_name_is_checked(lab):
    certificate, key = new_certificate(lab, "IP:127.0.0.1")
    server = Server(lab, "--tls-cert", certificate, "--tls-key", key, tls=True)
    server.ca_file = certificate
    server.ctl("team", "create", "payments")
    server.register("box")
    command = [*server.launch_command("box"), "-cert", certificate]
    lab.start(*(str(word).replace("127.0.0.1", "localhost") for word in command)).wait_for_log("hostname mismatch")
    lab.start(*command)
    server.wait_for_runner("box")
    other_key = new_certificate(lab, "DNS:x")[1]
    mismatch = lab.run(
        VARROA, "serve", "--listen", "127.0.0.1:0", "--tls-cert", certificate, "--tls-key", other_key, code=1
    )
    assert f"cannot use {other_key}" in mismatch.stderr


def test_the_demo(lab):
    demo = lab.start(VARROA, "demo", "--listen", f"127.0.0.1:{free_port()}")
    demo.wait_for_log("Still serving")
    for shown in [
        "team/search created",
        "Build 1 on payments-lin-1",
        "SUCCESS",
        "is waiting: team search has no runners",
        "server's own user",
    ]:
        assert shown in demo.log
    suggested = re.search(r"^export PATH.*?\n\n", demo.log, re.M | re.S)[0]
    assert "Linux" in lab.run("sh", "-ec", suggested).stdout
    demo.stop(signal.SIGINT if signal.getsignal(signal.SIGINT) != signal.SIG_IGN else signal.SIGTERM)
    assert not list(lab.directory.glob("varroa-demo-*"))


def test_builds_and_log_reads_outlast_a_full_disk(serve, gate):
    server = serve("--heartbeat", "1s")
    server.add_inbound_runner("box")
    done, running = server.submit("echo earlier"), server.submit(f"echo up; {gate.wait}; echo on")
    server.wait_for_output(running, b"up")
    limit = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (8192, limit[1]))
    gate.open()
    wait_for(lambda: server.http("GET", "/readyz").status == 503, "the stall")
    assert server.log(done) == b"earlier\n"
    time.sleep(8)  # longer than a cell may be silent, and then absent
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limit)
    assert (server.finish(running)["result"], server.log(running)) == ("SUCCESS", b"up\non\n")


def test_one_unwritable_log_stops_nothing_else(server, gate):
    server.add_inbound_runner("box")
    run = server.submit(f"echo up; {gate.wait}; echo lost")
    server.wait_for_output(run, b"up")
    [log] = server.data.rglob(f"{run}.log")
    log.unlink()
    log.mkdir()
    gate.open()
    assert server.finish(run)["result"] == "SUCCESS"
    shutil.rmtree(server.data / "logs")
    assert server.build("echo next") == b"next\n"


def test_a_follower_says_when_it_loses_the_server(server):
    follower = server.ctl_in_background("logs", server.submit("true"), "-f")
    follower.wait_for_log("Waiting")
    server.process.stop()
    follower.wait_for_log("Lost the server")


def test_a_tilde_that_no_shell_expanded_is_the_home_directory(lab, server):
    config = lab.new_file("varroa.yaml", "data-dir: ~/kept\nlisten: 127.0.0.1:0\n")
    lab.start(VARROA, "serve", "--config", config).wait_for_log("listening on")
    assert Path(lab.environment["HOME"], "kept", "admin.token").exists()
    server.add_inbound_runner("box", root="~/work")
    assert server.build("pwd").decode().startswith(f"{lab.environment['HOME']}/work/workspace/")
    assert not Path("~").exists()
