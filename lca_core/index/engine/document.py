"""All that the index keeps of one file's text."""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from lca_core.index.engine import chunks, outline
from lca_core.index.engine.grammars import GRAMMARS
from lca_core.index.engine.outline import Definition
from lca_core.index.protocol import digest
from lca_core.index.roles import LANGUAGES, ending_of, role_of
from lca_core.index.words import Splitter, words_in

IN_NAME, IN_PATH = 100, 200
"""Added to a term's count in a chunk, which stays below both, if it is in a name defined there or in the path."""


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
    """Of source code, each once and as it is written."""


def analyse(path: str, text: str, splitter: Splitter) -> Document:
    grammar, lines = GRAMMARS.get(ending_of(path)), text.split("\n")
    definitions = outline.definitions(text, grammar) if grammar else []
    cut = chunks.cut(lines, definitions)
    starts, names = [chunk.first for chunk in cut], defaultdict[int, list[str]](list)
    for each in definitions:
        if each.kind != "extension":
            names[bisect_right(starts, each.first) - 1] += words_in(each.name)
    pieces, written = [], set[str]()
    for number, chunk in enumerate(cut):
        body = "\n".join(lines[chunk.first - 1 : chunk.last])
        written.update(words := words_in(body))
        counts = splitter.count(words + words_in(chunk.symbol))
        length = counts.total()
        if length >= IN_NAME and max(counts.values()) >= IN_NAME:
            counts = Counter({term: min(count, IN_NAME - 1) for term, count in counts.items()})
        for term in splitter.count(names[number]) if number in names else ():
            counts[term] += IN_NAME
        for term in splitter.count(words_in(path)) if not number else ():
            counts[term] += IN_PATH
        terms = " ".join([term + _COUNTS[count] for term, count in counts.items()])
        pieces.append(Piece(*chunk, length, digest(body.encode()), terms))
    is_code = ending_of(path) in LANGUAGES and role_of(path) == "source"
    return Document(pieces, [d for d in definitions if d.kind != "extension"], " ".join(written) if is_code else "")


_COUNTS = [f".{count:03}" for count in range(2 * IN_PATH)]
