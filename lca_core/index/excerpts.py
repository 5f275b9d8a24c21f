"""A search as a model reads it: the best pieces of code, as the user now has them, and then where else to look."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.files.diffs import shown_lines
from lca_core.environment.files.text import decode
from lca_core.environment.files.walk import any_glob
from lca_core.environment.files.workspace import Workspace
from lca_core.guards.secrets import Redactor
from lca_core.index import scan
from lca_core.index.codebase import Codebase
from lca_core.index.protocol import Hit, Span
from lca_core.index.selection import Selection
from lca_core.llm.routing import PrivacyRules
from lca_core.protocol.errors import ToolError
from lca_core.protocol.text import fenced

_MOST_FILES, _MOST_SHOWN = 10, 8
_WIDEST_LINE = 400
_LEAST_LINES = 5
_LATER_SPAN = 2.5
"""A file's next span ranks with the best span of the file so many places below."""


@dataclass(frozen=True, slots=True)
class Excerpts:
    text: str
    shown: list[str]
    """The files whose code is in it."""
    files: int


async def find(
    codebase: Codebase, workspace: Workspace, redactor: Redactor, query: str, room: int, discretion: PrivacyRules
) -> Excerpts:
    """Within about `room` characters. Raises SettingsError."""
    results = await codebase.search(query, _MOST_FILES, held=discretion.held)
    is_withheld = any_glob(discretion.withheld)
    hits = [hit for hit in await _with_unsaved(results.hits, codebase, workspace, query) if not is_withheld(hit.path)]
    texts = {hit.path: await _lines(hit.path, workspace, redactor) for hit in hits}
    ranked = sorted(
        (rank + _LATER_SPAN * later, hit.path, span)
        for rank, hit in enumerate(hits)
        for later, span in enumerate(hit.spans)
        if span.first <= len(texts[hit.path])
    )
    blocks, shown, others, left = list[str](), list[str](), list[str](), room * 7 // 8
    for _, path, span in ranked:
        # No one piece takes the room of all the others.
        lines = _fitting(texts[path][span.first - 1 : span.last], min(left, max(room // 3, 1_000)))
        whole = len(lines) > min(span.last, len(texts[path])) - span.first
        if len(blocks) < _MOST_SHOWN and (whole or len(lines) >= _LEAST_LINES):
            more = "" if whole else f"\n[It goes on to line {span.last}.]"
            heading = _heading(path, span._replace(last=span.first + len(lines) - 1))
            blocks.append(f"{heading}\n{fenced(chr(10).join(lines), Path(path).suffix[1:])}{more}")
            shown.append(path)
            left -= len(blocks[-1])
        else:
            others.append(_heading(path, span))
    if others := _fitting(others, room // 8):
        blocks.append("\n".join(["Also:", *others]))
    blocks = (blocks or ["Nothing matches. Try other words."]) + [f"[{note}]" for note in results.notes]
    return Excerpts("\n\n".join(blocks), list(dict.fromkeys(shown)), len({path for _, path, _ in ranked}))


def _heading(path: str, span: Span) -> str:
    return f"{path}:{span.first}-{span.last} {span.symbol}".rstrip()


def _fitting(lines: list[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        kept.append(line if len(line) <= _WIDEST_LINE else line[:_WIDEST_LINE] + "…")
        if (room := room - len(kept[-1]) - 1) < 0:
            return kept[:-1]
    return kept


async def _lines(path: str, workspace: Workspace, redactor: Redactor) -> list[str]:
    with suppress(ToolError):
        if file := decode((await workspace.snapshot(path)).data or b""):
            return shown_lines(await asyncio.to_thread(redactor.redact, file.plain, path))
    return []


async def _with_unsaved(hits: list[Hit], codebase: Codebase, workspace: Workspace, query: str) -> list[Hit]:
    """The index knows only the disk. A buffer with changes is searched as text, and leads if it has every word."""
    selection = Selection(codebase.guard, codebase.providers.settings.indexing.ignore)
    weights = dict.fromkeys(scan.needles(query), 1.0)
    for path, data in (await workspace.unsaved()).items():
        if (file := decode(data)) and selection.admits(name := workspace.guard.relative(path)):
            weight, span = await asyncio.to_thread(scan.best_span, file.plain, weights)
            if name in (hit.path for hit in hits):
                hits = [
                    hit._replace(spans=[span]) if hit.path == name else hit
                    for hit in hits
                    if weight or hit.path != name
                ]
            elif weight > len(weights) / 2:
                hits = [Hit(name, 0, [span]), *hits]
    return hits
