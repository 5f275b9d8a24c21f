"""What has changed in a project, by the system's notifications."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from lca_core.protocol.errors import describe_error


class Watches(Protocol):
    """One system's notifications. Names are relative to the root, and a folder that is watched ends in a slash."""

    def place(self, folders: Collection[str], new: Collection[str]) -> None:
        """Watch at least `folders`. Those among `new` have no watch, or that of an earlier folder. Raises OSError."""

    def take(self) -> set[str] | None:
        """What has changed, at once and with no slash at the end. None if anything may have."""

    def wait(self) -> None:
        """In any thread: until there may be something to take."""


def _watches(root: str) -> Watches:
    if sys.platform == "linux":
        from lca_core.index.engine.folder_watches import FolderWatches

        return FolderWatches(root)
    from lca_core.index.engine.tree_watch import TreeWatch

    return TreeWatch(root)


class Watcher:
    def __init__(self, root: Path) -> None:
        self.problem = ""
        """Why nothing is watched, if that is so."""
        self._root = os.path.join(root, "")
        self._inode = _inode(self._root)
        self._watched: set[str] = set()
        self._watches: Watches | None = None
        try:
            self._watches = _watches(self._root)
        except OSError as error:
            self.problem = describe_error(error)

    def follow(self, folders: Collection[str]) -> set[str]:
        """Watch these. Gives those that were not watched until now, and so must be looked at again."""
        if not self._watches or not (new := set(folders) - self._watched) or not os.path.isdir(self._root):
            return set()
        try:
            self._watches.place(folders, new)
        except OSError as error:
            self._watches, self.problem = None, describe_error(error)
        self._watched = set(folders)
        return new

    def wait(self) -> None:
        """In any thread: until `changed` may have something to tell."""
        if watches := self._watches:
            watches.wait()

    def changed(self) -> set[str] | None:
        """The names of files and folders, since it was last asked. None if anything may have."""
        names = self._watches.take() if self._watches else set()
        # No watch tells of a folder above that has been moved.
        if self._inode != (inode := _inode(self._root)):
            names, self._inode = None, inode
        if names is None:
            self._watched.clear()
            return None
        # Each may be another folder under the old name, which has no watch.
        if replaced := tuple(folder for name in names if (folder := f"{name}/") in self._watched):
            self._watched = {folder for folder in self._watched if not folder.startswith(replaced)}
        return {".gitignore" if name.startswith(".git/info") else name for name in names}


def _inode(path: str) -> int:
    with suppress(OSError):
        return os.stat(path).st_ino
    return 0
