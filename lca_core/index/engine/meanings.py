"""The chunks and one model's vectors together: which chunks have none yet, and which are near a query."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import BinaryIO

from lca_core.disk import try_lock
from lca_core.environment.files.walk import any_glob
from lca_core.guards.secrets import Redactor
from lca_core.index.engine.bm25 import Integers, integers
from lca_core.index.engine.store import EACH, Store
from lca_core.index.engine.vectors import EXACT_BELOW, Vectors
from lca_core.index.protocol import digest
from lca_core.index.selection import Selection, searchable

_NEAREST = 100


class Meanings:
    def __init__(self, store: Store, selection: Selection, model: str, edition: Callable[[], Hashable]) -> None:
        """`edition` changes whenever the store does."""
        self.vectors = Vectors(store.path.parent, model)
        self._store = store
        self._selection = selection
        self._edition = edition
        self._redactor = Redactor()
        self._lock: BinaryIO | None = None
        self._unbuilt = True
        self._digests = lru_cache(1)(self._list_digests)
        self._backlog = lru_cache(1)(self._list_backlog)
        self._lines = lru_cache(1)(self._read)

    def nearest(self, key: int) -> dict[int, float]:
        """By the chunks' ids, the cosines of those most like the text with that digest."""
        near = self.vectors.nearest(key, self._digests(self._edition()), _NEAREST)
        chunks = self._store.db.execute(f"SELECT id, digest FROM chunks WHERE digest IN {EACH}", (json.dumps([*near]),))
        return {chunk: near[key] for chunk, key in chunks}

    def take(self, most: int, withheld: Sequence[str]) -> tuple[list[tuple[int, str, str]], int]:
        """A batch to embed, as digests, paths and texts, and how many more are left. It must be followed by `add`.

        No other process gets one until then, so that two never send the same text.
        """
        waiting, taken = self._backlog(self._edition(), tuple(withheld)), list[tuple[int, str, str]]()
        if not (most and waiting and self._take_lock()):
            return [], len(waiting)
        while waiting and len(taken) < most:
            key, chunk = waiting.popitem()
            row = self._store.db.execute(
                "SELECT folder || name, files.digest, first, last FROM chunks JOIN files ON files.id = file "
                "WHERE chunks.id = ? AND chunks.digest = ?",
                (chunk, key),
            ).fetchone()
            if row and self.vectors.missing([key]) and (lines := self._lines(*row[:2])):
                taken.append((key, row[0], "\n".join(lines[row[2] - 1 : row[3]])))
        if not taken:
            self._release()
        return taken, len(waiting)

    def add(self, vectors: Mapping[int, Sequence[float]], batch: bool) -> None:
        """A `batch` is the answer to `take`. If it is empty, what was taken is handed out again."""
        try:
            if self.vectors.add(vectors) if vectors else batch:
                self._backlog.cache_clear()
            self._unbuilt = True
        finally:
            if batch:
                self._release()

    def work(self, seconds: float) -> bool:
        """Says whether there is more to do."""
        if self._unbuilt:
            self._unbuilt = len(self._digests(self._edition())) >= EXACT_BELOW and not self.vectors.build(seconds)
        return self._unbuilt

    def _list_digests(self, _: Hashable) -> Integers:
        return integers(self._store.db.execute("SELECT group_concat(digest) FROM chunks").fetchone()[0])

    def _list_backlog(self, edition: Hashable, withheld: tuple[str, ...]) -> dict[int, int]:
        """By digest, a chunk that has it. Source code is last, and so is taken first."""
        self.vectors.prune(self._digests(edition))
        is_withheld, chunks = any_glob(withheld), dict[int, int]()
        for file, path in self._store.db.execute("SELECT id, folder || name FROM files ORDER BY role = 'source'"):
            if not is_withheld(path):
                chunks.update(self._store.db.execute("SELECT digest, id FROM chunks WHERE file = ?", (file,)))
        return {key: chunks[key] for key in self.vectors.missing(chunks)}

    def _read(self, path: str, indexed: int) -> list[str]:
        """Redacted as a whole, since a chunk may hold too little of a secret to know it by."""
        with suppress(OSError):
            if self._selection.admits(path) and digest(data := self._selection.read(path)[0]) == indexed:
                return self._redactor.redact(searchable(data), path).split("\n")
        return []

    def _take_lock(self) -> bool:
        if not self._lock:
            self._lock = self.vectors.path.with_suffix(".batch").open("ab")
            if not try_lock(self._lock.fileno()):
                self._release()
        return bool(self._lock)

    def _release(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None
