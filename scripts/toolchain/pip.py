"""Drives the user's own pip, so that their index, proxy and certificates apply."""

import re
import sys
from pathlib import Path

from . import child
from .report import SetupError, say
from .search import output_of

OPTIONS = ["--require-hashes", "--no-deps", "--no-input", "--disable-pip-version-check", "--progress-bar=off"]
FIRST_WITH_PYTHON_OPTION = (22, 3)


def create_environment(folder: Path, python: Path) -> list[str]:
    """Make an empty environment, and return the command of a pip that installs into it."""
    venv = [sys.executable, "-I", "-m", "venv"]
    pip = _find_pip()
    try:
        # Debian has pip without ensurepip, and uv's environments have ensurepip without pip.
        child.run([*venv, *(["--without-pip"] if pip else []), str(folder)], folder)
    except child.Failed as failure:
        raise SetupError(
            f"{sys.executable} could not create an environment:\n{failure}\n"
            "LCA needs Python's venv module, with pip 22.3 or newer or with ensurepip. "
            "On Debian and Ubuntu, install python3-venv; then try again."
        ) from None
    return [*pip, "--python", str(python)] if pip else [str(python), "-I", "-m", "pip"]


def install(pip: list[str], requirements: Path, folder: Path) -> None:
    _run([*pip, "install", "--no-user", "--no-warn-script-location"], requirements, folder)


def download(pip: list[str], requirements: Path, folder: Path) -> None:
    _run([*pip, "download", "--dest", str(folder)], requirements, folder)


def _find_pip() -> list[str] | None:
    # -I also hides a pip in the user's site-packages; -E -P does not, and still keeps out the current directory.
    for flags in (["-I"], ["-E", "-P"]):
        command = [sys.executable, *flags, "-m", "pip"]
        version = re.match(r"pip (\d+)\.(\d+)", output_of([*command, "--version"]))
        if version and (int(version[1]), int(version[2])) >= FIRST_WITH_PYTHON_OPTION:
            return command
    return None


def _run(command: list[str], requirements: Path, folder: Path) -> None:
    try:
        child.run([*command, *OPTIONS, "-r", str(requirements)], folder, _Progress().read)
    except child.Failed as failure:
        cause = "\n".join(line for line in str(failure).splitlines() if ": markers " not in line)
        raise SetupError(
            f"pip could not get the packages in {requirements}:\n{cause}\n"
            "Check the network connection and pip's settings (`pip config list`), then try again."
        ) from None


class _Progress:
    """Turns pip's output into one short line for each package."""

    def __init__(self) -> None:
        self.started = 0
        self.retrying = False

    def read(self, line: str) -> None:
        if found := re.match(r"Collecting ([\w.-]+)|Processing (?:.*[/\\])?(\w+)-\d\S*\.whl", line):
            self.started += 1
            say(f"Downloading {found[1] or found[2]} ({self.started})")
        elif line.startswith("Installing collected packages"):
            say(f"Installing {self.started} {'package' if self.started == 1 else 'packages'}")
        elif line.startswith("Successfully installed"):
            say("Installed")
        elif "Retrying" in line and not self.retrying:
            self.retrying = True
            say("The package index does not answer; trying again")
