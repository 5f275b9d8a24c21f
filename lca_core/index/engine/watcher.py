"""What has changed in a project, by the system's notifications."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

# Its own `watch` cannot be asked without waiting, nor say when its watches are in place.
from watchfiles._rust_notify import RustNotify

# inotify spends a watch on each folder, so ignored ones must get none. Other systems watch a whole tree at once.
_BY_FOLDER = sys.platform == "linux"
_FLOOD = 5_000
"""Among this many changes at once, the kernel may have dropped some."""


class Watcher:
    def __init__(self, root: Path) -> None:
        self.problem = ""
        """Why nothing is watched, if that is so."""
        self._root = os.path.join(root, "")
        self._inode = _inode(self._root)
        self._notify: RustNotify | None = None
        self._watched: set[str] = set()
        self._changed: set[str] | None = set()

    def follow(self, folders: Collection[str]) -> set[str]:
        """Watch these. Gives those that were not watched until now, and so must be looked at again."""
        if self.problem or not (new := set(folders) - self._watched) or not os.path.isdir(self._root):
            return set()
        if _BY_FOLDER or not self._notify:
            paths = [self._root + folder for folder in (*folders, ".git/info/")] if _BY_FOLDER else [self._root]
            earlier = self._notify
            try:
                # Unreadable folders are passed over. The earlier watches last until the new ones are in place.
                notify = RustNotify(list(filter(os.path.isdir, paths)), False, False, 0, not _BY_FOLDER, True)
            except FileNotFoundError:  # A folder has just gone.
                return {""} | new
            except (OSError, RuntimeError) as error:
                notify, self.problem = None, str(error).partition(" about [")[0]
            self._collect()
            if earlier:
                earlier.close()
            self._notify = notify
        self._watched = set(folders)
        return new

    def changed(self) -> set[str] | None:
        """The names of files and folders, since it was last asked. None if anything may have."""
        self._collect()
        changed, self._changed = self._changed, set()
        # No watch tells of a folder above that has been moved.
        if self._inode != (inode := _inode(self._root)):
            changed, self._inode = None, inode
        if changed is None:
            self._watched.clear()
        return changed

    def _collect(self) -> None:
        changes: object = None
        # It raises for a name that is not Unicode.
        with suppress(OSError, RuntimeError):
            changes = self._notify.watch(1, 1, 1, None) if self._notify else set()
        paths = {path for _, path in changes} if isinstance(changes, set) else set()
        if changes is None or len(paths) >= _FLOOD or not paths.isdisjoint((self._root, self._root[:-1])):
            self._changed = None
        elif self._changed is not None:
            for path in paths:
                name = path.removeprefix(self._root).replace(os.sep, "/").rstrip("/")
                self._changed.add(".gitignore" if name.startswith(".git/info") else name)
                if (folder := f"{name}/") in self._watched:
                    # It may be another folder under the old name, which has no watch.
                    self._watched -= {below for below in self._watched if below.startswith(folder)}


def _inode(path: str) -> int:
    with suppress(OSError):
        return os.stat(path).st_ino
    return 0
