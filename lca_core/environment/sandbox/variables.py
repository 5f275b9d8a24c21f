"""The variables that a command gets, and where its caches go."""

import os
import shutil
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lca_core.config.home import private_folder, project_key
from lca_core.guards.secret_patterns import find_secrets, is_secret_name
from lca_core.protocol.editor import SOCKET_VARIABLES

_NOT_INTERACTIVE = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "GIT_EDITOR": "true",  # Takes the message that git proposes. An empty one still aborts the commit.
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
}
# They lead to sockets and folders that a confined command cannot reach.
_SESSION = (
    *("SSH_AUTH_SOCK", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "TMUX", "TMP", "TEMP"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"),
)
# Tools that do not follow XDG_CACHE_HOME, or not everywhere, or that the user may have pointed elsewhere.
_CACHES = {
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "GOCACHE": "go-build",
    "CCACHE_DIR": "ccache",
    "MPLCONFIGDIR": "matplotlib",
}
# These hold installed things, not only caches, so the user's own stay readable through a link.
_INSTALLED = ("huggingface", "torch", "ms-playwright", "Cypress", "puppeteer", "node", "pypoetry", "pre-commit")
_STORES = {
    "Cargo.toml": (".cargo",),
    "go.mod": ("go/pkg",),
    "pom.xml": (".m2",),
    "build.gradle": (".gradle", ".m2"),
    "build.gradle.kts": (".gradle", ".m2"),
}
_KEEP_SECONDS = 30 * 24 * 3600


def command_environment(
    variables: Mapping[str, str], credentials: Collection[str], keep: Collection[str], own: Path | None
) -> dict[str, str]:
    """`own` is the cache folder of a confined command. An unconfined one loses only LCA's credentials."""
    env = {}
    for name, value in variables.items():
        withheld = name in SOCKET_VARIABLES or any(
            key == value or (len(key) > 11 and key in value) for key in credentials
        )
        withheld = withheld or (own is not None and (name in _SESSION or _looks_secret(name, value)))
        if name in keep or not withheld:
            env[name] = value
    if own:
        env |= {"XDG_CACHE_HOME": str(own)} | {name: str(own / folder) for name, folder in _CACHES.items()}
    return env | _NOT_INTERACTIVE


@lru_cache(maxsize=1024)
def _looks_secret(name: str, value: str) -> bool:
    # A password in a URL stays, for the project's database. The model sees it as a placeholder.
    return is_secret_name(name) or ("://" not in value and bool(find_secrets(value)))


def cache_folder(root: Path, variables: Mapping[str, str]) -> Path:
    """The project's own, so that a command cannot poison the caches that unconfined programs trust."""
    parent = private_folder("sandbox")
    own = Path(os.path.realpath(parent)) / project_key(root)
    own.mkdir(0o700, exist_ok=True)
    os.utime(own)
    users = Path(variables.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for name in _INSTALLED:
        with suppress(OSError):
            if (users / name).is_dir():
                (own / name).symlink_to(users / name)
    for other in parent.iterdir():
        with suppress(OSError):
            if "-" not in other.name and other.stat().st_mtime < time.time() - _KEEP_SECONDS:
                _remove(f"{other}-overlays")
                _remove(str(other))
    return own


def _remove(top: str) -> None:
    """Go's modules and an overlay's work folder are closed even to their owner."""
    for parent, folders, _ in os.walk(top):
        for path in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(path):
                os.chmod(path, 0o700)
    shutil.rmtree(top, ignore_errors=True)


def package_stores(root: Path) -> list[Path]:
    """Folders that this project's build tool both reads and writes."""
    names = {store for manifest, stores in _STORES.items() if os.path.exists(root / manifest) for store in stores}
    return [Path(os.path.realpath(path)) for path in (Path.home() / name for name in sorted(names)) if path.is_dir()]
