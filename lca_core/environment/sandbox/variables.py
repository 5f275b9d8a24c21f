"""The variables that a command gets, and where its caches go."""

import os
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lca_core.config.home import private_folder, project_key
from lca_core.disk import remove_tree
from lca_core.guards.secret_patterns import find_secrets, is_secret_name
from lca_core.protocol.editor import SOCKET_VARIABLES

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
# They lead to sockets and folders that a confined command cannot reach.
_SESSION_VARIABLES = (
    *("SSH_AUTH_SOCK", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "TMUX", "TMP", "TEMP"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"),
)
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
_MIN_EMBEDDED_CREDENTIAL = 12
"""A shorter one could be part of a value by chance."""


def command_environment(
    variables: Mapping[str, str], credentials: Collection[str], keep: Collection[str], cache_folder: Path | None
) -> dict[str, str]:
    """Return the variables for a command. Those named in `keep` are never withheld.

    Only a confined command has a `cache_folder`. An unconfined one loses only LCA's credentials and editor sockets.
    """
    confined = cache_folder is not None
    env = {}
    for name, value in variables.items():
        if name in keep or not _is_withheld(name, value, credentials, confined):
            env[name] = value
    if cache_folder is not None:
        env["XDG_CACHE_HOME"] = str(cache_folder)
        for name, subfolder in _CACHE_VARIABLES.items():
            env[name] = str(cache_folder / subfolder)
    return env | _NOT_INTERACTIVE


def _is_withheld(name: str, value: str, credentials: Collection[str], confined: bool) -> bool:
    if name in SOCKET_VARIABLES:
        return True
    for credential in credentials:
        if credential == value or (len(credential) >= _MIN_EMBEDDED_CREDENTIAL and credential in value):
            return True
    return confined and (name in _SESSION_VARIABLES or _looks_secret(name, value))


@lru_cache(maxsize=1024)
def _looks_secret(name: str, value: str) -> bool:
    # A password in a URL stays, for the project's database. The model sees it as a placeholder.
    return is_secret_name(name) or ("://" not in value and bool(find_secrets(value)))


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
