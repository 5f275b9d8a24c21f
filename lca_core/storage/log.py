"""The request log: bounded in size, shared by every LCA process, and never given a header."""

import os
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lca_core.config.home import append_private, lca_home, private_folder
from lca_core.protocol.errors import StorageError

MAX_BYTES = 2 * 1024 * 1024
"""Of the file. One older file of this size is kept beside it."""
_BODY_HEAD, _BODY_TAIL = 6_000, 10_000
_MARGIN = 500


def log_path() -> Path:
    return lca_home() / "logs" / "lca.log"


class Log:
    def __init__(self, redact: Callable[[str], str]) -> None:
        self._path = log_path()
        self.redact = redact

    def write(self, heading: str, body: str = "") -> None:
        """Add an entry. A log that cannot be written never fails the work that it describes."""
        if (cut := len(body) - _BODY_HEAD - _BODY_TAIL) > 2 * _MARGIN:
            # Redacted with a margin, so that the cut cannot leave half of a secret.
            head, tail = self.redact(body[: _BODY_HEAD + _MARGIN]), self.redact(body[-_BODY_TAIL - _MARGIN :])
            body = f"{head[:-_MARGIN]} [... {cut} characters left out ...] {tail[_MARGIN:]}"
        else:
            body = self.redact(body)
        entry = f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} [{os.getpid()}] {self.redact(heading)}"
        entry = f"{entry}\n{body}".rstrip().replace("\n", "\n  ") + "\n"
        with suppress(OSError, StorageError):
            self._append(entry.encode(errors="replace"))

    def crash(self, error: BaseException) -> None:
        self.write("internal error", "".join(traceback.format_exception(error)))

    def _append(self, entry: bytes) -> None:
        try:
            if self._path.stat().st_size + len(entry) > MAX_BYTES:
                self._path.replace(self._path.with_suffix(".log.1"))
        except FileNotFoundError:
            private_folder("logs")
        append_private(self._path, entry)
