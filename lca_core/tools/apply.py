"""Writing an approved edit, as it was proposed or as a person revised it, and reporting what was written."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import ParamSpec

from lca_core.environment.files.diffs import diff_lines, merge, unified
from lca_core.environment.files.revision import with_line_endings
from lca_core.environment.files.text import TextFile
from lca_core.environment.files.workspace import FileSnapshot
from lca_core.guards.secrets import Redactor
from lca_core.protocol.editor import Diff
from lca_core.protocol.errors import StorageError, ToolError
from lca_core.protocol.events import ChangedFile
from lca_core.storage.outputs import OUTPUT_LIMIT
from lca_core.tools.tool import ToolContext, ToolOutcome

P = ParamSpec("P")

REVISED_NOTE = " The user revised the edit in review, rejecting or rewriting parts of it. Do not put those back."


async def apply_edit(context: ToolContext, before: FileSnapshot, data: bytes) -> ToolOutcome:
    """Write `data` in place of `before`, and keep what the user has changed in the file since then."""
    name = context.workspace.guard.relative(before.path)
    old, written = await context.workspace.write(before, data)
    new_file = old.decode(written) or TextFile("")
    diff = await full_redacted_diff(context.redactor, name, old.text().plain, new_file.plain)
    summary = count_changes(diff)
    changed_file = ChangedFile(path=name, change="created" if old.data is None else "edited")
    text = f"{changed_file['change'].capitalize()} {name} ({summary} lines)."
    if written != data:
        text += " The user changed other lines meanwhile, and those were kept."
    if context.workspace.is_staged:
        summary += ", staged"
    elif old.unsaved:
        summary += ", saved with your changes"
    return ToolOutcome(text, summary, detail=truncate_diff(diff), language="diff", files=(changed_file,))


async def apply_revised_edit(context: ToolContext, before: FileSnapshot, proposed: str, revision: Diff) -> ToolOutcome:
    """Write the text that the user approved in place of the `proposed` one, and tell the model how they differ.

    `revision.before` is the file with what the user typed during the review, or None if they typed nothing.
    """
    file = before.text()
    reviewed_base = file.plain if revision.before is None else revision.before
    try:
        base_text = await asyncio.to_thread(with_line_endings, file.text, proposed, reviewed_base)
        new_text = await asyncio.to_thread(with_line_endings, base_text, proposed, revision.after)
        base = before
        if revision.before is not None:
            saved_buffer = replace(before.buffer, unsaved=None) if before.buffer else None
            base = replace(before, disk=file.encode(base_text), buffer=saved_buffer)
        outcome = await apply_edit(context, base, file.encode(new_text))
    except (ToolError, StorageError) as error:
        # What the user wrote in the review exists nowhere else.
        diff = await redacted_diff(context.redactor, revision.path, reviewed_base, revision.after)
        return ToolOutcome(
            text=f"{error}\nThe user had revised the edit to this, which was not written:\n{diff}",
            summary="not written; your version is in this card",
            detail=f"{error}\n{diff}",
            language="diff",
            ok=False,
        )
    # So that a later write_file cannot undo the user's part without the model having read it.
    context.workspace.mark_seen(before.path, file.encode(proposed))
    if revision.before is not None:
        outcome = replace(outcome, text=outcome.text + " The user also typed elsewhere in the file.")
    unrevised_lines = await asyncio.to_thread(
        merge, diff_lines(file.plain), diff_lines(TextFile(proposed).plain), diff_lines(reviewed_base)
    )
    if unrevised_lines == diff_lines(revision.after):
        return outcome
    headline = outcome.text + REVISED_NOTE
    text = f"{headline} This is all that landed:\n{outcome.detail}"
    return replace(outcome, text=text, headline=headline, summary=outcome.summary + ", revised")


def with_remark(run: Callable[P, Awaitable[ToolOutcome]], remark: str) -> Callable[P, Awaitable[ToolOutcome]]:
    """Add a remark to the result of an action, if that succeeds."""

    async def run_and_remark(*arguments: P.args, **named: P.kwargs) -> ToolOutcome:
        outcome = await run(*arguments, **named)
        return replace(outcome, text=f"{outcome.text}\n[{remark}]") if outcome.ok else outcome

    return run_and_remark if remark else run


async def redacted_diff(redactor: Redactor, name: str, old: str, new: str) -> str:
    """Return a unified diff without secrets, cut to the limit for a tool's output."""
    return truncate_diff(await full_redacted_diff(redactor, name, old, new))


async def full_redacted_diff(redactor: Redactor, name: str, old: str, new: str) -> str:
    # The diff is stored, and a few lines of it may not show that they are secret, so each side is redacted whole.
    return await asyncio.to_thread(lambda: unified(redactor.redact(old, name), redactor.redact(new, name)))


def count_changes(diff: str) -> str:
    signs = [line[:1] for line in diff.split("\n")]
    return f"+{signs.count('+')} -{signs.count('-')}"


def truncate_diff(diff: str) -> str:
    if len(diff) <= OUTPUT_LIMIT:
        return diff
    return diff[:OUTPUT_LIMIT] + "\n[... the rest of the diff is left out ...]"
