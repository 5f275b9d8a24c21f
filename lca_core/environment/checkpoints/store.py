"""One project's checkpoints, in one SQLite file outside the project. doc/undo.md describes it."""

import errno
import hashlib
import os
import shutil
import sqlite3
import stat
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgpack

from lca_core.config.home import lca_home, private_folder, project_key
from lca_core.protocol.errors import StorageError, describe_error, storage_hint
from lca_core.protocol.text import fix_surrogates

VERSION = 1
MAX_FILE_BYTES = 32 * 1024 * 1024
_NEARLY_FULL_BYTES = 1024 * 1024
_BUSY_TIMEOUT_SECONDS = 30
_HASH_BYTES = 20
COMPRESSION_LEVEL = 1

_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS blobs (hash BLOB PRIMARY KEY, size INTEGER, data BLOB);
CREATE TABLE IF NOT EXISTS folders (name BLOB PRIMARY KEY, listing BLOB);
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, turn INTEGER, title TEXT, at REAL, undone INTEGER DEFAULT 0
);
CREATE TABLE IF NOT EXISTS steps (id INTEGER PRIMARY KEY, entry INTEGER, changes BLOB, gaps BLOB);
CREATE TABLE IF NOT EXISTS named (name TEXT PRIMARY KEY, at REAL, tree BLOB);
CREATE TABLE IF NOT EXISTS pending (changes BLOB);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class FileVersion(NamedTuple):
    """A file, a link or a folder at one moment. It is stored as a tuple, and so is `Change`."""

    mode: int
    hash: bytes = b""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)


class Change(NamedTuple):
    name: str
    """Relative to the root, with forward slashes."""
    before: FileVersion | None
    after: FileVersion | None
    """Each side is None if nothing has that name."""

    def inverse(self) -> "Change":
        return Change(self.name, self.after, self.before)


@dataclass(frozen=True, slots=True)
class CheckpointEntry:
    """One thing that can be undone: a turn, or the restoring of a named checkpoint."""

    id: int
    session: str
    turn: int
    title: str
    created: float
    """Epoch seconds."""
    undone: int
    """0 if it is in effect; otherwise its position in the order in which entries were undone."""


def pack(value: Any) -> bytes:
    return bytes(msgpack.packb(value, unicode_errors="surrogateescape"))


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, unicode_errors="surrogateescape")


def unpack_changes(data: bytes) -> list[Change]:
    return [Change(name, _to_version(before), _to_version(after)) for name, before, after in unpack(data)]


def _to_version(fields: list[Any] | None) -> FileVersion | None:
    return FileVersion(*fields) if fields else None


def store_path(root: Path) -> Path:
    return lca_home() / "checkpoints" / f"{project_key(root)}.db"


class CheckpointStore:
    """The database of one project. Use it from one thread at a time, and only inside `transaction`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = store_path(root)
        self._connection: sqlite3.Connection | None = None

    @property
    def db(self) -> sqlite3.Connection:
        if self._connection is None:
            private_folder("checkpoints")
            os.close(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600))
            db = sqlite3.connect(
                self.path, timeout=_BUSY_TIMEOUT_SECONDS, check_same_thread=False, isolation_level="IMMEDIATE"
            )
            try:
                self._set_up(db)
            except BaseException:
                # Otherwise it keeps its files open, and their space on a full disk, until it is garbage collected.
                db.close()
                raise
            self._connection = db
        return self._connection

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self.db:
                yield self.db
        except (sqlite3.Error, zlib.error, OSError) as error:
            reason, hint = self._diagnose(error)
            raise StorageError(f"The checkpoints in {self.path} cannot be used: {reason}.", hint) from error

    def _set_up(self, db: sqlite3.Connection) -> None:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise StorageError(f"{self.path} was saved by a newer LCA.", "Update LCA. It has been left as it is.")
        if not version:
            db.executescript(_SCHEMA)
        db.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 0;")

    def _diagnose(self, error: Exception) -> tuple[str, str]:
        """Return the reason for an error, and a hint.

        SQLite hides the system's own reason, and the hint must suggest deleting the file only if it is damaged.
        """
        code = getattr(error, "sqlite_errorname", "")
        with suppress(OSError):
            is_vague = code.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN"))
            if code == "SQLITE_FULL" or (is_vague and shutil.disk_usage(self.path.parent).free < _NEARLY_FULL_BYTES):
                error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            elif (is_vague or code.startswith("SQLITE_READONLY")) and not os.access(self.path.parent, os.W_OK):
                error = OSError(errno.EACCES, "their folder is read-only")
        if isinstance(error, TimeoutError) or code.startswith("SQLITE_BUSY"):
            return "another LCA is holding them", "Wait for it, and try again."
        if isinstance(error, OSError | sqlite3.OperationalError):
            return describe_error(error), storage_hint(error)
        return describe_error(error), "If the file is damaged, deleting it loses only this project's undo history."

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def put(self, data: bytes) -> bytes:
        """Store a file's content, and return its hash."""
        digest = hashlib.sha256(data).digest()[:_HASH_BYTES]
        if not self.db.execute("SELECT 1 FROM blobs WHERE hash = ?", (digest,)).fetchone():
            packed = zlib.compress(data, COMPRESSION_LEVEL)
            self.db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", (digest, len(packed), packed))
        return digest

    def get(self, digest: bytes) -> bytes:
        row = self.db.execute("SELECT data FROM blobs WHERE hash = ?", (digest,)).fetchone()
        if row is None:
            raise sqlite3.DatabaseError("a file's saved content is missing")
        return zlib.decompress(row[0])

    def capture(self, name: str) -> FileVersion | None:
        """Store what is at `name` now, and return its version. A very large or unreadable file gets an empty hash."""
        path = os.path.join(self.root, name)
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            if stat.S_ISLNK(status.st_mode):
                return FileVersion(status.st_mode, self.put(os.fsencode(os.readlink(path))))
            if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
                with open(path, "rb") as file:
                    return FileVersion(status.st_mode, self.put(file.read()))
        except (PermissionError, FileNotFoundError):
            pass
        return FileVersion(status.st_mode)

    def add_entry(self, session: str, turn: int, title: str) -> int:
        row = (session, turn, fix_surrogates(title), time.time())
        return self.db.execute("INSERT INTO entries (session, turn, title, at) VALUES (?, ?, ?, ?)", row).lastrowid or 0

    def add_step(self, entry_id: int, changes: Iterable[Change], gaps: Iterable[str] = ()) -> int:
        """Add changes to an entry, and return the id of the step. `gaps` describes changes that cannot be undone."""
        row = (entry_id, pack(list(changes)), pack(list(gaps)))
        return self.db.execute("INSERT INTO steps (entry, changes, gaps) VALUES (?, ?, ?)", row).lastrowid or 0

    def entries(self) -> list[CheckpointEntry]:
        """Return the entries that have steps, oldest first."""
        rows = self.db.execute("SELECT * FROM entries WHERE id IN (SELECT entry FROM steps) ORDER BY id")
        return [CheckpointEntry(*row) for row in rows]

    def steps(self, entry_id: int) -> tuple[list[Change], list[str]]:
        """Return an entry's changes in order, and its gaps."""
        rows = self.db.execute("SELECT changes, gaps FROM steps WHERE entry = ? ORDER BY id", (entry_id,)).fetchall()
        changes = []
        gaps = []
        for packed_changes, packed_gaps in rows:
            changes += unpack_changes(packed_changes)
            gaps += unpack(packed_gaps)
        return changes, list(dict.fromkeys(gaps))
