"""Choosing the other files that an edit may break, so that their errors can be compared before and after."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from lca_core.environment.files.diffs import diff_lines, hunks
from lca_core.environment.files.workspace import Workspace
from lca_core.protocol.editor import Diff
from lca_core.protocol.errors import ToolError
from lca_core.tools.lsp import mentions
from lca_core.tools.lsp.servers import LanguageServers, NoServerError, OutlineEntry

_OUTLINE_SECONDS = 1.0
_SEARCH_SECONDS = 1.0
_MAX_OUTLINED_FILES = 10
_MAX_SIGNATURE_LINES = 40
_MAX_OPEN_FILES = 20
_MAX_UNOPENED_FILES = 15
_DECLARATION = re.compile(
    r"\s*(?:\w+\s+){0,3}(?:def|class|function|func|fn|struct|enum|trait|interface|type)\s+"
    r"(?:\([^)]*\)\s*)?(?:\w+[.:])*(?P<name>\w+)"
)
_LEADING_LINE_STARTS = ("@", "---@", "#[")
"""Decorators, annotations and attributes belong to the declaration below them."""


async def changed_declarations(workspace: Workspace, diffs: Sequence[Diff]) -> set[str]:
    """Return the names whose declarations the edits change. A change inside a function's body has none."""
    servers = LanguageServers(workspace, _OUTLINE_SECONDS)
    names: set[str] = set()
    for diff in [diff for diff in diffs if diff.before][:_MAX_OUTLINED_FILES]:
        path = workspace.root / diff.path
        if diff.deleted:
            names.add(path.parent.name if path.stem in ("__init__", "index", "init", "mod") else path.stem)
            continue
        lines = diff_lines(diff.before or "")
        try:
            declarations = list(_declarations_in(await servers.outline(path)))
        except NoServerError:
            continue
        except ToolError:  # A server may lack outlines, or still be checking the last edit.
            declarations = list(_guess_declarations(lines))
        changes = hunks(lines, diff_lines(diff.after))
        for index, name in declarations:
            first, last = _declaration_lines(index, lines)
            # An insertion has no lines of its own, and counts between two lines of the declaration.
            if any(change.start <= last and first < change.end for change in changes):
                names.add(name)
    return names


async def find_dependents(workspace: Workspace, edited: Sequence[Path], names: set[str]) -> list[Path]:
    """Return some files of the same language: those that mention the names, and those that are open."""
    suffixes = {suffix for path in edited for suffix in mentions.related_suffixes(path)}
    open_paths = await workspace.editor.open_paths()
    opened = sorted(path for path in open_paths if path.suffix in suffixes and path.is_relative_to(workspace.root))
    mentioning = await mentions.files_mentioning(workspace, names, suffixes, _SEARCH_SECONDS) if names else []
    # Of many, those nearest to an edit are the most likely to use it.
    mentioning.sort(key=lambda path: -max(len(set(path.parents) & set(each.parents)) for each in edited))
    opened.sort(key=lambda path: path not in mentioning)
    unopened = [path for path in mentioning if path not in opened and path not in edited]
    return [*unopened[:_MAX_UNOPENED_FILES], *[path for path in opened if path not in edited][:_MAX_OPEN_FILES]]


def _declarations_in(outline: list[OutlineEntry]) -> Iterator[tuple[int, str]]:
    """Yield each line's index with the name that callers use, which for a constructor is that of its class."""
    for entry in outline:
        if entry.parts and not entry.is_local:
            is_constructor = entry.kind == "constructor" or entry.parts[-1].startswith("__")
            yield entry.name_line, entry.parts[-2] if is_constructor and len(entry.parts) > 1 else entry.parts[-1]


def _guess_declarations(lines: list[str]) -> Iterator[tuple[int, str]]:
    for index, line in enumerate(lines):
        match = _DECLARATION.match(line)
        if match:
            yield index, match["name"]


def _declaration_lines(name_line: int, lines: list[str]) -> tuple[int, int]:
    """Return the first and the last index: from any decorators to where the brackets of the parameters close."""
    first = min(name_line, len(lines))
    while first and lines[first - 1].lstrip().startswith(_LEADING_LINE_STARTS):
        first -= 1
    depth = 0
    for index in range(name_line, min(name_line + _MAX_SIGNATURE_LINES, len(lines))):
        depth += lines[index].count("(") - lines[index].count(")")
        if depth <= 0:
            return first, index
    return first, name_line
