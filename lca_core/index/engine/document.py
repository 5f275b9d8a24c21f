"""All that the index keeps of one file's text."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from lca_core.index.engine import chunks, outline
from lca_core.index.engine.grammars import GRAMMARS
from lca_core.index.engine.outline import Definition
from lca_core.index.protocol import digest
from lca_core.index.roles import LANGUAGES, extension_of, role_of
from lca_core.index.words import Splitter, words_in

IN_NAME, IN_PATH = 100, 200
"""Added to a term's count in a chunk, which stays below both, if it is in a name defined there or in the path."""
_COUNTS = [f".{count:03}" for count in range(2 * IN_PATH)]
_NOT_PROSE = re.compile(r"\b[A-Za-z_]\w*+(?:\(|(?! (?!import|as |from )[a-z]))", re.ASCII)


class Piece(NamedTuple):
    first: int
    last: int
    symbol: str
    length: int
    """In terms."""
    digest: int
    terms: str
    """Each once, with its count: `retri.103 header.002`."""


@dataclass(frozen=True, slots=True)
class Document:
    pieces: list[Piece] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    words: str = ""
    """The names that source code uses, each once and as it is written. One that is called has its parenthesis."""


def analyse(path: str, text: str, splitter: Splitter) -> Document:
    grammar, lines = GRAMMARS.get(extension_of(path)), text.split("\n")
    definitions = outline.definitions(text, grammar) if grammar else []
    cut = chunks.cut(lines, definitions)
    starts, names = [chunk.first for chunk in cut], defaultdict[int, list[str]](list)
    for each in definitions:
        if each.kind != "extension":
            names[bisect_right(starts, each.first) - 1] += words_in(each.name)
    pieces = []
    for number, chunk in enumerate(cut):
        body = "\n".join(lines[chunk.first - 1 : chunk.last])
        counts = splitter.count(words_in(body) + words_in(chunk.symbol))
        length = counts.total()
        if length >= IN_NAME and max(counts.values()) >= IN_NAME:
            counts = Counter({term: min(count, IN_NAME - 1) for term, count in counts.items()})
        for term in splitter.count(names[number]) if number in names else ():
            counts[term] += IN_NAME
        for term in splitter.count(words_in(path)) if not number else ():
            counts[term] += IN_PATH
        terms = " ".join([term + _COUNTS[count] for term, count in counts.items()])
        pieces.append(Piece(*chunk, length, digest(body.encode()), terms))
    is_code = extension_of(path) in LANGUAGES and role_of(path) == "source"
    used = " ".join(set(_NOT_PROSE.findall(text))) if is_code else ""
    return Document(pieces, [each for each in definitions if each.kind != "extension"], used)
