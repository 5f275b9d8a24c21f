"""Hash runs of words, by which a message that a query quotes is matched with the string in the code."""

import re
import zlib

_COMMENT_OR_STRING = re.compile(
    r'"""(?s:.*?)(?:"""|\Z)|/\*(?s:.*?)(?:\*/|\Z)|(?:#|//|--) .*'
    r"""|"([^"\n]*+)"|'([^'\n]*+)'|`([^`\n]*+)`"""
)
_ESCAPE = re.compile(r"\\[nrt]")
_WORD = re.compile(r"[^\W\d_]+")
_MAX_STRING_LENGTH = 300


def phrases_in_strings(code: str) -> dict[int, int]:
    """Return the phrases of the code's one-line strings, each with the first line that has it."""
    lines: dict[int, int] = {}
    line = 1
    position = 0
    for match in _COMMENT_OR_STRING.finditer(code):
        string = match[match.lastindex] if match.lastindex else ""
        if " " in string and len(string) <= _MAX_STRING_LENGTH:
            line += code.count("\n", position, match.start())
            position = match.start()
            for phrase in phrases(_ESCAPE.sub(" ", string)):
                lines.setdefault(phrase, line)
    return lines


def phrases(text: str) -> set[int]:
    """Return a hash for each run of three words. So a message is still found with values in its placeholders."""
    words = _WORD.findall(text.lower())
    return {zlib.crc32(" ".join(run).encode()) for run in zip(words, words[1:], words[2:], strict=False)}
