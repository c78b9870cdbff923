"""Logins and PATHs that make this machine look like another."""
import functools
import os
import shlex

from .lab import SYSTEM_PATH
from .peers import program
from .suites import from_conda

POWERSHELL_VARIABLES = {
    "POWERSHELL_TELEMETRY_OPTOUT": "1",
    "POWERSHELL_UPDATECHECK": "Off",
    # Each process is short, so .NET's profiling, recompiling and double mapping of code only cost time.
    "DOTNET_TieredPGO": "0",
    "DOTNET_TC_CallCountThreshold": "1000",
    "DOTNET_EnableWriteXorExecute": "0",
    "DOTNET_EnableDiagnostics": "0",
}


@functools.cache
def pwsh():
    """Shell text that becomes PowerShell, with nothing of it calling home."""
    path = str(from_conda("pwsh", "PowerShell") / "bin/pwsh")
    variables = " ".join(f"{name}={value}" for name, value in POWERSHELL_VARIABLES.items())
    return f"{variables} exec {shlex.quote(path)}"


def add_script(directory, name, text):
    (directory / name).unlink(missing_ok=True)
    (directory / name).write_text(f"#!/bin/sh\n{text}\n")
    (directory / name).chmod(0o755)


def powershell_only(lab, name="pwsh"):
    """A PATH with nothing but PowerShell, which gives its builds the usual one."""
    tools = lab.new_directory("bin")
    add_script(tools, name, f'PATH={SYSTEM_PATH} {pwsh()} "$@"')
    return tools


def powershell_login(lab, profile=""):
    """An sshd setting that runs commands as sshd does for a user whose shell is pwsh, with this profile."""
    config = lab.new_directory("config")
    (config / "powershell").mkdir()
    (config / "powershell/profile.ps1").write_text(profile)
    return f'ForceCommand XDG_CONFIG_HOME={config} {pwsh()} -c "$SSH_ORIGINAL_COMMAND"'


def busybox_tools(lab, without=(), **others):
    """A PATH of BusyBox's applets, with other programs under some of their names."""
    tools = lab.new_directory("bin")
    applets = set(lab.run("busybox", "--list").stdout.split()) - set(without)
    for name, target in {**dict.fromkeys(applets, "busybox"), **others}.items():
        (tools / name).symlink_to(program(target))
    return tools


def login_without_proc(lab, shell, tools):
    """An sshd setting that covers /proc in a mount namespace. Linux's ps needs it, so ps alone uncovers it."""
    unshare, mount, ps = map(program, ("unshare", "mount", "ps"))
    aside = lab.new_directory("proc")
    add_script(tools, "ps", f"""exec {unshare} -m /bin/sh -c '{mount} -nR {aside} /proc && exec {ps} "$@"' ps "$@" """)
    login = f"""{mount} -nR /proc {aside} && {mount} -nt tmpfs none /proc &&
        PATH={tools} exec {program(shell)} -c "$SSH_ORIGINAL_COMMAND" """
    return f"ForceCommand exec {unshare} -m{'r' if os.getuid() else ''} /bin/sh {lab.new_file('login', login)}"
