"""One session's file: append-only, and written by one turn at a time."""

import asyncio
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from lca_core.config.home import lca_home, private_folder
from lca_core.disk import BINARY, try_lock, write_atomically
from lca_core.protocol.errors import StorageError, describe_error, storage_hint
from lca_core.protocol.messages import Json
from lca_core.storage import records
from lca_core.storage.records import Contents, Header

_LOCK_PATIENCE = 3.0
_SESSIONS = ("sessions",)
_FACTS = ("assistant", "tool", "seen", "event")
"""Records of what has happened already, and so cannot be refused."""


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"


def sessions_folder() -> Path:
    return lca_home().joinpath(*_SESSIONS)


class Journal:
    """A conversation in memory and on disk. It has no file until `lock`, so an unused chat leaves none."""

    def __init__(self, header: Header, folder: tuple[str, ...] = _SESSIONS) -> None:
        """`folder` is the way to its file from the LCA folder."""
        self._folder = folder
        self.path = lca_home().joinpath(*folder, f"{header.id}.jsonl")
        self.contents = Contents(header)
        self.damaged = 0
        self._lines: list[bytes] = []
        """All after the header, from which the file can be made again."""
        self._size = 0
        self._unwritten: list[bytes] = []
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
    def stored(self) -> bool:
        return self._size > 0

    def append(self, record: Json) -> None:
        """Add a record. Once this returns, a stored session has it even if the process is killed.

        Raises StorageError. A fact is then kept in memory, and written with the next record that can be.
        """
        line = records.line(record)
        try:
            if self.stored:
                self._write(line)
            else:
                self._lines.append(line)
        except StorageError:
            if record["type"] in _FACTS:
                self._unwritten.append(line)
                self.contents.add(record)
            # That comes between an edit and its result, which must still say that the edit was made.
            if record["type"] != "seen":
                raise
        else:
            self.contents.add(record)

    def flush(self) -> None:
        """A last try at what could not be written."""
        if self._unwritten:
            with suppress(StorageError):
                self._write(b"")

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
        for line in self._unwritten:
            self.contents.add(json.loads(line))

    def _write(self, line: bytes) -> None:
        lines = b"".join([*self._unwritten, line])
        with self._failing("write"):
            try:
                data = _appended(self.path, lines)
            except FileNotFoundError:
                self.create()
                data = _appended(self.path, lines)
        self._size += len(data)
        self._lines.append(data)
        self._unwritten.clear()

    @contextmanager
    def _failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"Cannot {verb} the session {self.path}: {describe_error(error)}.", storage_hint(error)
            ) from error


def _appended(path: Path, lines: bytes) -> bytes:
    """All of them or none. Gives what it wrote."""
    descriptor, written = os.open(path, os.O_RDWR | os.O_APPEND | BINARY), 0
    try:
        if size := os.lseek(descriptor, 0, os.SEEK_END):
            os.lseek(descriptor, size - 1, os.SEEK_SET)
        # A line torn by a crash must not swallow the next.
        data = lines if os.read(descriptor, 1) == b"\n" else b"\n" + lines
        while written < len(data):
            written += os.write(descriptor, data[written:])
        return data
    except OSError:
        if written and os.lseek(descriptor, 0, os.SEEK_END) == size + written:  # Unless another has added to it.
            os.ftruncate(descriptor, size)
        raise
    finally:
        os.close(descriptor)
