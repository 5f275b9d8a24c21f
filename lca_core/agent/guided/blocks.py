"""A source file as its top-level pieces, found by indentation alone, so that it works for most languages."""

import re
from dataclasses import dataclass

_DEFINITION = re.compile(
    r"(?:(?:export|default|pub(?:\(\w+\))?|async|local|static|public|private) )*"
    r"(?:def|class|function|fn|func|struct|enum|interface|type|const|let|var)\s+(?:\([^)]*\) )?([\w.:]+)"
    r"|([A-Za-z_]\w*)\s*(?::[^=]+)?=(?!=)"
)
_IMPORT = re.compile(r"(?:import|from \S+ import|use|#include)\b")
_LEADS_IN = ("@", "#", "//", "--", "/*", " *")
_GOES_ON = re.compile(r"[\s)\]}{]|(?:end|else|elif|except|finally)\b")


@dataclass(frozen=True, slots=True)
class Block:
    start: int
    """Its first line, from 0. Decorators and comments above it belong to it."""
    lines: tuple[str, ...]
    head: str

    @property
    def name(self) -> str:
        found = _DEFINITION.match(self.head)
        return (found[1] or found[2]).rstrip(":") if found else ""

    @property
    def is_assignment(self) -> bool:
        return bool((found := _DEFINITION.match(self.head)) and found[2])

    @property
    def is_import(self) -> bool:
        return bool(_IMPORT.match(self.head))

    @property
    def end(self) -> int:
        return self.start + len(self.lines)


def blocks(lines: list[str]) -> list[Block]:
    heads, quoted = [], False
    for number, line in enumerate(lines):
        if line and not quoted and not _GOES_ON.match(line) and (_IMPORT.match(line) or not line.startswith(_LEADS_IN)):
            heads.append(number)
        quoted ^= (line.count('"""') + line.count("'''")) % 2 == 1
    starts = []
    for head in heads:
        start = head
        while start and lines[start - 1].startswith(_LEADS_IN) and start - 1 not in heads:
            start -= 1
        starts.append(start)
    found = []
    for start, head, end in zip(starts, heads, [*starts[1:], len(lines)], strict=False):
        while end > head + 1 and not lines[end - 1].strip():
            end -= 1
        found.append(Block(start, tuple(lines[start:end]), lines[head]))
    return found
