"""From a model's fenced reply to a file's new text. Asked for a whole file, a small model often gives a part."""

import ast
import json
import re
import textwrap
import tomllib
import warnings
from collections.abc import Set
from dataclasses import replace
from difflib import SequenceMatcher

from lca_core.agent.guided.blocks import Block, blocks

_PROSE = (".md", ".txt", ".rst")
_MUCH_SHORTER = 0.6


def spliced(path: str, old: str, given: str, may_go: Set[str]) -> str:
    """Only the definitions in `may_go` can be removed or renamed.

    Raises ValueError, with words for the model, if `given` would break the file or lose much of it.
    """
    lines = (given if old[:1].isspace() else textwrap.dedent(given)).rstrip("\n").split("\n")
    if re.fullmatch(rf"\W+{re.escape(path)}\W*", lines[0]) and lines[0] not in old:
        del lines[0]  # A comment with the file's name.
    have, new = blocks(old.split("\n")), blocks(lines)
    if not path.endswith(_PROSE) and any(b.name and not b.is_assignment for b in have) and any(b.name for b in new):
        lines = _merged(old.rstrip("\n").split("\n"), have, new, may_go)
    text = "\n".join(lines) + "\n"
    if why := doubt(path, old, text, bool(may_go)):
        raise ValueError(why)
    return text


def doubt(path: str, old: str, text: str, may_shrink: bool) -> str:
    """Why `text` does not look like a whole new version of the file, if it does not."""
    if not may_shrink and len(text.split()) < len(old.split()) * _MUCH_SHORTER:
        return "Most of the file is missing."
    if (problem := _syntax_problem(path, text)) and not _syntax_problem(path, old or "{}"):
        return f"It is not valid: {problem}."
    return ""


def _merged(lines: list[str], have: list[Block], new: list[Block], may_go: Set[str], gap: int = 0) -> list[str]:
    """The file's own layout, with each piece that the model rewrote or added. Its examples of use are left out."""
    new = _with_whole_classes(have, _without_examples(have, new), may_go)
    pairs: dict[Block, Block | None] = {}
    for alike in (_same_name, _similar):
        for block in new:
            twins = (known for known in have if known not in pairs and alike(known, block, may_go))
            if block not in pairs.values() and (twin := next(twins, None)):
                pairs[twin] = block
    pairs |= {known: None for known in have if known not in pairs and known.name in may_go}
    added = [block for block in new if block not in pairs.values()]
    early = [b for b in added if b.is_import or (b.is_assignment and not any(_uses(b, o) for o in [*have, *new]))]
    top = max((block.end for block in have if block.is_import), default=next(b.start for b in have if b.name))
    bottom = max((block.end for block in have if block.name and not block.is_assignment), default=len(lines))
    blank = [""] * (gap or 1 + ("\n\n\n" in "\n".join(lines) or any(b.head.startswith("def ") for b in have)))
    head = [line for block in early for line in block.lines]
    edits = [(known.start, known.end, _in_place_of(known, block) if block else []) for known, block in pairs.items()]
    edits.append((top, top, head + blank * (bool(head) and not any(block.is_import for block in have))))
    edits.append((bottom, bottom, [line for block in added if block not in early for line in (*blank, *block.lines)]))
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2], reverse=True):
        while not replacement and end > start and start and not lines[start - 1].strip():
            start -= 1
        lines[start:end] = replacement
    return lines


def _in_place_of(known: Block, block: Block) -> list[str]:
    """Its comments and decorators stay, unless the model wrote others."""
    above = known.lines[: known.lines.index(known.head)] if block.lines[0] == block.head else ()
    return [*above, *block.lines]


def _with_whole_classes(have: list[Block], new: list[Block], may_go: Set[str]) -> list[Block]:
    """A class that was given with only some of its methods, or a method without its class, gets the rest back."""
    classes = {block.name: block for block in have if block.head.startswith("class ") and block.head.endswith(":")}
    result, rebuilt = [], dict[str, Block]()
    for block in new:
        owners = (name for name, known in classes.items() if block.name in [b.name for b in blocks(_body(known))])
        owner, given = block.name, _body(block)
        if owner not in classes:
            owner, given = next(owners, next(iter(classes), "")) if "(self" in block.head else "", list(block.lines)
        known = rebuilt.get(owner) or classes.get(owner)
        body = _body(known) if known else []
        if not known or not any(member.name for member in blocks(body)):
            result.append(block)
            continue
        inner = known.lines[(first := known.lines.index(known.head) + 1) :]
        indent = next(line[: -len(line.lstrip())] for line in inner if line.strip())
        merged = _merged(body, blocks(body), blocks(given), may_go, gap=1)
        rebuilt[owner] = replace(known, lines=(*known.lines[:first], *(line and indent + line for line in merged)))
    return [*result, *rebuilt.values()]


def _body(block: Block) -> list[str]:
    return textwrap.dedent("\n".join(block.lines[block.lines.index(block.head) + 1 :])).split("\n")


def _without_examples(have: list[Block], new: list[Block]) -> list[Block]:
    code = [block for block in new if block.name and not block.is_assignment]
    return [
        block
        for block in new
        if block in code
        or block.is_import
        or any(_same_name(known, block, frozenset()) or _similar(known, block, frozenset()) for known in have)
        or (block.is_assignment and (block.name.isupper() or not code or block.start < code[0].start))
    ]


def _uses(block: Block, other: Block) -> bool:
    return bool(other.name and other != block and re.search(rf"\b{re.escape(other.name)}\b", "\n".join(block.lines)))


def _same_name(known: Block, block: Block, _: Set[str]) -> bool:
    return known.name == block.name and (bool(known.name) or known.head == block.head)


def _similar(known: Block, block: Block, may_go: Set[str]) -> bool:
    if known.is_import or block.is_import:
        return known.head.startswith("from ") and known.head.split()[:2] == block.head.split()[:2]
    if bool(known.name) != bool(block.name) or (known.name and known.name not in may_go):
        return False
    return SequenceMatcher(None, "\n".join(known.lines), "\n".join(block.lines)).ratio() > 0.7


def _syntax_problem(path: str, text: str) -> str:
    parse = {"py": ast.parse, "json": json.loads, "toml": tomllib.loads}.get(path.rpartition(".")[2], str)
    try:
        with warnings.catch_warnings(action="ignore"):
            parse(text)  # type: ignore[operator]
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deep"
    return ""
