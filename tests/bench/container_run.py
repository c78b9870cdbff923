"""The time from submitting `true` in a container to having its result, beside `docker run --rm`."""
from harness.engines import TOOLS, Engine
from harness.lab import wait_for
from harness.server import Server

from .measuring import compare, open_lab, through_api


def main():
    with open_lab() as lab:
        server, docker = Server(lab), Engine(lab, "docker")
        server.ctl("team", "create", "payments")
        server.add_cloud("local", "--docker-host", docker.host)
        server.build("true", image=TOOLS)

        def settle():
            wait_for(lambda: not docker.cli("ps", "-aq"), "the containers' removal")

        contenders = {"docker run --rm": lambda: docker.cli("run", "--rm", TOOLS, "true")}
        contenders["Varroa"] = through_api(server, image=TOOLS)
        compare("A trivial container", contenders, 30, 1, settle)
        compare("Ten in a row", contenders, 3, 10, settle)


if __name__ == "__main__":
    main()
