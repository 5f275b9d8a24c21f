"""Embeddings, kept by model and by the digest of their text, and the search for the nearest."""

import json
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lca_core.disk import write_atomically
from lca_core.index.engine.bm25 import Integers, integers
from lca_core.index.engine.database import Database
from lca_core.index.engine.store import EACH

if TYPE_CHECKING:
    from usearch.index import Index

EXACT_BELOW = 10_000
"""Chunks."""
_SCHEMA = """
CREATE TABLE vectors(id INTEGER PRIMARY KEY AUTOINCREMENT, model TEXT, digest INT, vector BLOB, UNIQUE(model, digest));
CREATE TABLE graph(model TEXT, upto INT, checksum INT)
"""
_PAGE, _ADDED_AT_ONCE, _UNSAVED = 2_000, 16, 2_000
_SPARE = 20_000
"""Vectors of text that has left the project are kept, for a branch that comes back: this many, or one for a chunk."""

_Matrix = NDArray[np.float32]
_Page = tuple[int, Integers, _Matrix]
"""The last row's id, the digests, and their vectors."""


class Vectors(Database):
    def __init__(self, folder: Path, model: str) -> None:
        super().__init__(folder, "vectors", 1, _SCHEMA)
        self.model = model
        self._graph_file = self.path.with_suffix(".hnsw")
        self._loaded: list[_Page] = []
        self._graph: Index | None = None
        self._graph_ready = False
        self._upto = self._saved = 0
        """The id of the last row that is in the graph, and in its file."""

    def missing(self, digests: Iterable[int]) -> list[int]:
        query = "SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM vectors WHERE model=? AND digest=value)"
        return [digest for (digest,) in self.db.execute(query, (json.dumps(list(digests)), self.model))]

    def add(self, vectors: Mapping[int, Sequence[float]]) -> bool:
        """Says whether the earlier ones had to go: if they have another width, the name is now another model's."""
        matrix = np.array(list(vectors.values()), np.float64)
        matrix = (matrix / np.linalg.norm(matrix, axis=1, keepdims=True).clip(1e-30)).astype("<f2")
        with self.writing() as db:
            if outdated := self._width() not in (0, matrix.shape[1]):
                db.execute("DELETE FROM vectors WHERE model = ?", (self.model,))
                self._drop_graph()
            rows = [(self.model, digest, row.tobytes()) for digest, row in zip(vectors, matrix, strict=True)]
            db.executemany("INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, ?)", rows)
        return outdated

    def nearest(self, digest: int, among: Integers, most: int) -> dict[int, float]:
        """The digests whose vectors are most like that one's, each with its cosine."""
        row = self.db.execute("SELECT vector FROM vectors WHERE model = ? AND digest = ?", (self.model, digest))
        if not (found := row.fetchone()):
            return {}
        wanted = np.frombuffer(found[0], "<f2").astype(np.float32)
        pages: Iterable[_Page] = self._pages(0)
        scored = []
        if len(among) < EXACT_BELOW:
            self._loaded += self._pages(self._loaded[-1][0] if self._loaded else 0)
            pages = self._loaded
        elif self._graph is not None and self._graph_ready and self._graph.ndim == len(wanted):
            # Some of what it finds has left the project.
            matches = self._graph.search(wanted, 4 * most)
            scored.append((np.asarray(matches.keys, np.int64), 1 - np.asarray(matches.distances)))
            pages = self._pages(self._upto)
        scored += [(digests, matrix @ wanted) for _, digests, matrix in pages if matrix.shape[1] == len(wanted)]
        if not scored:
            return {}
        digests, cosines = (np.concatenate(parts) for parts in zip(*scored, strict=True))
        live = np.flatnonzero(np.isin(digests, among))
        return {int(digests[at]): float(cosines[at]) for at in live[np.argsort(-cosines[live])[:most]]}

    def build(self, seconds: float) -> bool:
        """Add to the HNSW graph for that long. Says whether it has caught up."""
        deadline, self._loaded = time.monotonic() + seconds, []
        if not (width := self._width()):
            return True
        if self._graph is None or self._graph.ndim != width:
            self._graph = self._restored(width)
        for upto, digests, matrix in self._pages(self._upto, _ADDED_AT_ONCE):
            new = ~np.asarray(self._graph.contains(digests.astype(np.uint64)), bool).reshape(-1)
            if new.any():
                self._graph.add(digests[new].astype(np.uint64), matrix[new], threads=1)
            self._upto = upto
            if time.monotonic() > deadline:
                return False
        self._graph_ready = True
        if self._upto - self._saved >= _UNSAVED:
            self._save(self._graph)
        return True

    def prune(self, digests: Integers) -> None:
        """Drop the oldest of those that are not for `digests`, if there are too many."""
        spare = max(_SPARE, len(digests))
        if self.db.execute("SELECT count(*) FROM vectors").fetchone()[0] > len(digests) + spare:
            query = f"SELECT group_concat(id) FROM vectors WHERE model != ? OR digest NOT IN {EACH}"
            unused = np.sort(integers(self.db.execute(query, (self.model, json.dumps(digests.tolist()))).fetchone()[0]))
            with self.writing() as db:
                db.execute(f"DELETE FROM vectors WHERE id IN {EACH}", (json.dumps(unused[: -spare // 2].tolist()),))
                self._drop_graph()

    def _width(self) -> int:
        found = self.db.execute("SELECT length(vector) / 2 FROM vectors WHERE model = ?", (self.model,)).fetchone()
        return int(found[0]) if found else 0

    def _pages(self, after: int, size: int = _PAGE) -> Iterator[_Page]:
        query = "SELECT id, digest, vector FROM vectors WHERE id > ? AND +model = ? ORDER BY id LIMIT ?"
        while rows := self.db.execute(query, (after, self.model, size)).fetchall():
            ids, digests, vectors = zip(*rows, strict=True)
            matrix = np.frombuffer(b"".join(vectors), "<f2").reshape(len(rows), -1).astype(np.float32)
            yield (after := ids[-1]), np.array(digests, np.int64), matrix

    def _restored(self, width: int) -> "Index":
        from usearch.index import Index

        self._forget()
        graph = Index(ndim=width, metric="cos", dtype="f16")
        saved = self.db.execute("SELECT upto, checksum FROM graph WHERE model = ?", (self.model,)).fetchone()
        with suppress(OSError):
            # usearch trusts what it loads.
            if saved and zlib.crc32(data := self._graph_file.read_bytes()) == saved[1]:
                graph.load(data)
                self._upto = self._saved = saved[0]
        return graph

    def _save(self, graph: "Index") -> None:
        data = graph.save() or b""
        with self.writing() as db:
            write_atomically(self._graph_file, data, 0o600)
            db.execute("DELETE FROM graph")
            db.execute("INSERT INTO graph VALUES (?, ?, ?)", (self.model, self._upto, zlib.crc32(data)))
        self._saved = self._upto

    def _drop_graph(self) -> None:
        self.db.execute("DELETE FROM graph")
        self._forget()

    def _forget(self) -> None:
        self._loaded, self._graph, self._graph_ready, self._upto, self._saved = [], None, False, 0, 0
