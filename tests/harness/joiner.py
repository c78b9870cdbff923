"""Machines that run the command of "--os". Only their service managers are stand-ins, which record their calls."""
import json
import plistlib
import re
import shlex

from .lab import SYSTEM_PATH, VARROA
from .suites import from_conda, need

# A private view of the files, so that root's units land under $1 and not on this machine.
_VIEW = """set -e
own=$1 uid=$2; shift 2
mkdir -p "$own/root" "$own/var/lib" "$own/etc/systemd/system" "$own/Library"
mount -t tmpfs root "$own/root"
for entry in /* /Library /old; do
    if [ -L "$entry" ]; then cp -P "$entry" "$own/root"; else mkdir -p "$own/root$entry"; fi
    if [ -d "$entry" ] && [ ! -L "$entry" ]; then mount --rbind "$entry" "$own/root$entry"; fi
done
for entry in /var/lib /etc/systemd/system /Library; do mount --bind "$own$entry" "$own/root$entry"; done
cd "$own/root"
pivot_root . old
exec unshare --user --map-user="$uid" "$@"
"""

_TASK_SCHEDULER = """
function New-ScheduledTaskAction($Execute, $Argument, $WorkingDirectory) { $PSBoundParameters }
function New-ScheduledTaskPrincipal($UserId, $LogonType) { $LogonType }
function New-ScheduledTaskSettingsSet($ExecutionTimeLimit) { $ExecutionTimeLimit.Ticks }
function New-ScheduledTaskTrigger([switch]$AtStartup, [switch]$AtLogOn) {
    if ($AtStartup) { 'startup' } else { 'logon' }
}
function Register-ScheduledTask($TaskName, $Action, $Principal, $Trigger, $Settings, [switch]$Force) {
    if ($Trigger -eq 'startup' -and -not $env:ELEVATED) { throw 'Access is denied.' }
    if (-not $Force -and (Test-Path $env:TASK)) { throw 'The task already exists.' }
    $PSBoundParameters | ConvertTo-Json | Set-Content $env:TASK
}
function Start-ScheduledTask($TaskName) { Add-Content $env:CALLS "start $TaskName" }
function Stop-ScheduledTask($TaskName) { Add-Content $env:CALLS "stop $TaskName" }
"""


class Joiner:
    def __init__(self, lab, privileged):
        self.lab = lab
        self.privileged = privileged
        self.own = lab.new_directory("machine")
        self.home = self.own / self.HOME
        self.bin = self.own / "bin"
        self.home.mkdir()
        self.bin.mkdir()
        self._calls = lab.new_file("calls", "")
        self.env = {"HOME": str(self.home), "PATH": f"{self.bin}:{SYSTEM_PATH}", "CALLS": str(self._calls)}

    @property
    def calls(self):
        return self._calls.read_text().splitlines()

    def files(self):
        return [path for path in self.own.rglob("*") if path.is_file() and "varroa-agent" in str(path)]


class _Posix(Joiner):
    HOME = 'it\'s "é" $HOME %h `id` <a&b> \\'

    def __init__(self, lab, privileged):
        super().__init__(lab, privileged)
        self.uid = 0 if privileged else 65534
        self.view = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", _VIEW, "sh", self.own, self.uid]
        for name in self.MANAGERS:
            self.stand_in(name)
        self.stand_in("varroa", "exit 127")

    def stand_in(self, name, script=""):
        record = f'echo "{name} $*" >>"$CALLS"' if name in self.MANAGERS else ""
        (self.bin / name).write_text(f"#!/bin/sh\n{record}\n{script}\n")
        (self.bin / name).chmod(0o755)

    def install_varroa(self):
        (self.bin / "varroa").unlink()
        (self.bin / "varroa").symlink_to(VARROA)

    def run(self, command, env=None, code=0):
        if not (self.bin / "java").exists():
            need("Java")
        done = self.lab.run(*self.view, "sh", stdin=command, env={**self.env, **(env or {})}, code=code)
        return done.stdout + done.stderr

    def start_service(self):
        """With as little environment as a service manager gives."""
        return self.lab.start(*self.view, "env", "-i", f"HOME={self.home}", *self.service_command())


class Linux(_Posix):
    OS = "linux"
    MANAGERS = ("systemctl", "loginctl")

    @property
    def unit(self):
        units = self.own / "etc/systemd/system" if self.privileged else self.home / ".config/systemd/user"
        return units / "varroa-agent-payments-box.service"

    def service_command(self):
        line = re.search(r"^ExecStart=(.*)", self.unit.read_text(), re.M)[1]
        return [re.sub(r"([%$])(.)", lambda pair: pair[2] * (pair[1] == pair[2]), word) for word in shlex.split(line)]


class Mac(_Posix):
    OS = "macos"
    MANAGERS = ("launchctl",)

    def __init__(self, lab, privileged):
        super().__init__(lab, privileged)
        self.env["LANG"] = "C.UTF-8"  # a Mac's Java reads paths as UTF-8 without being told

    @property
    def job(self):
        plists = self.own / "Library/LaunchDaemons" if self.privileged else self.home / "Library/LaunchAgents"
        return plistlib.loads((plists / "dev.varroa.agent.payments-box.plist").read_bytes())

    def service_command(self):
        return self.job["ProgramArguments"]


class Windows(Joiner):
    OS = "windows"
    HOME = "it's ’é’ $HOME `id` [a] &"

    def __init__(self, lab, privileged):
        super().__init__(lab, privileged)
        self._task = lab.new_path("task")
        self.pwsh = str(from_conda("pwsh", "PowerShell") / "bin/pwsh")
        self.env |= {"LOCALAPPDATA": str(self.home), "TASK": str(self._task), "ELEVATED": "1" * privileged}
        self.env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "LANG": "C.UTF-8"}

    def run(self, command, env=None, code=0):
        # Left to itself, PowerShell wraps and colours an error.
        script = self.lab.new_file("join.ps1", f'{_TASK_SCHEDULER}trap {{ "$_"; exit 1 }}\n{command}')
        done = self.lab.run(self.pwsh, "-NoProfile", "-File", script, env={**self.env, **(env or {})}, code=code)
        return done.stdout + done.stderr

    @property
    def task(self):
        return json.loads(self._task.read_text())

    def service_command(self):
        action = self.task["Action"]
        return [action["Execute"], *shlex.split(action["Argument"])]

    def start_service(self):
        return self.lab.start(*self.service_command(), env={"LANG": "C.UTF-8"})
