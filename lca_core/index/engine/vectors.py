"""Store embeddings by model and by the digest of their text, and find the nearest."""

import json
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lca_core.disk import write_atomically
from lca_core.index.engine.bm25 import Integers, parse_integers
from lca_core.index.engine.database import CacheDatabase
from lca_core.index.engine.store import JSON_LIST

if TYPE_CHECKING:
    from usearch.index import Index

EXACT_SEARCH_BELOW = 10_000
"""With fewer chunks than this, every vector is compared. With more, an HNSW graph is used."""
_SCHEMA = """
CREATE TABLE vectors(id INTEGER PRIMARY KEY AUTOINCREMENT, model TEXT, digest INT, vector BLOB, UNIQUE(model, digest));
CREATE TABLE graph(model TEXT, upto INT, checksum INT)
"""
_PAGE_SIZE = 2_000
_GRAPH_BATCH_SIZE = 16
_SAVE_GRAPH_EVERY = 2_000
_MIN_SPARE_VECTORS = 20_000
"""Vectors of deleted text are kept, for a branch that comes back: this many, or one for each chunk if that is more."""
_STORED_TYPE = "<f2"


class _VectorPage(NamedTuple):
    last_id: int
    digests: Integers
    matrix: NDArray[np.float32]


class VectorStore(CacheDatabase):
    def __init__(self, folder: Path, model: str) -> None:
        super().__init__(folder, "vectors", 1, _SCHEMA)
        self.model = model
        self._graph_file = self.path.with_suffix(".hnsw")
        self._cached_pages: list[_VectorPage] = []
        self._graph: Index | None = None
        self._graph_ready = False
        self._last_id_in_graph = 0
        self._last_id_in_file = 0

    def missing(self, digests: Iterable[int]) -> list[int]:
        query = "SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM vectors WHERE model=? AND digest=value)"
        return [digest for (digest,) in self.db.execute(query, (json.dumps(list(digests)), self.model))]

    def add(self, vectors: Mapping[int, Sequence[float]]) -> bool:
        """Store vectors by their digests. Return whether the earlier ones were dropped.

        They are if they have other dimensions, since the model's name then stands for another model.
        """
        matrix = np.array(list(vectors.values()), np.float64)
        norms = np.linalg.norm(matrix, axis=1, keepdims=True).clip(1e-30)
        matrix = (matrix / norms).astype(_STORED_TYPE)
        with self.writing() as db:
            model_changed = self._dimensions() not in (0, matrix.shape[1])
            if model_changed:
                db.execute("DELETE FROM vectors WHERE model = ?", (self.model,))
                self._drop_graph()
            rows = [(self.model, digest, row.tobytes()) for digest, row in zip(vectors, matrix, strict=True)]
            db.executemany("INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, ?)", rows)
        return model_changed

    def nearest(self, digest: int, among: Integers, limit: int) -> dict[int, float]:
        """Return the digests in `among` whose vectors are nearest to that of `digest`, each with its cosine."""
        query = "SELECT vector FROM vectors WHERE model = ? AND digest = ?"
        row = self.db.execute(query, (self.model, digest)).fetchone()
        if not row:
            return {}
        target = np.frombuffer(row[0], _STORED_TYPE).astype(np.float32)
        scored = []
        pages: Iterable[_VectorPage]
        if len(among) < EXACT_SEARCH_BELOW:
            last_cached = self._cached_pages[-1].last_id if self._cached_pages else 0
            self._cached_pages += self._read_pages(last_cached)
            pages = self._cached_pages
        elif self._graph is not None and self._graph_ready and self._graph.ndim == len(target):
            # More than needed, since some of them are of deleted text.
            matches = self._graph.search(target, 4 * limit)
            scored.append((np.asarray(matches.keys, np.int64), 1 - np.asarray(matches.distances)))
            pages = self._read_pages(self._last_id_in_graph)
        else:
            pages = self._read_pages(0)
        for page in pages:
            if page.matrix.shape[1] == len(target):
                scored.append((page.digests, page.matrix @ target))
        if not scored:
            return {}
        digests = np.concatenate([digests for digests, _ in scored])
        cosines = np.concatenate([cosines for _, cosines in scored])
        current = np.flatnonzero(np.isin(digests, among))
        best = current[np.argsort(-cosines[current])[:limit]]
        return {int(digests[index]): float(cosines[index]) for index in best}

    def build_graph(self, seconds: float) -> bool:
        """Add vectors to the HNSW graph for that long. Return whether it has them all."""
        deadline = time.monotonic() + seconds
        self._cached_pages = []
        dimensions = self._dimensions()
        if not dimensions:
            return True
        if self._graph is None or self._graph.ndim != dimensions:
            self._graph = self._load_graph(dimensions)
        for page in self._read_pages(self._last_id_in_graph, _GRAPH_BATCH_SIZE):
            keys = page.digests.astype(np.uint64)
            is_new = ~np.asarray(self._graph.contains(keys), bool).reshape(-1)
            if is_new.any():
                self._graph.add(keys[is_new], page.matrix[is_new], threads=1)
            self._last_id_in_graph = page.last_id
            if time.monotonic() > deadline:
                return False
        self._graph_ready = True
        if self._last_id_in_graph - self._last_id_in_file >= _SAVE_GRAPH_EVERY:
            self._save_graph(self._graph)
        return True

    def prune(self, in_use: Integers) -> None:
        """Drop the oldest vectors whose digests are not `in_use`, if there are too many."""
        spare = max(_MIN_SPARE_VECTORS, len(in_use))
        (count,) = self.db.execute("SELECT count(*) FROM vectors").fetchone()
        if count <= len(in_use) + spare:
            return
        query = f"SELECT group_concat(id) FROM vectors WHERE model != ? OR digest NOT IN {JSON_LIST}"
        (unused,) = self.db.execute(query, (self.model, json.dumps(in_use.tolist()))).fetchone()
        oldest = np.sort(parse_integers(unused))[: -spare // 2]
        with self.writing() as db:
            db.execute(f"DELETE FROM vectors WHERE id IN {JSON_LIST}", (json.dumps(oldest.tolist()),))
            self._drop_graph()

    def _dimensions(self) -> int:
        row = self.db.execute("SELECT length(vector) / 2 FROM vectors WHERE model = ?", (self.model,)).fetchone()
        return int(row[0]) if row else 0

    def _read_pages(self, after_id: int, size: int = _PAGE_SIZE) -> Iterator[_VectorPage]:
        # The plus keeps SQLite from using the index on the model, after which it would have to sort.
        query = "SELECT id, digest, vector FROM vectors WHERE id > ? AND +model = ? ORDER BY id LIMIT ?"
        while rows := self.db.execute(query, (after_id, self.model, size)).fetchall():
            ids, digests, vectors = zip(*rows, strict=True)
            matrix = np.frombuffer(b"".join(vectors), _STORED_TYPE).reshape(len(rows), -1).astype(np.float32)
            after_id = ids[-1]
            yield _VectorPage(after_id, np.array(digests, np.int64), matrix)

    def _load_graph(self, dimensions: int) -> "Index":
        """Return the saved graph, or an empty one if that is missing or corrupt."""
        from usearch.index import Index

        self._clear_memory()
        graph = Index(ndim=dimensions, metric="cos", dtype="f16")
        row = self.db.execute("SELECT upto, checksum FROM graph WHERE model = ?", (self.model,)).fetchone()
        if not row:
            return graph
        last_id, checksum = row
        with suppress(OSError):
            data = self._graph_file.read_bytes()
            # usearch does not check what it loads.
            if zlib.crc32(data) == checksum:
                graph.load(data)
                self._last_id_in_graph = last_id
                self._last_id_in_file = last_id
        return graph

    def _save_graph(self, graph: "Index") -> None:
        data = graph.save() or b""
        with self.writing() as db:
            write_atomically(self._graph_file, data, 0o600)
            db.execute("DELETE FROM graph")
            db.execute("INSERT INTO graph VALUES (?, ?, ?)", (self.model, self._last_id_in_graph, zlib.crc32(data)))
        self._last_id_in_file = self._last_id_in_graph

    def _drop_graph(self) -> None:
        self.db.execute("DELETE FROM graph")
        self._clear_memory()

    def _clear_memory(self) -> None:
        self._cached_pages = []
        self._graph = None
        self._graph_ready = False
        self._last_id_in_graph = 0
        self._last_id_in_file = 0
