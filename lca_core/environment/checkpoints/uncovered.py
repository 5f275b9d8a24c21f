"""Noticing what a command changed in the places that snapshots leave out."""

import os
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from lca_core.environment.checkpoints.tree import Tree
from lca_core.environment.files.ignore import CACHES

_SECONDS = 0.1
_MOST_NAMED = 20
_GIT_HISTORY = ("HEAD", "logs", "refs", "packed-refs")


def describe(root: Path, tree: Tree, names: list[str], since_ns: int) -> list[str]:
    """Sentences for the user. `names` are known to have changed; the ignored folders of `tree` are searched."""
    deadline = time.monotonic() + _SECONDS
    found, unsure, gaps = dict.fromkeys(names), [], []
    for prefix, folder in tree.items():
        for name in folder.skipped:
            path, shown = os.path.join(root, prefix, name), f"{prefix}{name}/"
            if name in CACHES or shown in found:
                continue
            places = [os.path.join(path, part) for part in _GIT_HISTORY] if name == ".git" else [path]
            if (changed := _changed(places, since_ns, deadline)) is None:
                unsure.append(shown)
            elif changed and name == ".git":
                gaps.append(f"git's own commits and branches in {shown}")
            elif changed:
                found[shown] = None
    if wanted := [name for name in found if name.rstrip("/").rpartition("/")[2] not in CACHES]:
        gaps.append(f"ignored or very large files that a command changed: {format_paths(wanted)}")
    return gaps + [f"anything that a command may have changed in the ignored {format_paths(unsure)}"] * bool(unsure)


def format_paths(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _changed(places: list[str], since_ns: int, deadline: float) -> str | None:
    """The first place, at or under these, that changed; empty if none did, and None if time ran out."""
    pending = deque(places)
    while pending:
        if time.monotonic() > deadline:
            return None
        path = pending.popleft()
        with suppress(OSError):
            status = os.lstat(path)
            if max(status.st_ctime_ns, status.st_mtime_ns) >= since_ns:
                return path
            if os.path.isdir(path) and not os.path.islink(path):
                pending += (os.path.join(path, name) for name in os.listdir(path) if name not in CACHES)
    return ""
