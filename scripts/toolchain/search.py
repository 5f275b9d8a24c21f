"""Finds and runs programs that are already installed, never one in the current directory."""

import os
import subprocess
import sys

EXE_SUFFIX = ".exe" if sys.platform == "win32" else ""


def find_on_path(name: str) -> "list[str]":
    """Return every program of this name on PATH, in order. Skip relative entries."""
    paths = (os.path.join(folder, name + EXE_SUFFIX) for folder in os.get_exec_path() if os.path.isabs(folder))
    return [path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)]


def read_output(command: "list[str]") -> str:
    """Return what a quick command prints, or an empty string if it fails in any way."""
    try:
        output = subprocess.check_output(
            command, cwd=os.path.dirname(__file__), stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=60
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(output).strip()
