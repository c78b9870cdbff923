"""Backups, the storage key, certificates that change, and the doctor."""
import contextlib
import gzip
import io
import os
import secrets
import shutil
import signal
import sqlite3
import ssl
import subprocess
import tarfile

from harness import pipelines
from harness.git import new_certificate, write_files
from harness.lab import VARROA, free_port, is_alive, wait_for
from harness.server import Server, build_secret, pids_in


def on_data(server, *words, **options):
    return server.lab.run(VARROA, *words, "--data-dir", server.data, **options)


def artifact(server, run, name):
    return server.http("GET", f"/api/v1/runs/{run}/artifacts/{name}", token=server.admin_token).body


def test_a_backup_of_a_busy_server_brings_back_all_of_it(lab, serve, gate):
    server = serve("--tls", tls=True)
    server.add_inbound_runner("box")
    server.apply(build_secret("token", secret="s3cret-value"))
    done = pipelines.run(server, "node { sh 'echo built | tee out'; archiveArtifacts 'out' }")
    running = server.submit(f"echo pid $$; {gate.wait}")
    pids = pids_in(server.wait_for_output(running, b"\n"))
    tree = write_files(lab.new_directory("tree"), {"sent": "from the tree\n"})
    script = "cat sent; echo $TOKEN | tr a-z A-Z"
    flags = ("--tenant", "payments", "--dir", tree, "--credential", "TOKEN=token")
    queued = server.ctl("run", *flags, "--", "sh", "-c", script).stdout.strip()

    archive = lab.new_path("backup.tgz")
    on_data(server, "backup", archive)
    assert archive.stat().st_mode & 0o777 == 0o600
    assert "exists" in on_data(server, "backup", archive, code=1).stderr
    assert "another Varroa" in on_data(server, "restore", archive, code=1).stderr
    server.ctl("team", "create", "later")
    server.process.stop(signal.SIGKILL)
    assert "not empty" in on_data(server, "restore", archive, code=1).stderr
    shutil.rmtree(server.data)
    on_data(server, "restore", "-", stdin=archive.read_bytes())
    server.start()
    server.ctl("restore", "confirm")

    assert [team["metadata"]["name"] for team in server.get("teams")["items"]] == ["payments", "search"]
    assert (server.log(done.id).decode(), artifact(server, done.id, "out")) == (done.stdout, b"built\n")
    interrupted = server.finish(running)
    assert interrupted["result"] == "INTERRUPTED" and "restored from a backup" in interrupted["reason"]
    assert server.log(running).startswith(b"pid ")
    wait_for(lambda: not is_alive(pids[0]), "the end of the stray step")
    assert server.finish(queued)["result"] == "INTERRUPTED"
    again = server.ctl("retry", queued).stdout.strip()
    assert (server.finish(again)["result"], server.log(again)) == ("SUCCESS", b"from the tree\nS3CRET-VALUE\n")

    resumed = server.submit(f"echo began; {gate.wait}")
    server.wait_for_output(resumed, b"began")
    server.restart()
    gate.open()
    assert server.finish(resumed)["result"] == "SUCCESS"


def test_a_restore_closes_stages_and_ends_what_was_queued(lab, server, gate):
    server.add_inbound_runner("box")
    first = pipelines.submit(server, "node { stage('Ask') { input 'Go?' } }")
    wait_for(lambda: server.why(first)["code"] == "Input" and server.run_state(first)["stages"], "the question")
    queued = server.submit(f"echo pid $$; {gate.wait}")
    archive = on_data(server, "backup", "-", text=False).stdout
    server.ctl("input", first, "--approve")
    [stray] = pids_in(server.wait_for_output(queued, b"\n"))
    server.process.stop(signal.SIGKILL)
    shutil.rmtree(server.data)
    on_data(server, "restore", "-", stdin=archive)
    server.start()
    server.ctl("restore", "confirm")

    wait_for(lambda: not is_alive(stray), "the end of the stray step")
    assert (server.finish(queued)["result"], server.log(queued)) == ("INTERRUPTED", b"")
    assert pipelines.stages(server.finish(first)) == {"Ask": "INTERRUPTED"}


def test_what_expires_during_a_backup_is_still_in_it(lab, serve):
    server = serve("--keep-runs", "2")
    server.add_inbound_runner("box")
    runs = [server.submit("head -c 400000 /dev/urandom") for _ in range(2)]
    logs = [server.finish(run) and server.log(run) for run in runs]
    argv = [VARROA, "backup", "-", "--data-dir", server.data]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env=lab.environment) as backup:
        start = backup.stdout.read(1)  # and then it waits for its reader
        assert "another backup" in on_data(server, "backup", "-", code=1).stderr
        for _ in runs:
            server.build("true")
        server.restart()  # which sweeps
        wait_for(lambda: len(server.get("runs")["items"]) == 2, "the expiry")
        archive = start + backup.stdout.read()
    assert backup.returncode == 0
    with tarfile.open(fileobj=io.BytesIO(archive)) as content:
        assert {content.extractfile(each).read() for each in content if each.name.startswith("logs/")} == set(logs)
    server.ctl("team", "create", "later")
    assert not list(server.data.glob("logs/*/*"))


def test_only_a_whole_backup_is_restored(lab):
    server = Server(lab)
    whole = on_data(server, "backup", "-", text=False).stdout
    plain, key = gzip.decompress(whole), (server.data / "storage.key").read_bytes()

    def with_entry(name, **fields):
        entry = tarfile.TarInfo(name)
        for field, value in fields.items():
            setattr(entry, field, value)
        return entry.tobuf() + plain

    target = lab.new_directory("target")
    for damaged in [
        b"",
        whole[: len(whole) // 2],
        plain.replace(key, key.upper()),
        with_entry("logs/../../escaped"),
        with_entry("logs/link", type=tarfile.SYMTYPE, linkname=str(lab.directory)),
    ]:
        refusal = lab.run(VARROA, "restore", "-", "--data-dir", target, stdin=damaged, code=1)
        assert "not a whole archive" in refusal.stderr and not list(target.iterdir())
    assert "its --data-dir" in lab.run(VARROA, "backup", "-", "--data-dir", target, code=1).stderr
    assert "name a new file" in on_data(server, "backup", target, code=1).stderr
    assert "Is a directory" in lab.run(VARROA, "restore", lab.directory, "--data-dir", target, code=1).stderr
    if os.geteuid() == 0:
        os.chown(target, 65534, 65534)
        refusal = lab.run(VARROA, "restore", "-", "--data-dir", target, stdin=whole, code=1)
        assert "(uid 65534), who owns" in refusal.stderr and not list(target.iterdir())


def test_the_storage_key_is_rotated_under_a_running_pipeline(lab, server, gate):
    server.add_inbound_runner("box")
    server.apply(build_secret("token", secret="s3cret-value"), build_secret("gone", secret=secrets.token_hex(20000)))
    script = f'sh \'set +x; echo began; {gate.wait}; echo "> $T"; echo "> $T" | tr a-z A-Z\''
    run = pipelines.submit(
        server, f"node {{ withCredentials([string(credentialsId: 'token', variable: 'T')]) {{ {script} }} }}"
    )
    server.wait_for_output(run, b"began")
    with contextlib.closing(sqlite3.connect(server.data / "varroa.db")) as database:
        query = "SELECT body FROM documents WHERE sealed UNION SELECT body FROM records UNION SELECT input FROM runs"
        old_seals = [body[at : at + 16] for body, in database.execute(query) for at in range(0, len(body) - 16, 1000)]
    server.ctl("delete", "secret", "gone", "-n", "team-payments")
    shutil.copy(server.data / "varroa.db", server.data / "varroa.db.format-1")
    key = server.data / "storage.key"
    keys = [key.read_text()]

    assert "Restart it" in on_data(server, "rotate-key").stderr and key.read_text() == keys[0]
    server.restart(signal.SIGKILL)
    keys.append(key.read_text())
    stored = b"".join(path.read_bytes() for path in server.data.glob("varroa.db*"))
    assert len(old_seals) > 40 and not any(seal in stored for seal in old_seals)
    server.process.stop()
    with contextlib.closing(sqlite3.connect(server.data / "varroa.db")) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM runs")  # which keeps the old pages in the file
        assert "another program is reading" in on_data(server, "rotate-key", code=1).stderr
    assert "rotated the storage key" in on_data(server, "rotate-key").stderr
    keys.append(key.read_text())
    assert len(set(keys)) == 3 and key.stat().st_mode & 0o777 == 0o600

    key.write_text(keys[1])
    assert "is not the key of" in lab.run(*server.argv, code=1).stderr
    key.write_text(keys[2])
    server.start()
    gate.open()
    assert (server.finish(run)["result"], pipelines.said(server.log(run))) == ("SUCCESS", ["****", "S3CRET-VALUE"])


class SecretMount:
    """Files as the kubelet keeps them: links into a directory that is swapped for another."""

    def __init__(self, lab):
        self.directory = lab.new_directory("secret")
        self.flags = ("--tls-cert", self.directory / "tls.crt", "--tls-key", self.directory / "tls.key")
        for name in ("tls.crt", "tls.key"):
            (self.directory / name).symlink_to(f"..data/{name}")

    def put(self, certificate, key):
        version = write_files(
            self.directory / secrets.token_hex(4), {"tls.crt": certificate.read_text(), "tls.key": key.read_text()}
        )
        (self.directory / "..data_tmp").symlink_to(version.name)
        os.rename(self.directory / "..data_tmp", self.directory / "..data")


def shows(role, certificate):
    return ssl.get_server_certificate(("127.0.0.1", role.port)) == certificate.read_text()


def test_given_certificates_change_under_a_running_door_and_cell(lab, serve, gate):
    (old_ca, *old), (new_ca, *new) = (new_certificate(lab, "IP:127.0.0.1") for _ in range(2))
    mount = SecretMount(lab)
    mount.put(*old)
    operator = serve("--role", "operator,probe")
    roles = cell, door = [
        operator.start_role(role, *mount.flags, cell=name, tls=True)
        for role, name in [("cell", "default"), ("door", None)]
    ]
    wait_for(lambda: operator.api("GET", "/api/v1/info")["door"].get("url") == door.url, "the door's hello")
    operator.register("box")
    agent = lab.start(*operator.launch_command("box"), "-cert", old_ca)
    run = operator.submit(f"echo began; {gate.wait}")
    operator.wait_for_output(run, b"began")

    mount.put(new[0], old[1])
    door.process.wait_for_log("still serving the earlier certificate")
    assert shows(door, old[0])
    mount.put(*new)
    wait_for(lambda: all(shows(role, new[0]) for role in roles), "the new certificate")
    gate.open()
    assert operator.finish(run)["result"] == "SUCCESS" and agent.log.count("connected to") == 1

    # The door pins the cell's certificate, so it has to hear of the new one.
    agent.stop()
    lab.start(*operator.launch_command("box"), "-cert", new_ca)
    assert operator.build("echo again") == b"again\n"


def doctor(role, *flags, code):
    return " ".join(role.lab.run(VARROA, "doctor", *role.argv[2:], *flags, code=code).stdout.split())


def test_the_doctor_says_what_to_fix(lab, serve):
    port = free_port()
    server = serve("--tls", "--public-url", f"https://localhost:{port}", tls=True, port=port)
    server.add_inbound_runner("box")
    server.register("absent")
    server.build("echo some output")
    door = server.start_role("door")
    report = doctor(server, "--door-url", f"http://127.0.0.1:{free_port()}", code=0)
    for finding in [
        "ok database",
        f"ok certificates {server.ca_file} is valid until",
        f"ok addresses --public-url https://localhost:{port} answers",
        "warning addresses --door-url fails",
        "warning fleet Runner absent is",
        "runners that are ready: 1",
    ]:
        assert finding in report
    assert "takes the door's token" in doctor(door, code=0)

    [log] = server.data.glob("logs/*/*")
    log.write_text("some")
    door.argv[door.argv.index("--token-file") + 1].write_text("unknown\n")
    _, certificate, key = new_certificate(lab, "DNS:other.example")
    expired = lab.new_path("expired.crt")
    lab.run("openssl", "x509", "-in", certificate, "-signkey", key, "-days", "-1", "-out", expired)
    report = doctor(door, "--tls-cert", expired, "--tls-key", key, "--door-url", f"https://localhost:{port}", code=1)
    for finding in [
        f"PROBLEM certificates {expired} expired at",
        "does not name localhost",
        "refuses the door's token",
    ]:
        assert finding in report
    assert f"missing or cut short, such as {log}" in doctor(server, code=1)
    assert f"missing or cut short, such as {log}" in on_data(server, "backup", lab.new_path("backup")).stderr

    server.process.stop()
    with contextlib.closing(sqlite3.connect(server.data / "varroa.db")) as database, database:
        database.execute("UPDATE runs SET input = zeroblob(64)")
    server.data.chmod(0o755)
    (server.data / "storage.key").chmod(0o644)
    (server.data / "ca.key").unlink()
    report = doctor(server, code=1)
    for finding in [
        f"chmod o= {server.data}/storage.key",
        "PROBLEM database the record of",
        "take ca.crt and ca.key from a backup",
        "PROBLEM addresses",
    ]:
        assert finding in report
    shutil.rmtree(server.data)
    assert "give the server's --data-dir" in doctor(server, code=1) and not server.data.exists()
