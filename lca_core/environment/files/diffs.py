"""Differences between sequences of lines: to show them, and to merge a change into text that has changed since."""

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T", bound=Hashable)
_CONTEXT_LINES = 3
_MAX_COMPARISON_COST = 60_000**2
"""A comparison costs length times differences. Past this, all between the common start and end is one hunk."""
_MAX_INDEL_CELLS = 10**8
_FILE_HEADER = re.compile(r"^(?:--- a|\+\+\+ b)/(.+)", re.MULTILINE)


class Hunk(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


def hunks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    """Return the changed ranges between two sequences, in order."""
    from rapidfuzz.distance import Indel, Levenshtein, Postfix, Prefix

    # The library compares hashes, which could collide. Numbers that are assigned here cannot.
    ids: dict[Hashable, int] = {}
    old_ids = [ids.setdefault(item, len(ids)) for item in old]
    new_ids = [ids.setdefault(item, len(ids)) for item in new]
    length = max(len(old), len(new))
    max_distance = _MAX_COMPARISON_COST // max(length, 1)
    if max_distance < length and Levenshtein.distance(old_ids, new_ids, score_cutoff=max_distance) > max_distance:
        prefix = Prefix.similarity(old_ids, new_ids)
        suffix = Postfix.similarity(old_ids[prefix:], new_ids[prefix:])
        return [Hunk(prefix, len(old) - suffix, prefix, len(new) - suffix)]
    # Indel keeps the most lines, but its memory use is quadratic.
    if len(old) * len(new) < _MAX_INDEL_CELLS:
        opcodes = Indel.opcodes(old_ids, new_ids)
    else:
        opcodes = Levenshtein.opcodes(old_ids, new_ids, score_hint=1)
    result: list[Hunk] = []
    for opcode in opcodes:
        if opcode.tag == "equal":
            continue
        if result and result[-1].end == opcode.src_start:
            result[-1] = result[-1]._replace(end=opcode.src_end, new_end=opcode.dest_end)
        else:
            result.append(Hunk(opcode.src_start, opcode.src_end, opcode.dest_start, opcode.dest_end))
    return result


def merge(base: Sequence[T], ours: Sequence[T], theirs: Sequence[T]) -> list[T] | None:
    """Apply both sides' changes to `base`. Return None if they change the same lines, or insert at the same place."""
    # A set, so that a change that both sides made counts once.
    edits = {
        (hunk.start, hunk.end, tuple(side[hunk.new_start : hunk.new_end]))
        for side in (ours, theirs)
        for hunk in hunks(base, side)
    }
    merged: list[T] = []
    position = 0
    previous_range = None
    for start, end, lines in sorted(edits, key=lambda edit: edit[:2]):
        if start < position or (start, end) == previous_range:
            return None
        merged += base[position:start]
        merged += lines
        position = end
        previous_range = (start, end)
    merged += base[position:]
    return merged


def merge_over(base: Sequence[T], ours: Sequence[T], theirs: Sequence[T]) -> list[T]:
    """Apply both sides' changes to `base`, but for those of theirs that collide with one of ours."""
    our_hunks = hunks(base, ours)
    edits = [(hunk, ours) for hunk in our_hunks]
    edits += [(hunk, theirs) for hunk in hunks(base, theirs) if not any(_collide(hunk, our) for our in our_hunks)]
    merged = list(base)
    for hunk, side in sorted(edits, key=lambda edit: edit[0][:2], reverse=True):
        merged[hunk.start : hunk.end] = side[hunk.new_start : hunk.new_end]
    return merged


def _collide(first: Hunk, second: Hunk) -> bool:
    return first[:2] == second[:2] or (first.start < second.end and second.start < first.end)


def diff_lines(text: str) -> list[str]:
    """Split text into lines as a diff shows them: a final newline does not begin another line."""
    return text.removesuffix("\n").split("\n") if text else []


def unified(before: str, after: str) -> str:
    """Return the hunks of a unified diff, without file headers."""
    old = diff_lines(before)
    new = diff_lines(after)
    output = []
    for group in _group_nearby(hunks(old, new)):
        output += _format_group(group, old, new)
    return "\n".join(output)


def files_in_diff(diff: str) -> list[str]:
    """Return the names in the file headers of a unified diff, once for each side that exists."""
    return _FILE_HEADER.findall(diff)


def _group_nearby(all_hunks: list[Hunk]) -> list[list[Hunk]]:
    """Group the hunks whose context lines touch or overlap."""
    groups: list[list[Hunk]] = []
    for hunk in all_hunks:
        if groups and hunk.start - groups[-1][-1].end <= 2 * _CONTEXT_LINES:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    return groups


def _format_group(group: list[Hunk], old: list[str], new: list[str]) -> list[str]:
    first = group[0]
    last = group[-1]
    context_before = min(_CONTEXT_LINES, first.start)
    context_after = min(_CONTEXT_LINES, len(old) - last.end)
    old_range = _format_range(first.start - context_before, last.end + context_after)
    new_range = _format_range(first.new_start - context_before, last.new_end + context_after)
    output = [f"@@ -{old_range} +{new_range} @@"]
    position = first.start - context_before
    for hunk in group:
        output += [" " + line for line in old[position : hunk.start]]
        output += ["-" + line for line in old[hunk.start : hunk.end]]
        output += ["+" + line for line in new[hunk.new_start : hunk.new_end]]
        position = hunk.end
    output += [" " + line for line in old[position : position + context_after]]
    return output


def _format_range(start: int, end: int) -> str:
    # Lines count from 1. An empty range names the line before it.
    first_line = start + 1 if end > start else start
    return f"{first_line},{end - start}"
