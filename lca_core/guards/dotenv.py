"""Finds the values in a `.env` file that should be hidden."""

import re
from collections.abc import Iterator

from lca_core.guards.secret_patterns import is_secret_name
from lca_core.guards.setting_values import Secrecy, Secret, find_value_secrets

_ASSIGNMENT_START = (
    r"(?<![^\r\n])[\ufeff\ufffd]*+[ \t]*+(?P<comment>#++[ \t]*+)?"
    r"(?:export[ \t]++)?(?P<name>[A-Za-z_][\w.-]*+)[ \t]*+(?:=|(?(comment)(?!)|: ))[ \t]*+"
)
_QUOTED_VALUE = r"""(?s)(?:"((?:[^"\\]|\\.)*+)"|'([^']*+)'|`([^`]*+)`)(?![^\s#;])"""


def env_secrets(text: str) -> list[Secret]:
    """Return the secrets of a .env file in order."""
    return [
        secret
        for name, start, end in _parse_assignments(text)
        for secret in find_value_secrets(text, name, start, end, Secrecy.UNUSUAL_VALUES)
    ]


def _parse_assignments(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield the name of each assignment, and the start and end of its value."""
    assignment_regex = re.compile(_ASSIGNMENT_START)
    quoted_regex = re.compile(_QUOTED_VALUE)
    line_break_regex = re.compile(r"[\r\n]")
    position = 0
    while assignment := assignment_regex.search(text, position):
        name = assignment["name"]
        is_commented_out = bool(assignment["comment"])
        value_start = assignment.end()
        line_break = line_break_regex.search(text, value_start)
        line_end = line_break.start() if line_break else len(text)
        # A quoted value may span lines, but not in a comment.
        quoted = quoted_regex.match(text, value_start, line_end if is_commented_out else len(text))
        if quoted:
            start, end = quoted.span(quoted.lastindex or 0)
            position = quoted.end()
        else:
            # A # begins a comment only after a space, which may be the character just before the value.
            before_comment = re.split(r"[ \t]#", text[value_start - 1 : line_end])[0]
            # An opening quote that is never closed is not part of the value.
            end = value_start + len(before_comment[1:])
            start = end - len(before_comment[1:].lstrip("\"'`"))
            position = line_end
        # A password that is commented out may still be valid; any other comment is prose or an unused setting.
        if not is_commented_out or is_secret_name(name):
            yield name, start, end
