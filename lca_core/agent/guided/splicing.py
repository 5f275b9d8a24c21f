"""Merge the code that a model wrote into a file. Asked for a whole file, a small model often gives only a part."""

import ast
import json
import re
import textwrap
import tomllib
import warnings
from collections.abc import Callable, Set
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from lca_core.agent.guided.blocks import SourceBlock, blocks

_PROSE_EXTENSIONS = (".md", ".txt", ".rst")
_MIN_LENGTH_RATIO = 0.6
_MIN_SIMILARITY = 0.7
_PARSERS: dict[str, Callable[[str], object]] = {"py": ast.parse, "json": json.loads, "toml": tomllib.loads}


class _LineEdit(NamedTuple):
    """Replaces the lines from `start` up to `end`."""

    start: int
    end: int
    lines: list[str]


def splice(path: str, old: str, code: str, removable: Set[str]) -> str:
    """Return the file's text `old` with `code` merged in. Only definitions in `removable` can be removed or renamed.

    Raises ValueError, with a message for the model, if the result would be invalid or lose much of the file.
    """
    if not old[:1].isspace():
        code = textwrap.dedent(code)
    lines = code.rstrip("\n").split("\n")
    if re.fullmatch(rf"\W+{re.escape(path)}\W*", lines[0]) and lines[0] not in old:
        del lines[0]  # The model added a comment with the file's name.
    old_blocks = blocks(old.split("\n"))
    new_blocks = blocks(lines)
    is_source_file = not path.endswith(_PROSE_EXTENSIONS) and any(block.is_declaration for block in old_blocks)
    if is_source_file and any(block.name for block in new_blocks):
        lines = _merge(old.rstrip("\n").split("\n"), old_blocks, new_blocks, removable)
    elif is_source_file and not removable:
        raise ValueError("It had none of the file's definitions.")
    text = "\n".join(lines) + "\n"
    problem = find_problem(path, old, text, may_shrink=bool(removable))
    if problem:
        raise ValueError(problem)
    return text


def find_problem(path: str, old: str, text: str, may_shrink: bool) -> str:
    """Return why `text` does not look like a complete new version of the file, or "" if it does."""
    if not may_shrink and len(text.split()) < len(old.split()) * _MIN_LENGTH_RATIO:
        return "Most of the file is missing."
    error = _find_syntax_error(path, text)
    # A file that was already invalid may stay so. An empty JSON file is new, not invalid.
    if error and not _find_syntax_error(path, old or "{}"):
        return f"It is not valid: {error}."
    return ""


def _merge(
    lines: list[str], old_blocks: list[SourceBlock], new_blocks: list[SourceBlock], removable: Set[str], gap: int = 0
) -> list[str]:
    """Return `lines` with the blocks that the model rewrote or added, but without its usage examples.

    `gap` is the number of blank lines around added blocks. With 0 it follows the style of the file.
    """
    new_blocks = _remove_usage_examples(old_blocks, new_blocks)
    new_blocks = _complete_classes(old_blocks, new_blocks, removable)
    replacements = _pair_blocks(old_blocks, new_blocks, removable)
    edits = []
    for old in old_blocks:
        if old in replacements:
            edits.append(_LineEdit(old.start, old.end, _keep_comments(old, replacements[old])))
        elif old.name in removable:
            edits.append(_LineEdit(old.start, old.end, []))

    added = [block for block in new_blocks if block not in replacements.values()]
    at_top = [block for block in added if _belongs_at_top(block, old_blocks + new_blocks)]
    at_bottom = [block for block in added if block not in at_top]
    blank_lines = [""] * (gap or _usual_gap(lines, old_blocks))
    edits.append(_insert_at_top(at_top, old_blocks, blank_lines))
    edits.append(_insert_at_bottom(at_bottom, old_blocks, blank_lines, len(lines)))
    return _apply_edits(lines, edits)


def _pair_blocks(
    old_blocks: list[SourceBlock], new_blocks: list[SourceBlock], removable: Set[str]
) -> dict[SourceBlock, SourceBlock]:
    """Map old blocks to the new blocks that replace them: first by name, and then by similarity."""
    pairs: dict[SourceBlock, SourceBlock] = {}

    def pair_by(matches: Callable[[SourceBlock, SourceBlock], bool]) -> None:
        for new in new_blocks:
            if new in pairs.values():
                continue
            for old in old_blocks:
                if old not in pairs and matches(old, new):
                    pairs[old] = new
                    break

    pair_by(_has_same_name)
    pair_by(lambda old, new: _is_similar(old, new, removable))
    return pairs


def _keep_comments(old: SourceBlock, new: SourceBlock) -> list[str]:
    """Return the lines of `new`, below the comments and decorators of `old` unless the model wrote its own."""
    if new.header_index > 0:
        return list(new.lines)
    return [*old.lines[: old.header_index], *new.lines]


def _belongs_at_top(block: SourceBlock, all_blocks: list[SourceBlock]) -> bool:
    if block.is_import:
        return True
    return block.is_assignment and not any(_refers_to(block, other) for other in all_blocks)


def _usual_gap(lines: list[str], old_blocks: list[SourceBlock]) -> int:
    is_python = any(block.header.startswith("def ") for block in old_blocks)
    return 2 if is_python or "\n\n\n" in "\n".join(lines) else 1


def _insert_at_top(added: list[SourceBlock], old_blocks: list[SourceBlock], blank_lines: list[str]) -> _LineEdit:
    """Insert blocks after the last import, or else before the first named block."""
    lines = [line for block in added for line in block.lines]
    imports = [block for block in old_blocks if block.is_import]
    if imports:
        return _LineEdit(imports[-1].end, imports[-1].end, lines)
    position = next(block.start for block in old_blocks if block.name)
    if lines:
        lines += blank_lines
    return _LineEdit(position, position, lines)


def _insert_at_bottom(
    added: list[SourceBlock], old_blocks: list[SourceBlock], blank_lines: list[str], line_count: int
) -> _LineEdit:
    """Insert blocks after the last declaration, or else at the end."""
    position = max((block.end for block in old_blocks if block.is_declaration), default=line_count)
    lines: list[str] = []
    for block in added:
        lines += blank_lines
        lines += block.lines
    return _LineEdit(position, position, lines)


def _apply_edits(lines: list[str], edits: list[_LineEdit]) -> list[str]:
    """Apply edits from the bottom up. A deletion also removes the blank lines above it."""
    lines = list(lines)
    for start, end, replacement in sorted(edits, key=lambda edit: (edit.start, edit.end), reverse=True):
        if end > start and not replacement:
            while start > 0 and not lines[start - 1].strip():
                start -= 1
        lines[start:end] = replacement
    return lines


def _complete_classes(
    old_blocks: list[SourceBlock], new_blocks: list[SourceBlock], removable: Set[str]
) -> list[SourceBlock]:
    """Replace a class that has only some of its methods, or a method without its class, with the whole class."""
    classes = {old.name: old for old in old_blocks if old.header.startswith("class ") and old.header.endswith(":")}
    others = []
    merged_classes: dict[str, SourceBlock] = {}
    for block in new_blocks:
        if block.name in classes:
            class_name = block.name
            new_members = _dedent_body(block)
        else:
            class_name = _find_class_of_method(block, classes)
            new_members = list(block.lines)
        old_class = merged_classes.get(class_name) or classes.get(class_name)
        if old_class and any(_member_names(old_class)):
            merged_classes[class_name] = _merge_into_class(old_class, new_members, removable)
        else:
            others.append(block)
    return [*others, *merged_classes.values()]


def _find_class_of_method(block: SourceBlock, classes: dict[str, SourceBlock]) -> str:
    """Return the class that has a method of this name, or else the first class. Return "" if `block` is no method."""
    if "(self" not in block.header:
        return ""
    for name, old_class in classes.items():
        if block.name in _member_names(old_class):
            return name
    return next(iter(classes), "")


def _merge_into_class(old_class: SourceBlock, new_members: list[str], removable: Set[str]) -> SourceBlock:
    body_start = old_class.header_index + 1
    first_line = next(line for line in old_class.lines[body_start:] if line.strip())
    indent = first_line.removesuffix(first_line.lstrip())
    body = _dedent_body(old_class)
    merged = _merge(body, blocks(body), blocks(new_members), removable, gap=1)
    indented = tuple(indent + line if line else "" for line in merged)
    return replace(old_class, lines=old_class.lines[:body_start] + indented)


def _member_names(block: SourceBlock) -> list[str]:
    return [member.name for member in blocks(_dedent_body(block))]


def _dedent_body(block: SourceBlock) -> list[str]:
    return textwrap.dedent("\n".join(block.lines[block.header_index + 1 :])).split("\n")


def _remove_usage_examples(old_blocks: list[SourceBlock], new_blocks: list[SourceBlock]) -> list[SourceBlock]:
    """Remove the statements with which a model shows how to use its code."""
    first_declaration = next((block for block in new_blocks if block.is_declaration), None)

    def is_example(block: SourceBlock) -> bool:
        if block.is_declaration or block.is_import:
            return False
        if any(_has_same_name(old, block) or _is_similar(old, block, frozenset()) for old in old_blocks):
            return False
        if not block.is_assignment:
            return True
        follows_declaration = first_declaration is not None and block.start > first_declaration.start
        return follows_declaration and not block.name.isupper()

    return [block for block in new_blocks if not is_example(block)]


def _refers_to(block: SourceBlock, other: SourceBlock) -> bool:
    return bool(other.name and other != block and re.search(rf"\b{re.escape(other.name)}\b", block.text))


def _has_same_name(old: SourceBlock, new: SourceBlock) -> bool:
    """Compare two blocks by name, or by header if they have no names."""
    if old.name or new.name:
        return old.name == new.name
    return old.header == new.header


def _is_similar(old: SourceBlock, new: SourceBlock, removable: Set[str]) -> bool:
    """Return whether `new` is a changed or renamed version of `old`."""
    if old.is_import or new.is_import:
        return old.header.startswith("from ") and old.header.split()[:2] == new.header.split()[:2]
    if bool(old.name) != bool(new.name):
        return False
    if old.name and old.name not in removable:
        return False
    return SequenceMatcher(None, old.text, new.text).ratio() > _MIN_SIMILARITY


def _find_syntax_error(path: str, text: str) -> str:
    """Return the syntax error in a Python, JSON or TOML file, or ""."""
    parse = _PARSERS.get(path.rpartition(".")[2])
    if parse is None:
        return ""
    try:
        with warnings.catch_warnings(action="ignore"):
            parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deep"
    return ""
