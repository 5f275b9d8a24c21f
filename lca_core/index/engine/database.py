"""A SQLite file that is only a cache: several processes share it, and one that cannot be read is replaced."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lca_core.disk import locked

_LOCK_TIMEOUT_SECONDS = 10
_NOT_CORRUPTION = (
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR),
    *(sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_PERM),
)


def is_corruption(error: sqlite3.Error) -> bool:
    """Tell a corrupt file from trouble with the disk or another process, which a new file would have too."""
    code = getattr(error, "sqlite_errorcode", 0)
    return code & 0xFF not in _NOT_CORRUPTION or code == sqlite3.SQLITE_IOERR_SHORT_READ


class CacheDatabase:
    def __init__(self, folder: Path, name: str, version: int, schema: str) -> None:
        # The version is part of the file's name, so that two releases of LCA never share one.
        self.path = folder / f"{name}-{version}.db"
        self._version = version
        self._schema = schema
        self._open()
        for older in range(version):
            for path in folder.glob(f"{name}-{older}.*"):
                path.unlink(missing_ok=True)

    @property
    def replaced(self) -> bool:
        """Whether the file that is open here has been deleted, or another put in its place."""
        with suppress(FileNotFoundError):
            return self.path.stat().st_ino != self._inode
        return True

    def is_intact(self) -> bool:
        with suppress(sqlite3.Error):
            return bool(self.db.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")
        return False

    def reset(self) -> None:
        """Start with an empty file. If another process has just done so, use its file."""
        self._open(discard=not self.replaced, previous=self.db)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield self.db

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Open a transaction, so that all reads see one state of the file."""
        self.db.execute("BEGIN")
        with self.db:
            yield

    def _open(self, discard: bool = False, previous: sqlite3.Connection | None = None) -> None:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with locked(self.path.with_suffix(".lock"), _LOCK_TIMEOUT_SECONDS):
            if previous:
                previous.close()
            try:
                self._connect(discard)
            except sqlite3.Error as error:
                if not is_corruption(error):
                    raise
                self.db.close()
                self._connect(discard=True)

    def _connect(self, discard: bool) -> None:
        if discard or not self.path.exists():
            for suffix in ("", "-wal", "-shm"):
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        if not self.path.exists():
            self.path.touch(0o600)
        db = sqlite3.connect(self.path, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None)
        self.db = db
        self._inode = os.stat(self.path).st_ino
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000;")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if not version:
            db.executescript(f"BEGIN; {self._schema}; PRAGMA user_version = {self._version}; COMMIT")
        elif version != self._version:
            raise sqlite3.DatabaseError("the file is of another version")
