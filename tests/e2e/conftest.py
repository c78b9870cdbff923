import os
from types import SimpleNamespace

import pytest

pytest.register_assert_rewrite("harness")

from harness.lab import Lab  # noqa: E402
from harness.peers import Cable, Sshd  # noqa: E402
from harness.server import JAR_AGENT, VARROA_AGENT, Gate, Server  # noqa: E402


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI may skip nothing: {report.longrepr}"


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture
def serve(lab):
    """Starts a server that has the teams payments and search."""

    def start(*flags, **options):
        server = Server(lab, *flags, **options).wait_until_ready()
        for team in ("payments", "search"):
            server.ctl("team", "create", team)
        return server

    return start


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def sshd(lab):
    return Sshd(lab)


@pytest.fixture
def gate(lab):
    return Gate(lab)


@pytest.fixture(params=[VARROA_AGENT, JAR_AGENT], ids=["native", "jar"])
def program(request):
    """The first words of each agent's command in turn."""
    return request.param


@pytest.fixture(params=["ssh", "inbound", "jar"])
def attach(request, lab):
    """Gives a server the runner "box" of team payments, on each transport in turn, through a cable."""

    def add(server, *flags):
        root = lab.new_path("it's a root")
        flags += ("--labels", "linux")
        if request.param == "ssh":
            host = Sshd(lab)
            cable = Cable(lab, host.port)
            server.add_ssh_runner("box", host, *flags, port=cable.port, root=root)
        else:
            cable = Cable(lab, server.port)
            agent = JAR_AGENT if request.param == "jar" else VARROA_AGENT
            server.add_inbound_runner("box", *flags, url=cable.url, root=root, program=agent)
        return SimpleNamespace(root=root, cable=cable)

    return add


@pytest.fixture
def box(server, attach):
    return attach(server)
