"""Writing an approved edit, as it was proposed or as a person revised it, and saying what landed."""

import asyncio
from dataclasses import replace

from lca_core.environment.files.diffs import merge, shown_lines, unified
from lca_core.environment.files.revision import with_line_endings
from lca_core.environment.files.text import TextFile, decode
from lca_core.environment.files.workspace import Snapshot
from lca_core.guards.secrets import Redactor
from lca_core.protocol.editor import Diff
from lca_core.protocol.errors import StorageError, ToolError
from lca_core.protocol.events import ChangedFile
from lca_core.storage.outputs import OUTPUT_LIMIT
from lca_core.tools.tool import ToolContext, ToolOutcome

_REVISED = " The user revised the edit in review, rejecting or rewriting parts of it. Do not put those back."


async def apply_edit(context: ToolContext, before: Snapshot, data: bytes) -> ToolOutcome:
    name = context.workspace.guard.relative(before.path)
    old, new = await context.workspace.write(before, data)
    diff = await _whole_diff(context.redactor, name, old.text().plain, (decode(new) or TextFile("")).plain)
    signs = [line[:1] for line in diff.split("\n")]
    summary = f"+{signs.count('+')} -{signs.count('-')}"
    change = ChangedFile(path=name, change="created" if old.data is None else "edited")
    told = f"{change['change'].capitalize()} {name} ({summary} lines)."
    if new != data:
        told += " The user changed other lines meanwhile, and those were kept."
    return ToolOutcome(
        told, summary + ", saved with your changes" * old.unsaved, _clipped(diff), "diff", files=(change,)
    )


async def apply_revised_edit(context: ToolContext, before: Snapshot, proposed: str, revision: Diff) -> ToolOutcome:
    """`revision.before` is the file with what the user typed during the review, if they typed anything."""
    file = before.text()
    start = file.plain if revision.before is None else revision.before
    try:
        base = await asyncio.to_thread(with_line_endings, file.text, proposed, start)
        text = await asyncio.to_thread(with_line_endings, base, proposed, revision.after)
        moved = before if revision.before is None else replace(before, disk=file.encode(base), buffer=None)
        outcome = await apply_edit(context, moved, file.encode(text))
    except (ToolError, StorageError) as error:
        # What the user wrote in the review exists nowhere else.
        diff = await redacted_diff(context.redactor, revision.path, start, revision.after)
        told = f"{error}\nThe user had revised the edit to this, which was not written:\n{diff}"
        return ToolOutcome(told, "not written; your version is in this card", f"{error}\n{diff}", "diff", ok=False)
    # So that a later write_file cannot undo the user's part without the model having read it.
    context.workspace.note_seen(before.path, file.encode(proposed))
    if revision.before is not None:
        outcome = replace(outcome, text=outcome.text + " The user also typed elsewhere in the file.")
    old, ours, theirs = map(shown_lines, (file.plain, TextFile(proposed).plain, start))
    if await asyncio.to_thread(lambda: merge(old, ours, theirs)) == shown_lines(revision.after):
        return outcome
    headline = outcome.text + _REVISED
    text = f"{headline} This is all that landed:\n{outcome.detail}"
    return replace(outcome, text=text, headline=headline, summary=outcome.summary + ", revised")


async def redacted_diff(redactor: Redactor, name: str, old: str, new: str) -> str:
    return _clipped(await _whole_diff(redactor, name, old, new))


async def _whole_diff(redactor: Redactor, name: str, old: str, new: str) -> str:
    # The diff is stored, and a few lines of it may not show that they are secret, so each side is redacted whole.
    return await asyncio.to_thread(unified, *(redactor.redact(side, name) for side in (old, new)))


def _clipped(diff: str) -> str:
    return diff if len(diff) <= OUTPUT_LIMIT else diff[:OUTPUT_LIMIT] + "\n[... the rest of the diff is left out ...]"
