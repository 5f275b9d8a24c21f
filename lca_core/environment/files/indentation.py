"""Carrying a block from the indentation that the model wrote to the one that the file has."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import pairwise

Reindent = Callable[[str], str | None]
"""Gives the file's form of an indent; None if it has none."""


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def mapping(pairs: Iterable[tuple[str, str]], written: list[str], file: list[str]) -> Reindent | None:
    """The one rule that turns each first indent into its second, or None if there is no such rule.

    `written` is all that the model wrote and `file` is the whole file. They settle the width of a level where one
    side uses tabs and the matched lines are all at one depth.
    """
    known: dict[str, str] = {}
    for theirs, ours in pairs:
        if known.setdefault(theirs, ours) != ours:
            return None
    base = min(known, key=len)
    their_kinds = set("".join(indent_of(line) for line in written if line.strip()))
    our_kinds = set("".join(known.values())) or {line[0] for line in file if line.strip() and line[0] in " \t"}
    if len(their_kinds) != 1 or len(our_kinds) != 1:
        rule = _shifted(base, known[base])
    else:
        (kind,) = our_kinds
        deeper = max(known, key=len)
        if deeper != base:
            scale = Fraction(len(known[deeper]) - len(known[base]), len(deeper) - len(base))
        elif their_kinds == our_kinds:
            scale = Fraction(1)
        else:
            scale = Fraction(1, _level_width(written)) if kind == "\t" else Fraction(_level_width(file))
        if scale <= 0:
            return None
        rule = _scaled(len(base), len(known[base]), scale, kind)
    return rule if all(rule(theirs) == ours for theirs, ours in known.items()) else None


def _shifted(base: str, ours: str) -> Reindent:
    def rule(indent: str) -> str | None:
        if indent.startswith(base):
            return ours + indent[len(base) :]
        removed = base[len(indent) :]
        return ours.removesuffix(removed) if base.startswith(indent) and ours.endswith(removed) else None

    return rule


def _scaled(base: int, ours: int, scale: Fraction, kind: str) -> Reindent:
    def rule(indent: str) -> str | None:
        width = ours + (len(indent) - base) * scale
        # What is left of a level is alignment, which is spaces in any style.
        return None if width < 0 else kind * int(width) + " " * round(width % 1 / scale)

    return rule


def _level_width(lines: list[str]) -> int:
    widths = sorted({0, *(len(indent_of(line)) for line in lines if line.strip())})
    return min((b - a for a, b in pairwise(widths) if b - a > 1), default=4)
