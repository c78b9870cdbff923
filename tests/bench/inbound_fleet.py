"""An appliance with 5,000 inbound runners of 100 teams over TLS, beside one with 500."""
import os
import time

from harness.lab import Lab, wait_for
from harness.server import Server, runner_manifest, team_manifest

from .measuring import (
    PROGRAMS,
    Api,
    compare,
    connected_runners,
    cpu_seconds,
    judge,
    memory_mib,
    open_lab,
    show,
    through_api,
)

TEAMS = ["payments", *(f"team{number}" for number in range(1, 100))]
IDLE_SECONDS = 120  # two rounds of lastSeen
AGENTS_PER_PROCESS = 500  # one process with thousands dialling is slower than the server


class Fleet:
    """One runner has a real agent, and takes the builds. bench-agents plays the others."""

    def __init__(self, lab: Lab, size: int):
        self.size, self.server = size, Server(lab, "--tls", tls=True).wait_until_ready()
        api = Api(self.server)
        api.apply([team_manifest(name) for name in TEAMS])
        api.apply([runner_manifest(f"r{number}", team=TEAMS[number % len(TEAMS)]) for number in range(1, size)])
        tokens = list(api.runner_tokens().values())
        self.server.add_inbound_runner("real", "--labels", "real")
        for first in range(0, len(tokens), AGENTS_PER_PROCESS):
            share = lab.new_file("tokens", "\n".join(tokens[first:][:AGENTS_PER_PROCESS]))
            lab.start("nice", PROGRAMS / "bench-agents", self.server.url, share)  # real ones have cores of their own
        self.wait_for_all()

    def wait_for_all(self) -> None:
        wait_for(lambda: connected_runners(self.server) == self.size, "every runner", 300, pause=0.25)

    def seconds_to_come_back(self) -> float:
        began = time.monotonic()
        self.server.restart()
        self.wait_for_all()
        return time.monotonic() - began


def main() -> None:
    with open_lab() as lab:
        # OpenSSL's own defaults, since a system's choice of curves decides what a handshake costs.
        lab.environment["OPENSSL_CONF"] = os.environ.get("OPENSSL_CONF", os.devnull)
        fleets = {f"{size:,} runners": Fleet(lab, size) for size in (500, 5000)}
        processes = {name: fleet.server.process for name, fleet in fleets.items()}
        before = {name: cpu_seconds(process) for name, process in processes.items()}
        time.sleep(IDLE_SECONDS)
        spent = {name: 100 * (cpu_seconds(each) - before[name]) / IDLE_SECONDS for name, each in processes.items()}
        judge("idle", show(f"CPU over {IDLE_SECONDS} idle seconds", "% core", spent)["5,000 runners"], "%", most=5)

        runs = {name: through_api(fleet.server, label="real") for name, fleet in fleets.items()}
        few, many = compare("A trivial run", runs, 10, 50).values()
        judge("dispatch", many / few, most=1.5)

        peaks = {name: memory_mib(process, "VmHWM") for name, process in processes.items()}
        waits = {name: fleet.seconds_to_come_back() for name, fleet in fleets.items()}
        judge("a restart", show("From SIGTERM until all are connected", "s", waits)["5,000 runners"], " s", most=30)
        peaks = {name: max(peaks[name], memory_mib(fleet.server.process, "VmHWM")) for name, fleet in fleets.items()}
        judge("memory", show("Resident memory at its peak", "MiB", peaks)["5,000 runners"], " MiB", most=400)


if __name__ == "__main__":
    main()
