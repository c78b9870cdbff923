"""A scratch directory, and the processes started in it."""
import itertools
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

from .census import end_orphans
from .suites import need_for

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("VARROA_BUILD", REPOSITORY / "build"))
VARROA = str(BUILD / "varroa")
VARROACTL = str(BUILD / "varroactl")
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

# Each worker has ports of its own, below the range that the kernel hands out.
_FIRST_PORT = 20000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 12)
_ports = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 1000))


def free_port():
    for port in _ports:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


def wait_for(check, what, timeout=60, pause=None):
    """Returns the first true result of check(). The timeout only bounds a failure. A long wait looks less often."""
    began = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - began
        assert waited < timeout, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(pause or min(0.03 + waited / 20, 0.25))
    return result


def is_listening(port, address="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Process:
    """A background process whose output goes to a file."""

    def __init__(self, argv, log_path, environment):
        self.log_path = log_path
        with open(log_path, "wb") as log:
            self.popen = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, start_new_session=True
            )
        self.pid = self.popen.pid
        self.is_ours = VARROA in argv[{"prlimit": 2, "ip": 4}.get(argv[0], 0) :][:1]
        self.stopped = False

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, text):
        wait_for(lambda: text in self.log or self.popen.poll() is not None, lambda: f"{text!r} in:\n{self.log}")
        assert text in self.log

    def stop(self, how=signal.SIGTERM):
        """Varroa must exit cleanly from SIGTERM, which is also when the leak checker reports."""
        if self.stopped:
            return
        self.stopped = True
        self.popen.send_signal(how)
        try:
            code = self.popen.wait(60)
        finally:
            self.popen.kill()
        if self.is_ours and how != signal.SIGKILL:
            assert code == 0, f"exit code {code}:\n{self.log}"


class Lab:
    def __init__(self, directory):
        self.directory = Path(directory)
        self.processes = []
        self.cleanups = []
        self._serial = itertools.count(1)
        inherited = {name: os.environ[name] for name in ("G_DEBUG", "G_SLICE", "UBSAN_OPTIONS") if name in os.environ}
        self.environment = {
            **inherited,
            "PATH": SYSTEM_PATH,
            "HOME": str(self.new_directory("home")),
            "TMPDIR": str(self.directory),
            "ASAN_OPTIONS": "exitcode=99",
            "TSAN_OPTIONS": f"log_path='{self.directory}/race'",  # a file outlasts kill -9
        }

    def new_path(self, name):
        return self.directory / f"{next(self._serial)}-{name}"

    def new_directory(self, name):
        path = self.new_path(name)
        path.mkdir()
        return path

    def new_file(self, name, content):
        path = self.new_path(name)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def start(self, *argv, env=None):
        need_for(argv[0])
        process = Process(
            [str(word) for word in argv], self.new_path("process.log"), {**self.environment, **(env or {})}
        )
        self.processes.append(process)
        return process

    def run(self, *argv, env=None, code=0, stdin=b"", text=True):
        """Runs a command to its end, and checks its exit code."""
        need_for(argv[0])
        done = subprocess.run(
            [word if isinstance(word, bytes) else str(word) for word in argv],
            capture_output=True,
            input=stdin if isinstance(stdin, bytes) else stdin.encode(),
            env={**self.environment, **(env or {})},
            timeout=180,
            cwd=self.directory,
        )
        done.stderr = done.stderr.decode(errors="replace")
        done.stdout = done.stdout.decode() if text else done.stdout
        assert done.returncode == code, f"{argv} exited with {done.returncode}:\n{done.stdout[-2000:]}\n{done.stderr}"
        return done

    def close(self):
        failures = []
        for step in self.cleanups + [process.stop for process in reversed(self.processes)]:
            try:
                step()
            except (AssertionError, subprocess.TimeoutExpired) as failure:
                failures.append(failure)
        end_orphans(self)
        failures[:0] = [path.read_text(errors="replace") for path in self.directory.glob("race.*")]
        assert not failures, failures[0]
