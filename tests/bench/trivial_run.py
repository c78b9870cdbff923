"""The time from submitting `true` to having its result, beside `ssh host true` over a ControlMaster."""
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness.lab import BUILD, Lab, wait_for
from harness.peers import Sshd
from harness.server import Server

ROUNDS = 10
RUNS_PER_ROUND = 50


def over_control_master(lab, sshd):
    control = Path(tempfile.mkdtemp(prefix="varroa-")) / "control"
    lab.cleanups.append(lambda: (master.stop(), control.parent.rmdir()))
    ssh = ["ssh", "-F", "/dev/null", "-S", str(control), "-p", str(sshd.port), f"{sshd.user}@127.0.0.1"]
    master = lab.start(
        *ssh, "-MN", "-i", sshd.client_key, "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"
    )
    wait_for(control.exists, lambda: f"the ControlMaster:\n{master.log}")
    return lambda: subprocess.run([*ssh, "true"], check=True, stdin=subprocess.DEVNULL, env=lab.environment)


def through_api(server, label):
    connection = server.connect()
    headers = {"Authorization": f"Bearer {server.admin_token}"}
    request = json.dumps({"tenant": "payments", "label": label, "command": ["true"]})

    def run():
        connection.request("POST", "/api/v1/runs", request, headers)
        run_id = json.load(connection.getresponse())["id"]
        connection.request("GET", f"/api/v1/runs/{run_id}?wait=30s", headers=headers)
        assert json.load(connection.getresponse())["result"] == "SUCCESS"

    return run


def measure(contenders):
    """The contenders take turns, so that a change in the machine's load meets them all."""
    samples = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            for _ in range(RUNS_PER_ROUND):
                began = time.perf_counter()
                run()
                samples[name].append((time.perf_counter() - began) * 1000)
    return samples


def main():
    # Beside the build, since a temporary directory may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        lab = Lab(directory)
        try:
            server, sshd = Server(lab), Sshd(lab)
            server.ctl("team", "create", "payments")
            server.add_inbound_runner("near", "--labels", "inbound")
            server.add_ssh_runner("far", sshd, "--labels", "ssh")
            samples = measure(
                {
                    "ssh host true": over_control_master(lab, sshd),
                    "inbound runner": through_api(server, "inbound"),
                    "ssh runner": through_api(server, "ssh"),
                }
            )
        finally:
            lab.close()

    baseline = statistics.median(samples["ssh host true"])
    print(f"{ROUNDS * RUNS_PER_ROUND} runs each    median      p95   ratio")
    for name, times in samples.items():
        median = statistics.median(times)
        print(f"{name:15} {median:5.1f} ms {statistics.quantiles(times, n=20)[-1]:5.1f} ms   {median / baseline:.2f}x")


if __name__ == "__main__":
    main()
