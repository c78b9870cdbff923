"""A server whose data directory is a small file system of its own."""
import contextlib
from pathlib import Path

import pytest

from .server import Server

MOUNT = 'mount -t tmpfs -o "size=$1,mode=700" volume "$2" && echo mounted && exec sleep 3600'
UNSHARE = ("unshare", "--user", "--map-current-user", "--keep-caps", "--mount")


class SmallServer(Server):
    """The volume is a tmpfs in a mount namespace, which outlasts the server's restarts."""

    def __init__(self, lab, mebibytes, *flags):
        self.size = mebibytes << 20
        self.holder = None
        super().__init__(lab, *flags)

    def start(self):
        if not self.holder:
            self.mount()
        super().start()
        self.process.is_ours = True

    def mount(self):
        if self.lab.start(*UNSHARE, "true").popen.wait():
            pytest.skip("a small volume needs user and mount namespaces")
        self.data.mkdir()
        self.holder = self.lab.start(*UNSHARE, "sh", "-c", MOUNT, "sh", self.size, self.data)
        self.holder.wait_for_log("mounted")
        self.argv[:0] = ["nsenter", "--target", self.holder.pid, "--user", "--mount", "--preserve-credentials"]
        self.data = Path(f"/proc/{self.holder.pid}/root{self.data}")

    def fill(self):
        """Takes every free byte, as another program might."""
        with open(self.data / "filler", "ab", buffering=0) as filler, contextlib.suppress(OSError):
            while True:
                filler.write(bytes(1 << 20))

    def unfill(self):
        (self.data / "filler").unlink()
