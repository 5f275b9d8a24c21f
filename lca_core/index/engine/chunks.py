"""Split a file into the chunks that are ranked: at its definitions, and into overlapping windows where it has none."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from lca_core.index.engine.outline import Definition

MAX_CHUNK_LINES = 60
_MAX_CHUNK_CHARACTERS = 4_000
_OVERLAP_DIVISOR = 6
"""A window repeats the last sixth of the one before."""
_COMMENT_OR_ATTRIBUTE = ("@", "#[", "# ", "//", "/*", "*", "--", "template")
_CLOSING_LINES = ("}", "};", "end", "})", "});")


class Chunk(NamedTuple):
    """A range of lines, counted from 1."""

    first: int
    last: int
    symbol: str = ""
    """With those that enclose it, such as `Cart.total`."""


def split_into_chunks(lines: Sequence[str], definitions: Sequence[Definition]) -> list[Chunk]:
    """Return chunks that together have every line that is not blank."""
    symbols, boundaries = _mark_definitions(lines, definitions)
    offsets = [0, *accumulate(map(len, lines))]
    chunks: list[Chunk] = []
    for start, end in pairwise(boundaries):
        while start < end and not lines[start].strip():
            start += 1
        while start < end and not lines[end - 1].strip():
            end -= 1
        if chunks and end - start == 1 and lines[start].strip() in _CLOSING_LINES:
            chunks[-1] = chunks[-1]._replace(last=end)
        else:
            for window_start, window_end in _windows(start, end, offsets):
                chunks.append(Chunk(window_start + 1, window_end, symbols[start]))
    return chunks


def _mark_definitions(lines: Sequence[str], definitions: Sequence[Definition]) -> tuple[list[str], list[int]]:
    """Return the innermost symbol of each line, and the indexes of the lines before which to split."""
    symbols = ["" for _ in lines]
    boundaries = {0, len(lines)}
    for definition in filter(_gets_own_chunk, definitions):
        start = definition.first - 1
        end = min(definition.last, len(lines))
        while start not in boundaries and lines[start - 1].lstrip().startswith(_COMMENT_OR_ATTRIBUTE):
            start -= 1
        symbols[start:end] = [definition.symbol] * (end - start)
        boundaries |= {start, end}
    return symbols, sorted(boundaries)


def _gets_own_chunk(definition: Definition) -> bool:
    line_count = definition.last - definition.first + 1
    if definition.kind == "function":
        return line_count > 0
    return definition.kind != "value" and line_count > 1


def _windows(start: int, end: int, offsets: list[int]) -> Iterator[tuple[int, int]]:
    """Yield ranges of line indexes. `offsets` has the number of characters before each line."""
    while start < end:
        last_fitting = bisect_right(offsets, offsets[start] + _MAX_CHUNK_CHARACTERS) - 1
        stop = max(min(start + MAX_CHUNK_LINES, last_fitting, end), start + 1)
        yield start, stop
        if stop == end:
            return
        start = stop - (stop - start) // _OVERLAP_DIVISOR
