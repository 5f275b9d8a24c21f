"""One review of all the staged edits, which are then applied whole or not at all."""

import asyncio

from lca_core.agent.approvals import Cover
from lca_core.agent.ledger import Ledger
from lca_core.agent.loop import Agent
from lca_core.environment.checkpoints.history import CheckpointHistory
from lca_core.environment.checkpoints.recorder import Edit
from lca_core.environment.files.diffs import unified
from lca_core.environment.files.revision import with_line_endings
from lca_core.environment.files.text import TextFile, decode
from lca_core.protocol.editor import Approval, Decision, Diff
from lca_core.protocol.errors import LcaError
from lca_core.protocol.events import ChangedFile, ToolEnded, ToolStarted, ToolStatus
from lca_core.protocol.text import counted
from lca_core.tools.apply import redacted_diff
from lca_core.tools.edit import danger_of
from lca_core.tools.tool import ToolOutcome
from lca_core.workflows.composer.stage import Stage
from lca_core.workflows.relay import end_card, start_card

_WHOLE = "Composer: denying one file denies them all."


async def apply_or_not(agent: Agent, ledger: Ledger, stage: Stage, warning: str) -> str:
    """Gives why nothing was applied, if that is so."""
    edits, workspace = stage.edits, stage.real
    cards = [start_card(agent, "composer", _title(edit), edit.name) for edit in edits]
    status: ToolStatus = "cancelled"
    why = ""
    try:
        decisions = await _decide(agent, edits, cards, warning)
        if refusal := next((decision for decision in decisions if not decision.approved), None):
            status, why = "denied", f"The edits were denied: {refusal.reason}".removesuffix(": ") + "."
        else:
            edits = [_revised(edit, decision.revision) for edit, decision in zip(edits, decisions, strict=True)]
            agent.executor.toolbox().mode.check_acts()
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
        status, why = "failed", error.message
    finally:
        for edit, card in zip(edits, cards, strict=True):
            await _close(agent, ledger, edit, card, status)
    names = ", ".join(edit.name for edit in edits)
    agent.conversation.add_note(f"The team's edits of {names} were {'not ' * bool(why)}applied. {why}".strip())
    return why


async def _decide(agent: Agent, edits: list[Edit], cards: list[ToolStarted], warning: str) -> list[Decision]:
    """A decision for each file, or as many as came up to the first denial."""
    executor, notes = agent.executor, tuple(filter(None, (warning,)))
    approvals = []
    for edit, card in zip(edits, cards, strict=True):
        diff = Diff(edit.name, None if edit.before is None else _text(edit.before).plain, _text(edit.after).plain)
        danger = danger_of(executor.workspace, [executor.workspace.root / edit.name])
        own = (*notes, *["It deletes the file."] * (edit.after is None), *[_WHOLE] * (len(edits) > 1))
        approvals.append(
            Approval(card.id, "delete" if edit.after is None else "write", card.title, "", diff, own, danger)
        )
    if not executor.approvals.editor.reviews_together and len(edits) > 1:
        parts = (f"{a.title}\n{unified(a.diff.before or '', a.diff.after)}" for a in approvals if a.diff)
        danger = " ".join(filter(None, (approval.danger for approval in approvals)))
        title = f"Apply the edits of {counted(len(edits), 'file')}"
        whole = Approval(cards[0].id, "write", title, "\n\n".join(parts), None, (*notes, f"{title}, or none."), danger)
        return [await _ask(agent, whole)] * len(edits)
    asked = [asyncio.create_task(_ask(agent, approval)) for approval in approvals]
    try:
        for answer in asyncio.as_completed(asked):
            if not (decision := await answer).approved:
                return [decision]
        return [task.result() for task in asked]
    finally:
        for task in asked:
            task.cancel()


async def _ask(agent: Agent, approval: Approval) -> Decision:
    return await agent.executor.approvals.decide(approval, Cover(), agent.executor.toolbox(), ())


def _revised(edit: Edit, revision: Diff | None) -> Edit:
    if not revision or (edit.after is None and not revision.after.strip()):
        return edit
    file, proposed = _text(edit.before), _text(edit.after).text
    base = file.text if revision.before is None else with_line_endings(file.text, proposed, revision.before)
    before = edit.before if revision.before is None else file.encode(base)
    return Edit(edit.name, before, file.encode(with_line_endings(base, proposed, revision.after)))


async def _close(agent: Agent, ledger: Ledger, edit: Edit, card: ToolStarted, status: ToolStatus) -> None:
    conversation = agent.conversation
    diff = await redacted_diff(conversation.redactor, edit.name, _text(edit.before).plain, _text(edit.after).plain)
    summary = "applied" if status == "ok" else "not applied"
    changed = ChangedFile(
        path=edit.name, change="created" if edit.before is None else "deleted" if edit.after is None else "edited"
    )
    ledger.add(card.title, True, status, ToolOutcome("", files=(changed,) * (status == "ok")))
    end_card(agent, card, ToolEnded(card.id, card.name, card.title, status, summary, diff, "diff"))
    conversation.audit("tool_result", call=card.id, status=status, summary=summary, files=[edit.name])


def _title(edit: Edit) -> str:
    return f"{'Create' if edit.before is None else 'Delete' if edit.after is None else 'Edit'} {edit.name}"


def _text(data: bytes | None) -> TextFile:
    return decode(data or b"") or TextFile("(a binary file)\n")
