"""What a turn really did, how it came out, and the closing card that says so."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto

from lca_core.agent.modes import Mode
from lca_core.protocol.events import ChangedFile, EndReason, RanCommand, ToolStatus, TurnEnded
from lca_core.tools.tool import ToolOutcome

_LOOKING = re.compile(r"\s*(ls|cat|head|tail|grep|rg|find|wc|pwd|git (diff|status|log|show))( [^;&>\n]*)?")


class TurnOutcome(Enum):
    ANSWERED = auto()
    """Without any tool call."""
    COMPLETED = auto()
    PLAN_READY = auto()
    WORKFLOW_SUCCEEDED = auto()
    WORKFLOW_FAILED = auto()
    """The work came to a bad end of its own, such as tests that still fail."""
    PAUSED = auto()
    STOPPED = auto()
    ERROR = auto()
    CUT_OFF = auto()
    UNFOUNDED_CLAIM = auto()
    DENIED = auto()
    COMMAND_FAILED = auto()
    CALL_FAILED = auto()

    @property
    def is_success(self) -> bool:
        return self in (
            TurnOutcome.ANSWERED,
            TurnOutcome.COMPLETED,
            TurnOutcome.PLAN_READY,
            TurnOutcome.WORKFLOW_SUCCEEDED,
        )


_TITLES = {
    TurnOutcome.ANSWERED: "",
    TurnOutcome.COMPLETED: "Task Completed",
    TurnOutcome.PLAN_READY: "Plan Ready",
    TurnOutcome.PAUSED: "Paused",
    TurnOutcome.STOPPED: "Stopped",
    TurnOutcome.ERROR: "Failed",
    TurnOutcome.CUT_OFF: "Ended on a reply that was cut off",
    TurnOutcome.UNFOUNDED_CLAIM: "Ended on a claim that no tool made true",
    TurnOutcome.DENIED: "Ended on a denial",
    TurnOutcome.COMMAND_FAILED: "Ended on a failing command",
    TurnOutcome.CALL_FAILED: "Ended on a failed step",
}


@dataclass(frozen=True, slots=True)
class Conclusion:
    """A workflow's own judgement of its turn."""

    title: str
    ok: bool


def is_only_looking(command: str) -> bool:
    """Tell whether a command merely looks around, which does not make up for an earlier failure."""
    return bool(_LOOKING.fullmatch(command.replace("2>&1", "")))


@dataclass(eq=False, slots=True)
class TurnSummary:
    has_unfounded_claim: bool = False
    """The model's last word claims something that did not happen."""
    is_cut_off: bool = False
    """Its last reply reached the output limit."""
    conclusion: Conclusion | None = None
    _net_changes: dict[str, ChangedFile] = field(default_factory=dict)
    _touched: dict[str, None] = field(default_factory=dict)
    _commands: list[RanCommand] = field(default_factory=list)
    _denied: list[str] = field(default_factory=list)
    _last_call: ToolStatus | None = None
    _last_change: ToolStatus | None = None

    @property
    def files(self) -> list[str]:
        """All that the turn has changed, even if it later changed them back."""
        return list(self._touched)

    @property
    def commands(self) -> list[str]:
        return [ran["command"] for ran in self._commands]

    @property
    def last_change_was_denied(self) -> bool:
        return self._last_change == "denied"

    @property
    def last_command(self) -> RanCommand | None:
        """The last one that did more than look around."""
        return next((ran for ran in reversed(self._commands) if not is_only_looking(ran["command"])), None)

    @property
    def problem_title(self) -> str:
        """What went wrong in work that has finished, in the closing card's words. Empty if nothing did."""
        if self.conclusion:
            return "" if self.conclusion.ok else self.conclusion.title
        problem = self._problem()
        return _TITLES[problem] if problem else ""

    def add_call(self, title: str, status: ToolStatus, outcome: ToolOutcome, only_reads: bool = False) -> None:
        self._last_call = status
        if not only_reads:
            self._last_change = status
        if status == "denied":
            self._denied.append(title)
        if outcome.command:
            self._commands.append(outcome.command)
        for file in outcome.files:
            self._touched[file["path"]] = None
            self._add_change(file)

    def merge(self, other: "TurnSummary", except_files: Collection[str] = ()) -> None:
        """Add what another agent did in this turn."""
        self._commands += other._commands
        self._denied += other._denied
        self._touched |= {path: None for path in other._touched if path not in except_files}
        for file in other._net_changes.values():
            if file["path"] not in except_files:
                self._add_change(file.copy())

    def outcome(self, reason: EndReason, mode: Mode) -> TurnOutcome:
        if reason == "stopped":
            return TurnOutcome.STOPPED
        if self.conclusion:
            return TurnOutcome.WORKFLOW_SUCCEEDED if self.conclusion.ok else TurnOutcome.WORKFLOW_FAILED
        if reason == "paused":
            return TurnOutcome.PAUSED
        if reason == "failed":
            return TurnOutcome.ERROR
        problem = self._problem()
        if problem:
            return problem
        if self._last_call is None:
            return TurnOutcome.ANSWERED
        return TurnOutcome.PLAN_READY if mode.leads_to else TurnOutcome.COMPLETED

    def closing_event(self, reason: EndReason, mode: Mode) -> TurnEnded:
        outcome = self.outcome(reason, mode)
        return TurnEnded(
            reason,
            title=self.conclusion.title if self.conclusion and outcome not in _TITLES else _TITLES[outcome],
            ok=outcome.is_success,
            files=list(self._net_changes.values()),
            commands=self._commands,
            denied=self._denied,
            offer=mode.leads_to if reason == "finished" else "",
        )

    def _problem(self) -> TurnOutcome | None:
        if self.is_cut_off:
            return TurnOutcome.CUT_OFF
        if self.has_unfounded_claim:
            return TurnOutcome.UNFOUNDED_CLAIM
        if "denied" in (self._last_change, self._last_call):
            return TurnOutcome.DENIED
        if any(ran and ran["status"] != 0 for ran in (*self._commands[-1:], self.last_command)):
            return TurnOutcome.COMMAND_FAILED
        if "failed" in (self._last_change, self._last_call):
            return TurnOutcome.CALL_FAILED
        return None

    def _add_change(self, file: ChangedFile) -> None:
        earlier = self._net_changes.get(file["path"])
        if not earlier or earlier["change"] == "edited":
            self._net_changes[file["path"]] = file
        elif earlier["change"] == "deleted":
            earlier["change"] = "edited"
        elif file["change"] == "deleted":
            del self._net_changes[file["path"]]
