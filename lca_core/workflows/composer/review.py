"""One review of all the staged edits, which are then applied whole or not at all."""

import asyncio
from typing import Literal

from lca_core.agent.runtime import Runtime
from lca_core.agent.turn_summary import TurnSummary
from lca_core.environment.checkpoints.history import CheckpointHistory
from lca_core.environment.checkpoints.recorder import FileEdit
from lca_core.environment.files.diffs import unified
from lca_core.environment.files.revision import with_line_endings
from lca_core.environment.files.text import TextFile, decode
from lca_core.protocol.editor import Approval, Decision, Diff
from lca_core.protocol.errors import LcaError
from lca_core.protocol.events import ChangedFile, ToolEnded, ToolStarted, ToolStatus
from lca_core.protocol.text import counted
from lca_core.tools.apply import redacted_diff
from lca_core.tools.proposals import protected_path_warning
from lca_core.tools.tool import ToolOutcome
from lca_core.workflows.composer.stage import Stage

_VERBS = {"created": "Create", "deleted": "Delete", "edited": "Edit"}


async def review_and_apply(runtime: Runtime, summary: TurnSummary, stage: Stage, warning: str) -> str:
    """Return why nothing was applied, or "" if all was."""
    conversation = runtime.conversation
    edits = stage.edits
    workspace = stage.workspace
    cards = [conversation.start_card("composer", f"{_VERBS[_change(edit)]} {edit.name}", edit.name) for edit in edits]
    status: ToolStatus = "cancelled"
    problem = ""
    try:
        decisions = await _decide(runtime, edits, cards, warning)
        denial = next((decision for decision in decisions if not decision.approved), None)
        if denial:
            status = "denied"
            problem = f"The edits were denied: {denial.reason}." if denial.reason else "The edits were denied."
        else:
            edits = [_revise(edit, decision.revision) for edit, decision in zip(edits, decisions, strict=True)]
            runtime.mode.check_can_write()
            history = CheckpointHistory(workspace.guard, workspace.editor, workspace.recorder.store)
            applying = asyncio.ensure_future(history.add(edits, workspace.recorder))
            try:
                await asyncio.shield(applying)
            finally:
                await asyncio.wait([applying])  # A stop must not come between the files and their buffers.
                if not applying.exception():
                    status = "ok"
                    stage.clear()
    except LcaError as error:
        status = "failed"
        problem = error.message
    finally:
        for edit, card in zip(edits, cards, strict=True):
            await _end_card(runtime, summary, edit, card, status)
    names = ", ".join(edit.name for edit in edits)
    result = f"not applied. {problem}" if problem else "applied."
    conversation.add_note(f"The team's edits of {names} were {result}".strip())
    return problem


async def _decide(runtime: Runtime, edits: list[FileEdit], cards: list[ToolStarted], warning: str) -> list[Decision]:
    """Return a decision for each file, or only the first denial."""
    warnings = (warning,) if warning else ()
    approvals = []
    for edit, card in zip(edits, cards, strict=True):
        notes = list(warnings)
        if edit.after is None:
            notes.append("It deletes the file.")
        if len(edits) > 1:
            notes.append("Composer: denying one file denies them all.")
        approvals.append(_approval(runtime, edit, card, tuple(notes)))
    if len(edits) > 1 and not runtime.approvals.prompter.reviews_together:
        decision = await runtime.approvals.decide(_join(approvals, warnings), runtime.toolset)
        return [decision] * len(edits)
    questions = [asyncio.create_task(runtime.approvals.decide(approval, runtime.toolset)) for approval in approvals]
    try:
        for answered in asyncio.as_completed(questions):
            decision = await answered
            if not decision.approved:
                return [decision]
        return [question.result() for question in questions]
    finally:
        for question in questions:
            question.cancel()


def _approval(runtime: Runtime, edit: FileEdit, card: ToolStarted, notes: tuple[str, ...]) -> Approval:
    before = None if edit.before is None else _text(edit.before).plain
    diff = Diff(edit.name, before, _text(edit.after).plain)
    danger = protected_path_warning(runtime.workspace, [runtime.workspace.root / edit.name])
    return Approval(card.id, "delete" if edit.after is None else "write", card.title, "", diff, notes, danger)


def _join(approvals: list[Approval], warnings: tuple[str, ...]) -> Approval:
    """Make one approval of several, for a front end that shows one at a time."""
    diffs = [f"{each.title}\n{unified(each.diff.before or '', each.diff.after)}" for each in approvals if each.diff]
    danger = " ".join(approval.danger for approval in approvals if approval.danger)
    title = f"Apply the edits of {counted(len(approvals), 'file')}"
    notes = (*warnings, f"{title}, or none.")
    return Approval(approvals[0].id, "write", title, "\n\n".join(diffs), None, notes, danger, detail_is_diff=True)


def _revise(edit: FileEdit, revision: Diff | None) -> FileEdit:
    if not revision or (edit.after is None and not revision.after.strip()):
        return edit
    file = _text(edit.before)
    proposed = _text(edit.after).text
    base = file.text if revision.before is None else with_line_endings(file.text, proposed, revision.before)
    before = edit.before if revision.before is None else file.encode(base)
    return FileEdit(edit.name, before, file.encode(with_line_endings(base, proposed, revision.after)))


async def _end_card(
    runtime: Runtime, summary: TurnSummary, edit: FileEdit, card: ToolStarted, status: ToolStatus
) -> None:
    conversation = runtime.conversation
    diff = await redacted_diff(conversation.redactor, edit.name, _text(edit.before).plain, _text(edit.after).plain)
    result = "applied" if status == "ok" else "not applied"
    files = (ChangedFile(path=edit.name, change=_change(edit)),) if status == "ok" else ()
    summary.add_call(card.title, status, ToolOutcome("", files=files))
    conversation.end_card(card, ToolEnded(card.id, card.name, card.title, status, result, diff, "diff"))
    conversation.audit("tool_result", call=card.id, status=status, summary=result, files=[edit.name])


def _change(edit: FileEdit) -> Literal["created", "deleted", "edited"]:
    if edit.before is None:
        return "created"
    return "deleted" if edit.after is None else "edited"


def _text(data: bytes | None) -> TextFile:
    return decode(data or b"") or TextFile("(a binary file)\n")
