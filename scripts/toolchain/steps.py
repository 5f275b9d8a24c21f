"""The steps of `scripts/test`. Each is given the development interpreter, and installs what else it needs."""

import json
import os
import subprocess
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path

from . import pip
from .environment import REQUIREMENTS, digest
from .folder import CHECKOUT, TOOLS, ensure_folder
from .node import ensure_acpx
from .programs import NEOVIM_RELEASES, ensure_lua_checker, ensure_neovim, ensure_ripgrep, offer_bubblewrap
from .report import SetupError, say
from .search import output_of

Step = Callable[[Path], int]
LUA_FOLDERS = ("lua", "plugin", "tests")


def ruff_check(python: Path) -> int:
    return _call(python, "-I", "-m", "ruff", "check", ".", *_python_scripts())


def ruff_format(python: Path) -> int:
    return _call(python, "-I", "-m", "ruff", "format", "--check", ".", *_python_scripts())


def mypy(python: Path) -> int:
    # Files on the command line replace those in the settings.
    files = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["mypy"]["files"]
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


def pytest(python: Path, arguments: Sequence[str] = ("-n", "3", "--dist", "worksteal")) -> int:
    offer_bubblewrap(python)
    neovims = [ensure_neovim(release) for release in NEOVIM_RELEASES]
    return _call(
        python,
        *("-I", "-m", "pytest", *arguments),
        PATH=os.pathsep.join(
            [str(python.parent), str(neovims[-1].parent), str(ensure_ripgrep().parent), *os.get_exec_path()]
        ),
        LCA_TEST_NVIMS=os.pathsep.join(dict.fromkeys(map(str, neovims))),
        LCA_TEST_LANGUAGE_SERVER=str(ensure_lua_checker("lua-language-server")),
        LCA_TEST_ACPX=json.dumps(ensure_acpx()),
        LCA_TEST_WHEELS=str(_ensure_wheels(python)),
    )


CHECKERS: dict[str, Step] = {
    "ruff check": ruff_check,
    "ruff format": ruff_format,
    "mypy": mypy,
    "lint-imports": lint_imports,
    "stylua": stylua,
    "selene": selene,
    "lua-language-server": lua_language_server,
}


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
