"""Run a program so that it cannot outlive this process, or import from the user's project."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from lca_core.protocol.errors import LcaError

_SUPERVISOR = Path(__file__).with_name("die_with_parent.py")
# llama.cpp takes any option from a variable, a download or a public address included. pip's could move its target.
_DROPPED_PREFIXES = ("LLAMA_", "PYTHON", "NVIM", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON", "PIP_USER")
_LAST_LINES = 6


def environment(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not name.startswith(_DROPPED_PREFIXES)}


def start(command: Sequence[str | Path], log: IO[Any], **variables: str) -> subprocess.Popen[bytes]:
    """Start a program. Use the result in a `with` block, whose end kills the program."""
    return subprocess.Popen(
        [sys.executable, "-I", _SUPERVISOR, *command],
        cwd=_SUPERVISOR.parent,
        env=environment(os.environ) | variables,
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )


def has_ended(process: subprocess.Popen[bytes], within_seconds: float) -> bool:
    try:
        process.wait(within_seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def run(command: Sequence[str | Path], purpose: str, hint: str, on_tick: Callable[[], None]) -> None:
    """Run a program to its end. If it fails, raise LcaError with "Could not `purpose`" and its last lines.

    `on_tick` is called as it runs, and may raise to kill it.
    """
    with tempfile.TemporaryFile() as log, start(command, log) as process:
        while not has_ended(process, 0.25):
            on_tick()
        if process.returncode:
            log.seek(0)
            raise LcaError(f"Could not {purpose}:\n{last_lines(log.read())}\n", hint)


def output_of(command: Sequence[str | Path]) -> str:
    """Run a quick command, and return what it prints. Return "" if it fails in any way."""
    try:
        output = subprocess.check_output(
            command,
            cwd=_SUPERVISOR.parent,
            env=environment(os.environ),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            timeout=60,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return output.decode(errors="replace")


def last_lines(output: bytes) -> str:
    lines = [line.strip()[:300] for line in output.decode(errors="replace").splitlines() if line.strip()]
    return "\n".join(f"  {line}" for line in lines[-_LAST_LINES:]) or "  (it printed nothing)"
