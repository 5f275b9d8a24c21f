"""Output too long for the model: it gets the head, the tail and a handle, and the whole is kept here."""

import os
import re
import time
from contextlib import suppress
from typing import TextIO

from lca_core.config.home import lca_home, private_folder
from lca_core.protocol.errors import StorageError, ToolError

OUTPUT_LIMIT = 24_000
"""Characters of one tool result, where the context window has room for it."""
HANDLE_PREFIX = "output:"
_MAX_KEPT = 32 * 1024 * 1024
_MAX_FOLDER = 256 * 1024 * 1024
_KEEP_SECONDS = 14 * 24 * 3600
_LINE_WIDTH = 2_000


class Capture:
    """Collects output of any length in bounded memory."""

    def __init__(self, limit: int = OUTPUT_LIMIT) -> None:
        self._limit, self._head_size, self._tail_size = limit, limit // 4, limit * 5 // 12
        self._head = ""
        self._tail = ""
        self._length = 0
        self._name = os.urandom(4).hex()
        self._file: TextIO | None = None

    def add(self, text: str) -> None:
        before, self._length = self._length, self._length + len(text)
        if self._length <= self._limit:
            self._head += text
            return
        if before <= self._limit:
            text, before = self._head + text, 0
            self._head = text[: self._head_size]
            with suppress(OSError, StorageError):
                self._file = _create(self._name)
        self._tail = (self._tail + text[-self._tail_size :])[-self._tail_size :]
        if self._file and before < _MAX_KEPT:
            try:
                self._file.write(text[: _MAX_KEPT - before])
            except OSError:
                self._close()

    def finish(self) -> str:
        if self._length <= self._limit:
            return self._head
        kept = self._file is not None and self._close()
        head = self._head[: self._head.rfind("\n", self._head_size // 2) + 1] or self._head + "\n"
        tail = self._tail[self._tail.find("\n", 0, self._tail_size // 2) + 1 :]
        note = f"{self._length - len(head) - len(tail):,} characters left out."
        if kept:
            line = _wrap(head).count("\n") + head.endswith("\n") - (len(head) > len(self._head))
            note += f' For more: read_file(path="{HANDLE_PREFIX}{self._name}", start_line={line})'
            note += f", which has the first {_MAX_KEPT:,}" if self._length > _MAX_KEPT else ""
        return f"{head}[... {note} ...]\n{tail}"

    def _close(self) -> bool:
        file, self._file = self._file, None
        with suppress(OSError):
            if file:
                file.close()
            return True
        return False


def clip(text: str, limit: int = OUTPUT_LIMIT) -> str:
    capture = Capture(limit)
    capture.add(text)
    return capture.finish()


def read(handle: str) -> str:
    """The whole output, with long lines broken so that a range of lines can reach every part."""
    name = handle.removeprefix(HANDLE_PREFIX)
    with suppress(OSError):
        if re.fullmatch(r"[0-9a-f]{8}", name):
            return _wrap((lca_home() / "outputs" / f"{name}.txt").read_bytes().decode())
    raise ToolError(f"There is no stored output {handle}; it may have expired. Repeat the call that made it.")


def _wrap(text: str) -> str:
    return re.sub(f"(?m)^.{{{_LINE_WIDTH + 1},}}", lambda long: _break(long[0]), text)


def _break(line: str) -> str:
    return "\n".join(line[at : at + _LINE_WIDTH] for at in range(0, len(line), _LINE_WIDTH))


def _create(name: str) -> TextIO:
    folder = private_folder("outputs")
    total = 0
    with suppress(OSError):
        for status, path in sorted(((p.stat(), p) for p in folder.iterdir()), key=lambda pair: -pair[0].st_mtime):
            total += status.st_size
            if total > _MAX_FOLDER or status.st_mtime < time.time() - _KEEP_SECONDS:
                path.unlink()
    descriptor = os.open(folder / f"{name}.txt", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    return open(descriptor, "w", encoding="utf-8", errors="replace", newline="")
