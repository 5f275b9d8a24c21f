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
_PATH = re.compile(r"[\w./@+-]+")
_COMMENT = re.compile(r"(?<!\S)#.*")
_SCRIPT_SUFFIXES = ("", ".sh", ".bash", ".mk")
_TASK_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}
_PACKAGE_SCRIPTS = re.compile(r'"scripts"\s*:\s*\{((?:"(?:[^"\\]|\\.)*"|[^"}])*)')
_MAX_SCRIPTS = 8
_MAX_SCRIPT_CHARACTERS = 32_000
_PACKAGE_MANAGER = re.compile(r'"packageManager"\s*:\s*"(pnpm|yarn)@')
_LOCK_FILES = {"pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock"}


def named_stores(command: str) -> set[str]:
    """Return the names of the stores whose programs the command's text names."""
    words = _WORD.findall(command)
    named = {*words, *map(" ".join, pairwise(words))}
    return {store.name for store in STORES if not named.isdisjoint(store.programs)}


def with_scripts(command: str, root: Path) -> str:
    """Return a command's text with that of the project's scripts that it runs, and of those that they run in turn."""
    texts = [command]
    seen: set[str] = set()
    for text in texts:
        for word in _PATH.findall(text):
            for name in _TASK_FILES.get(word, (word,)):
                if name not in seen and len(texts) <= _MAX_SCRIPTS:
                    seen.add(name)
                    texts += filter(None, [_read_script(root, name, is_task_file=word in _TASK_FILES)])
    return "\n".join(texts)


def _read_script(root: Path, name: str, is_task_file: bool) -> str:
    is_script = os.path.splitext(name)[1] in _SCRIPT_SUFFIXES and ("/" in name or "." in name)
    if os.path.isabs(name) or not (is_task_file or is_script):
        return ""
    text = read_text(root / name, _MAX_SCRIPT_CHARACTERS)
    if name == "package.json":
        scripts = _PACKAGE_SCRIPTS.search(text)
        return scripts[1] if scripts else ""
    is_shell = is_task_file or name.endswith(_SCRIPT_SUFFIXES[1:]) or text.startswith("#!")
    return _COMMENT.sub("", text) if is_shell else ""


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
