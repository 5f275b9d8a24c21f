"""Patterns in the syntax of .gitignore. pathspec reads them, and what it gets wrong or slow is mended here."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_STAR, _FOLDERS = "[^/]*", "(?:/.+)?"
"""How pathspec spells `*`, and `**` between two names."""
_CLASSES = {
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


def compiled(lines: Iterable[str], strict: bool) -> "GitIgnoreSpec":
    """Git passes over a pattern that it cannot read. With `strict`, one raises ValueError."""
    from pathspec import GitIgnoreSpec, RegexPattern
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    patterns: list[Any] = []
    for line in lines:
        try:
            regex, include = GitIgnoreSpecPattern.pattern_to_regex(_with_classes_spelled_out(line))
            if regex:
                patterns.append(RegexPattern(re.compile(_without_backtracking(_with_plain_sets(regex))), include))
        except (ValueError, re.error) as error:
            if strict:
                raise ValueError(line) from error
    return GitIgnoreSpec(patterns, backend="simple")


def _with_classes_spelled_out(line: str) -> str:
    """`[[:digit:]]` becomes `[0-9]`."""
    done, *rest = line.split("[:")
    for piece in rest:
        name, closed, after = piece.partition(":]")
        in_a_set = done.rfind("[") > done.rfind("]")
        done += _CLASSES[name] + after if in_a_set and closed and name in _CLASSES else "[:" + piece
    return done


def _with_plain_sets(regex: str) -> str:
    """Python keeps `[`, `&&`, `~~`, `||` and `--` in a set for a later syntax, and prints a warning about them."""

    def escaped(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        return found[1] + re.sub(r"[\[&~|]|(?<=.-)-", r"\\\g<0>", found[2]) + "]"

    return re.sub(r"\\.|(\[\^?+)(.[^\]]*)\]", escaped, regex)


def _without_backtracking(regex: str) -> str:
    """What lies between two wildcards takes its first match, as in fnmatch. `*a*a*a*a*a*a*b` would take years."""
    first, *parts = regex.split(_STAR)
    within_name = [f"(?>{_STAR}?{p})" if "/" not in p.replace("[^/]", "") else _STAR + p for p in parts[:-1]]
    first, *parts = "".join([first, *within_name, *(_STAR + p for p in parts[-1:])]).split(_FOLDERS)
    return "".join([first, *(f"(?>(?:/.+?)??{p}(?=/))" for p in parts[:-1]), *(_FOLDERS + p for p in parts[-1:])])
