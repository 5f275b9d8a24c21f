"""What a query speaks of: terms, names in the code, and places. Nothing in it is an operator."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from lca_core.index.roles import Role
from lca_core.index.words import FILLERS, WORD, Splitter

_HEAD, _TAIL = 12_000, 4_000
_MOST_TERMS, _MOST_NAMES, _MOST_PLACES = 40, 200, 100
_SHORT = 12
"""Words. So few were each chosen, and any of them may be a name."""
_TITLE = 2.0
_NOISE = re.compile(r"<!--.{0,2000}?-->|\b0x[0-9a-f]+|https?://(?:\S{1,200}?/blob/[^/\s]+/|\S+)", re.DOTALL)
_NAME = re.compile(r"(?<![\w$])([.`]?)([A-Za-z_$][\w$]*+)([(`]?)")
_DOTTED = re.compile(r"(?<![\w./])[A-Za-z_]\w*+(?:(?:\.|::)[A-Za-z_]\w*+)++(?!/)")
_PATH = re.compile(
    r"(?<![\w./@-])((?:[\w.@-]*+/)*+[\w@-]++(?:\.[A-Za-z]\w*+)*+)"
    r"""(?:(?:", line |:|#L|\()(\d{1,7})\b(?:, in ([\w<>]+))?| in ([\w<>]+)\()?"""
)
_INNERMOST_LAST = "most recent call last"
_ASKS: dict[Role, re.Pattern[str]] = {
    "test": re.compile(r"\b(?:tests?|tested|specs?|fixtures?|test_\w+)\b", re.IGNORECASE),
    "doc": re.compile(r"\b(?:docs?|documentation|documented|readme|guide|tutorial|changelog|manual)\b", re.IGNORECASE),
    "example": re.compile(r"\b(?:examples?|samples?|demos?|benchmarks?)\b", re.IGNORECASE),
    "data": re.compile(r"\b(?:config(?:uration)?|workflow|ci|yaml|json|toml|html|css|template|dependenc\w+)\b", re.I),
}


class Place(NamedTuple):
    """A file that is named, by as much of its path as is given."""

    parts: tuple[str, ...]
    """In lower case. The last is the stem."""
    ending: str
    line: int = 0
    function: str = ""


@dataclass(frozen=True, slots=True)
class Query:
    terms: dict[str, float]
    title: set[str]
    """The terms of the first line."""
    guessed: set[str]
    """The terms that are two of its words in one: "query set" finds QuerySet."""
    names: dict[str, float]
    members: set[tuple[str, str]]
    """Each `a.b`."""
    places: list[Place]
    frames: list[Place]
    """Of a traceback, innermost first."""
    modules: list[tuple[str, ...]]
    roles: set[Role]
    """The kinds of file that it asks for, besides source."""
    short: bool


def understand(text: str, splitter: Splitter) -> Query:
    text = text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]}\n{text[-_TAIL:]}"
    text = (_NOISE.sub(" ", text).strip() or text).replace("\\", "/")
    # A frame is a place. As words, the frames on the way to a fault would drown it.
    title, _, body = _PATH.sub(lambda found: " " if found[2] and "." in found[1] else found[0], text).partition("\n")
    short = len(WORD.findall(f"{title} {body}")) <= _SHORT
    telling = _telling(title)
    titled, counts = splitter.count(telling), splitter.count(_telling(body))
    guessed = {term for a, b in pairwise(telling[:_SHORT]) for term in splitter[f"{a}_{b}"][-1:]} - titled.keys()
    titled.update(guessed)
    terms = {term: _TITLE * (term in titled) + math.log2(1 + counts[term]) for term in titled | counts}
    terms = terms or dict.fromkeys(splitter.count(WORD.findall(text)), _TITLE)
    dotted = [tuple(re.split(r"\.|::", found)) for found in dict.fromkeys(_DOTTED.findall(text))][:_MOST_PLACES]
    places = _places(text)
    frames = [place for place in places if place.line or place.function]
    return Query(
        dict(sorted(terms.items(), key=lambda pair: (-pair[1], -len(pair[0]), pair[0]))[:_MOST_TERMS]),
        set(titled),
        guessed,
        _names(title, body, short),
        {pair for parts in dotted for pair in pairwise(parts)},
        [place for place in dict.fromkeys(places) if not (place.line or place.function)][:_MOST_PLACES],
        (frames[::-1] if _INNERMOST_LAST in text else frames)[:_MOST_PLACES],
        dotted,
        # A report speaks of tests and docs in passing.
        {role for role, asks in _ASKS.items() if not body.strip() and asks.search(title)},
        short,
    )


def _telling(text: str) -> list[str]:
    """A long text is full of the numbers of lines and versions. In a short one, 404 is meant."""
    words = [word for word in WORD.findall(text) if word.lower() not in FILLERS]
    return words if len(words) <= _SHORT else [word for word in words if not word.isdigit()]


def _names(title: str, body: str, short: bool) -> dict[str, float]:
    names: dict[str, float] = {}
    for text, weight in ((title, _TITLE), (body, 1.0)):
        counts = defaultdict[str, float](float)
        words = [found for found in _NAME.findall(text) if found[0] or found[2] or found[1].lower() not in FILLERS]
        for before, name, after in words:
            like_code = before or after or "_" in name or not name.islower()
            # Among several plain words, none is sure to be a name.
            counts[name] += (len(name) > 1) * (1 if like_code else short / len(words))
        for name, count in counts.items():
            names[name] = names.get(name, 0) + weight * math.log2(1 + count)
    return dict(sorted(filter(lambda pair: pair[1], names.items()), key=lambda pair: -pair[1])[:_MOST_NAMES])


def _places(text: str) -> list[Place]:
    places = []
    for path, line, function, called in _PATH.findall(text):
        *folders, name = path.lower().split("/")
        if "." in name or folders:
            stem, ending = name.partition(".")[0], name.rpartition(".")[2] if "." in name else ""
            places.append(Place((*filter(None, folders), stem), ending, int(line or 0), function or called))
    return places
