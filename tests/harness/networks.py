"""Machines as network namespaces, joined by cables and with no route beyond them. Needs tests/engines."""
import contextlib
import ctypes
import os
import secrets
import subprocess

_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_CLONE_NEWNET = 0x40000000


@contextlib.contextmanager
def own_loopback():
    """Meanwhile this thread, and whatever it starts, is on a network of its own that has only loopback."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as shared:
        assert libc.unshare(_CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(shared.fileno(), _CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())


class Machine:
    """Commands run on it when they follow its prefix."""

    def __init__(self, lab):
        self.lab = lab
        self.name = f"m{secrets.token_hex(4)}"
        self.prefix = ("ip", "netns", "exec", self.name)
        lab.run("ip", "netns", "add", self.name)
        lab.run(*self.prefix, "ip", "link", "set", "lo", "up")

    def plug_into(self, other, network):
        """A cable to another machine, or with None, to the tests' own. Returns this end's address, and the other's."""
        near, far = f"n{secrets.token_hex(4)}", f"f{secrets.token_hex(4)}"
        beside = other.prefix if other else ()
        self.lab.run(*beside, "ip", "link", "add", far, "type", "veth", "peer", "name", near, "netns", self.name)
        self.lab.cleanups.append(lambda: self.lab.run(*beside, "ip", "link", "delete", far))
        addresses = [f"10.{100 + _WORKER}.{network}.{host}" for host in (2, 1)]
        for prefix, device, address in zip((self.prefix, beside), (near, far), addresses):
            self.lab.run(*prefix, "ip", "address", "add", f"{address}/24", "dev", device)
            self.lab.run(*prefix, "ip", "link", "set", device, "up")
        return addresses

    def may_dial_only(self, address, port):
        rule = (*self.prefix, "iptables", "-A", "OUTPUT", "-p", "tcp", "--syn")
        self.lab.run(*rule, "-o", "lo", "-j", "ACCEPT")
        self.lab.run(*rule, "-d", address, "--dport", port, "-j", "ACCEPT")
        self.lab.run(*rule, "-j", "REJECT")

    def cut_off(self, how):
        """Loses packets "silently", or only "inward" or "outward" ones, or answers every one with a "reset"."""
        rules = {
            "silently": ["INPUT ! -i lo -j DROP", "OUTPUT ! -o lo -j DROP"],
            "inward": ["INPUT ! -i lo -j DROP"],
            "outward": ["OUTPUT ! -o lo -j DROP"],
            "reset": ["INPUT ! -i lo -p tcp -j REJECT --reject-with tcp-reset"],
        }
        for rule in rules[how]:
            self.lab.run(*self.prefix, "iptables", "-A", *rule.split())

    def rejoin(self):
        self.lab.run(*self.prefix, "iptables", "-F")

    @property
    def network(self):
        """As a process on it reads in /proc/self/ns/net."""
        return f"net:[{os.stat(f'/run/netns/{self.name}').st_ino}]"

    def pids(self):
        return [int(pid) for pid in self.lab.run("ip", "netns", "pids", self.name).stdout.split()]
