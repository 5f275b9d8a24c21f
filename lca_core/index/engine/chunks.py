"""Cutting a file into the pieces that are ranked: at its definitions, and by sliding windows where it has none."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from lca_core.index.engine.outline import Definition

MOST_LINES, _MOST_CHARACTERS = 60, 4_000
_OVERLAP = 6
"""A window repeats one part in this many of the one before."""
_PREAMBLE = ("@", "#[", "# ", "//", "/*", "*", "--", "template")


class Chunk(NamedTuple):
    first: int
    last: int
    """Lines, from 1."""
    symbol: str = ""
    """With those that enclose it, such as `Cart.total`."""


def cut(lines: Sequence[str], definitions: Sequence[Definition]) -> list[Chunk]:
    """Every line that is not blank is in at least one."""
    symbols = [""] * len(lines)
    borders = {0, len(lines)}
    for each in definitions:
        if each.kind != "value" and each.first < each.last + (each.kind == "function"):
            start, end = each.first - 1, min(each.last, len(lines))
            while start and start not in borders and lines[start - 1].lstrip().startswith(_PREAMBLE):
                start -= 1
            symbols[start:end] = [each.symbol] * (end - start)
            borders |= {start, end}
    sizes = [0, *accumulate(map(len, lines))]
    chunks: list[Chunk] = []
    for start, end in pairwise(sorted(borders)):
        while start < end and not lines[start].strip():
            start += 1
        while start < end and not lines[end - 1].strip():
            end -= 1
        if chunks and end - start == 1 and lines[start].strip() in ("}", "};", "end", "})", "});"):
            chunks[-1] = chunks[-1]._replace(last=end)
        else:
            chunks += (Chunk(a + 1, b, symbols[start]) for a, b in _windows(start, end, sizes))
    return chunks


def _windows(start: int, end: int, sizes: list[int]) -> Iterator[tuple[int, int]]:
    while start < end:
        fitting = bisect_right(sizes, sizes[start] + _MOST_CHARACTERS) - 1
        stop = max(min(start + MOST_LINES, fitting, end), start + 1)
        yield start, stop
        start = end if stop == end else stop - (stop - start) // _OVERLAP
