"""The suites that plain tests/run leaves out, because their programs are large or slow."""
import os
import subprocess
from pathlib import Path

import pytest

ALL = os.environ.get("VARROA_SUITES", "all") == "all"
LEFT_OUT = "left out: "
PROGRAMS = {
    "Java": ("java", "javac", "groovy"),
    "proxies": ("nginx", "tinyproxy"),
    "man pages and zsh": ("man", "zsh"),
    "systemd units": ("systemd-analyze",),
}


def need(suite):
    if not ALL:
        pytest.skip(LEFT_OUT + suite, allow_module_level=True)


def need_root(suite):
    if "VARROA_ENGINES" not in os.environ:
        pytest.skip(f"{LEFT_OUT}{suite}, which need: sudo tests/run --root")


def need_for(program):
    if os.path.basename(program) == "helm":
        need_root("the Helm chart's templates")
    for suite, programs in PROGRAMS.items():
        if program in programs:
            need(suite)


def from_conda(name, suite):
    """The directory in which tests/run has installed that program."""
    need(suite)
    return Path(subprocess.check_output([Path(__file__).parents[1] / "need-conda", name], text=True).strip())
