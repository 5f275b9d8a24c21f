"""Find Markdown code fences, in a whole text or in lines as they arrive. The work is linear in the text's length.

By default a fence is as in CommonMark, but may have any indentation. Three or more backticks or tildes open a block,
and a line with only the same character, at least as many times, closes it. `FenceRules` holds what callers vary.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

_FENCE_LINE = re.compile(r"([^`~]*+)(`{3,}+|~{3,}+)(.*)")
_MIN_MARKER_LENGTH = 3


@dataclass(frozen=True, slots=True)
class Fence:
    """The line that opens a code block."""

    prefix: str
    """The indentation, and any list or quotation marks."""
    marker: str
    """The backticks or tildes."""
    info: str
    """The rest of the line."""

    @property
    def language(self) -> str:
        words = self.info.split(maxsplit=1)
        return words[0] if words else ""


@dataclass(frozen=True, slots=True)
class FenceRules:
    """Which lines open and close a code block."""

    opening_prefix: str = r"[ \t]*"
    """A regular expression for the text before an opening marker."""
    closing_prefix: str = r"[ \t]*"
    """A regular expression for the text before a closing marker."""
    max_extra_indent: int | None = None
    """How many columns further right than the opening marker the closing one may be. None allows any."""
    allow_tildes: bool = True
    loose: bool = False
    """Only the first three characters of a marker count, whatever follows them on the line."""

    def parse_opening(self, line: str) -> Fence | None:
        """Return the fence that `line` opens if it is outside a code block, or None."""
        match = _FENCE_LINE.match(line)
        if not match:
            return None
        prefix, marker, info = match.groups()
        if not re.fullmatch(self.opening_prefix, prefix):
            return None
        if marker[0] == "~" and not self.allow_tildes:
            return None
        if self.loose:
            return Fence(prefix, marker[:_MIN_MARKER_LENGTH], info)
        if marker[0] == "`" and "`" in info:
            return None  # This is inline code.
        return Fence(prefix, marker, info)

    def is_closing(self, line: str, fence: Fence) -> bool:
        """Return whether `line` closes the block that `fence` opened."""
        match = _FENCE_LINE.match(line)
        if not match:
            return False
        prefix, marker, rest = match.groups()
        if not marker.startswith(fence.marker) or not re.fullmatch(self.closing_prefix, prefix):
            return False
        if self.max_extra_indent is not None and len(prefix) > len(fence.prefix) + self.max_extra_indent:
            return False
        return self.loose or not rest.strip()


class LineKind(Enum):
    TEXT = auto()
    OPENING_FENCE = auto()
    CODE = auto()
    CLOSING_FENCE = auto()


class FenceScanner:
    """Follows a text line by line."""

    def __init__(self, rules: FenceRules) -> None:
        self._rules = rules
        self.fence: Fence | None = None
        """The fence that is open after the lines so far."""

    def feed(self, line: str) -> LineKind:
        """Classify the next line, which is given without its line break."""
        if self.fence is None:
            self.fence = self._rules.parse_opening(line)
            return LineKind.OPENING_FENCE if self.fence else LineKind.TEXT
        if self._rules.is_closing(line, self.fence):
            self.fence = None
            return LineKind.CLOSING_FENCE
        return LineKind.CODE


@dataclass(frozen=True, slots=True)
class CodeBlock:
    fence: Fence
    code: str
    """The lines between the fences, with their line breaks."""
    start: int
    """The offset of the opening line."""
    end: int
    """The offset of the end of the closing line, before its line break. With loose rules, of the end of its marker."""
    is_closed: bool
    """If false, the block runs to the end of the text."""


def find_code_blocks(text: str, rules: FenceRules) -> Iterator[CodeBlock]:
    """Yield the fenced code blocks of `text` in order. The last one may be unclosed."""
    scanner = FenceScanner(rules)
    block_start = 0
    code_start = 0
    line_start = 0
    for line in text.split("\n"):
        fence = scanner.fence
        kind = scanner.feed(line)
        line_end = line_start + len(line)
        if kind is LineKind.OPENING_FENCE:
            block_start = line_start
            code_start = line_end + 1
        elif fence and kind is LineKind.CLOSING_FENCE:
            marker_end = text.index(fence.marker, line_start) + len(fence.marker)
            block_end = marker_end if rules.loose else line_end
            yield CodeBlock(fence, text[code_start:line_start], block_start, block_end, is_closed=True)
        line_start = line_end + 1
    if scanner.fence:
        yield CodeBlock(scanner.fence, text[code_start:], block_start, len(text), is_closed=False)


def find_prose_spans(text: str, rules: FenceRules, keep_unclosed: bool = False) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of each part of `text` that is outside its code blocks.

    With `keep_unclosed`, a block that is never closed counts as prose.
    """
    start = 0
    for block in find_code_blocks(text, rules):
        if block.is_closed or not keep_unclosed:
            yield start, block.start
            start = block.end
    yield start, len(text)


def remove_code_blocks(text: str, rules: FenceRules, keep_unclosed: bool = False) -> str:
    """Return `text` without its code blocks. With `keep_unclosed`, a block that is never closed stays."""
    return "".join(text[start:end] for start, end in find_prose_spans(text, rules, keep_unclosed))
