"""Which stores a command may need. Each costs a mount, so it does not get them all."""

import os
import re
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from lca_core.disk import has_reliable_timestamps
from lca_core.environment.sandbox.stores.catalog import STORES, Store
from lca_core.environment.sandbox.stores.locations import read_text

Manifests = Mapping[str, Path]
"""For each name, the file that is nearest to the project's root."""

_MANIFESTS = frozenset(name for store in STORES for name in store.manifests) | {"package.json"}
_NOT_SEARCHED = frozenset((".git", "node_modules", "site-packages", ".venv", ".tox", "__pycache__", "target"))
_MAX_FOLDERS = 5_000
_REUSE_SECONDS = 60
_WORD = re.compile(r"\w[\w.-]*")
_PACKAGE_MANAGER = re.compile(r'"packageManager"\s*:\s*"(pnpm|yarn)@')
_LOCK_FILES = {"pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock"}


def named_stores(command: str) -> set[str]:
    """Return the names of the stores whose programs the command's text names."""
    words = _WORD.findall(command)
    named = {*words, *map(" ".join, pairwise(words))}
    return {store.name for store in STORES if not named.isdisjoint(store.programs)}


def has_manifest(store: Store, manifests: Manifests) -> bool:
    return any(name in manifests for name in store.manifests)


class ManifestScanner:
    """Searches one repository again and again. A new manifest at the top is seen at once, a deeper one in a minute."""

    def __init__(self) -> None:
        self._found: dict[str, Path] = {}
        self._stamp: list[int] = []
        self._reuse_until = 0.0

    def scan(self, root: Path, top: Path) -> Manifests:
        statuses = [root.stat(), top.stat()]
        stamp = [status.st_mtime_ns for status in statuses]
        if stamp != self._stamp or time.monotonic() >= self._reuse_until:
            self._found = _find_manifests(root, top)
            self._stamp = stamp if all(map(has_reliable_timestamps, statuses)) else []
            self._reuse_until = time.monotonic() + _REUSE_SECONDS
        return self._found


def _find_manifests(root: Path, top: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    pending = deque(str(folder) for folder in (root, *root.parents) if folder.is_relative_to(top))
    starts = set(pending)
    for _ in range(_MAX_FOLDERS):
        if not pending:
            break
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                if entry.name in _MANIFESTS and entry.name not in found:
                    found[entry.name] = Path(entry.path)
                elif entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_SEARCHED:
                    pending += {entry.path} - starts
    # Before the first install, only this says which lock file there will be.
    package = found.get("package.json")
    manager = _PACKAGE_MANAGER.search(read_text(package)) if package else None
    if package and manager:
        found.setdefault(_LOCK_FILES[manager[1]], package.with_name(_LOCK_FILES[manager[1]]))
    return found
