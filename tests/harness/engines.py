"""The dockerd and Podman that tests/engines starts, images for them, and a real registry."""
import fcntl
import hashlib
import io
import json
import os
import re
import secrets
import subprocess
import tarfile
from pathlib import Path

from .lab import free_port
from .peers import program, start_listener

DIRECTORY = Path(os.environ["VARROA_ENGINES"]) if "VARROA_ENGINES" in os.environ else None
TLS_HOST = "tcp://127.0.0.1:2376"
TOOLS = "localhost/tools:1"


def libraries_of(path):
    return re.findall(r"(/\S+) \(0x", subprocess.run(["ldd", path], capture_output=True, text=True).stdout)


def root_with(programs, files):
    """A tar of busybox, some of this machine's programs with their libraries, and files by path."""
    content = io.BytesIO()
    busybox = program("busybox")
    with tarfile.open(fileobj=content, mode="w", dereference=True) as root:

        def add(name, data=b"", **fields):
            entry = tarfile.TarInfo(name)
            for field, value in {"size": len(data), "mode": 0o755, **fields}.items():
                setattr(entry, field, value)
            root.addfile(entry, io.BytesIO(data))

        add("tmp", type=tarfile.DIRTYPE, mode=0o1777)
        add("etc/passwd", b"root:x:0:0::/root:/bin/sh\nbuilder:x:1234:1234::/:/bin/sh\n")
        for path in [busybox, *programs]:
            add(f"bin/{Path(path).name}", Path(path).read_bytes())
        for library in {each for path in [busybox, *programs] for each in libraries_of(path)}:
            add(library[1:], Path(library).read_bytes())
        for applet in subprocess.check_output([busybox, "--list"], text=True).split():
            if applet != "busybox" and f"bin/{applet}" not in files:
                add(f"bin/{applet}", type=tarfile.SYMTYPE, linkname="busybox")
        for name, data in files.items():
            if data is not None:
                add(name, data)
    return content.getvalue()


def new_image(lab, name=None, programs=(), files=None, architecture=None, **config):
    """The name and archive of an image that is like no other. A file whose content is None is left out."""
    name = name or f"localhost/{secrets.token_hex(6)}:1"
    layer = root_with(programs, {"unique": secrets.token_bytes(8), **(files or {})})
    description = {
        "architecture": architecture or subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip(),
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], **config},
        "history": [{}],
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    parts = {"layer.tar": layer, "config.json": json.dumps(description).encode()}
    path = lab.new_path("image.tar")
    with tarfile.open(path, "w") as archive:
        for part, data in {**parts, "manifest.json": json.dumps(manifest).encode()}.items():
            entry = tarfile.TarInfo(part)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return name, path


class Engine:
    def __init__(self, lab, name):
        self.lab = lab
        self.name = name
        self.socket = DIRECTORY / f"{name}.sock"
        self.host = f"unix://{self.socket}"
        with open(DIRECTORY / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.has_image(TOOLS):
                self.load(TOOLS, programs=[program("make")])

    def cli(self, *words, **options):
        return self.lab.run(program("docker"), "-H", self.host, *words, **options).stdout.strip()

    def has_image(self, name):
        argv = [program("docker"), "-H", self.host, "image", "inspect", name]
        return subprocess.run(argv, capture_output=True, env=self.lab.environment).returncode == 0

    def load(self, name=None, **options):
        name, path = new_image(self.lab, name, **options)
        self.cli("load", "-q", "-i", path)
        return name

    def containers_of(self, run):
        return self.cli("ps", "-aq", "--filter", f"label=varroa.dev/run={run}").split()

    def inspect(self, run):
        return json.loads(self.cli("inspect", *self.containers_of(run)))[0]


class Registry:
    """Debian's docker-registry. With a login, as (user, password), nothing can be pulled without it."""

    def __init__(self, lab, login=None):
        self.lab = lab
        self.login = login
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        config = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(lab.new_directory("registry"))}},
            "http": {"addr": self.address},
        }
        if login:
            users = lab.new_file("htpasswd", lab.run("htpasswd", "-Bbn", *login).stdout)
            config["auth"] = {"htpasswd": {"realm": "test", "path": str(users)}}
        self.process = start_listener(
            lab, self.port, program("docker-registry"), "serve", lab.new_file("registry.yml", json.dumps(config))
        )

    def publish(self, tag="1", repository=None, **options):
        """Returns the name of a new image, which only the registry has."""
        docker = Engine(self.lab, "docker")
        name = docker.load(f"{self.address}/{repository or secrets.token_hex(6)}:{tag}", **options)
        if self.login:
            docker.cli("login", "-u", self.login[0], "--password-stdin", self.address, stdin=self.login[1])
        docker.cli("push", name)
        docker.cli("rmi", name)
        return name
