"""Which files a request is about, judged by its words. A small model left to look for them invents their paths."""

import math
import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from lca_core.agent.guided.blocks import blocks
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.text import decode
from lca_core.environment.files.walk import walk
from lca_core.guards.dotenv import is_env_file
from lca_core.index.roles import is_test

MOST_FILES = 4
_MOST_CONSIDERED, _LARGEST, _MOST_BYTES = 5_000, 256 * 1024, 16 * 1024 * 1024
_CLOSE_TO_BEST = 0.4
_SMALL_PROJECT = 30
_FILE_NAME = re.compile(r"(?<![\w./-])[\w-][\w./-]*\.[A-Za-z][A-Za-z0-9]{0,5}\b(?!\()")
_USUAL_ENDINGS = ("py", "js", "ts", "lua", "go", "rs", "sh", "md", "txt", "json", "toml", "yaml", "yml", "ini", "csv")
_IDENTIFIER = re.compile(r"\b(?:[A-Za-z]\w*_\w+|[a-z]+[A-Z]\w*)\b|\b\w+(?=\()|(?<=`)\w+(?=`)")
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]{2,}|\d{2,}")
_COMMON = frozenset(
    ("the", "and", "for", "that", "thi", "with", "from", "not", "are", "can", "you", "when", "but", "into")
)


@dataclass(frozen=True, slots=True)
class Pick:
    path: str
    named: bool
    """The request names it."""
    mentions: bool
    """It holds an identifier of the request."""
    lines: tuple[int, int] | None = None
    """The part to read of a long file, from 1."""

    @property
    def is_test(self) -> bool:
        return is_test(self.path)


@dataclass(frozen=True, slots=True)
class Selection:
    picks: list[Pick]
    """The likeliest first."""
    new: list[str]
    """Files that the request names and that do not exist."""


def select(guard: PathGuard, request: str, recent: list[str], each: int, room: int, found: list[str]) -> Selection:
    """`recent` are the files of the talk so far. `each` and `room` bound one file and all, in characters.

    `found` is what the index ranks best. In a project of some size, that leads.
    """
    texts = _texts(guard, found)
    spoken = [name.removeprefix("./") for name in dict.fromkeys(_FILE_NAME.findall(request))]
    named = {
        path for path in texts for name in spoken if path == name or (name not in texts and path.endswith("/" + name))
    }
    identifiers = set(_IDENTIFIER.findall(_FILE_NAME.sub(" ", request))) | {
        n.rpartition(".")[2] for n in spoken if "_" in n and not n.endswith(_USUAL_ENDINGS)
    }
    wanted = _words(request)
    shared = {path: wanted & _words(f"{path} {text}") for path, text in texts.items()}
    spread = Counter(word for words in shared.values() for word in words)
    weights = {word: math.log(1 + len(texts) / count) for word, count in spread.items()}
    uses = {path: sum(bool(re.search(rf"\b{name}\b", text)) for name in identifiers) for path, text in texts.items()}

    def score(path: str) -> float:
        defines = uses[path] and any(
            re.search(rf"\b(def|class|function|fn|func) {n}\b", texts[path]) for n in identifiers
        )
        words = sum(weights[word] for word in shared[path]) / (1 + math.log(1 + len(texts[path]) / 4000))
        return (words + 3 * uses[path] + 5 * defines + 4 * (path in recent)) / (1 + path.endswith((".md", ".txt")))

    ranked = sorted(texts, key=lambda path: (path not in named, -score(path)))
    floor = max(map(score, ranked[: len(named) + 1]), default=0) * _CLOSE_TO_BEST
    chosen = [path for path in ranked if path in named or (uses[path] if named else score(path) >= floor > 0)]
    if len(texts) > _SMALL_PROJECT and not named and not any(path in recent for path in chosen[:1]):
        chosen = [path for path in found if path in texts][:2] + chosen
    # A failing test, or a symptom in one file, leads to what that file imports.
    lead = [path for path in chosen[:1] if not named or is_test(path)]
    imported = [path for source in lead for path in ranked if path != source and _imports(texts[source], path)]
    picks: list[Pick] = []
    for path in list(dict.fromkeys([*chosen[: max(len(named), 1)], *imported, *chosen]))[:MOST_FILES]:
        lines = None if len(texts[path]) <= each else _best_part(texts[path], weights, identifiers, each)
        if (room := room - min(len(texts[path]), each)) >= 0 or not picks:
            picks.append(Pick(path, path in named, bool(uses[path]), lines))
    endings = {path.rpartition(".")[2] for path in texts} | set(_USUAL_ENDINGS)
    missing = (name for name in spoken if not any(path.endswith(name) for path in named))
    return Selection(
        picks, [n for n in missing if n.rpartition(".")[2] in endings and not os.path.lexists(guard.root / n)]
    )


def _texts(guard: PathGuard, found: list[str]) -> dict[str, str]:
    texts, left = {}, _MOST_BYTES
    walked = (entry.name for entry in islice(walk(guard, guard.root, True), _MOST_CONSIDERED))
    for name in dict.fromkeys([*found, *walked]):
        with suppress(OSError):
            path = guard.root / name
            if path.is_symlink() or not path.is_file() or is_env_file(path.name) or path.stat().st_size > _LARGEST:
                continue
            data = path.read_bytes() if left > 0 else b""
            if (file := decode(data)) is not None:
                texts[name], left = file.plain, left - len(data)
    return texts


def _words(text: str) -> set[str]:
    return {re.sub(r"(?<=...)(ing|ed|s)$", "", word.lower()) for word in set(_WORD.findall(text))} - _COMMON


def _imports(text: str, path: str) -> bool:
    stem = re.escape(Path(path).stem)
    return stem in text and bool(
        re.search(rf"^.{{0,80}}\b(import|from|require)\b.{{0,80}}\b{stem}\b", text, re.MULTILINE)
    )


def _best_part(text: str, weights: dict[str, float], identifiers: set[str], most: int) -> tuple[int, int]:
    """The top-level piece that the request fits best; of a long one, the part that begins at its best line."""
    lines = text.split("\n")

    def fit(part: str, head: str) -> float:
        named = sum(5 * (name in head) + (name in part) for name in identifiers)
        return named + sum(weights.get(word, 0) for word in _words(part))

    block = max(blocks(lines), key=lambda block: fit("\n".join(block.lines), block.head), default=None)
    start, end = (block.start, block.end) if block else (0, len(lines))
    if sum(len(line) + 1 for line in lines[start:end]) > most:
        start = max(range(start, end), key=lambda n: fit(lines[n], lines[n] * lines[n].rstrip().endswith((":", "{"))))
        end, size = start + 1, len(lines[start])
        while end < len(lines) and (size := size + len(lines[end]) + 1) <= most:
            end += 1
    return start + 1, end
