"""The variables that a command gets, and where its caches go."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lca_core.config.home import private_folder, project_key
from lca_core.disk import remove_tree

_NOT_INTERACTIVE = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "GIT_EDITOR": "true",  # Takes the message that git proposes. An empty one still aborts the commit.
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # Otherwise `git status` rewrites the index.
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
}
# Tools that do not follow XDG_CACHE_HOME, or not everywhere, or that the user may have pointed elsewhere.
_CACHE_VARIABLES = {
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "GOCACHE": "go-build",
    "CCACHE_DIR": "ccache",
    "MPLCONFIGDIR": "matplotlib",
}
# These hold installed things, not only caches, so the user's own stay readable through a link.
_LINKED_CACHES = ("huggingface", "torch", "ms-playwright", "Cypress", "puppeteer", "node", "pypoetry", "pre-commit")
_PACKAGE_STORES = {
    "Cargo.toml": (".cargo",),
    "go.mod": ("go/pkg",),
    "pom.xml": (".m2",),
    "build.gradle": (".gradle", ".m2"),
    "build.gradle.kts": (".gradle", ".m2"),
}
_KEEP_UNUSED_SECONDS = 30 * 24 * 3600


def command_environment(variables: Mapping[str, str], cache_folder: Path | None) -> dict[str, str]:
    """Return the variables for a command. Only a confined command has a `cache_folder`."""
    env = dict(variables)
    if cache_folder is not None:
        env["XDG_CACHE_HOME"] = str(cache_folder)
        for name, subfolder in _CACHE_VARIABLES.items():
            env[name] = str(cache_folder / subfolder)
    return env | _NOT_INTERACTIVE


def create_cache_folder(root: Path, variables: Mapping[str, str]) -> Path:
    """Give the project its own cache folder, so that a command cannot poison the caches that other programs trust."""
    parent = private_folder("sandbox")
    folder = Path(os.path.realpath(parent)) / project_key(root)
    folder.mkdir(0o700, exist_ok=True)
    os.utime(folder)
    for cache in linked_caches(variables):
        with suppress(OSError):
            if cache.is_dir():
                (folder / cache.name).symlink_to(cache)
    _remove_unused_caches(parent)
    return folder


def linked_caches(variables: Mapping[str, str]) -> list[Path]:
    """Return the user's own caches to which a project's cache folder links."""
    user_cache = Path(variables.get("XDG_CACHE_HOME") or command_home(variables) / ".cache")
    return [user_cache / name for name in _LINKED_CACHES]


def _remove_unused_caches(parent: Path) -> None:
    for folder in parent.iterdir():
        with suppress(OSError):
            is_cache = "-" not in folder.name
            if is_cache and folder.stat().st_mtime < time.time() - _KEEP_UNUSED_SECONDS:
                remove_tree(f"{folder}-overlays")
                remove_tree(f"{folder}-settings")
                remove_tree(str(folder))


def package_stores(root: Path, variables: Mapping[str, str]) -> list[Path]:
    """Return the folders that this project's build tool both reads and writes."""
    names: set[str] = set()
    for manifest, stores in _PACKAGE_STORES.items():
        if os.path.exists(root / manifest):
            names.update(stores)
    paths = [command_home(variables) / name for name in sorted(names)]
    return [Path(os.path.realpath(path)) for path in paths if path.is_dir()]


def command_home(variables: Mapping[str, str]) -> Path:
    """Return the home folder that a command sees, which may not be that of LCA's own process."""
    return Path(variables.get("HOME") or Path.home())
