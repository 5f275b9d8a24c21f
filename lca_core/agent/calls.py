"""A tool call on its way through the executor, and the edits of one reply that share a decision."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.editor import Approver, Decision
from lca_core.protocol.errors import ToolError
from lca_core.protocol.events import ToolStatus
from lca_core.protocol.messages import ToolCall
from lca_core.tools.tool import Action, Effect, Tool, ToolOutcome

_STOPPED = ToolOutcome("The user stopped the turn before this call ran.", "stopped", "")
_JOINED = "This edit was reviewed as one with your earlier edit of the same file, whose result covers both: "


class PauseReason(Enum):
    """Why a turn waits for the user before the model has finished."""

    REPETITION = "the model kept repeating the same calls"
    HOOK = "a hook has stopped it"


@dataclass(eq=False, slots=True)
class CallState:
    """Until the call is finished, `status` and `outcome` are what to record if the turn is stopped."""

    call: ToolCall
    title: str
    tool: Tool[Any] | None = None
    """None if no tool has the call's name."""
    action: Action | None = None
    """Once the call is prepared, if there is something left to do."""
    decision: asyncio.Task[Decision] | None = None
    approved_by: Approver | None = None
    joined: list["CallState"] = field(default_factory=list)
    """Later edits of the same file. They are shown, decided and written with this one."""
    failed_edits: int = 0
    """How many more edits of that file the reply has, which cannot be made."""
    remarks: list[str] = field(default_factory=list)
    """For the model, after the result."""
    is_allowed_by_hook: bool = False
    hook_question: str = ""
    """Why a hook wants a person to approve it."""
    pause: PauseReason | None = None
    """Why the turn must pause after it."""
    status: ToolStatus = "cancelled"
    outcome: ToolOutcome = _STOPPED

    @property
    def is_finished(self) -> bool:
        return self.outcome is not _STOPPED

    @property
    def review_title(self) -> str:
        edits = len(self.joined) + 1
        if self.failed_edits:
            return f"{self.title} ({edits} of {edits + self.failed_edits} edits)"
        return f"{self.title} ({edits} edits)" if self.joined else self.title

    @property
    def result_text(self) -> str:
        """All that the model reads."""
        return "\n".join([self.outcome.text, *(f"[{remark}]" for remark in self.remarks if remark)])

    @property
    def path(self) -> str:
        """As the model has written it. Empty for a call without one."""
        return str(self.call.arguments.get("path") or "")

    @property
    def denial_reason(self) -> str:
        """Why the call was denied. Empty if it was not, or if no reason was given."""
        if self.status != "denied" or not self.decision:
            return ""
        return self.decision.result().reason

    @property
    def effect(self) -> Effect | None:
        return self.tool.effect if self.tool else None

    @property
    def only_reads(self) -> bool:
        return self.effect == "read"

    @property
    def has_exited_well(self) -> bool:
        """Whether it is a command that exited with 0, whatever became of its changes."""
        return self.outcome.command is not None and self.outcome.command["status"] == 0

    def finish(self, outcome: ToolOutcome, status: ToolStatus | None = None) -> None:
        self.outcome = outcome
        self.status = status or _status_of(outcome)
        for other in self.joined:
            headline = outcome.headline or outcome.text.partition("\n")[0]
            other.finish(ToolOutcome(_JOINED + headline, "with the edit above", "", files=outcome.files), self.status)

    def withdraw_question(self) -> None:
        if self.decision:
            self.decision.cancel()


def _status_of(outcome: ToolOutcome) -> ToolStatus:
    if outcome.is_denied:
        return "denied"
    return "ok" if outcome.ok else "failed"


def join_edits_by_file(calls: list[CallState], guard: PathGuard) -> None:
    """Hand each file's edits to the first of them, whose review also tells of those that have failed.

    Each was prepared on top of those before, so the last holds them all. Only that text is ever written, since the
    ones in between are never shown.
    """
    first_edits: dict[str, CallState] = {}
    for state in calls:
        if not state.action or not state.action.diff:
            continue
        first = first_edits.setdefault(state.action.diff.path, state)
        if first is not state and first.action:
            first.action = replace(
                state.action,
                danger=_join_dangers(first.action.danger, state.action.danger),
                is_allowed_by_hook=first.action.is_allowed_by_hook and state.action.is_allowed_by_hook,
            )
            first.joined.append(state)
            state.action = None
    for state in calls:
        if first_edits and state.status == "failed":
            _note_failed_edit(first_edits.get(_edited_name(state.path, guard)), state)


def _edited_name(path: str, guard: PathGuard) -> str:
    with suppress(ToolError):
        return guard.relative(guard.resolve(path))
    return ""


def _note_failed_edit(first: CallState | None, failed: CallState) -> None:
    if not first or not first.action:
        return
    first.failed_edits += 1
    note = f"Another edit of this file will fail, and is not in this diff. {failed.outcome.summary}."
    first.action = replace(first.action, notes=tuple(dict.fromkeys((*first.action.notes, note))))


def _join_dangers(earlier: str, later: str) -> str:
    return later if earlier in later else f"{earlier} {later}".strip()
