"""Choosing the other files that an edit may break, so that their errors can be compared before and after."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from lca_core.environment.files.diffs import diff_lines, hunks
from lca_core.environment.files.workspace import Workspace
from lca_core.protocol.editor import Diff
from lca_core.protocol.errors import ToolError
from lca_core.tools.lsp import mentions
from lca_core.tools.lsp.servers import LanguageServers, NoServerError, OutlineEntry

_OUTLINE_SECONDS = 10.0
_SEARCH_SECONDS = 1.0
_MAX_OUTLINED_FILES = 10
_MAX_SIGNATURE_LINES = 40
_MAX_OPEN_FILES = 20
_MAX_UNOPENED_FILES = 15
_LEADING_LINE_STARTS = ("@", "---@", "#[")
"""Decorators, annotations and attributes belong to the declaration below them."""


async def changed_declarations(workspace: Workspace, diffs: Sequence[Diff]) -> set[str]:
    """Return the names whose declarations the edits change. A change inside a function's body has none."""
    servers = LanguageServers(workspace, _OUTLINE_SECONDS)
    names: set[str] = set()
    for diff in [diff for diff in diffs if diff.before][:_MAX_OUTLINED_FILES]:
        path = workspace.root / diff.path
        try:
            outline = await servers.outline(path)
        except NoServerError:
            continue
        except ToolError:
            outline = []
        if diff.deleted or not outline:
            names.add(path.parent.name if path.stem in ("__init__", "index", "init", "mod") else path.stem)
        if not diff.deleted:
            names.update(_touched_names(outline, diff))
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


def _touched_names(outline: list[OutlineEntry], diff: Diff) -> Iterable[str]:
    lines = diff_lines(diff.before or "")
    changes = hunks(lines, diff_lines(diff.after))
    for entry in outline:
        if entry.is_local or not entry.parts or entry.name_line >= len(lines):
            continue
        first, last = _declaration_lines(entry, lines)
        # An insertion has no lines of its own, and counts between two lines of the declaration.
        if any(change.start <= last and first < change.end for change in changes):
            is_constructor = entry.kind == "constructor" or entry.parts[-1].startswith("__")
            yield entry.parts[-2] if is_constructor and len(entry.parts) > 1 else entry.parts[-1]


def _declaration_lines(entry: OutlineEntry, lines: list[str]) -> tuple[int, int]:
    """Return the first and the last index: from any decorators to where the brackets of the parameters close."""
    first = entry.name_line
    while first and lines[first - 1].lstrip().startswith(_LEADING_LINE_STARTS):
        first -= 1
    depth = 0
    for index in range(entry.name_line, min(entry.name_line + _MAX_SIGNATURE_LINES, len(lines))):
        depth += lines[index].count("(") - lines[index].count(")")
        if depth <= 0:
            return first, index
    return first, entry.name_line
