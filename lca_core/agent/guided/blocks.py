"""Split a source file into its top-level blocks. Only indentation is used, so that it works for most languages."""

import re
from dataclasses import dataclass

_DEFINITION = re.compile(
    r"(?:(?:export|default|pub(?:\(\w+\))?|async|local|static|public|private) )*"
    r"(?:def|class|function|fn|func|struct|enum|interface|type|const|let|var)\s+(?:\([^)]*\) )?(?P<declared>[\w.:]+)"
    r"|(?P<assigned>[A-Za-z_]\w*)\s*(?::[^=]+)?=(?!=)"
)
_IMPORT = re.compile(r"(?:import|from \S+ import|use|#include)\b")
_COMMENT_OR_DECORATOR = ("@", "#", "//", "--", "/*", " *")
_CONTINUATION = re.compile(r"[\s)\]}{]|(?:end|else|elif|except|finally)\b")


@dataclass(frozen=True, slots=True)
class SourceBlock:
    """A top-level statement, with the decorators and comments above it."""

    start: int
    """The number of its first line, counted from 0."""
    lines: tuple[str, ...]
    header: str
    """The first line of the statement itself."""

    @property
    def end(self) -> int:
        return self.start + len(self.lines)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def header_index(self) -> int:
        return self.lines.index(self.header)

    @property
    def name(self) -> str:
        """The name that it declares or assigns to, or ""."""
        match = _DEFINITION.match(self.header)
        return (match["declared"] or match["assigned"]).rstrip(":") if match else ""

    @property
    def is_assignment(self) -> bool:
        match = _DEFINITION.match(self.header)
        return bool(match and match["assigned"])

    @property
    def is_declaration(self) -> bool:
        """Whether it declares a name with a keyword such as `def`, `class` or `const`."""
        return bool(self.name) and not self.is_assignment

    @property
    def is_import(self) -> bool:
        return bool(_IMPORT.match(self.header))


def blocks(lines: list[str]) -> list[SourceBlock]:
    """Split lines into top-level blocks. The blank lines between blocks belong to none."""
    headers = _find_headers(lines)
    starts = []
    for header in headers:
        start = header
        while start > 0 and lines[start - 1].startswith(_COMMENT_OR_DECORATOR) and start - 1 not in headers:
            start -= 1
        starts.append(start)
    result = []
    for start, header, end in zip(starts, headers, [*starts[1:], len(lines)], strict=False):
        while end > header + 1 and not lines[end - 1].strip():
            end -= 1
        result.append(SourceBlock(start, tuple(lines[start:end]), lines[header]))
    return result


def _find_headers(lines: list[str]) -> list[int]:
    """Return the numbers of the lines on which a top-level statement begins."""
    headers = []
    in_string = False
    for number, line in enumerate(lines):
        if not in_string and _is_header(line):
            headers.append(number)
        triple_quotes = line.count('"""') + line.count("'''")
        if triple_quotes % 2 == 1:
            in_string = not in_string
    return headers


def _is_header(line: str) -> bool:
    if not line or _CONTINUATION.match(line):
        return False
    # `#include` begins like a comment.
    return bool(_IMPORT.match(line)) or not line.startswith(_COMMENT_OR_DECORATOR)
