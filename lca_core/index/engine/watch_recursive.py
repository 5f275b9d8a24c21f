"""The notifications of macOS and Windows, which watch a whole tree at once."""

import os
from collections.abc import Collection

# Its own `watch` cannot be asked without waiting, nor say when its watch is in place.
from watchfiles._rust_notify import RustNotify

_MAX_RELIABLE_CHANGES = 5_000
"""Among this many changes at once, the system may have dropped some."""


class RecursiveBackend:
    def __init__(self, root: str) -> None:
        self._root = root
        self._notify: RustNotify | None = None

    def watch(self, folders: Collection[str], new: Collection[str]) -> None:
        if "" not in new:  # The root's watch covers all the others.
            return
        if self._notify:
            self._notify.close()
        try:
            self._notify = RustNotify(
                [self._root],
                debug=False,
                force_polling=False,
                poll_delay_ms=0,
                recursive=True,
                ignore_permission_denied=True,
            )
        except RuntimeError as error:
            raise OSError(str(error)) from error

    def take_changes(self) -> set[str] | None:
        if not self._notify:
            return set()
        try:
            changes = self._notify.watch(debounce_ms=1, step_ms=1, timeout_ms=1, stop_event=None)
        except (OSError, RuntimeError):  # It raises for a name that is not Unicode.
            return None
        if not isinstance(changes, set):  # It timed out.
            return set()
        paths = {path for _, path in changes}
        root_changed = self._root in paths or self._root[:-1] in paths
        if root_changed or len(paths) >= _MAX_RELIABLE_CHANGES:
            return None
        return {path.removeprefix(self._root).replace(os.sep, "/").rstrip("/") for path in paths}

    def wait(self) -> None:
        """Return at once, since the library can only be polled."""
