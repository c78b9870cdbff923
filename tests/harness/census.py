"""What the processes of one test hold."""
import collections
import contextlib
import os
import re
import signal
from pathlib import Path

from .suites import need_root


def _read(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def _processes(lab):
    """Those that it started, their descendants, and any orphan whose home is in its directory."""
    parents = {}
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        if stat := _read(pid, "stat"):
            parents[pid] = int(stat.rpartition(b") ")[2].split()[1])
    found = {process.pid for process in lab.processes if not process.stopped}
    found |= {pid for pid in parents if f"HOME={lab.directory}/".encode() in _read(pid, "environ")}
    while more := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= more
    return found


def end_orphans(lab):
    """A step outlives its agent, as it should, but not its test."""
    for pid in _processes(lab):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _descriptors(pid):
    if not os.access(f"/proc/{pid}/fd", os.R_OK):
        need_root("counts of the descriptors that an agent hides from its own user")
    for path in Path(f"/proc/{pid}/fd").iterdir():
        try:
            kind = re.match(r"socket|pipe|anon_inode|", target := os.readlink(path))[0] or Path(target).name
            yield os.getxattr(path, "system.sockprotoname").decode()[:4].strip("\0v") if kind == "socket" else kind
        except OSError:
            continue


def holdings(lab):
    """Counts its processes by name, an sshd session being one, and the descriptors of those that it started."""
    counts = collections.Counter(f"process {_read(pid, 'comm').decode().strip()}" for pid in _processes(lab))
    for process in (each for each in lab.processes if not each.stopped):
        name = f"{_read(process.pid, 'comm').decode().strip()} {process.pid}"
        counts.update(f"{kind} of {name}" for kind in _descriptors(process.pid))
    return counts


def memory(process):
    """In KiB, without mapped files."""
    return int(re.search(rb"RssAnon:\s*(\d+)", _read(process.pid, "status"))[1])
