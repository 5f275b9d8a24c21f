"""Patterns in the syntax of .gitignore. pathspec parses them, and its wrong or slow results are fixed here."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# The regular expressions that pathspec makes of `*`, and of `**` between two names.
_STAR = "[^/]*"
_DOUBLE_STAR = "(?:/.+)?"
_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": "\t ",
    "cntrl": "\x01-\x1f\x7f",
    "digit": "0-9",
    "graph": '0-~"-.!',
    "lower": "a-z",
    "print": "0-~ -.",
    "punct": ":-@!-.[-`{-~",
    "space": "\t\n\r ",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


def compile_patterns(lines: Iterable[str], strict: bool) -> "GitIgnoreSpec":
    """Compile the patterns. An invalid one is skipped, as git does; with `strict` it raises ValueError."""
    from pathspec import GitIgnoreSpec, RegexPattern
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    patterns: list[Any] = []
    for line in lines:
        try:
            regex, include = GitIgnoreSpecPattern.pattern_to_regex(_expand_posix_classes(line))
            if regex:
                regex = _remove_backtracking(_escape_set_operators(regex))
                patterns.append(RegexPattern(re.compile(regex), include))
        except (ValueError, re.error) as error:
            if strict:
                raise ValueError(line) from error
    return GitIgnoreSpec(patterns, backend="simple")


def _expand_posix_classes(line: str) -> str:
    """Turn `[[:digit:]]` into `[0-9]`."""
    expanded, *pieces = line.split("[:")
    for piece in pieces:
        name, closer, rest = piece.partition(":]")
        is_inside_set = expanded.rfind("[") > expanded.rfind("]")
        if is_inside_set and closer and name in _POSIX_CLASSES:
            expanded += _POSIX_CLASSES[name] + rest
        else:
            expanded += "[:" + piece
    return expanded


def _escape_set_operators(regex: str) -> str:
    """Escape `[`, `&&`, `~~`, `||` and `--` inside sets. Python reserves them, and prints a warning about them."""

    def escape(match: re.Match[str]) -> str:
        opener, members = match.groups()
        if not opener:  # An escaped character outside a set.
            return match[0]
        escaped = re.sub(r"[\[&~|]|(?<=.-)-", r"\\\g<0>", members)
        return f"{opener}{escaped}]"

    return re.sub(r"\\.|(\[\^?+)(.[^\]]*)\]", escape, regex)


def _remove_backtracking(regex: str) -> str:
    """Make what lies between two wildcards take its first match, as fnmatch does.

    Otherwise a pattern such as `*a*a*a*a*a*a*b` would take years.
    """
    return _make_double_stars_atomic(_make_stars_atomic(regex))


def _make_stars_atomic(regex: str) -> str:
    result, *parts = regex.split(_STAR)
    for part in parts[:-1]:
        crosses_folders = "/" in part.replace("[^/]", "")
        result += _STAR + part if crosses_folders else f"(?>{_STAR}?{part})"
    if parts:
        result += _STAR + parts[-1]
    return result


def _make_double_stars_atomic(regex: str) -> str:
    result, *parts = regex.split(_DOUBLE_STAR)
    for part in parts[:-1]:
        result += f"(?>(?:/.+?)??{part}(?=/))"
    if parts:
        result += _DOUBLE_STAR + parts[-1]
    return result
