"""From all that is known of a query to the best files, and the best chunks in each."""

import math
from bisect import bisect_right
from collections.abc import Mapping

import numpy as np

from lca_core.index.engine import bm25, mentions
from lca_core.index.engine.bm25 import Catalogue, Floats
from lca_core.index.engine.query import Query
from lca_core.index.engine.store import Store
from lca_core.index.protocol import Hit, Span

# What each signal adds to a file's score: for a report, and for a query of a few words. The first column is rounded
# from a fit to the issues that doc/performance.md names, except for the small weights, which it cannot tell.
_WEIGHTS = {
    "text": (1.4, 1.4),
    "title": (2.2, 1.4),
    "chunk": (1.7, 2.5),
    "next_chunks": (1.3, 0.8),
    "names": (1.7, 1.7),
    "path": (1.4, 1.4),
    "definition": (1.3, 1.6),
    "value": (0.3, 1.0),
    "member": (0.1, 1.0),
    "stem": (0.1, 0.5),
    "file": (1.8, 5.0),
    "module": (0.3, 2.0),
    "frame": (2.3, 6.0),
    "traced": (1.2, 1.2),
    "size": (0.17, 0.1),
    "meaning": (2.0, 4.0),
}
_SETBACKS = {"test": 4.0, "doc": 3.5, "example": 2.0, "data": 2.0, "vendored": 3.0}
_ASKED_FOR = 2.0
_UNMATCHED_WORDS = 10.0
"""Added to the weight of meaning as a short query's words go unmatched."""
_COUNTS = ("definition", "value", "member", "stem")
_MOST_SPANS, _NEARLY_AS_GOOD = 3, 0.6
_LEAST_SPREAD = 0.1


def rank(store: Store, catalogue: Catalogue, query: Query, near: Mapping[int, float], most: int) -> list[Hit]:
    """`near` has the cosines of the chunks that are nearest in meaning, by their ids."""
    if not len(catalogue.chunks):
        return []
    scores, named = catalogue.score(query), mentions.find(store, query)
    meaning = _meaning(catalogue, near)
    found = _signals(catalogue, scores, named, meaning)
    weights = {name: pair[query.short] for name, pair in _WEIGHTS.items()}
    weights["meaning"] += _UNMATCHED_WORDS * query.short * (1 - scores.coverage)
    totals = np.sum([weights[name] * values for name, values in found.items()], axis=0)
    matched = np.flatnonzero(np.any([values for name, values in found.items() if name != "size"], axis=0))
    for role, members in catalogue.roles.items():
        totals += members * (_ASKED_FOR if role in query.roles else -_SETBACKS.get(role, 0))
    # No score is below zero.
    totals += max(_SETBACKS.values())
    paths = store.paths(catalogue.files[best := matched[np.argsort(-totals[matched])[:most]]].tolist())
    chunks = _relative(scores.chunks) + meaning * weights["meaning"] / 2 / weights["chunk"]
    hits = [
        Hit(paths[file], round(total, 3), _spans(store, catalogue, file, chunks, named.lines.get(file, {})))
        for file, total in zip(catalogue.files[best].tolist(), totals[best].tolist(), strict=True)
    ]
    return sorted(hits, key=lambda hit: (-hit.score, hit.path))


def _signals(catalogue: Catalogue, scores: bm25.Scores, named: mentions.Mentions, meaning: Floats) -> dict[str, Floats]:
    """Each has a value for every file."""
    (best, second, third), (nearest,) = _best(catalogue, scores.chunks, 3), _best(catalogue, meaning, 1)
    words = {"text": scores.text, "title": scores.title, "names": scores.names, "path": scores.path}
    found = {
        name: _relative(values) for name, values in (words | {"chunk": best, "next_chunks": second + third}).items()
    }
    for name, by_file in named.signals.items():
        values = _spread(catalogue.files, by_file)
        found[name] = np.log1p(values) if name in _COUNTS else values
    return found | {"size": np.log1p(catalogue.file_lengths), "meaning": nearest}


def _relative(values: Floats) -> Floats:
    return values / (float(values.max()) or 1)


def _spread(ids: bm25.Integers, values: Mapping[int, float]) -> Floats:
    """In the order of `ids`, which is ascending."""
    spread, keys = np.zeros(len(ids)), np.fromiter(values, np.int64)
    at = np.searchsorted(ids, keys).clip(max=len(ids) - 1)
    np.add.at(spread, at, np.fromiter(values.values(), np.float64) * (ids[at] == keys))
    return spread


def _best(catalogue: Catalogue, chunks: Floats, count: int) -> list[Floats]:
    """Each file's best score among its chunks, its second best, and so on."""
    at, found = np.flatnonzero(chunks), []
    owners, left = catalogue.file_of[at], chunks[at]
    for _ in range(count):
        found.append(best := np.zeros(len(catalogue.files)))
        np.maximum.at(best, owners, left)
        left = left * (left < best[owners])
    return found


def _meaning(catalogue: Catalogue, near: Mapping[int, float]) -> Floats:
    """From 0 to 1. Each model has its own range of cosines, so they count only against each other."""
    top = max(near.values(), default=0)
    floor = max(min([top - _LEAST_SPREAD, *near.values()]), 0)
    return _relative(_spread(catalogue.chunks, {chunk: max(cosine - floor, 0) for chunk, cosine in near.items()}))


def _spans(store: Store, catalogue: Catalogue, file: int, chunks: Floats, lines: Mapping[int, float]) -> list[Span]:
    rows = store.db.execute("SELECT id, first, last, symbol FROM chunks WHERE file = ? ORDER BY id", (file,)).fetchall()
    ids, firsts, lasts, _ = zip(*rows, strict=True)
    scores = _relative(chunks[np.searchsorted(catalogue.chunks, ids)])
    for line, weight in lines.items():
        if (at := bisect_right(firsts, line) - 1) >= 0 and line <= lasts[at]:
            scores[at] += math.log1p(weight) / 2
    spans: list[Span] = []
    for at in np.argsort(-scores, kind="stable")[: 2 * _MOST_SPANS].tolist():
        span = Span(*rows[at][1:])
        apart = all(span.last < other.first or other.last < span.first for other in spans)
        if not spans or (apart and scores[at] > _NEARLY_AS_GOOD * scores.max()):
            spans.append(span)
    return spans[:_MOST_SPANS]
