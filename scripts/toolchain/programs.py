"""Neovim, bubblewrap and the programs that the checks use: the pinned builds, or else the user's own."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from .conda import ensure_program
from .report import SetupError, print_status
from .search import find_on_path, read_output

# The supported releases, oldest first.
NEOVIM_RELEASES = ("0.11", "0.12")
_MIN_NEOVIM = tuple(map(int, NEOVIM_RELEASES[0].split(".")))
_MIN_BUBBLEWRAP = (0, 11)
_SYSTEM_FOLDER = "/usr/bin"
# For each program, its conda-forge package and the download in megabytes.
_CHECK_PROGRAMS = {
    "stylua": ("stylua=2.5", 4),
    "selene": ("selene=0.29", 4),
    "lua-language-server": ("lua-language-server=3.17", 11),
    "rg": ("ripgrep", 2),
    "strace": ("strace", 1),
}


def find_neovim() -> Path | None:
    """Return the `nvim` that a shell would start, if it is new enough."""
    programs = find_on_path("nvim")
    if programs and _is_supported(programs[0]):
        return Path(programs[0])
    return None


def ensure_neovim(release: str = NEOVIM_RELEASES[-1]) -> Path:
    try:
        program = ensure_program("nvim", f"nvim={release}", megabytes=15, folder_name=f"nvim-{release}")
        if not _is_supported(str(program)):
            raise SetupError(f"conda-forge's {program} does not run on this system.")
    except SetupError as error:
        return _fall_back(error, find_neovim(), f"Neovim {NEOVIM_RELEASES[0]} or newer")
    return program


def ensure_check_program(name: str) -> Path:
    spec, megabytes = _CHECK_PROGRAMS[name]
    try:
        return ensure_program(name, spec, megabytes=megabytes, folder_name=spec.partition("=")[0])
    except SetupError as error:
        installed = find_on_path(name)
        return _fall_back(error, Path(installed[0]) if installed else None, spec.replace("=", " "))


def ensure_local_ollama() -> Path:
    """Return the release of Ollama that `lca local` installs."""
    return ensure_program("ollama", "ollama 0.24.* cpu*", megabytes=20, folder_name="ollama-local")


def ensure_bubblewrap() -> Path:
    return ensure_program("bwrap", "bubblewrap=0.11", megabytes=2, folder_name="bubblewrap")


def lacks_bubblewrap() -> bool:
    """Tell whether this is Linux with no bubblewrap, or with only the system's, and that cannot mount an overlay."""
    if sys.platform != "linux":
        return False
    programs = find_on_path("bwrap")
    if not programs:
        return True
    if os.path.realpath(os.path.dirname(programs[0])) != _SYSTEM_FOLDER:
        return False
    version = re.match(r"bubblewrap (\d+)\.(\d+)", read_output([programs[0], "--version"]))
    return version is not None and (int(version[1]), int(version[2])) < _MIN_BUBBLEWRAP


def provide_bubblewrap(python: Path) -> None:
    """Put bubblewrap beside the interpreter, where LCA looks for it, if the system lacks a recent one."""
    link = python.with_name("bwrap")
    failed = python.with_name("bwrap.failed")
    # With an old one LCA still works, so a machine that is offline does not wait for the download at every start.
    if link.exists() or (failed.exists() and find_on_path("bwrap")) or not lacks_bubblewrap():
        return
    try:
        program = ensure_bubblewrap()
        link.unlink(missing_ok=True)
        link.symlink_to(program)
    except (SetupError, OSError) as error:
        with suppress(OSError):
            failed.touch()
        print_status(f"{error}\nInstall bubblewrap 0.11 for the full sandbox. `lca doctor` tells what holds now.")


def prepend_to_path(program: Path) -> None:
    """Make child processes find `program` before any other of its name."""
    os.environ["PATH"] = os.pathsep.join([str(program.parent), *os.get_exec_path()])


def _fall_back(error: SetupError, installed: Path | None, description: str) -> Path:
    if installed is None:
        raise SetupError(f"{error}\nInstall {description} and put it on PATH.") from None
    print_status(f"{error}\nUsing {installed} instead.")
    return installed


def _is_supported(neovim: str) -> bool:
    version = re.match(r"NVIM v(\d+)\.(\d+)", read_output([neovim, "--version"]))
    return version is not None and (int(version[1]), int(version[2])) >= _MIN_NEOVIM
