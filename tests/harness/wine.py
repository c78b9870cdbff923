"""As near to Windows as Linux gets: Wine's cmd, and the Windows builds of PowerShell 7 and bsdtar."""
import shlex
import shutil
import subprocess

from .machines import POWERSHELL_VARIABLES
from .suites import from_conda

# PowerShell does not start without a console, and Wine makes one only for a terminal. Standard error can be spared.
_LOGIN = """
import os, subprocess, threading
console, terminal = os.openpty()
threading.Thread(target=lambda: list(iter(lambda: os.read(console, 4096), b"")), daemon=True).start()
os._exit(subprocess.call(["wine", "cmd", "/c", *os.environ["SSH_ORIGINAL_COMMAND"].split()], stderr=terminal))
"""


class Wine:
    """.drive is W:, and .login is the sshd setting that makes cmd the login shell."""

    def __init__(self, lab):
        programs = from_conda("pwsh-windows", "Windows under Wine")
        prefix = lab.new_path("wine")
        self.drive = lab.new_directory("drive")
        env = {
            "WINEPREFIX": str(prefix),
            "TMPDIR": str(lab.directory),  # where a login finds the one wineserver, if there is no /run/user
            "WINEDEBUG": "-all",
            "WINEPATH": f"Z:{programs}/powershell;Z:{programs}/Library/bin;Z:{programs}".replace("/", "\\"),
            "LANG": "C.UTF-8",
            **POWERSHELL_VARIABLES,
        }
        # Wine looks for drives only as it starts.
        for directory in ("dosdevices", "drive_c"):
            (prefix / directory).mkdir(parents=True)
        for letter, target in {"c:": prefix / "drive_c", "w:": self.drive, "z:": "/"}.items():
            (prefix / "dosdevices" / letter).symlink_to(target)
        server = lab.start("wineserver", "--foreground", "--persistent", env=env)
        lab.cleanups += [
            lambda: subprocess.run(["wineserver", "--kill"], env={**lab.environment, **env}),  # and its services
            server.stop,
            lambda: shutil.rmtree(prefix, ignore_errors=True),  # it takes 700 MB
        ]
        assert lab.start("wine", "winecfg", "-v", "win10", env=env).popen.wait(170) == 0
        shutil.copy(programs / "Library/bin/bsdtar.exe", prefix / "drive_c/windows/system32/tar.exe")
        variables = shlex.join(f"{name}={value}" for name, value in env.items())
        self.login = f"ForceCommand exec env {variables} /usr/bin/python3 {lab.new_file('login.py', _LOGIN)}"
