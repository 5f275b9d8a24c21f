"""Differences between runs of lines: for showing, and for carrying a change onto text that has moved on."""

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T", bound=Hashable)
_CONTEXT = 3
_MOST_STEPS = 60_000**2
"""Of length times differences, which is what a comparison costs. Past it, all between the common ends is one hunk."""
_FILE_HEAD = re.compile(r"^(?:--- a|\+\+\+ b)/(.+)", re.MULTILINE)


class Hunk(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


def hunks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    from rapidfuzz.distance import Indel, Levenshtein, Postfix, Prefix

    # The library compares hashes, which could collide; numbers given out here cannot.
    numbers: dict[Hashable, int] = {}
    a, b = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (old, new))
    affordable = _MOST_STEPS // max(len(a), len(b), 1)
    if affordable < max(len(a), len(b)) and Levenshtein.distance(a, b, score_cutoff=affordable) > affordable:
        head = Prefix.similarity(a, b)
        tail = Postfix.similarity(a[head:], b[head:])
        return [Hunk(head, len(a) - tail, head, len(b) - tail)]
    found: list[Hunk] = []
    # Indel keeps the most lines, but its memory is quadratic.
    for step in Indel.opcodes(a, b) if len(a) * len(b) < 10**8 else Levenshtein.opcodes(a, b, score_hint=1):
        if step.tag == "equal":
            continue
        hunk = Hunk(step.src_start, step.src_end, step.dest_start, step.dest_end)
        if found and found[-1].end == hunk.start:
            last = found.pop()
            hunk = hunk._replace(start=last.start, new_start=last.new_start)
        found.append(hunk)
    return found


def merge(base: Sequence[T], ours: Sequence[T], theirs: Sequence[T]) -> list[T] | None:
    """Both sides' changes to `base`; None if they change the same lines, or insert at the same place."""
    edits = {
        (h.start, h.end, tuple(side[h.new_start : h.new_end])) for side in (ours, theirs) for h in hunks(base, side)
    }
    merged: list[T] = []
    done, previous = 0, None
    for start, end, lines in sorted(edits, key=lambda edit: edit[:2]):
        if start < done or (start, end) == previous:
            return None
        merged += [*base[done:start], *lines]
        done, previous = end, (start, end)
    return [*merged, *base[done:]]


def shown_lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def unified(before: str, after: str) -> str:
    """The hunks of a unified diff, without file headers."""
    old, new = shown_lines(before), shown_lines(after)
    groups: list[list[Hunk]] = []
    for hunk in hunks(old, new):
        if groups and hunk.start - groups[-1][-1].end <= 2 * _CONTEXT:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    out = []
    for group in groups:
        first, last = group[0], group[-1]
        lead, trail = min(_CONTEXT, first.start), min(_CONTEXT, len(old) - last.end)
        old_range = _range(first.start - lead, last.end + trail)
        out.append(f"@@ -{old_range} +{_range(first.new_start - lead, last.new_end + trail)} @@")
        at = first.start - lead
        for hunk in group:
            out += [" " + line for line in old[at : hunk.start]]
            out += ["-" + line for line in old[hunk.start : hunk.end]]
            out += ["+" + line for line in new[hunk.new_start : hunk.new_end]]
            at = hunk.end
        out += [" " + line for line in old[at : at + trail]]
    return "\n".join(out)


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def files_in(diff: str) -> list[str]:
    """The names in the heads of a unified diff, once for each side that exists."""
    return _FILE_HEAD.findall(diff)
