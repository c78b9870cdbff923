"""Running Jenkinsfiles, and reading what they print."""
import contextlib
import os
import signal
import textwrap
from contextlib import suppress
from pathlib import Path

from .git import write_files
from .lab import wait_for


def run(server, text, *flags, files=None, job="app", code=0, **options):
    """Runs a Jenkinsfile from a new working tree, and follows it."""
    tree = write_files(server.lab.new_directory("tree"), {"Jenkinsfile": textwrap.dedent(text), **(files or {})})
    words = ["run", "--tenant", "payments", "--dir", tree, "--file", "Jenkinsfile", "--job", job, "--follow", *flags]
    done = server.ctl(*words, code=code, **options)
    done.id = done.stderr.partition("Run ")[2].split()[0]
    done.run = server.run_state(done.id)
    done.lines = done.stdout.splitlines()
    return done


def submit(server, text, team="payments", **fields):
    request = {"tenant": team, "script": textwrap.dedent(text), "job": "app", **fields}
    return server.api("POST", "/api/v1/runs", request, status=201)["id"]


def await_input(server, run, message=None):
    def is_asked():
        return any(message in (None, each["message"]) for each in server.run_state(run).get("inputs", []))

    wait_for(is_asked, lambda: f"an input after {server.log(run)}")


def approve(server, run):
    await_input(server, run)
    server.api("POST", f"/api/v1/runs/{run}/input", {"approve": True})


def interpreters(server):
    """Their pids."""
    pids = []
    for task in Path(f"/proc/{server.process.pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # a worker has ended
            pids += map(int, (task / "children").read_text().split())
    return pids


@contextlib.contextmanager
def stopped_interpreter(server):
    """Holds the only one up from its start, as a slow replay would."""
    [interpreter] = wait_for(lambda: interpreters(server), "its interpreter", pause=0.001)
    # Stopped before its exec, a child would hold up the server that is starting it.
    wait_for(lambda: b"interpret" in Path(f"/proc/{interpreter}/cmdline").read_bytes(), "its exec", pause=0.001)
    os.kill(interpreter, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(interpreter, signal.SIGCONT)


def said(log):
    """What the pipeline printed after "> ", which is how the tests mark their own lines."""
    lines = (log.decode() if isinstance(log, bytes) else log).splitlines()
    return [line.partition("> ")[2] for line in lines if "> " in line and "+ " not in line.partition("> ")[0]]


def stages(run):
    return {stage["name"]: stage["result"] for stage in run["stages"]}
