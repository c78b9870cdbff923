"""What the benchmarks share."""
import contextlib
import json
import os
import re
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.lab import BUILD, Lab, Process, is_listening, wait_for
from harness.peers import Sshd
from harness.server import RUNNERS, Server

PROGRAMS = BUILD / "tests/bench"


@contextlib.contextmanager
def open_lab() -> Iterator[Lab]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # Beside the build, since a temporary directory may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=BUILD) as directory, contextlib.closing(Lab(directory)) as lab:
        yield lab


class Api:
    """One kept connection, as the admin."""

    def __init__(self, server: Server):
        self.connection = server.connect()
        self.headers = {"Authorization": f"Bearer {server.admin_token}"}

    def fetch(self, path: str, body: dict | None = None) -> bytes:
        self.connection.request("POST" if body else "GET", path, body and json.dumps(body), self.headers)
        response = self.connection.getresponse()
        assert response.status < 300, response.read()
        return response.read()

    def submit(self, **fields) -> str:
        return json.loads(self.fetch("/api/v1/runs", {"tenant": "payments", "command": ["true"], **fields}))["id"]

    def finish(self, run: str) -> None:
        finished = json.loads(self.fetch(f"/api/v1/runs/{run}?wait=80s"))
        assert finished["result"] == "SUCCESS", finished

    def apply(self, manifests: list[dict]) -> None:
        for first in range(0, len(manifests), 250):
            self.fetch("/api/v1/apply", {"items": manifests[first:][:250]})

    def runner_tokens(self) -> dict[str, str]:
        runners = json.loads(self.fetch(RUNNERS))["items"]
        return {each["metadata"]["name"]: each["status"]["token"] for each in runners}


def through_api(server: Server, **fields) -> Callable[[], None]:
    """Returns a function that submits `true`, and waits for its success."""
    api = Api(server)
    return lambda: api.finish(api.submit(**fields))


def control_master(lab: Lab, sshd: Sshd) -> list[str]:
    """Returns the first words of a command that goes over an open connection."""
    control = Path(tempfile.mkdtemp(prefix="varroa-")) / "control"
    lab.cleanups.append(lambda: (master.stop(), control.parent.rmdir()))
    ssh = ["ssh", "-F", "/dev/null", "-S", str(control), "-p", str(sshd.port), f"{sshd.user}@127.0.0.1"]
    master = lab.start(
        *ssh, "-MN", "-i", sshd.client_key, "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"
    )
    wait_for(control.exists, lambda: f"the ControlMaster:\n{master.log}")
    return ssh


def start_timed(server: Server) -> float:
    """Starts a server that has stopped, and returns the milliseconds until /readyz says 200."""
    began = time.perf_counter()
    server.process = server.lab.start(*server.argv)
    wait_for(lambda: is_listening(server.port) and server.http("GET", "/readyz").status == 200, "it", pause=0.001)
    return (time.perf_counter() - began) * 1000


def connected_runners(server: Server) -> int:
    metrics = server.http("GET", "/metrics").body.decode()
    return int(re.search(r"^varroa_runners_online (\d+)", metrics, re.M)[1])


def memory_mib(process: Process, field: str = "VmRSS") -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def cpu_seconds(process: Process) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def timed(work: Callable[[], object]) -> Callable[[], float]:
    def milliseconds() -> float:
        began = time.perf_counter()
        work()
        return (time.perf_counter() - began) * 1000

    return milliseconds


def show(title: str, unit: str, figures: dict[str, float], notes: dict[str, str] | None = None) -> dict[str, float]:
    """The first is the peer."""
    baseline = next(iter(figures.values()))
    print(f"\n{title}")
    for name, figure in figures.items():
        print(
            f"  {name:38} {figure:9.2f} {unit:6} {figure / baseline:6.2f}x  {(notes or {}).get(name, '')}", flush=True
        )
    return figures


def take_turns(
    title: str,
    unit: str,
    contenders: dict[str, Callable[[], float]],
    rounds: int,
    per_round: int = 1,
    between=lambda: None,
) -> dict[str, float]:
    """Shows and returns the median of each one's figures. In turns, a change in the machine's load meets them all."""
    samples = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            samples[name] += [measure() for _ in range(per_round)]
            between()
    spreads = {
        name: "5th to 95th percentile: {0:.2f} to {18:.2f}".format(
            *statistics.quantiles(each, n=20, method="inclusive")
        )
        for name, each in samples.items()
    }
    medians = {name: statistics.median(each) for name, each in samples.items()}
    return show(f"{title}; the median of {rounds * per_round}", unit, medians, spreads)


def compare(title: str, contenders: dict[str, Callable[[], object]], *turns) -> dict[str, float]:
    """The same for the time that each takes."""
    return take_turns(title, "ms", {name: timed(work) for name, work in contenders.items()}, *turns)


def judge(what: str, figure: float, unit: str = "x", most: float | None = None, least: float | None = None) -> None:
    is_met = figure >= least if most is None else figure <= most
    target = f"at least {least}" if most is None else f"at most {most}"
    print(
        f"  {'met   ' if is_met else 'MISSED'} {what}: {figure:.2f}{unit}, for a target of {target}{unit}", flush=True
    )
