"""Turn one file's text into what the index stores about it."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from lca_core.index.engine.chunks import split_into_chunks
from lca_core.index.engine.fingerprints import fingerprint
from lca_core.index.engine.grammars import GRAMMARS
from lca_core.index.engine.messages import phrases_in_strings
from lca_core.index.engine.outline import Definition, find_definitions
from lca_core.index.generated import is_generated, is_minified
from lca_core.index.protocol import digest
from lca_core.index.roles import Role, extension_of, role_of
from lca_core.index.tokenizer import Tokenizer, find_words

# A term of a chunk is stored with a code of three digits: its count, up to 99, plus either or both of these.
IN_NAME = 100
"""The term is in a name that the chunk defines."""
IN_PATH = 200
"""The term is in the file's path. Only the first chunk has these."""
_MAX_COUNT = IN_NAME - 1
_CODE_SUFFIXES = [f".{code:03}" for code in range(2 * IN_PATH)]
# A word that is followed by a space and a lower-case word is taken for prose.
_IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*+(?:\(|(?! (?!import|as |from )[a-z]))", re.ASCII)


class IndexedChunk(NamedTuple):
    first: int
    last: int
    symbol: str
    length: int
    """In terms."""
    digest: int
    terms: str
    """Each once, with its code: `retri.103 header.002`."""


@dataclass(frozen=True, slots=True)
class Document:
    chunks: list[IndexedChunk] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    identifiers: str = ""
    """Those that source code uses, each once and as it is written. One that is called has its parenthesis."""
    fingerprint: bytes = b""
    """Only source code has one."""
    phrases: dict[int, int] = field(default_factory=dict)
    """Those of the strings in source code, each with its line."""
    role: Role = "data"


def analyse(path: str, text: str, tokenizer: Tokenizer) -> Document:
    extension = extension_of(path)
    lines = text.split("\n")
    has_outline = extension in GRAMMARS and not is_minified(text)
    outline = find_definitions(text, GRAMMARS[extension]) if has_outline else []
    chunks = split_into_chunks(lines, outline)
    definitions = [definition for definition in outline if definition.kind != "scope"]

    starts = [chunk.first for chunk in chunks]
    names_by_chunk: defaultdict[int, list[str]] = defaultdict(list)
    for definition in definitions:
        names_by_chunk[bisect_right(starts, definition.first) - 1] += find_words(definition.name)

    indexed = []
    for index, chunk in enumerate(chunks):
        body = "\n".join(lines[chunk.first - 1 : chunk.last])
        counts = tokenizer.count(find_words(body) + find_words(chunk.symbol))
        length = counts.total()
        codes = _cap_counts(counts)
        if index in names_by_chunk:
            for term in tokenizer.count(names_by_chunk[index]):
                codes[term] += IN_NAME
        if index == 0:
            for term in tokenizer.count(find_words(path)):
                codes[term] += IN_PATH
        terms = " ".join([term + _CODE_SUFFIXES[code] for term, code in codes.items()])
        indexed.append(IndexedChunk(*chunk, length, digest(body.encode()), terms))

    role = "generated" if is_generated(path, text) else role_of(path)
    if role != "source":
        return Document(indexed, definitions, role=role)
    identifiers = " ".join(set(_IDENTIFIER.findall(text)))
    return Document(indexed, definitions, identifiers, fingerprint(text), phrases_in_strings(text), role)


def _cap_counts(counts: Counter[str]) -> Counter[str]:
    if max(counts.values(), default=0) <= _MAX_COUNT:
        return counts
    return Counter({term: min(count, _MAX_COUNT) for term, count in counts.items()})
