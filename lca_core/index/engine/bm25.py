"""BM25 of a query's terms: for each chunk, and for each file's text, names and path."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lca_core.index.engine.document import IN_NAME, IN_PATH
from lca_core.index.engine.query import Query
from lca_core.index.engine.store import Store

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_FOR_CHUNKS, _FOR_FILES = (1.2, 0.7), (1.5, 0.6)
"""k1 and b."""
_AS_A_NAME = 3
"""In the name of a definition, a term counts as this many more uses."""
_REMEMBERED_TERMS = 128
_DIGITS = np.array([100, 10, 1])


def integers(listed: str | None) -> Integers:
    return np.fromstring(listed or "", np.int64, sep=",")


class _Term(NamedTuple):
    """What one term adds: to some chunks, and to some files."""

    rarity: float
    chunks: Integers
    in_chunks: Floats
    files: Integers
    in_files: Floats
    """A row each for text, names and path."""


@dataclass(frozen=True, slots=True)
class Scores:
    chunks: Floats
    text: Floats
    names: Floats
    path: Floats
    title: Floats
    """Of each file's text, for the terms of the query's first line alone."""
    coverage: float
    """The largest share of the query that one chunk has, with rare terms counting for more."""


class Catalogue:
    """One state of the store, with its chunks and files as arrays. Scores are in the same order."""

    def __init__(self, store: Store) -> None:
        self._store = store
        listed = store.db.execute("SELECT group_concat(id), group_concat(file), group_concat(length) FROM chunks")
        ids, files, lengths = map(integers, listed.fetchone())
        order = np.argsort(ids)
        self.chunks = ids[order]
        self.files, self.file_of = np.unique(files[order], return_inverse=True)
        self.file_lengths = np.bincount(self.file_of, lengths[order]).astype(np.float64)
        self.roles = {
            role: np.isin(self.files, integers(members))
            for role, members in store.db.execute("SELECT role, group_concat(id) FROM files GROUP BY role")
        }
        self._chunk_norms = _norms(lengths[order], *_FOR_CHUNKS)
        self._file_norms = _norms(self.file_lengths, *_FOR_FILES)
        self._term = lru_cache(_REMEMBERED_TERMS)(self._look_up)

    def score(self, query: Query) -> Scores:
        chunks, held = np.zeros((2, len(self.chunks)))
        files, title, asked = np.zeros((3, len(self.files))), np.zeros(len(self.files)), 0.0
        for text, weight in query.terms.items():
            term = self._term(text)
            chunks[term.chunks] += weight * term.in_chunks
            files[:, term.files] += weight * term.in_files
            if text in query.title:
                title[term.files] += term.in_files[0]
            if text not in query.guessed:
                asked += term.rarity
                held[term.chunks] += term.rarity
        return Scores(chunks, files[0], files[1], files[2], title, float(held.max()) / (asked or 1))

    def _look_up(self, text: str) -> _Term:
        listed, spelled = self._store.postings(text)
        if not listed:
            nothing = np.zeros(0, np.int64)
            return _Term(_rarity(0, len(self.chunks)), nothing, np.zeros(0), nothing, np.zeros((3, 0)))
        at = np.searchsorted(self.chunks, integers(listed))
        codes = (np.frombuffer(spelled, np.uint8).reshape(len(at), -1)[:, -3:] - ord("0")) @ _DIGITS
        counts, named, rarity = codes % IN_NAME, codes % IN_PATH >= IN_NAME, _rarity(len(at), len(self.chunks))
        in_chunks = rarity * _saturated(counts + _AS_A_NAME * named, self._chunk_norms[at])
        fields = np.array([np.bincount(self.file_of[at], of_each) for of_each in (counts, named, codes >= IN_PATH)])
        files = np.flatnonzero(fields.any(axis=0))
        fields = fields[:, files]
        fields[:2] = _saturated(fields[:2], self._file_norms[files])
        rarities = [[_rarity(np.count_nonzero(field), len(self.files))] for field in fields]
        return _Term(rarity, at, in_chunks, files, fields * rarities)


def _saturated(counts: Integers | Floats, norms: Floats) -> Floats:
    return counts / (counts + norms)


def _norms(lengths: Integers | Floats, k1: float, b: float) -> Floats:
    return k1 * (1 - b + b * len(lengths) / max(float(lengths.sum()), 1) * lengths)


def _rarity(holders: int | np.intp, among: int) -> float:
    return math.log(1 + (among - holders + 0.5) / (holders + 0.5))
