"""Finds the material of private keys, however a listing, a diff or a string literal shows its lines."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from lca_core.guards.passwords import looks_random

_Span = tuple[int, int]

_KEY_MARKER = r"---- ?(BEGIN|END) [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)++"
_ESCAPE = r"(?:\\{1,4}[rn])"
_BODY = rf"{_BASE64}(?:{_ESCAPE}++{_BASE64})*+"
_KEY_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment|Charset|Hash): "
_LINE_END = rf"""{_ESCAPE}*+(?:["'`]\W*+|[\s\\]*+)"""
# What listings, searches, diffs, comments and string literals put in front of a line of a key.
_LINE_START = (
    r"(?:[^\s:]{1,200}+:(?:\d++:|(?=\S))|\S{1,200}-\d{1,9}-|[ \t]*+\d++[ \t|:\u2192])??"
    r"""[ \t#*>|-]*+(?://[ \t]++|\+[ \t]++)?(?:[^"'`]{0,40}+["'`])?"""
)
_MIN_KEY_LINE_LENGTH = 40
_MIN_BODY_BEFORE_MARKER_LENGTH = 16
_MAX_SHORT_KEY_LINES = 2


@cache
def _regex(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def find_private_keys(text: str) -> Iterator[_Span]:
    start = 0
    after_begin = False
    for marker in _regex(_KEY_MARKER).finditer(text):
        end = marker.start()
        if end > start and text[end - 1] == "-":  # The pattern matches only four of the marker's five dashes.
            end -= 1
        yield from _find_key_body(text, start, end, after_begin, before_end=marker[1] == "END")
        start = marker.end()
        after_begin = marker[1] == "BEGIN"
    yield from _find_key_body(text, start, len(text), after_begin, before_end=False)


def _find_key_body(text: str, start: int, end: int, after_begin: bool, before_end: bool) -> list[_Span]:
    """Find the key material in a part of the text that follows a BEGIN marker, precedes an END marker, or both."""
    if not after_begin and not before_end:
        return []
    is_between_markers = after_begin and before_end
    if is_between_markers:
        # The key's line breaks may have become spaces.
        spaced = _regex(rf"{_ESCAPE}*+ *+({_BASE64}(?: ++{_BASE64})*+) *+").fullmatch(text, start, end)
        if spaced and any(map(_is_key_material, spaced[1].split())):
            return [spaced.span(1)]
    bodies = []
    for line in _regex(r"(?<![^\r\n])[^\r\n]*").finditer(text[start:end]):
        line_start = start + line.start()
        line_end = start + line.end()
        if after_begin and line_start == start:
            bodies.append(_body_after_begin(text, line_start, line_end))
        elif before_end and line_end == end:
            bodies.append(_body_before_end(text, line_start, line_end))
        else:
            bodies.append(_body_of_line(text, line_start, line_end))
    has_line_breaks = len(bodies) > 1 or text.startswith("\\", start)
    if is_between_markers and has_line_breaks and None not in bodies:
        return [span for span in bodies if span and span[0] < span[1]]
    spans = []
    if after_begin:
        spans += _key_lines_next_to_marker(text, bodies)
    if before_end:
        spans += _key_lines_next_to_marker(text, reversed(bodies))
    return spans


def _body_of_line(text: str, start: int, end: int) -> _Span | None:
    """Return the span of the key material in a line.

    The span is empty for a line that a key may have but that holds no material, such as a header.
    The result is None for a line that cannot be part of a key.
    """
    empty = (start, start)
    if _regex(_LINE_START + _KEY_HEADER).match(text, start, end):
        return empty
    match = _regex(rf"{_LINE_START}({_BODY}){_LINE_END}").fullmatch(text, start, end)
    if match:
        is_line_number = match[1].isdigit() and text[match.end(1) : end].isspace()
        return empty if is_line_number or match[1] == "+" else match.span(1)
    is_blank_or_redacted = _regex(rf"{_LINE_START}[\0.]*+{_LINE_END}").fullmatch(text, start, end)
    return empty if is_blank_or_redacted else None


def _body_after_begin(text: str, start: int, end: int) -> _Span | None:
    """Do as `_body_of_line` for the rest of the line that has the BEGIN marker."""
    inline_body = rf"{_ESCAPE}*+(?:{_KEY_HEADER}[^\\]*+{_ESCAPE}++)*+({_BODY})"
    match = _regex(inline_body).match(text, start, end)
    if match:
        return match.span(1)
    return (start, start) if _regex(_LINE_END).fullmatch(text, start, end) else None


def _body_before_end(text: str, start: int, end: int) -> _Span | None:
    """Do as `_body_of_line` for the start of the line that has the END marker."""
    # Read backwards, because a search for a body that ends at the marker would be quadratic.
    backwards = text[start:end][::-1]
    match = _regex(r"((?:[rn]\\{1,4})*+)([A-Za-z0-9+/=\\]*+)").match(backwards)
    if match:
        escaped_line_breaks, body = match.groups()
        if body.strip("+") and (escaped_line_breaks or len(body) >= _MIN_BODY_BEFORE_MARKER_LENGTH):
            return end - match.end(2), end - match.start(2)
    return start, start


def _key_lines_next_to_marker(text: str, bodies: Iterable[_Span | None]) -> list[_Span]:
    """Return the lines next to a single marker if they belong to a key, and not to code or prose that mentions one."""
    spans: list[_Span] = []
    has_key_material = False
    for span in bodies:
        if span is None:
            break
        start, end = span
        body = text[start:end]
        if not body:
            continue
        # Only a key's last line and a PGP checksum are short.
        if not has_key_material and len(spans) > _MAX_SHORT_KEY_LINES:
            break
        spans.append(span)
        if _is_key_material(body):
            has_key_material = True
        elif has_key_material:
            break
    return spans if has_key_material else []


def _is_key_material(line: str) -> bool:
    is_padded_base64 = line.endswith("=") and len(line) % 4 == 0
    return len(line) >= _MIN_KEY_LINE_LENGTH or is_padded_base64 or looks_random(line)
