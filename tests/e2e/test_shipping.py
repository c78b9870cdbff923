"""What is shipped: "meson install", the .deb and the container image. tests/vm has what needs a running systemd."""
import json
import os
import re
import shlex
import shutil

from harness.lab import BUILD, REPOSITORY, VARROA, VARROACTL, free_port, wait_for
from harness.server import Server


def test_health_follows_the_server(lab):
    server = Server(lab).wait_until_ready()
    assert lab.run(VARROA, "health", *server.argv[2:]).stdout == f"URL: {server.url}\n"
    server.process.stop()
    assert lab.run(VARROA, "health", *server.argv[2:], code=1).stdout == ""


def test_health_prints_what_a_login_needs(lab):
    config = lab.new_file("server.yaml", "public-url: https://ci.example\n")
    server = Server(lab, "--config", config, "--tls", tls=True).wait_until_ready()
    url, fingerprint = re.findall(r": (\S+)\n", lab.run(VARROA, "health", *server.argv[2:]).stdout)
    assert url == "https://ci.example"
    lab.run(VARROACTL, "login", server.url, "--ca-fingerprint", fingerprint, stdin=server.admin_token)


def test_health_fails_for_a_role_that_runs_but_is_not_ready(lab, server):
    cell = server.start_role("cell", cell="default")
    server.process.stop()
    cell.restart()
    assert "answers 503" in lab.run(VARROA, "health", *cell.argv[2:], code=1).stderr


def test_meson_installs_sound_units(lab):
    root = lab.new_directory("root")
    lab.run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    (programs,) = {path.parent for path in root.rglob("bin/varroa*")}
    assert lab.run(programs / "varroactl", "--help").stdout
    units = sorted(root.rglob("lib/systemd/system/*"))
    assert [unit.name for unit in units] == ["varroa-agent.service", "varroa.service"]
    for unit in units:
        unit.write_text(unit.read_text().replace("ExecStart=", f"ExecStart={programs}/"))
    assert "varroa" not in lab.run("systemd-analyze", "verify", "--man=no", *units).stderr
    lab.run("systemd-analyze", "security", "--offline=true", "--threshold=20", units[1])


class Compose:
    """The shipped Compose files, in a copy of the little that the image is built from."""

    def __init__(self, lab, docker, package, base):
        self.lab = lab
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.checkout = lab.new_directory("checkout")
        shutil.copytree(REPOSITORY / "deploy", self.checkout / "deploy")
        shutil.copy(REPOSITORY / ".dockerignore", self.checkout)
        lab.run("chmod", "-R", "go=", self.checkout)  # as cloned under a strict umask
        (self.checkout / "build").mkdir()
        shutil.copy(package, self.checkout / "build/varroa.deb")
        self.environment = {
            "DOCKER_HOST": docker.host,
            "DOCKER_SOCKET": str(docker.socket),
            "DOCKER_GID": str(docker.socket.stat().st_gid),
            "DOCKER_BUILDKIT": "0",
            "COMPOSE_DOCKER_CLI_BUILD": "0",
            "COMPOSE_HTTP_TIMEOUT": "170",
            "VARROA_PUBLISH": f"127.0.0.1:{self.port}",
            "VARROA_URL": self.url,
        }
        self("build", "--build-arg", f"BASE={base}", "--build-arg", "PACKAGE=build/varroa.deb")
        lab.cleanups.append(lambda: self("down", "--volumes"))

    def __call__(self, *words, files=()):
        flags = [word for name in ("compose.yaml", *files) for word in ("-f", self.checkout / "deploy" / name)]
        self.lab.run("docker-compose", *flags, *words, env=self.environment)


def check_package(docker, package, base):
    script = """
        dpkg --install /varroa.deb
        dpkg --install /varroa.deb
        varroactl --help; git --version; ssh -V; test -s /etc/ssl/certs/ca-certificates.crt
        test "$(id -u varroa)" != "$(id -u varroa-builds)"
        test -e /usr/lib/systemd/system/varroa.service
        test -e /usr/share/man/man1/varroa.1.gz
        test -e /usr/share/zsh/vendor-completions/_varroactl
        /install.sh install --package /varroa.deb 2>&1 | grep "systemd is not running"
        install -D /dev/null /var/lib/varroa/varroa.db
        dpkg --purge varroa
        test ! -e /usr/bin/varroa
        test -e /var/lib/varroa/varroa.db
    """
    mounts = ["-v", f"{package}:/varroa.deb:ro", "-v", f"{REPOSITORY}/deploy/install.sh:/install.sh:ro"]
    docker.cli("run", "--rm", "--network", "none", *mounts, base, "sh", "-exc", script)


# One test, since importing the root is most of the cost, and the Compose file's names are fixed.
def test_the_package_and_the_image_made_from_it(lab, docker, package):
    base = "localhost/debian:1"
    docker.cli("import", os.environ["VARROA_DEBIAN"], base)
    check_package(docker, package, base)
    compose = Compose(lab, docker, package, base)

    def start(*files):
        compose("up", "-d", "--no-build", files=files)
        state = ["inspect", "-f", "{{json .State.Health}}", "varroa"]
        wait_for(lambda: json.loads(docker.cli(*state))["Status"] == "healthy", lambda: docker.cli(*state))

    def ctl(*words):
        return docker.cli("exec", "varroa", "varroactl", *words)

    start()
    assert docker.cli("exec", "varroa", "id", "-u") == "7420"
    assert docker.cli("exec", "varroa", "find", "/usr", "-type", "f", "-perm", "/6000") == ""
    ctl("team", "create", "payments")
    ctl("runner", "register", "laptop", "--tenant", "payments", "--remote-fs", lab.new_path("laptop"))
    command = shlex.split(ctl("runner", "command", "laptop"))
    lab.start(VARROA, *command[1:])
    door = command[command.index("-url") + 1]
    lab.run("curl", "-fsk", "-o", lab.new_path("agent.jar"), f"{door}jnlpJars/agent.jar")
    assert ctl("run", "--tenant", "payments", "--follow", "--", "echo", "on the laptop") == "on the laptop"

    # A new container, which has the engine's socket, finds the team in the volume.
    start("compose.docker.yaml")
    ctl("cloud", "create", "local", "--teams", "payments")
    tree = lab.new_directory("tree")
    (tree / "note").write_text("from the working tree")
    lab.run("git", "init", "-q", tree)
    beside = ["--network", "container:varroa", "--volumes-from", "varroa:ro", "-v", f"{tree}:/src:ro"]
    run = ["run", "--tenant", "payments", "--image", docker.load(), "--dir", "/src", "--follow", "--", "cat", "note"]
    assert docker.cli("run", "--rm", *beside, "localhost/varroa", "varroactl", *run).endswith("from the working tree")
