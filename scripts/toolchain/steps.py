"""The steps of `scripts/test`. Each is given the development interpreter, and installs what else it needs."""

import json
import os
import subprocess
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import pip
from .environment import REQUIREMENTS, digest, ensure_development
from .folder import CHECKOUT, TOOLS, ensure_folder
from .node import ensure_acpx
from .programs import (
    LUA_CHECKERS,
    NEOVIM_RELEASES,
    ensure_lua_checker,
    ensure_neovim,
    ensure_ripgrep,
    ensure_strace,
    offer_bubblewrap,
)
from .report import SetupError, say
from .search import output_of

Step = Callable[[Path], int]
LUA_FOLDERS = ("lua", "plugin", "tests")
# More workers than CI has cores, since a test spends much of its time waiting for a process or a time-out.
IN_PARALLEL = ("-n", "4", "--dist", "worksteal")


def ruff_check(python: Path) -> int:
    return _call(python, "-I", "-m", "ruff", "check", ".", *_python_scripts())


def ruff_format(python: Path) -> int:
    return _call(python, "-I", "-m", "ruff", "format", "--check", ".", *_python_scripts())


def mypy(python: Path) -> int:
    # Files on the command line replace those in the settings.
    files = _settings()["mypy"]["files"]
    return _call(python, "-I", "-m", "mypy", "--scripts-are-modules", *files, *_python_scripts())


def lint_imports(python: Path) -> int:
    return _call(python.with_name("lint-imports"), "--no-logo")


def stylua(_: Path) -> int:
    return _call(ensure_lua_checker("stylua"), "--check", *_lua_folders())


def selene(_: Path) -> int:
    return _call(ensure_lua_checker("selene"), *_lua_folders())


def lua_language_server(_: Path) -> int:
    ask = [str(ensure_neovim()), "--clean", "--headless", "-c", "lua io.write(vim.env.VIMRUNTIME)", "-c", "quit"]
    if not (runtime := output_of(ask)):
        raise SetupError(f"{ask[0]} did not say where its runtime files are.")
    scratch = TOOLS / "cache" / "lua-language-server"
    return _call(
        ensure_lua_checker("lua-language-server"),
        f"--check={CHECKOUT}",
        "--checklevel=Warning",
        f"--logpath={scratch / 'log'}",
        f"--metapath={scratch / 'meta'}",
        VIMRUNTIME=runtime,  # .luarc.json names it as a library
    )


def pytest(python: Path, arguments: Sequence[str] = ()) -> int:
    return _call(python, "-I", "-m", "pytest", *(arguments or IN_PARALLEL), **_test_variables(python))


def coverage(python: Path, arguments: Sequence[str] = ()) -> int:
    """coverage.py's total counts statements too, so the share of branches alone is held to the same floor."""
    tool, figures = (python, "-I", "-m", "coverage"), TOOLS / "coverage" / "report.json"
    _call(*tool, "erase")
    failed = _call(*tool, "run", "-m", "pytest", *(arguments or IN_PARALLEL), **_test_variables(python))
    if _call(*tool, "combine", "--quiet") or _call(*tool, "json", "--quiet", "--fail-under=0", "-o", figures):
        return 1
    too_low = _call(*tool, "report")
    totals = json.loads(figures.read_bytes())["totals"]
    share, floor = totals["percent_branches_covered"], _settings()["coverage"]["report"]["fail_under"]
    say(f"Branches alone: {totals['covered_branches']} of {totals['num_branches']}, {share:.1f}% (floor {floor}%)")
    return failed or too_low or int(share < floor)


def install_ahead() -> None:
    """Get the programs that later steps need. A step that lacks one tries again, and reports the failure."""
    with suppress(SetupError, OSError):
        for name in LUA_CHECKERS:
            ensure_lua_checker(name)
        _test_variables(ensure_development())


CHECKERS: dict[str, Step] = {
    "ruff check": ruff_check,
    "ruff format": ruff_format,
    "mypy": mypy,
    "lint-imports": lint_imports,
    "stylua": stylua,
    "selene": selene,
    "lua-language-server": lua_language_server,
}


def _test_variables(python: Path) -> dict[str, str]:
    """Installs what the tests use, and tells them where it is."""
    offer_bubblewrap(python)
    neovims = [ensure_neovim(release) for release in NEOVIM_RELEASES]
    programs = (python, neovims[-1], ensure_ripgrep(), ensure_strace())
    return {
        "PATH": os.pathsep.join([*(str(program.parent) for program in programs), *os.get_exec_path()]),
        "LCA_TEST_NVIMS": os.pathsep.join(dict.fromkeys(map(str, neovims))),
        "LCA_TEST_LANGUAGE_SERVER": str(ensure_lua_checker("lua-language-server")),
        "LCA_TEST_ACPX": json.dumps(ensure_acpx()),
        "LCA_TEST_WHEELS": str(_ensure_wheels(python)),
    }


def _settings() -> Any:
    return tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]


def _call(*command: str | Path, **variables: str) -> int:
    # Started from a Neovim terminal, the tests would inherit that editor's socket and runtime files.
    env = {name: value for name, value in os.environ.items() if name not in ("NVIM", "VIM", "VIMRUNTIME")}
    return subprocess.call(command, cwd=CHECKOUT, env=env | variables)


def _python_scripts() -> list[Path]:
    """The Python files with no extension, which ruff and mypy do not find by themselves."""
    files = (path for path in sorted((CHECKOUT / "scripts").iterdir()) if path.is_file() and not path.suffix)
    return [path.relative_to(CHECKOUT) for path in files if b"python" in path.read_bytes().partition(b"\n")[0]]


def _lua_folders() -> list[str]:
    return [name for name in LUA_FOLDERS if (CHECKOUT / name).is_dir()]


def _ensure_wheels(python: Path) -> Path:
    """The runtime packages as files, with which tests build an environment offline."""
    folder, requirements = TOOLS / "wheels", REQUIREMENTS / "runtime.txt"

    def build() -> None:
        say(f"Downloading LCA's Python packages as wheels (about 55 MB) from pip's index to {folder}")
        pip.download([str(python), "-I", "-m", "pip"], requirements, folder)

    ensure_folder(folder, lambda: f"{digest(requirements)}\n{python.resolve()}", build)
    return folder
