"""Neovim, bubblewrap, ripgrep, strace and the Lua checkers: the pinned builds, or failing that the user's own."""

import re
import sys
from pathlib import Path

from .conda import ensure_prefix, program_in
from .report import SetupError, say
from .search import on_path, output_of

# The supported releases, oldest first.
NEOVIM_RELEASES = ("0.11", "0.12")
OLDEST_NEOVIM = tuple(map(int, NEOVIM_RELEASES[0].split(".")))
# The release of each checker, and its download in megabytes.
LUA_CHECKERS = {"stylua": ("2.5", 4), "selene": ("0.29", 4), "lua-language-server": ("3.17", 11)}


def neovim_on_path() -> Path | None:
    """The `nvim` that a shell would start, if it is new enough."""
    return next((Path(program) for program in on_path("nvim")[:1] if _is_supported(program)), None)


def ensure_neovim(release: str = NEOVIM_RELEASES[-1]) -> Path:
    try:
        program = program_in(ensure_prefix(f"nvim-{release}", [f"nvim={release}"], megabytes=15), "nvim")
        if not _is_supported(str(program)):
            raise SetupError(f"conda-forge's {program} does not run on this system.")
    except SetupError as error:
        return _fall_back(error, neovim_on_path(), f"Neovim {NEOVIM_RELEASES[0]} or newer")
    return program


def ensure_lua_checker(name: str) -> Path:
    release, megabytes = LUA_CHECKERS[name]
    try:
        return program_in(ensure_prefix(name, [f"{name}={release}"], megabytes=megabytes), name)
    except SetupError as error:
        return _fall_back(error, next(map(Path, on_path(name)), None), f"{name} {release}")


def ensure_ripgrep() -> Path:
    """For the tests. LCA uses it if the user has it."""
    try:
        return program_in(ensure_prefix("ripgrep", ["ripgrep"], megabytes=2), "rg")
    except SetupError as error:
        return _fall_back(error, next(map(Path, on_path("rg")), None), "ripgrep")


def ensure_strace() -> Path:
    """For the test of what LCA contacts."""
    try:
        return program_in(ensure_prefix("strace", ["strace"], megabytes=1), "strace")
    except SetupError as error:
        return _fall_back(error, next(map(Path, on_path("strace")), None), "strace")


def offer_bubblewrap(python: Path) -> None:
    """On Linux without bubblewrap, put one beside the interpreter, where LCA looks for it."""
    link = python.with_name("bwrap")
    if sys.platform != "linux" or link.exists() or on_path("bwrap"):
        return
    try:
        program = program_in(ensure_prefix("bubblewrap", ["bubblewrap=0.11"], megabytes=2), "bwrap")
        link.unlink(missing_ok=True)
        link.symlink_to(program)
    except (SetupError, OSError) as error:
        say(f"{error}\nInstall bubblewrap for the full sandbox. `lca doctor` tells what holds without it.")


def _fall_back(error: SetupError, installed: Path | None, wanted: str) -> Path:
    if installed is None:
        raise SetupError(f"{error}\nInstall {wanted} and put it on PATH.") from None
    say(f"{error}\nUsing {installed} instead.")
    return installed


def _is_supported(neovim: str) -> bool:
    version = re.match(r"NVIM v(\d+)\.(\d+)", output_of([neovim, "--version"]))
    return version is not None and (int(version[1]), int(version[2])) >= OLDEST_NEOVIM
