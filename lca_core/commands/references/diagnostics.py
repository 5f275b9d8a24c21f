"""@Diagnostics."""

from collections import Counter
from contextlib import suppress
from typing import get_args

from lca_core.commands.references import sources
from lca_core.commands.references.asking import answered
from lca_core.commands.references.kind import Found, Kind
from lca_core.commands.references.scope import Scope
from lca_core.protocol.editor import Severity
from lca_core.protocol.errors import LcaError, ToolError, UsageError
from lca_core.protocol.text import counted

_MOST = 500
_LINE_WIDTH = 200


async def _diagnostics(argument: str, scope: Scope) -> Found:
    guard = scope.workspace.guard
    if not (top := guard.resolve(argument or ".")).exists():
        raise UsageError(f"{argument} does not exist.", "Paths are relative to the project's root.")
    if (reported := await answered(scope.workspace.editor.diagnostics())) is None:
        raise UsageError(
            "Diagnostics come from an editor's language servers, and none is running.",
            "Open the file in an editor that has one, or have the agent run the linter.",
        )
    names = {}
    for path in {each.path for each in reported}:
        with suppress(ToolError):
            if (real := guard.resolve(path)).is_relative_to(top):
                names[path] = guard.relative(real)
    found = [each for each in reported if each.path in names]
    found.sort(key=lambda d: (d.path != scope.focus.path, get_args(Severity).index(d.severity), d.path, d.line))
    lines: dict[str, list[str]] = {path: [] for path in {each.path for each in found[:_MOST]}}
    for path in lines:
        with suppress(LcaError):
            lines[path] = (await sources.read(path, scope)).lines
    text = []
    for each in found[:_MOST]:
        origin = f" [{each.source}]" * bool(each.source)
        text.append(f"{names[each.path]}:{each.line}: {each.severity}: {each.message}{origin}")
        text += [f"    {line.strip()[:_LINE_WIDTH]}" for line in lines[each.path][each.line - 1 : each.line]]
    summary = ", ".join(counted(count, name) for name, count in Counter(each.severity for each in found).items())
    if len(found) > _MOST:
        text.append(f"[Cut to the first {_MOST} of {len(found):,}.]")
        summary += f", cut to {_MOST}"
    title = f"Diagnostics of {argument}" if argument else "Diagnostics"
    return Found(title, "\n".join(text) or "The editor reports none.", summary or "none")


DIAGNOSTICS = Kind("Diagnostics", "[path]", "The editor's errors and warnings", _diagnostics, "files")
