"""Linux's notifications. Each folder costs a watch, so ignored ones get none."""

import errno
import select
from collections.abc import Collection
from contextlib import suppress

from inotify_simple import INotify, flags, masks

_CHANGES = flags.CREATE | flags.DELETE | flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB | masks.MOVE
_WATCH_MASK = _CHANGES | flags.DELETE_SELF | flags.MOVE_SELF | flags.ONLYDIR | flags.EXCL_UNLINK
_GIT_RULES = ".git/info/"
_LIMITS = {errno.ENOSPC: "fs.inotify.max_user_watches", errno.EMFILE: "fs.inotify.max_user_instances"}


class InotifyBackend:
    def __init__(self, root: str) -> None:
        self._root = root
        self._folders: dict[int, str] = {}
        """By the number of its watch, which stays with a folder that is moved."""
        try:
            self._inotify = INotify()
        except OSError as error:
            raise _explain_limit(error) from error

    def watch(self, folders: Collection[str], new: Collection[str]) -> None:
        previous = self._folders
        self._folders = {watch: folder for watch, folder in previous.items() if folder in folders and folder not in new}
        try:
            # Each before those inside it, so that it reports one that is deleted meanwhile.
            for folder in (*sorted(new), _GIT_RULES):
                with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                    self._folders[self._inotify.add_watch(self._root + folder, _WATCH_MASK)] = folder
        except OSError as error:
            # Give up all the watches, since the user's other programs need them too.
            previous |= self._folders
            self._folders = {}
            raise _explain_limit(error) from error
        finally:
            for watch in previous.keys() - self._folders.keys():
                with suppress(OSError):  # It went with its folder.
                    self._inotify.rm_watch(watch)

    def take_changes(self) -> set[str] | None:
        names = set()
        for event in self._inotify.read(timeout=0):
            folder = self._folders.get(event.wd)
            if event.mask & flags.Q_OVERFLOW or (folder == "" and not event.name):
                return None
            if folder is not None:
                names.add((folder + event.name).rstrip("/"))
        return names

    def wait(self) -> None:
        select.select([self._inotify], [], [])


def _explain_limit(error: OSError) -> OSError:
    """Name the limit that was reached. The kernel reports these as a full disk and as too many open files."""
    limit = _LIMITS.get(error.errno or 0)
    return OSError(f"the system's limit {limit} is reached") if limit else error
