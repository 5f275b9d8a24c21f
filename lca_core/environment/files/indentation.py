"""Converting a block from the indentation that the model wrote to the file's indentation."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import pairwise

Reindent = Callable[[str], str | None]
"""Converts an indent to the file's style; None if it cannot be converted."""
_DEFAULT_LEVEL_WIDTH = 4


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def infer_reindent(pairs: Iterable[tuple[str, str]], model_lines: list[str], file_lines: list[str]) -> Reindent | None:
    """Find the one rule that turns the model's indent of each pair into the file's; None if there is no such rule.

    `model_lines` is all that the model wrote, and `file_lines` is the whole file. They decide the width of a level
    if one side uses tabs and the matched lines are all at one depth.
    """
    indents: dict[str, str] = {}
    for model_indent, file_indent in pairs:
        if indents.setdefault(model_indent, file_indent) != file_indent:
            return None
    rule = _propose_rule(indents, model_lines, file_lines)
    if rule and all(rule(model_indent) == file_indent for model_indent, file_indent in indents.items()):
        return rule
    return None


def _propose_rule(indents: dict[str, str], model_lines: list[str], file_lines: list[str]) -> Reindent | None:
    shallowest = min(indents, key=len)
    deepest = max(indents, key=len)
    model_characters = set("".join(indent_of(line) for line in model_lines if line.strip()))
    file_characters = set("".join(indents.values()))
    if not file_characters:
        file_characters = {line[0] for line in file_lines if line.strip() and line[0] in " \t"}
    if len(model_characters) != 1 or len(file_characters) != 1:
        return _shift_rule(shallowest, indents[shallowest])
    (character,) = file_characters
    if deepest != shallowest:
        scale = Fraction(len(indents[deepest]) - len(indents[shallowest]), len(deepest) - len(shallowest))
    elif model_characters == file_characters:
        scale = Fraction(1)
    elif character == "\t":
        scale = Fraction(1, _level_width(model_lines))
    else:
        scale = Fraction(_level_width(file_lines))
    if scale <= 0:
        return None
    return _scale_rule(len(shallowest), len(indents[shallowest]), scale, character)


def _shift_rule(model_base: str, file_base: str) -> Reindent:
    """Return a rule that replaces the model's base indent with the file's."""

    def rule(indent: str) -> str | None:
        if indent.startswith(model_base):
            return file_base + indent[len(model_base) :]
        removed = model_base[len(indent) :]
        if model_base.startswith(indent) and file_base.endswith(removed):
            return file_base.removesuffix(removed)
        return None

    return rule


def _scale_rule(model_base_width: int, file_base_width: int, scale: Fraction, character: str) -> Reindent:
    """Return a rule that multiplies an indent's distance from the base by `scale`."""

    def rule(indent: str) -> str | None:
        width = file_base_width + (len(indent) - model_base_width) * scale
        if width < 0:
            return None
        # A fraction of a level is alignment, which is spaces in any style.
        alignment = round(width % 1 / scale)
        return character * int(width) + " " * alignment

    return rule


def _level_width(lines: list[str]) -> int:
    widths = sorted({0} | {len(indent_of(line)) for line in lines if line.strip()})
    steps = (deeper - shallower for shallower, deeper in pairwise(widths))
    return min((step for step in steps if step > 1), default=_DEFAULT_LEVEL_WIDTH)
