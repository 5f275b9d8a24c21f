"""Detecting what a command changed in the paths that snapshots leave out."""

import os
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from lca_core.environment.checkpoints.tree import Tree
from lca_core.environment.files.ignore import CACHE_FOLDERS

_TIME_LIMIT_SECONDS = 0.1
_MAX_LISTED_PATHS = 20
_GIT_HISTORY_NAMES = ("HEAD", "logs", "refs", "packed-refs")


def describe_gaps(root: Path, tree: Tree, names: list[str], since_ns: int) -> list[str]:
    """Describe for the user the changes that undo does not cover.

    `names` are known to have changed. The ignored folders of `tree` are searched for more.
    """
    deadline = time.monotonic() + _TIME_LIMIT_SECONDS
    changed_names = dict.fromkeys(names)
    unchecked = []
    gaps = []
    for prefix, folder in tree.items():
        for name in folder.skipped_folders:
            path = os.path.join(root, prefix, name)
            relative_name = f"{prefix}{name}/"
            if name in CACHE_FOLDERS or relative_name in changed_names:
                continue
            paths = [os.path.join(path, part) for part in _GIT_HISTORY_NAMES] if name == ".git" else [path]
            changed = _find_changed_path(paths, since_ns, deadline)
            if changed is None:
                unchecked.append(relative_name)
            elif changed and name == ".git":
                gaps.append(f"git's own commits and branches in {relative_name}")
            elif changed:
                changed_names[relative_name] = None
    reported = [name for name in changed_names if name.rstrip("/").rpartition("/")[2] not in CACHE_FOLDERS]
    if reported:
        gaps.append(f"ignored or very large files that a command changed: {format_paths(reported)}")
    if unchecked:
        gaps.append(f"anything that a command may have changed in the ignored {format_paths(unchecked)}")
    return gaps


def format_paths(names: list[str]) -> str:
    """Join the first names with commas, and count the rest."""
    more = f" and {len(names) - _MAX_LISTED_PATHS:,} more" if len(names) > _MAX_LISTED_PATHS else ""
    return ", ".join(names[:_MAX_LISTED_PATHS]) + more


def _find_changed_path(paths: list[str], since_ns: int, deadline: float) -> str | None:
    """Return the first path, at or under these, that changed; empty if none did, and None if time ran out."""
    pending = deque(paths)
    while pending:
        if time.monotonic() > deadline:
            return None
        path = pending.popleft()
        with suppress(OSError):
            status = os.lstat(path)
            if max(status.st_ctime_ns, status.st_mtime_ns) >= since_ns:
                return path
            if os.path.isdir(path) and not os.path.islink(path):
                pending += (os.path.join(path, name) for name in os.listdir(path) if name not in CACHE_FOLDERS)
    return ""
