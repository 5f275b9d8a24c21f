"""The temporary folder that several commands share."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from lca_core.disk import remove_tree, try_lock

_PREFIX = "lca-tmp-"
_INNER = "t"
"""Short, since the path of a Unix socket has only about 100 bytes."""


class TemporaryFolder:
    """Commands get the inner of two folders, so they can neither move it nor open it to other users."""

    def __init__(self) -> None:
        self._outer: Path | None = None
        self._lock = -1

    def path(self) -> Path:
        """Return it, and make it if it is not there. It blocks."""
        if self._outer is None or not self._outer.is_dir():
            self.remove()
            _remove_abandoned()
            outer = Path(os.path.realpath(tempfile.mkdtemp(prefix=_PREFIX)))
            self._lock = os.open(outer, os.O_RDONLY)
            try_lock(self._lock, shared=True)
            self._outer = outer
        inner = self._outer / _INNER
        inner.mkdir(exist_ok=True)
        inner.chmod(0o700)
        return inner

    def remove(self) -> None:
        if self._outer:
            with suppress(OSError):
                remove_tree(self._outer)
            os.close(self._lock)
            self._outer = None


def _remove_abandoned() -> None:
    """Remove the folders of this user's LCA processes that were killed. One without its inner folder is new."""
    for outer in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            descriptor = os.open(outer, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(descriptor).st_uid == os.getuid() and (outer / _INNER).exists() and try_lock(descriptor):
                    remove_tree(outer)
            finally:
                os.close(descriptor)
