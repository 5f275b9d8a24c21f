"""Running LCA's own small scripts inside a sandbox, where LCA's files may be out of sight."""

import os
import sys
from functools import cache
from pathlib import Path

from lca_core.environment.sandbox.backends.supervisor import NO_DESCRIPTOR


def _base_python() -> str:
    """Return the real interpreter. The virtual environment's may lie in the project."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


@cache
def script_command(name: str) -> tuple[str, ...]:
    """Return the command that runs one of the scripts in this folder."""
    return _base_python(), "-I", "-S", "-c", Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8")


def supervisor_command(
    ruleset: int,
    *,
    seccomp_filter: int = NO_DESCRIPTOR,
    parent_pid: int = 0,
    makes_sockets: bool = False,
    waits_for_children: bool = False,
) -> list[str]:
    """Return the command that runs supervisor.py. The program to confine follows it."""
    numbers = (ruleset, seccomp_filter, parent_pid, int(makes_sockets), int(waits_for_children))
    return [*script_command("supervisor"), *map(str, numbers)]
