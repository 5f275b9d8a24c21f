"""Programs from conda-forge, each in a prefix of its own under .tools."""

import platform
import sys
from pathlib import Path

from . import child
from .environment import ensure_environment
from .folder import SHARED_FILES, TOOLS, ensure_folder
from .report import SetupError, print_status
from .search import EXE_SUFFIX

_INSTALLER = SHARED_FILES / "conda_install.py"
_MACHINES = {"linux": {"x86_64", "aarch64", "ppc64le"}, "darwin": {"x86_64", "arm64"}, "win32": {"AMD64", "ARM64"}}


def ensure_program(name: str, spec: str, *, megabytes: int, folder_name: str = "") -> Path:
    """Return the program `name` from the package `spec`, which is installed in .tools/`folder_name` or .tools/`name`.

    `megabytes` describes the download to the user.
    """
    prefix = TOOLS / (folder_name or name)

    def build() -> None:
        _require_supported_platform(spec)
        print_status(f"Downloading {spec} (about {megabytes} MB, and a package index) from conda-forge to {prefix}")
        python = ensure_environment(
            TOOLS / "conda", SHARED_FILES / "conda.txt", description="an installer for conda-forge", megabytes=30
        )
        try:
            child.run([python, "-I", _INSTALLER, prefix, TOOLS / "cache", spec], prefix)
        except child.InstallerError as error:
            raise SetupError(f"Could not install {spec} from conda-forge:\n{error}") from None

    ensure_folder(prefix, lambda: spec, build)
    return _find_in_prefix(prefix, name)


def _find_in_prefix(prefix: Path, name: str) -> Path:
    # libexec is first because lua-language-server's wrapper in bin fails on a path with a space.
    for folder in (f"libexec/{name}/bin", "bin", "Library/bin", "Scripts"):
        program = prefix / folder / (name + EXE_SUFFIX)
        if program.is_file():
            return program
    raise SetupError(f"{prefix} has no program named {name}. Delete that folder to have it installed again.")


def _require_supported_platform(spec: str) -> None:
    machine = platform.machine()
    if machine not in _MACHINES.get(sys.platform, ()):
        raise SetupError(f"conda-forge has no build of {spec} for {platform.system()} on {machine}.")
    if platform.system() == "Linux" and platform.libc_ver()[0] != "glibc":
        raise SetupError(f"conda-forge has no build of {spec} for Linux without glibc.")
