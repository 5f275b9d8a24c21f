"""Learn what has changed in a project from the system's notifications."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from lca_core.protocol.errors import describe_error


class WatchBackend(Protocol):
    """One system's notifications. Names are relative to the root, and a folder that is watched ends in a slash."""

    def watch(self, folders: Collection[str], new: Collection[str]) -> None:
        """Watch at least `folders`. Those among `new` have no watch, or that of an earlier folder. Raises OSError."""

    def take_changes(self) -> set[str] | None:
        """Return the changed names, without waiting and with no slash at the end. None if anything may have changed."""

    def wait(self) -> None:
        """Block until there may be changes. Any thread may call this."""


def _create_backend(root: str) -> WatchBackend:
    if sys.platform == "linux":
        from lca_core.index.engine.watch_inotify import InotifyBackend

        return InotifyBackend(root)
    from lca_core.index.engine.watch_recursive import RecursiveBackend

    return RecursiveBackend(root)


class FileWatcher:
    def __init__(self, root: Path) -> None:
        self.error = ""
        """Why nothing is watched, if that is so."""
        self._root = os.path.join(root, "")
        self._inode = _inode(self._root)
        self._watched: set[str] = set()
        self._backend: WatchBackend | None = None
        try:
            self._backend = _create_backend(self._root)
        except OSError as error:
            self.error = describe_error(error)

    def watch(self, folders: Collection[str]) -> set[str]:
        """Watch these folders. Return those that were not watched until now, and so must be listed again."""
        if not self._backend:
            return set()
        new = set(folders) - self._watched
        if not new or not os.path.isdir(self._root):
            return set()
        try:
            self._backend.watch(folders, new)
        except OSError as error:
            self._backend = None
            self.error = describe_error(error)
        self._watched = set(folders)
        return new

    def wait(self) -> None:
        """Block until there may be changes. Any thread may call this."""
        backend = self._backend  # Another thread may set it to None.
        if backend:
            backend.wait()

    def take_changes(self) -> set[str] | None:
        """Return the files and folders that have changed since the last call. None if anything may have changed."""
        names = self._backend.take_changes() if self._backend else set()
        # No watch reports that a folder above the root has been moved.
        inode = _inode(self._root)
        if inode != self._inode:
            self._inode = inode
            names = None
        if names is None:
            self._watched.clear()
            return None
        # Each may be another folder under the old name, which has no watch.
        replaced = tuple(self._watched.intersection(f"{name}/" for name in names))
        if replaced:
            self._watched = {folder for folder in self._watched if not folder.startswith(replaced)}
        # A change to git's own exclude file has the same effect as one to the root's .gitignore.
        return {".gitignore" if name.startswith(".git/info") else name for name in names}


def _inode(path: str) -> int:
    with suppress(OSError):
        return os.stat(path).st_ino
    return 0
