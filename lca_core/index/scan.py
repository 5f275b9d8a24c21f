"""Searching without the index: with ripgrep, or where that is not installed by reading the files."""

import asyncio
import math
import os
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from lca_core.environment.files.ignore import ALWAYS_IGNORED
from lca_core.environment.files.programs import Program, program_variables
from lca_core.environment.files.walk import walk
from lca_core.index.protocol import Hit, Span
from lca_core.index.roles import role_of
from lca_core.index.selection import MAX_BYTES, Selection, searchable
from lca_core.index.words import FILLERS, WORD, Splitter
from lca_core.protocol.errors import UsageError

_SECONDS = 5
_MOST_NEEDLES, _MOST_WORDS = 6, 200
_MOST_READ = 40
_BEFORE, _LINES = 3, 20
_RIPGREP = (
    *("--no-config", "--no-require-git", "--hidden", "--files-with-matches", "--null", "--no-messages"),
    *("--fixed-strings", "--ignore-case", f"--max-filesize={MAX_BYTES}", "--path-separator=/"),
    *(f"--glob=!{name}" for name in sorted(ALWAYS_IGNORED)),
)


def needles(query: str) -> list[str]:
    """What to look for, in lower case: the stems of the first few words that say something."""
    splitter, words = Splitter(), WORD.findall(query)[:_MOST_WORDS]
    telling = [word for word in words if word.lower() not in FILLERS] or words
    # The stem of "retry" is "retri".
    stems = (term.removesuffix("i") for word in telling for term in splitter[word][:-1] or splitter[word])
    return list(dict.fromkeys(stems))[:_MOST_NEEDLES]


def best_span(text: str, weights: Mapping[str, float]) -> tuple[float, Span]:
    """The lines in which the most needles meet, and their weight."""
    lines = text.lower().removesuffix("\n").split("\n")
    found = {at: held for at, line in enumerate(lines) if (held := {needle for needle in weights if needle in line})}

    def weight(at: int) -> float:
        near = set[str]().union(*(found.get(other, ()) for other in range(at, at + _LINES - _BEFORE)))
        return sum(weights[needle] for needle in (*found[at], *near)) / 2

    best = max(found, key=weight, default=0)
    return weight(best) if found else 0, Span(max(best - _BEFORE, 0) + 1, min(best - _BEFORE + _LINES, len(lines)))


async def search(selection: Selection, query: str, most: int) -> list[Hit]:
    wanted = needles(query)
    try:
        holders = await asyncio.gather(*(_ripgrep(selection, needle) for needle in wanted))
    except UsageError:
        holders = await asyncio.to_thread(_read_all, selection, wanted)
    return await asyncio.to_thread(_ranked, selection, dict(zip(wanted, holders, strict=True)), most)


async def _ripgrep(selection: Selection, needle: str) -> list[str]:
    program = Program("rg", root := selection.guard.root, program_variables(root))
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS):
            # 1 means no match, and 2 that some file could not be read.
            listed = await program.run(*_RIPGREP, f"--regexp={needle}", ".", statuses=(0, 1, 2))
            return [os.fsdecode(name).removeprefix("./") for name in listed.split(b"\0") if name]
    return []


def _read_all(selection: Selection, wanted: list[str]) -> list[list[str]]:
    deadline, holders = time.monotonic() + _SECONDS, [list[str]() for _ in wanted]
    for entry in walk(selection.guard, selection.guard.root, recursive=True):
        if time.monotonic() > deadline:
            break
        text = "" if entry.is_folder else _text(selection, entry.name).lower()
        for needle, paths in zip(wanted, holders, strict=True):
            paths += [entry.name] * (needle in text)
    return holders


def _ranked(selection: Selection, holders: dict[str, list[str]], most: int) -> list[Hit]:
    everyone = len({path for paths in holders.values() for path in paths})
    weights = {needle: math.log(1 + everyone / len(paths)) for needle, paths in holders.items() if paths}
    totals: Counter[str] = Counter()
    for needle, weight in weights.items():
        for path in holders[needle]:
            totals[path] += round(100 * weight * (1 + (needle in path.lower())) * (1 + (role_of(path) == "source")))
    hits: list[Hit] = []
    for path, total in totals.most_common():
        if len(hits) >= max(most, _MOST_READ):
            break
        if selection.admits(path) and (text := _text(selection, path)):
            weight, span = best_span(text, weights)
            hits.append(Hit(path, round(total / 100 + 2 * weight, 3), [span]))
    return sorted(hits, key=lambda hit: (-hit.score, hit.path))[:most]


def _text(selection: Selection, path: str) -> str:
    with suppress(OSError):
        return searchable(selection.read(path)[0])
    return ""
