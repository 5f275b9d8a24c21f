"""The index's tables: files, their chunks and definitions, and which chunks hold each term."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lca_core.index.engine.database import Database
from lca_core.index.engine.document import Document
from lca_core.index.engine.outline import Definition
from lca_core.index.protocol import WHOLE
from lca_core.index.roles import role_of, stem_of

VERSION = 1
"""Raise it whenever the same file would be stored differently."""

# FTS5 only keeps the lists of chunks. Its own ranking has no weight for a term, and cannot add chunks up to files.
_SCHEMA = """
CREATE TABLE files(
    id INTEGER PRIMARY KEY, folder TEXT, name TEXT, stem TEXT, role TEXT, stamp TEXT, digest INT, UNIQUE(folder, name)
);
CREATE INDEX files_by_stem ON files(stem);
CREATE TABLE words(file INTEGER PRIMARY KEY, words TEXT);
CREATE TABLE chunks(id INTEGER PRIMARY KEY, file INT, first INT, last INT, symbol TEXT, length INT, digest INT);
CREATE INDEX chunks_by_file ON chunks(file, length);
CREATE INDEX chunks_by_digest ON chunks(digest);
CREATE TABLE definitions(file INT, name TEXT, owner TEXT, kind TEXT, first INT, last INT);
CREATE INDEX definitions_by_file ON definitions(file);
CREATE INDEX definitions_by_name ON definitions(name);
CREATE VIRTUAL TABLE terms USING fts5(list, detail=none, columnsize=0, tokenize="ascii tokenchars '.'");
CREATE VIRTUAL TABLE postings USING fts5vocab(terms, instance);
CREATE TABLE facts(name TEXT PRIMARY KEY, value)
"""
EACH = "(SELECT value FROM json_each(?))"


class Update(NamedTuple):
    folder: str
    """Empty for the root; any other ends in a slash."""
    name: str
    stamp: str = ""
    """Empty if the file may yet change without its times showing it."""
    digest: int = 0
    document: Document | None = None
    """None if only the stamp is new."""


class Store(Database):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "words", VERSION, _SCHEMA)
        self.edition = 0
        """Grows whenever this process changes what a search would find."""

    @property
    def foreign_edition(self) -> int:
        """Changes whenever another process has written."""
        return int(self.db.execute("PRAGMA data_version").fetchone()[0])

    @property
    def whole(self) -> bool:
        """Whether a pass over the project has ever come to its end."""
        return bool(self.db.execute("SELECT 1 FROM facts WHERE name = 'whole'").fetchone())

    def mark_whole(self) -> None:
        if not self.whole:
            self.db.execute("REPLACE INTO facts VALUES ('whole', 1)")
        with suppress(FileNotFoundError):  # The cache has been deleted.
            self.path.with_name(WHOLE).touch()

    def start_afresh(self) -> None:
        self.path.with_name(WHOLE).unlink(missing_ok=True)
        super().start_afresh()
        self.edition += 1

    def stamps(self, folder: str) -> dict[str, str]:
        return dict(self.db.execute("SELECT name, stamp FROM files WHERE folder = ?", (folder,)))

    def state(self, folder: str, name: str) -> tuple[str, int]:
        """The stamp and the digest. The latter is -1 for a file that is not known."""
        row = self.db.execute("SELECT stamp, digest FROM files WHERE folder = ? AND name = ?", (folder, name))
        return row.fetchone() or ("", -1)

    def folders(self) -> list[str]:
        return [folder for (folder,) in self.db.execute("SELECT DISTINCT folder FROM files")]

    def counts(self) -> tuple[int, int]:
        """Of the files that have text, and of their chunks."""
        files, chunks = self.db.execute("SELECT count(DISTINCT file), count(*) FROM chunks").fetchone()
        return files, chunks

    def remove(self, files: Sequence[tuple[str, str]]) -> None:
        if files:
            with self.writing() as db:
                self._remove(db, files)

    def save(self, updates: Sequence[Update]) -> None:
        if not updates:
            return
        with self.writing() as db:
            # All removals first: FTS5 starts a new segment whenever an id is lower than the last.
            self._remove(db, [(each.folder, each.name) for each in updates if each.document])
            for each in updates:
                if each.document:
                    _insert(db, each, each.document)
                else:
                    db.execute("UPDATE files SET stamp = ?3 WHERE folder = ?1 AND name = ?2 AND digest = ?4", each[:4])

    def postings(self, term: str) -> tuple[str, bytes]:
        """The ids of the chunks that have it, between commas. And for each the term with its count, all in a row."""
        query = "SELECT group_concat(doc), group_concat(term, '') FROM postings WHERE term >= ? AND term <= ?"
        chunks, terms = self.db.execute(query, (f"{term}.0", f"{term}.9")).fetchone()
        return chunks or "", (terms or "").encode()

    def holding(self, terms: Iterable[str]) -> list[str]:
        """The paths of the files in which one chunk has them all."""
        chunks = set.intersection(*(set(self.postings(term)[0].split(",")) for term in terms))
        query = f"SELECT folder || name FROM files WHERE id IN (SELECT file FROM chunks WHERE id IN {EACH})"
        return [path for (path,) in self.db.execute(query, (f"[{','.join(chunks)}]",))]

    def defining(self, names: Iterable[str]) -> list[tuple[int, Definition]]:
        """The definitions of exactly these names, each after its file's id."""
        rows = self.db.execute(f"SELECT * FROM definitions WHERE name IN {EACH}", (json.dumps(list(names)),))
        return [(file, Definition(*rest)) for file, *rest in rows]

    def named(self, stems: Iterable[str]) -> list[tuple[int, str]]:
        """The ids and paths of the files with these stems, which are in lower case."""
        query = f"SELECT id, folder || name FROM files WHERE stem IN {EACH}"
        return self.db.execute(query, (json.dumps(list(stems)),)).fetchall()

    def paths(self, files: Iterable[int]) -> dict[int, str]:
        query = f"SELECT id, folder || name FROM files WHERE id IN {EACH}"
        return dict(self.db.execute(query, (json.dumps(list(files)),)))

    def _remove(self, db: sqlite3.Connection, files: Sequence[tuple[str, str]]) -> None:
        self.edition += bool(files)
        for place in files:
            for file in db.execute("SELECT id FROM files WHERE folder = ? AND name = ?", place).fetchall():
                db.execute("DELETE FROM terms WHERE rowid IN (SELECT id FROM chunks WHERE file = ?)", file)
                for table in ("chunks", "definitions", "words"):
                    db.execute(f"DELETE FROM {table} WHERE file = ?", file)
                db.execute("DELETE FROM files WHERE id = ?", file)


def _insert(db: sqlite3.Connection, update: Update, document: Document) -> None:
    path = update.folder + update.name
    row = (update.folder, update.name, stem_of(path).lower(), role_of(path), update.stamp, update.digest)
    file = db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
    start = db.execute("SELECT coalesce(max(id), 0) + 1 FROM chunks").fetchone()[0]
    pieces = list(enumerate(document.pieces, start))
    db.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?)", [(n, file, *p[:-1]) for n, p in pieces])
    db.executemany("INSERT INTO terms(rowid, list) VALUES (?, ?)", [(n, p.terms) for n, p in pieces])
    db.executemany("INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?)", [(file, *d) for d in document.definitions])
    if document.words:
        db.execute("INSERT INTO words VALUES (?, ?)", (file, document.words))
