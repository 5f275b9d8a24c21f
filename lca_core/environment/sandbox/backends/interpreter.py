"""Running LCA's own small scripts inside a sandbox, where LCA's files may be out of sight."""

import os
import sys
from functools import cache
from pathlib import Path


def base_python() -> str:
    """Not the virtual environment's, which may lie in the project."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


@cache
def script(name: str) -> tuple[str, ...]:
    """The command that runs one of the scripts in this folder."""
    return base_python(), "-I", "-S", "-c", Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8")
