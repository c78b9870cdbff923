"""What the benchmarks share."""
import contextlib
import json
import statistics
import tempfile
import time

from harness.lab import BUILD, Lab


@contextlib.contextmanager
def open_lab():
    # Beside the build, since a temporary directory may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=BUILD) as directory, contextlib.closing(Lab(directory)) as lab:
        yield lab


def through_api(server, wait=True, **fields):
    """Returns a function that submits `true` on a kept connection, and waits for its success."""
    connection = server.connect()
    headers = {"Authorization": f"Bearer {server.admin_token}"}
    request = json.dumps({"tenant": "payments", "command": ["true"], **fields})

    def run():
        connection.request("POST", "/api/v1/runs", request, headers)
        run_id = json.load(connection.getresponse())["id"]
        if wait:
            connection.request("GET", f"/api/v1/runs/{run_id}?wait=30s", headers=headers)
            assert json.load(connection.getresponse())["result"] == "SUCCESS"

    return run


def compare(title, contenders, rounds, runs_per_round, between=lambda: None):
    """The contenders take turns, so that a change in the machine's load meets them all. The first is the peer."""
    samples = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            for _ in range(runs_per_round):
                began = time.perf_counter()
                run()
                samples[name].append((time.perf_counter() - began) * 1000)
            between()

    baseline = statistics.median(next(iter(samples.values())))
    print(f"\n{f'{title}, {rounds * runs_per_round} times':36}    median        p95   ratio")
    for name, times in samples.items():
        median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"{name:36} {median:6.2f} ms  {slow:6.2f} ms   {median / baseline:.2f}x", flush=True)
