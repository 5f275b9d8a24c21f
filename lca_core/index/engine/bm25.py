"""Score a query's terms with BM25: for each chunk, and for each file's text, defined names and path."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lca_core.index.engine.document import IN_NAME, IN_PATH
from lca_core.index.engine.query import Query
from lca_core.index.engine.store import IndexStore
from lca_core.index.roles import Role

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_NAME_BOOST = 3
"""In the name of a definition, a term counts as this many more uses."""
_CACHED_TERMS = 128
_PLACE_VALUES = np.array([100, 10, 1])


def parse_integers(comma_separated: str | None) -> Integers:
    """Parse the result of SQLite's group_concat, which is much faster to fetch than rows."""
    return np.fromstring(comma_separated or "", np.int64, sep=",")


class _TermScores(NamedTuple):
    """The positions of the chunks and files that have one term, and what it adds to their scores."""

    idf: float
    chunks: Integers
    chunk_scores: Floats
    files: Integers
    file_scores: Floats
    """A row each for text, names and path."""


@dataclass(frozen=True, slots=True)
class Bm25Scores:
    """`chunks` and `prose_chunks` have a score for each chunk. The other arrays have one for each file."""

    chunks: Floats
    text: Floats
    names: Floats
    path: Floats
    title: Floats
    """Like `text`, for the terms of the query's first line alone."""
    prose_chunks: Floats
    prose: Floats
    """Like `chunks` and `text`, for the terms of the query's prose alone."""
    unknown_share: float
    """The share of the query that no file has, with rare terms counting for more."""


class Corpus:
    """One state of the store as arrays. Scores are in the order of `chunk_ids` and `file_ids`, which ascend."""

    def __init__(self, store: IndexStore, roles: Mapping[int, Role]) -> None:
        self.state = store.state
        self._store = store
        columns = store.db.execute("SELECT group_concat(id), group_concat(file), group_concat(length) FROM chunks")
        ids, files, lengths = map(parse_integers, columns.fetchone())
        order = np.argsort(ids)
        self.chunk_ids = ids[order]
        self.file_ids, self.file_of_chunk = np.unique(files[order], return_inverse=True)
        self.file_lengths = np.bincount(self.file_of_chunk, lengths[order]).astype(np.float64)
        self.chunk_counts = np.bincount(self.file_of_chunk)
        self.roles = roles
        """By the files' ids."""
        ordered_roles = np.array([roles[file] for file in self.file_ids.tolist()], str)
        self.is_source = ordered_roles == "source"
        self.role_masks = {role: ordered_roles == role for role in set(roles.values())}
        self._chunk_norms = _length_norms(lengths[order], k1=1.2, b=0.7)
        self._file_norms = _length_norms(self.file_lengths, k1=1.5, b=0.6)
        self._term_scores = lru_cache(_CACHED_TERMS)(self._score_term)

    def score(self, query: Query) -> Bm25Scores:
        chunks = np.zeros(len(self.chunk_ids))
        files = np.zeros((3, len(self.file_ids)))
        title = np.zeros(len(self.file_ids))
        unknown_idf = 0.0
        total_idf = 0.0
        for text, weight in query.terms.items():
            term = self._term_scores(text)
            chunks[term.chunks] += weight * term.chunk_scores
            files[:, term.files] += weight * term.file_scores
            if text in query.title_terms:
                title[term.files] += term.file_scores[0]
            if text not in query.compound_terms:
                total_idf += term.idf
                unknown_idf += 0 if len(term.chunks) else term.idf
        unknown_share = unknown_idf / (total_idf or 1)
        text_scores, names, path = files
        prose_chunks, prose = self._score_text(query.prose_terms)
        return Bm25Scores(chunks, text_scores, names, path, title, prose_chunks, prose, unknown_share)

    def _score_text(self, weights: Mapping[str, float]) -> tuple[Floats, Floats]:
        """Return the scores of the chunks, and of the files' text."""
        chunks = np.zeros(len(self.chunk_ids))
        files = np.zeros(len(self.file_ids))
        for text, weight in weights.items():
            term = self._term_scores(text)
            chunks[term.chunks] += weight * term.chunk_scores
            files[term.files] += weight * term.file_scores[0]
        return chunks, files

    def _score_term(self, term: str) -> _TermScores:
        chunk_ids, entries = self._store.postings(term)
        if not chunk_ids:
            nothing = np.zeros(0, np.int64)
            return _TermScores(_idf(0, len(self.chunk_ids)), nothing, np.zeros(0), nothing, np.zeros((3, 0)))
        chunks = np.searchsorted(self.chunk_ids, parse_integers(chunk_ids))
        # All the entries have the same length, and end in the three digits of their code.
        digits = np.frombuffer(entries, np.uint8).reshape(len(chunks), -1)[:, -3:] - ord("0")
        codes = digits @ _PLACE_VALUES
        counts = codes % IN_NAME
        in_name = codes % IN_PATH >= IN_NAME
        in_path = codes >= IN_PATH
        idf = _idf(len(chunks), len(self.chunk_ids))
        chunk_scores = idf * _saturate(counts + np.where(in_name, _NAME_BOOST, 0), self._chunk_norms[chunks])

        fields = np.array([np.bincount(self.file_of_chunk[chunks], values) for values in (counts, in_name, in_path)])
        files = np.flatnonzero(fields.any(axis=0))
        fields = fields[:, files]
        fields[:2] = _saturate(fields[:2], self._file_norms[files])
        field_idfs = [[_idf(np.count_nonzero(field), len(self.file_ids))] for field in fields]
        return _TermScores(idf, chunks, chunk_scores, files, fields * field_idfs)


def _saturate(counts: Integers | Floats, norms: Floats) -> Floats:
    return counts / (counts + norms)


def _length_norms(lengths: Integers | Floats, k1: float, b: float) -> Floats:
    return k1 * (1 - b + b * len(lengths) / max(float(lengths.sum()), 1) * lengths)


def _idf(matching: int | np.intp, total: int) -> float:
    return math.log(1 + (total - matching + 0.5) / (matching + 0.5))
