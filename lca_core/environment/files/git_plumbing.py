"""Asking git about a repository that is not trusted, with commands that never run a filter or a diff driver."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from lca_core.environment.files.programs import program_variables

_TIMEOUT_SECONDS = 60
_SAFE_OPTIONS = ("-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}", "-c", "log.showSignature=false")
_SAFE_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "",  # A partial clone would fetch what it lacks, by a program of its choice.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
}
# Git sets these for a hook or an editor that it starts. They would point every question at that one repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def ask_git(
    folder: Path,
    *args: str,
    stdin: bytes = b"",
    statuses: tuple[int, ...] = (0,),
    variables: Mapping[str, str] | None = None,
) -> bytes | None:
    """Run git in `folder` with these extra `variables`, and return its output. It blocks.

    Return None if there is no git, or if its exit status is not among `statuses`.
    """
    env = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    env = program_variables(folder, env) | _SAFE_VARIABLES | dict(variables or {})
    git = shutil.which("git", path=env["PATH"])
    if not git:
        return None
    try:
        done = subprocess.run(
            [git, *_SAFE_OPTIONS, *args],
            cwd=folder,
            env=env,
            input=stdin,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode in statuses else None
