"""One team's trivial builds while another team loads the server, beside the same builds on the idle server.

Usage: python3 -m bench.fair_teams [LOAD...]    The default is all of them.
"""
import contextlib
import re
import statistics
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.git import GitServer
from harness.pipelines import interpreters
from harness.server import Server

from .fair_loads import LOADS, Load, pipeline
from .measuring import Api, judge, memory_mib, open_lab

IDLE_SECONDS, LOADED_SECONDS = 6, 15
BUILDS_A_SECOND = 20
WITH_CLONES_A_SECOND = 9  # any faster, they would queue for their own mirror even when idle
MOST_AT_ONCE = 32


class Bystander:
    """The team "search", with a runner of its own."""

    def __init__(self, server: Server, clones: bool):
        self.server, self.rate = server, WITH_CLONES_A_SECOND if clones else BUILDS_A_SECOND
        server.ctl("team", "create", "search")
        server.add_inbound_runner("quiet", "--executors", MOST_AT_ONCE, team="search")
        self.builds = {"command": {}, "pipeline": pipeline("node { sh 'true' }")}
        if clones:
            url = GitServer(server.lab).add("app", {"a": "1"}).url
            self.builds["command with a clone"] = {"repositories": [{"url": url}]}

    def build(self, name: str, due: float) -> float:
        api = Api(self.server)
        with contextlib.closing(api.connection):
            api.finish(api.submit(tenant="search", **self.builds[name]))
        return (time.perf_counter() - due) * 1000

    def time_builds(self, meanwhile: Callable[[], object]) -> dict[str, list[float]]:
        """Each is timed from when it was due. If one waited for the last, a long stall would count only once."""
        timings, is_over = {name: [] for name in self.builds}, threading.Event()

        def keep_submitting() -> None:
            due = time.perf_counter()
            while not is_over.is_set():
                for name, each in timings.items():
                    due += 1 / self.rate
                    time.sleep(max(0, due - time.perf_counter()))
                    each.append(pool.submit(self.build, name, due))

        with ThreadPoolExecutor(MOST_AT_ONCE + 1) as pool:
            submitting = pool.submit(keep_submitting)
            try:
                meanwhile()
            finally:
                is_over.set()
                submitting.result()
        return {name: [timing.result() for timing in each] for name, each in timings.items()}


class InterpreterMemory(threading.Thread):
    """The most that the server's child processes held together, apart from the files that they share."""

    def __init__(self, server: Server):
        super().__init__(daemon=True)
        self.server, self.peak_mib, self.is_over = server, 0.0, threading.Event()
        self.start()

    def run(self) -> None:
        while not self.is_over.wait(0.5):
            self.peak_mib = max(self.peak_mib, sum(map(self.mib_of, interpreters(self.server))))

    @staticmethod
    def mib_of(pid: int) -> float:
        with contextlib.suppress(OSError, TypeError):  # it has ended
            return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
        return 0


def percentile_99(times: list[float]) -> float:
    """By nearest rank, so it is a time that a build took."""
    return sorted(times)[-(len(times) // 100) - 1]


def measure(title: str, kind: type[Load]) -> None:
    print(f"\n{title}: {kind.__doc__}", flush=True)
    with open_lab() as lab:
        server = Server(lab, *kind.server_flags).wait_until_ready()
        bystander = Bystander(server, kind.takes_workers)
        bystander.time_builds(lambda: time.sleep(1))  # to start the runner's shells
        idle = bystander.time_builds(lambda: time.sleep(IDLE_SECONDS))
        load = kind(server)
        children, peaks, began = InterpreterMemory(server), [], time.monotonic()

        def repeat_load() -> None:
            while not peaks or (kind.repeats and time.monotonic() < began + LOADED_SECONDS):
                load.run(LOADED_SECONDS)
                peaks.append(memory_mib(server.process, "VmHWM"))

        loaded = bystander.time_builds(repeat_load)
        children.is_over.set()
        print(f"  {len(peaks)} rounds in {time.monotonic() - began:.1f} s")
    for name, times in loaded.items():
        usual, slow = statistics.median(idle[name]), percentile_99(times)
        print(
            f"  {name}, idle: median {usual:.1f} ms, 99th percentile {percentile_99(idle[name]):.1f} ms,"
            f" of {len(idle[name])}\n"
            f"  {name}, loaded: median {statistics.median(times):.1f} ms, 99th percentile {slow:.1f} ms,"
            f" worst {max(times):.1f} ms, of {len(times)}"
        )
        judge(f"{name}, loaded 99th percentile over idle median", slow / usual, most=5)
    print(f"  peak memory after the first round: {peaks[0]:.0f} MiB; of child processes: {children.peak_mib:.0f} MiB")
    judge("the server's peak memory", peaks[-1], " MiB", most=400)


def main() -> None:
    for name in sys.argv[1:]:
        if name not in LOADS:
            sys.exit(f"There is no load {name}. These exist: {' '.join(LOADS)}")
    for name in sys.argv[1:] or LOADS:
        measure(name, LOADS[name])


if __name__ == "__main__":
    main()
