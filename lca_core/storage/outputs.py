"""Output that is too long for the model. The model gets its head, its tail and a handle; all of it is stored here."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from lca_core.config.home import lca_home, private_folder
from lca_core.protocol.errors import StorageError, ToolError

OUTPUT_LIMIT = 24_000
"""The maximum length of one tool result in characters, if the context window is large enough."""
HANDLE_PREFIX = "output:"
_MAX_STORED_LENGTH = 32 * 1024 * 1024
_MAX_FOLDER_BYTES = 256 * 1024 * 1024
_MAX_AGE_SECONDS = 14 * 24 * 3600
_MAX_LINE_LENGTH = 2_000


class OutputCapture:
    """Collects output of any length in bounded memory."""

    def __init__(self, limit: int = OUTPUT_LIMIT) -> None:
        self._limit = limit
        self._head_size = limit // 4
        self._tail_size = limit * 5 // 12
        self._head = ""
        self._tail = ""
        self._length = 0
        self._name = os.urandom(4).hex()
        self._file: TextIO | None = None

    def add(self, text: str) -> None:
        offset = self._length
        self._length += len(text)
        if self._length <= self._limit:
            self._head += text
            return
        if offset <= self._limit:
            # The output has just passed the limit, so the file begins with everything so far.
            text = self._head + text
            offset = 0
            self._head = text[: self._head_size]
            with suppress(OSError, StorageError):
                self._file = _create_file(self._name)
        self._tail = (self._tail + text[-self._tail_size :])[-self._tail_size :]
        if self._file and offset < _MAX_STORED_LENGTH:
            try:
                self._file.write(text[: _MAX_STORED_LENGTH - offset])
            except OSError:
                self._close_file()

    def finish(self) -> str:
        """Return the whole output if it is within the limit, or else its head and tail around a note."""
        if self._length <= self._limit:
            return self._head
        is_stored = self._close_file()
        # Cut at a line break, if that loses at most half of the head or tail.
        head = self._head[: self._head.rfind("\n", self._head_size // 2) + 1] or self._head + "\n"
        tail = self._tail[self._tail.find("\n", 0, self._tail_size // 2) + 1 :]
        note = f"{self._length - len(head) - len(tail):,} characters left out."
        if is_stored:
            note += self._read_more_hint(head)
        return f"{head}[... {note} ...]\n{tail}"

    def _read_more_hint(self, head: str) -> str:
        start_line = _wrap_long_lines(head).count("\n")
        is_cut_mid_line = len(head) > len(self._head)
        if not is_cut_mid_line:
            start_line += 1
        hint = f' For more: read_file(path="{HANDLE_PREFIX}{self._name}", start_line={start_line})'
        if self._length > _MAX_STORED_LENGTH:
            hint += f", which has the first {_MAX_STORED_LENGTH:,}"
        return hint

    def _close_file(self) -> bool:
        """Close the file. Return False if there is none, or if it could not be written."""
        file = self._file
        self._file = None
        if file is None:
            return False
        try:
            file.close()
        except OSError:
            return False
        return True


def truncate_output(text: str, limit: int = OUTPUT_LIMIT) -> str:
    """Shorten a text of more than `limit` characters to its head and tail, and store all of it."""
    capture = OutputCapture(limit)
    capture.add(text)
    return capture.finish()


def read(handle: str) -> str:
    """Return a stored output, with long lines wrapped so that a line range can reach every part. Raises ToolError."""
    name = handle.removeprefix(HANDLE_PREFIX)
    with suppress(OSError):
        if re.fullmatch(r"[0-9a-f]{8}", name):
            path = lca_home() / "outputs" / f"{name}.txt"
            return _wrap_long_lines(path.read_bytes().decode())
    raise ToolError(f"There is no stored output {handle}; it may have expired. Repeat the call that made it.")


def _wrap_long_lines(text: str) -> str:
    return re.sub(f"(?m)^.{{{_MAX_LINE_LENGTH + 1},}}", lambda match: _wrap_line(match[0]), text)


def _wrap_line(line: str) -> str:
    return "\n".join(line[start : start + _MAX_LINE_LENGTH] for start in range(0, len(line), _MAX_LINE_LENGTH))


def _create_file(name: str) -> TextIO:
    folder = private_folder("outputs")
    with suppress(OSError):
        _delete_old_outputs(folder)
    descriptor = os.open(folder / f"{name}.txt", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    return open(descriptor, "w", encoding="utf-8", errors="replace", newline="")


def _delete_old_outputs(folder: Path) -> None:
    statuses = {path: path.stat() for path in folder.iterdir()}
    total_bytes = 0
    for path in sorted(statuses, key=lambda path: statuses[path].st_mtime, reverse=True):
        status = statuses[path]
        total_bytes += status.st_size
        if total_bytes > _MAX_FOLDER_BYTES or status.st_mtime < time.time() - _MAX_AGE_SECONDS:
            path.unlink()
