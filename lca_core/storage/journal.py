"""One session's file: append-only, and written by one turn at a time."""

import asyncio
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lca_core.config.home import lca_home, private_folder
from lca_core.disk import BINARY, try_lock, write_atomically
from lca_core.errors import StorageError, cause
from lca_core.messages import Json
from lca_core.storage import records
from lca_core.storage.records import Contents, Header

_LOCK_PATIENCE = 3.0
_SESSIONS = ("sessions",)


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"


def sessions_folder() -> Path:
    return lca_home().joinpath(*_SESSIONS)


class Journal:
    """A conversation in memory and on disk. It has no file until `lock`, so an unused chat leaves none."""

    def __init__(self, header: Header, folder: tuple[str, ...] = _SESSIONS) -> None:
        """`folder` is the way to its file from the LCA folder."""
        self._folder = folder
        self.contents = Contents(header)
        self.damaged = 0
        self._lines: list[bytes] = []
        """All after the header, from which the file can be made again."""
        self._size = 0
        self._locked: int | None = None

    @classmethod
    def read(cls, session_id: str, folder: tuple[str, ...] = _SESSIONS) -> "Journal":
        journal = cls(Header(session_id, ""), folder)
        journal._reload()
        return journal

    @property
    def id(self) -> str:
        return self.contents.header.id

    @property
    def path(self) -> Path:
        return lca_home().joinpath(*self._folder, f"{self.id}.jsonl")

    @property
    def stored(self) -> bool:
        return self._size > 0

    def append(self, record: Json) -> None:
        """Add a record. Once this returns, a stored session has it even if the process is killed."""
        line = records.line(record)
        if self.stored:
            with self._failing("write"):
                self._write(line)
        else:
            self._lines.append(line)
        self.contents.add(record)

    async def lock(self, patience: float = _LOCK_PATIENCE) -> bool:
        """Become the one process that adds turns, creating the file if need be. False if another stays that."""
        with self._failing("write"):
            if not self.path.exists():
                self.create()
            descriptor = os.open(self.path, os.O_RDWR | BINARY)
            try:
                deadline = time.monotonic() + patience
                while not try_lock(descriptor):
                    if time.monotonic() >= deadline:
                        return False
                    await asyncio.sleep(0.05)
                self._locked = descriptor
                return True
            finally:
                if self._locked != descriptor:
                    os.close(descriptor)

    def unlock(self) -> None:
        if self._locked is not None:
            os.close(self._locked)
            self._locked = None

    def create(self) -> None:
        """Write the file, with all that is in memory: the chat is new, or its file was deleted under it."""
        with self._failing("write"):
            private_folder(*self._folder)
            data = records.line(records.of_header(self.contents.header)) + b"".join(self._lines)
            write_atomically(self.path, data, 0o600)
            self._size = len(data)

    def catch_up(self) -> bool:
        """Take in what other processes have added; True if there was anything."""
        with self._failing("read"):
            if self.path.stat().st_size == self._size:
                return False
        self._reload()
        return True

    def fork(self) -> "Journal":
        """A copy, as the file now stands, under a new id."""
        self._reload()
        copy = Journal(replace(self.contents.header, id=new_id(), imported=0))
        (rest,) = self._lines
        copy._lines = [rest[: rest.rfind(b"\n") + 1]]
        copy.create()
        copy._reload()
        return copy

    def _reload(self) -> None:
        with self._failing("read"):
            data = self.path.read_bytes()
        self.contents, self.damaged = records.parse(data, self.path.name)
        self._lines = [data.partition(b"\n")[2]]
        self._size = len(data)

    def _write(self, line: bytes) -> None:
        if not self.path.exists():
            self.create()
        with self.path.open("a+b", buffering=0) as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
            # A line torn by a crash or a full disk must not swallow this one.
            data = line if file.read(1) == b"\n" else b"\n" + line
            written = 0
            while written < len(data):
                written += file.write(data[written:])
        self._size += len(data)
        self._lines.append(data)

    @contextmanager
    def _failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"Cannot {verb} the session {self.path}: {cause(error)}.", "Check the disk and its permissions."
            ) from error
