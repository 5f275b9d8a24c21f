"""The request log: limited in size and shared by every LCA process. HTTP headers are never written to it."""

import os
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lca_core.config.home import append_private, lca_home, private_folder
from lca_core.protocol.errors import StorageError

MAX_BYTES = 2 * 1024 * 1024
"""The size limit of the file. One older file of this size is kept beside it."""
_BODY_HEAD_LENGTH = 6_000
_BODY_TAIL_LENGTH = 10_000
_REDACTION_MARGIN = 500


def log_path() -> Path:
    return lca_home() / "logs" / "lca.log"


class LogFile:
    def __init__(self, redact: Callable[[str], str]) -> None:
        self._path = log_path()
        self.redact = redact

    def write(self, heading: str, body: str = "") -> None:
        """Add an entry. A log that cannot be written never fails the work that it describes."""
        body = self._shorten_and_redact(body)
        timestamp = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        entry = f"{timestamp} [{os.getpid()}] {self.redact(heading)}\n{body}"
        entry = entry.rstrip().replace("\n", "\n  ") + "\n"
        with suppress(OSError, StorageError):
            self._append(entry.encode(errors="replace"))

    def write_exception(self, error: BaseException) -> None:
        self.write("internal error", "".join(traceback.format_exception(error)))

    def _shorten_and_redact(self, body: str) -> str:
        omitted = len(body) - _BODY_HEAD_LENGTH - _BODY_TAIL_LENGTH
        if omitted <= 2 * _REDACTION_MARGIN:
            return self.redact(body)
        # Each part is redacted with a margin, so that the cut cannot leave half of a secret.
        head = self.redact(body[: _BODY_HEAD_LENGTH + _REDACTION_MARGIN])
        tail = self.redact(body[-_BODY_TAIL_LENGTH - _REDACTION_MARGIN :])
        return f"{head[:-_REDACTION_MARGIN]} [... {omitted} characters left out ...] {tail[_REDACTION_MARGIN:]}"

    def _append(self, entry: bytes) -> None:
        try:
            if self._path.stat().st_size + len(entry) > MAX_BYTES:
                self._path.replace(self._path.with_suffix(".log.1"))
        except FileNotFoundError:
            private_folder("logs")
        append_private(self._path, entry)
