"""Format a search for the model: the best pieces of code, with unsaved changes, and then a list of other places."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.files.diffs import diff_lines
from lca_core.environment.files.text import decode_file
from lca_core.environment.files.walk import any_glob_matcher
from lca_core.environment.files.workspace import Workspace
from lca_core.guards.secrets import Redactor
from lca_core.index import text_search
from lca_core.index.codebase import Codebase
from lca_core.index.file_filter import FileFilter
from lca_core.index.protocol import Hit, Span
from lca_core.llm.routing import PrivacyRules
from lca_core.protocol.errors import ToolError
from lca_core.protocol.text import fenced

_MAX_FILES = 10
_MAX_EXCERPTS = 8
_MAX_LINE_LENGTH = 400
_MIN_LINES = 5
_LATER_SPAN_PENALTY = 2.5
"""A file's next span ranks with the best span of the file this many places below."""


@dataclass(frozen=True, slots=True)
class Excerpts:
    text: str
    shown: list[str]
    """The files whose code is in the text."""
    files: int
    """The number of files that match."""


async def find(
    codebase: Codebase, workspace: Workspace, redactor: Redactor, query: str, max_characters: int, privacy: PrivacyRules
) -> Excerpts:
    """Search, and format the result in about `max_characters`. Raises SettingsError."""
    results = await codebase.search(query, _MAX_FILES, pinned_file=privacy.pinned_file)
    hits = await _merge_unsaved(results.hits, codebase, workspace, query)
    is_withheld = any_glob_matcher(privacy.withheld)
    hits = [hit for hit in hits if not is_withheld(hit.path)]
    texts = {hit.path: await _read_lines(hit.path, workspace, redactor) for hit in hits}
    spans = _rank_spans(hits, texts)
    blocks, shown = _format_spans(spans, texts, max_characters)
    if not blocks:
        blocks.append("Nothing matches. Try other words.")
    blocks += [f"[{note}]" for note in results.notes]
    return Excerpts("\n\n".join(blocks), shown, len({path for path, _ in spans}))


def _rank_spans(hits: list[Hit], texts: dict[str, list[str]]) -> list[tuple[str, Span]]:
    """Put the spans of all the files in one order. Drop those that begin past the end of their file."""
    ranked = []
    for file_rank, hit in enumerate(hits):
        for span_rank, span in enumerate(hit.spans):
            if span.first <= len(texts[hit.path]):
                ranked.append((file_rank + _LATER_SPAN_PENALTY * span_rank, hit.path, span))
    return [(path, span) for _, path, span in sorted(ranked)]


def _format_spans(
    spans: list[tuple[str, Span]], texts: dict[str, list[str]], max_characters: int
) -> tuple[list[str], list[str]]:
    """Return the blocks of text, and the paths of the files whose code is in them."""
    blocks: list[str] = []
    shown = []
    other_places = []
    remaining = max_characters * 7 // 8
    # One long excerpt must leave space for others.
    max_for_one = max(max_characters // 3, 1_000)
    for path, span in spans:
        all_lines = texts[path][span.first - 1 : span.last]
        lines = _take_lines(all_lines, min(remaining, max_for_one))
        is_cut = len(lines) < len(all_lines)
        if len(blocks) >= _MAX_EXCERPTS or (is_cut and len(lines) < _MIN_LINES):
            other_places.append(_heading(path, span))
            continue
        heading = _heading(path, span._replace(last=span.first + len(lines) - 1))
        block = heading + "\n" + fenced("\n".join(lines), Path(path).suffix[1:])
        if is_cut:
            block += f"\n[It goes on to line {span.last}.]"
        blocks.append(block)
        remaining -= len(block)
        if path not in shown:
            shown.append(path)
    other_places = _take_lines(other_places, max_characters // 8)
    if other_places:
        blocks.append("\n".join(["Also:", *other_places]))
    return blocks, shown


def _heading(path: str, span: Span) -> str:
    return f"{path}:{span.first}-{span.last} {span.symbol}".rstrip()


def _take_lines(lines: list[str], max_characters: int) -> list[str]:
    """Return the first lines that fit, with very long ones shortened."""
    kept = []
    size = 0
    for line in lines:
        shortened = line if len(line) <= _MAX_LINE_LENGTH else line[:_MAX_LINE_LENGTH] + "…"
        size += len(shortened) + 1
        if size > max_characters:
            break
        kept.append(shortened)
    return kept


async def _read_lines(path: str, workspace: Workspace, redactor: Redactor) -> list[str]:
    with suppress(ToolError):
        snapshot = await workspace.snapshot(path)
        file = snapshot.decode(snapshot.data or b"")
        if file:
            return diff_lines(await asyncio.to_thread(redactor.redact, file.plain, path))
    return []


async def _merge_unsaved(hits: list[Hit], codebase: Codebase, workspace: Workspace, query: str) -> list[Hit]:
    """Search the unsaved buffers as text, since the index knows only the disk.

    A buffer that is not among the hits goes first if it has most of the query's keywords.
    """
    file_filter = FileFilter(codebase.guard, codebase.providers.settings.indexing.ignore)
    weights = dict.fromkeys(text_search.keywords(query), 1.0)
    by_path = {hit.path: hit for hit in hits}
    encodings = await workspace.editor.encodings()
    for path, data in (await workspace.unsaved()).items():
        file = decode_file(path, data, encodings.get(path, ""))
        if not file:
            continue
        name = workspace.guard.relative(path)
        if not file_filter.includes_path(name):
            continue
        weight, span = await asyncio.to_thread(text_search.best_span, file.plain, weights)
        if name not in by_path:
            if weight > len(weights) / 2:
                by_path = {name: Hit(name, 0, [span]), **by_path}
        elif weight:
            by_path[name] = by_path[name]._replace(spans=[span])
        else:
            del by_path[name]
    return list(by_path.values())
