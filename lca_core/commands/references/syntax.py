"""Finding what may be a reference in a message."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from lca_core.protocol.errors import UsageError

AS_TEXT = "To send it as text, put it in `backticks`."
SIGN = r"""(?<![^\s(\[{"',;*\u201c\u3001\u3002\uff08\uff0c\uff1a])@"""
"""An @ that begins a word, unlike that of an address."""
_TOKEN = re.compile(
    r"^[ \t>]*+(?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+)(?s:.*?)(?:\n[ \t>]*+(?P=fence)[`~]*[ \t\r]*$|\Z)"
    r"|(?<!`)(?P<ticks>`{1,16}+(?!`))(?:[^\n]|\n(?![ \t]*(?:\n|```|~~~)))*?(?<!`)(?P=ticks)(?!`)"
    rf"|{SIGN}(?P<word>[^\s`(,;\u3001\u3002\uff0c]{{1,1000}})",
    re.MULTILINE,
)
_QUOTED = re.compile(r'\(\s*+"(?:([^\n]*?)"\s*+\)|[^\n]*)')
"""Without its group, the rest of a line in which no quoted argument ends."""
_AFTER_WORD = re.compile(r"""(?:['\u2019]s|[.:!?)\]}"'*\u201d\uff09\uff1f\uff01])\Z""")
_MOST_MARKS = 6


@dataclass(frozen=True, slots=True)
class Mention:
    written: str
    words: tuple[str, ...]
    """What follows the @, and then that with less and less of the sentence's punctuation."""
    argument: str | None = None


def mentions(text: str, kinds: Container[str]) -> Iterator[Mention]:
    """Those outside code. `kinds` are in lower case. Raises UsageError for an argument that does not end."""
    at = unquoted_until = 0
    while token := _TOKEN.search(text, at):
        at, word = token.end(), token["word"]
        if not word:
            continue
        if not text.startswith("(", at):
            yield Mention(token[0], _readings(word))
        elif word.lower() in kinds:
            quoted = _QUOTED.match(text, at) if at >= unquoted_until else None
            if quoted and quoted[1] is not None:
                argument, at = quoted[1], quoted.end()
            else:
                unquoted_until = quoted.end() if quoted else unquoted_until
                argument, at = _bare_argument(text, at, word)
            yield Mention(text[token.start() : at], (word,), argument)


def as_argument(text: str) -> str:
    """Quoted, if its own parentheses would end it too early or too late."""
    return text if _closing(f"({text})", 0) == len(text) + 1 and text == text.strip() else f'"{text}"'


def _readings(word: str) -> tuple[str, ...]:
    words = [word]
    while len(words) <= _MOST_MARKS and (mark := _AFTER_WORD.search(words[-1])):
        words.append(words[-1][: mark.start()])
    return tuple(words)


def _bare_argument(text: str, opening: int, word: str) -> tuple[str, int]:
    if (closing := _closing(text, opening)) is None:
        raise UsageError(f"@{word}( has no closing parenthesis on its line, so nothing was sent.", AS_TEXT)
    return text[opening + 1 : closing].strip(), closing + 1


def _closing(text: str, opening: int) -> int | None:
    depth = 0
    for at in range(opening, len(text)):
        depth += (text[at] == "(") - (text[at] == ")")
        if depth == 0:
            return at
        if text[at] == "\n":
            break
    return None
