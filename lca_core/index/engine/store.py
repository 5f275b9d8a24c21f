"""The index's tables: files, their chunks and definitions, and which chunks have each term."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lca_core.index.engine.database import CacheDatabase
from lca_core.index.engine.document import Document
from lca_core.index.engine.outline import Definition
from lca_core.index.protocol import COMPLETE_MARKER
from lca_core.index.roles import Role, stem_of

VERSION = 2
"""Raise it whenever the same file would be stored differently."""

# FTS5 only keeps the lists of chunks. Its own ranking has no weight for a term, and cannot add chunks up to files.
_SCHEMA = """
CREATE TABLE files(
    id INTEGER PRIMARY KEY, folder TEXT, name TEXT, stem TEXT, role TEXT, stamp TEXT, digest INT, UNIQUE(folder, name)
);
CREATE INDEX files_by_stem ON files(stem);
CREATE TABLE words(file INTEGER PRIMARY KEY, words TEXT);
CREATE TABLE fingerprints(file INTEGER PRIMARY KEY, hashes BLOB);
CREATE TABLE chunks(id INTEGER PRIMARY KEY, file INT, first INT, last INT, symbol TEXT, length INT, digest INT);
CREATE INDEX chunks_by_file ON chunks(file, length);
CREATE INDEX chunks_by_digest ON chunks(digest);
CREATE TABLE definitions(file INT, name TEXT, owner TEXT, kind TEXT, first INT, last INT);
CREATE INDEX definitions_by_file ON definitions(file);
CREATE INDEX definitions_by_name ON definitions(name);
CREATE TABLE phrases(file INT, phrase INT, line INT, PRIMARY KEY(file, phrase)) WITHOUT ROWID;
CREATE INDEX phrases_by_hash ON phrases(phrase);
CREATE VIRTUAL TABLE terms USING fts5(list, detail=none, columnsize=0, tokenize="ascii tokenchars '.'");
CREATE VIRTUAL TABLE postings USING fts5vocab(terms, instance);
CREATE TABLE facts(name TEXT PRIMARY KEY, value)
"""
JSON_LIST = "(SELECT value FROM json_each(?))"
"""Stands for a list of any length, which is given as one JSON parameter."""


class FileUpdate(NamedTuple):
    folder: str
    """Empty for the root; any other ends in a slash."""
    name: str
    stamp: str
    """Empty if the file may yet change without its times showing it."""
    digest: int
    document: Document | None
    """None if only the stamp is new."""


class IndexStore(CacheDatabase):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "words", VERSION, _SCHEMA)
        self.revision = 0
        """Grows whenever this process changes what a search would find."""

    @property
    def external_revision(self) -> int:
        """Changes whenever another process has written."""
        return int(self.db.execute("PRAGMA data_version").fetchone()[0])

    @property
    def state(self) -> tuple[int, int]:
        """Changes whenever any process has written. A key for caches."""
        return self.revision, self.external_revision

    @property
    def complete(self) -> bool:
        """Whether the whole project has been indexed once."""
        return bool(self.db.execute("SELECT 1 FROM facts WHERE name = 'whole'").fetchone())

    def mark_complete(self) -> None:
        if not self.complete:
            self.db.execute("REPLACE INTO facts VALUES ('whole', 1)")
        with suppress(FileNotFoundError):  # The cache has been deleted.
            self.path.with_name(COMPLETE_MARKER).touch()

    def reset(self) -> None:
        self.path.with_name(COMPLETE_MARKER).unlink(missing_ok=True)
        super().reset()
        self.revision += 1

    def stamps(self, folder: str) -> dict[str, str]:
        return dict(self.db.execute("SELECT name, stamp FROM files WHERE folder = ?", (folder,)))

    def stamp_and_digest(self, folder: str, name: str) -> tuple[str, int | None]:
        """Look a file up. The digest is None if it is not stored."""
        row = self.db.execute("SELECT stamp, digest FROM files WHERE folder = ? AND name = ?", (folder, name))
        return row.fetchone() or ("", None)

    def folders(self) -> list[str]:
        return [folder for (folder,) in self.db.execute("SELECT DISTINCT folder FROM files")]

    def folders_with(self, name: str) -> list[str]:
        return [folder for (folder,) in self.db.execute("SELECT folder FROM files WHERE name = ?", (name,))]

    def roles(self) -> dict[int, Role]:
        """Return, by its id, the role that each file's own path and text give it."""
        return dict(self.db.execute("SELECT id, role FROM files"))

    def fingerprints(self) -> list[tuple[int, str, bytes]]:
        """Return the id, path and fingerprint of each file that has one, in the order of the paths."""
        query = "SELECT id, folder || name, hashes FROM files JOIN fingerprints ON file = id ORDER BY folder, name"
        return self.db.execute(query).fetchall()

    def counts(self) -> tuple[int, int]:
        """Count the files that have text, and their chunks."""
        files, chunks = self.db.execute("SELECT count(DISTINCT file), count(*) FROM chunks").fetchone()
        return files, chunks

    def remove(self, files: Sequence[tuple[str, str]]) -> None:
        if files:
            with self.writing() as db:
                self._remove(db, files)

    def save(self, updates: Sequence[FileUpdate]) -> None:
        if not updates:
            return
        with self.writing() as db:
            # All removals first: FTS5 starts a new segment whenever an id is lower than the last.
            self._remove(db, [(update.folder, update.name) for update in updates if update.document])
            for update in updates:
                if update.document:
                    _insert(db, update, update.document)
                else:
                    db.execute(
                        "UPDATE files SET stamp = ? WHERE folder = ? AND name = ? AND digest = ?",
                        (update.stamp, update.folder, update.name, update.digest),
                    )

    def postings(self, term: str) -> tuple[str, bytes]:
        """Return the ids of the chunks that have the term, between commas, and their entries: `term.003term.101`."""
        query = "SELECT group_concat(doc), group_concat(term, '') FROM postings WHERE term >= ? AND term <= ?"
        chunks, terms = self.db.execute(query, (f"{term}.0", f"{term}.9")).fetchone()
        return chunks or "", (terms or "").encode()

    def files_with_terms(self, terms: Iterable[str]) -> list[str]:
        """Return the paths of the files in which one chunk has all the terms."""
        chunks_by_term = [set(chunk_ids.split(",")) for chunk_ids, _ in map(self.postings, terms)]
        chunks = set.intersection(*chunks_by_term)
        query = f"SELECT folder || name FROM files WHERE id IN (SELECT file FROM chunks WHERE id IN {JSON_LIST})"
        return [path for (path,) in self.db.execute(query, (f"[{','.join(chunks)}]",))]

    def search_definitions(self, word: str, limit: int) -> list[tuple[str, str, int, int]]:
        """Find the names that contain `word` in any case, shortest first. Return each symbol, path and lines."""
        return self.db.execute(
            "SELECT ltrim(owner || '.' || own.name, '.'), folder || files.name, first, last FROM definitions AS own "
            "JOIN files ON id = file WHERE instr(lower(own.name), lower(?)) ORDER BY length(own.name) LIMIT ?",
            (word, limit),
        ).fetchall()

    def definitions_named(self, names: Iterable[str]) -> list[tuple[int, Definition]]:
        """Return the definitions of exactly these names, each after its file's id."""
        rows = self.db.execute(f"SELECT * FROM definitions WHERE name IN {JSON_LIST}", (json.dumps(list(names)),))
        return [(file, Definition(*rest)) for file, *rest in rows]

    def places_of_phrases(self, phrases: Iterable[int]) -> list[tuple[int, int, int]]:
        """Return the file, the phrase and the line of each string that has one of them."""
        query = f"SELECT file, phrase, line FROM phrases WHERE phrase IN {JSON_LIST}"
        return self.db.execute(query, (json.dumps(list(phrases)),)).fetchall()

    def identifiers(self, file: int) -> set[str]:
        row = self.db.execute("SELECT words FROM words WHERE file = ?", (file,)).fetchone()
        return set(row[0].replace("(", "").split()) if row else set()

    def files_with_stems(self, stems: Iterable[str]) -> list[tuple[int, str]]:
        """Return the ids and paths of the files with these stems, which are in lower case."""
        query = f"SELECT id, folder || name FROM files WHERE stem IN {JSON_LIST}"
        return self.db.execute(query, (json.dumps(list(stems)),)).fetchall()

    def paths(self, files: Iterable[int]) -> dict[int, str]:
        query = f"SELECT id, folder || name FROM files WHERE id IN {JSON_LIST}"
        return dict(self.db.execute(query, (json.dumps(list(files)),)))

    def _remove(self, db: sqlite3.Connection, files: Sequence[tuple[str, str]]) -> None:
        if files:
            self.revision += 1
        for folder_and_name in files:
            for file in db.execute("SELECT id FROM files WHERE folder = ? AND name = ?", folder_and_name).fetchall():
                db.execute("DELETE FROM terms WHERE rowid IN (SELECT id FROM chunks WHERE file = ?)", file)
                for table in ("chunks", "definitions", "words", "fingerprints", "phrases"):
                    db.execute(f"DELETE FROM {table} WHERE file = ?", file)
                db.execute("DELETE FROM files WHERE id = ?", file)


def _insert(db: sqlite3.Connection, update: FileUpdate, document: Document) -> None:
    path = update.folder + update.name
    row = (update.folder, update.name, stem_of(path).lower(), document.role, update.stamp, update.digest)
    file = db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
    first_id = db.execute("SELECT coalesce(max(id), 0) + 1 FROM chunks").fetchone()[0]
    chunk_rows = []
    term_rows = []
    for chunk_id, chunk in enumerate(document.chunks, first_id):
        chunk_rows.append((chunk_id, file, chunk.first, chunk.last, chunk.symbol, chunk.length, chunk.digest))
        term_rows.append((chunk_id, chunk.terms))
    definition_rows = [(file, *definition) for definition in document.definitions]
    db.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?)", chunk_rows)
    db.executemany("INSERT INTO terms(rowid, list) VALUES (?, ?)", term_rows)
    db.executemany("INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?)", definition_rows)
    db.executemany("INSERT INTO phrases VALUES (?, ?, ?)", [(file, *row) for row in document.phrases.items()])
    if document.identifiers:
        db.execute("INSERT INTO words VALUES (?, ?)", (file, document.identifiers))
    if document.fingerprint:
        db.execute("INSERT INTO fingerprints VALUES (?, ?)", (file, document.fingerprint))
