"""Find the @ mentions in a message, which may be references."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from lca_core.protocol.errors import UsageError
from lca_core.protocol.fences import FenceRules, find_prose_spans

SEND_AS_TEXT_HINT = "To send it as text, put it in `backticks`."
AT_SIGN = r"""(?<![^\s(\[{"',;*\u201c\u3001\u3002\uff08\uff0c\uff1a])@"""
"""A pattern for an @ that begins a word, unlike the @ of an email address."""

# A code block inside a quotation is code too.
_FENCE_RULES = FenceRules(opening_prefix=r"[ \t>]*", closing_prefix=r"[ \t>]*")
# Inline code may span lines, but not a blank line or one that begins like a fence.
_INLINE_CODE = r"(?<!`)(?P<ticks>`{1,16}+(?!`))(?:[^\n]|\n(?![ \t]*(?:\n|```|~~~)))*?(?<!`)(?P=ticks)(?!`)"
_INLINE_CODE_OR_MENTION = re.compile(rf"{_INLINE_CODE}|{AT_SIGN}(?P<word>[^\s`(,;\u3001\u3002\uff0c]{{1,1000}})")
# If the closing quote is missing, this matches the rest of the line, without the group.
_QUOTED_ARGUMENT = re.compile(r'\(\s*+"(?:([^\n]*?)"\s*+\)|[^\n]*)')
_TRAILING_PUNCTUATION = re.compile(r"""(?:['\u2019]s|[.:!?)\]}"'*\u201d\uff09\uff1f\uff01])\Z""")
_MAX_TRAILING_MARKS = 6


@dataclass(frozen=True, slots=True)
class Mention:
    written: str
    """The whole mention, as the user typed it."""
    words: tuple[str, ...]
    """The word after the @, followed by the same word with less and less trailing punctuation."""
    argument: str | None = None


def mentions(text: str, kinds: Container[str]) -> Iterator[Mention]:
    """Yield the mentions that are outside code. `kinds` are the words that take an argument, in lower case.

    Raises UsageError for an argument that does not end.
    """
    for start, end in find_prose_spans(text, _FENCE_RULES):
        yield from _find_in_prose(text[start:end], kinds)


def as_argument(text: str) -> str:
    """Format text as the argument of a mention. It is quoted if it has unbalanced parentheses or outer spaces."""
    is_balanced = _find_closing_parenthesis(f"({text})", 0) == len(text) + 1
    return text if is_balanced and text == text.strip() else f'"{text}"'


def _find_in_prose(text: str, kinds: Container[str]) -> Iterator[Mention]:
    position = 0
    # No quoted argument ends before this offset. To search there again would take quadratic time.
    unquoted_until = 0
    while token := _INLINE_CODE_OR_MENTION.search(text, position):
        position = token.end()
        word = token["word"]
        if not word:
            continue
        if not text.startswith("(", position):
            yield Mention(token[0], _punctuation_variants(word))
        elif word.lower() in kinds:
            quoted = _QUOTED_ARGUMENT.match(text, position) if position >= unquoted_until else None
            if quoted and quoted[1] is not None:
                argument = quoted[1]
                position = quoted.end()
            else:
                if quoted:
                    unquoted_until = quoted.end()
                argument, position = _read_unquoted_argument(text, position, word)
            yield Mention(text[token.start() : position], (word,), argument)


def _punctuation_variants(word: str) -> tuple[str, ...]:
    variants = [word]
    while len(variants) <= _MAX_TRAILING_MARKS and (mark := _TRAILING_PUNCTUATION.search(variants[-1])):
        variants.append(variants[-1][: mark.start()])
    return tuple(variants)


def _read_unquoted_argument(text: str, opening: int, word: str) -> tuple[str, int]:
    """Return the argument whose parenthesis is at `opening`, and the offset after it."""
    closing = _find_closing_parenthesis(text, opening)
    if closing is None:
        raise UsageError(f"@{word}( has no closing parenthesis on its line, so nothing was sent.", SEND_AS_TEXT_HINT)
    return text[opening + 1 : closing].strip(), closing + 1


def _find_closing_parenthesis(text: str, opening: int) -> int | None:
    """Return the offset of the parenthesis that closes the one at `opening`, or None if its line has none."""
    depth = 0
    for position in range(opening, len(text)):
        character = text[position]
        if character == "\n":
            break
        if character == "(":
            depth += 1
        elif character == ")":
            depth -= 1
            if depth == 0:
                return position
    return None
