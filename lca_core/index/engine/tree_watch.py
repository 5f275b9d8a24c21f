"""The notifications of macOS and Windows, which watch a whole tree at once."""

import os
from collections.abc import Collection
from contextlib import suppress

# Its own `watch` cannot be asked without waiting, nor say when its watch is in place.
from watchfiles._rust_notify import RustNotify

_FLOOD = 5_000
"""Among this many changes at once, the system may have dropped some."""


class TreeWatch:
    def __init__(self, root: str) -> None:
        self._root = root
        self._notify: RustNotify | None = None

    def place(self, folders: Collection[str], new: Collection[str]) -> None:
        if "" in new:
            if self._notify:
                self._notify.close()
            try:
                # Unreadable folders are passed over.
                self._notify = RustNotify([self._root], False, False, 0, True, True)
            except RuntimeError as error:
                raise OSError(str(error)) from error

    def take(self) -> set[str] | None:
        changes: object = None
        # It raises for a name that is not Unicode.
        with suppress(OSError, RuntimeError):
            changes = self._notify.watch(1, 1, 1, None) if self._notify else set()
        paths = {path for _, path in changes} if isinstance(changes, set) else set()
        if changes is None or len(paths) >= _FLOOD or not paths.isdisjoint((self._root, self._root[:-1])):
            return None
        return {path.removeprefix(self._root).replace(os.sep, "/").rstrip("/") for path in paths}

    def wait(self) -> None:
        """The library can only be polled."""
