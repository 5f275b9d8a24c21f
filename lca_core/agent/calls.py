"""A tool call on its way, and the edits of one step that share a decision."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from lca_core.protocol.editor import Decision
from lca_core.protocol.events import ToolStatus
from lca_core.protocol.messages import ToolCall
from lca_core.tools.tool import Action, Tool, ToolOutcome

_STOPPED = ToolOutcome("The user stopped the turn before this call ran.", "stopped", "")


@dataclass(eq=False, slots=True)
class Call:
    """Until it is settled, it holds what to record if the turn is stopped."""

    call: ToolCall
    title: str
    changes: bool = True
    status: ToolStatus = "cancelled"
    outcome: ToolOutcome = _STOPPED
    ready: tuple[Tool[Any], Action] | None = None
    """Once it is prepared, if there is something left to do."""
    decision: asyncio.Task[Decision] | None = None
    joined: list["Call"] = field(default_factory=list)
    """Later edits of the same file. They are shown, decided and written with this one."""

    @property
    def settled(self) -> bool:
        return self.outcome is not _STOPPED

    def settle(self, outcome: ToolOutcome, status: ToolStatus | None = None) -> None:
        self.outcome, self.status = outcome, status or ("ok" if outcome.ok else "failed")
        for other in self.joined:
            told = "This edit was reviewed as one with your earlier edit of the same file, whose result covers both: "
            first = outcome.headline or outcome.text.partition("\n")[0]
            other.settle(ToolOutcome(told + first, "with the edit above", "", files=outcome.files), self.status)


def join_by_file(calls: list[Call]) -> None:
    """Hand each file's edits to the first of them.

    Each was prepared on top of those before, so the last holds them all. Only that text is ever written, since the
    ones in between are never shown.
    """
    firsts: dict[str, Call] = {}
    for state in calls:
        if not state.ready or not (diff := state.ready[1].diff):
            continue
        first = firsts.setdefault(diff.path, state)
        if first is not state and first.ready:
            (tool, earlier), action = first.ready, state.ready[1]
            first.ready, state.ready = (tool, replace(action, danger=action.danger or earlier.danger)), None
            first.joined.append(state)
