"""What a turn really did, and the closing card that says so."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from lca_core.agent.modes import Mode
from lca_core.protocol.events import ChangedFile, EndReason, RanCommand, ToolStatus, TurnEnded
from lca_core.tools.tool import ToolOutcome

_INTERRUPTED: dict[EndReason, str] = {"paused": "Paused", "stopped": "Stopped", "failed": "Failed"}
CUT_OFF = "Ended on a reply that was cut off"
# Looking around after a failure does not mend it.
_LOOKING = re.compile(r"\s*(ls|cat|head|tail|grep|rg|find|wc|pwd|git (diff|status|log|show))( [^;&>\n]*)?")


def cut_short(ended: TurnEnded) -> bool:
    """By an error, as against work that came to a bad end of its own, such as tests that stay red."""
    return ended.reason == "failed" and ended.title == _INTERRUPTED["failed"]


def is_only_looking(command: str) -> bool:
    return bool(_LOOKING.fullmatch(command.replace("2>&1", "")))


@dataclass(eq=False, slots=True)
class Ledger:
    _worked: bool = False
    _files: dict[str, ChangedFile] = field(default_factory=dict)
    _commands: list[RanCommand] = field(default_factory=list)
    _denied: list[str] = field(default_factory=list)
    _last_change: ToolStatus = "ok"
    _last_call: ToolStatus = "ok"
    _touched: dict[str, None] = field(default_factory=dict)
    doubted: bool = False
    """The model's last word claims something that did not happen."""
    cut_off: bool = False
    """Its last reply reached the output limit."""
    verdict: tuple[str, bool] | None = None
    """A workflow's own closing title, and whether all went well."""

    @property
    def files(self) -> list[str]:
        """All that the turn has changed, even if it later changed them back."""
        return list(self._touched)

    @property
    def commands(self) -> list[str]:
        return [ran["command"] for ran in self._commands]

    @property
    def refused(self) -> bool:
        """The last change was denied."""
        return self._last_change == "denied"

    @property
    def last_run(self) -> RanCommand | None:
        """The last command that did more than look around."""
        return next((ran for ran in reversed(self._commands) if not is_only_looking(ran["command"])), None)

    def absorb(self, other: "Ledger", but: Collection[str] = ()) -> None:
        """What another agent did in this turn, but for its changes to those files."""
        self._commands += other._commands
        self._denied += other._denied
        self._touched |= {path: None for path in other._touched if path not in but}
        for file in other._files.values():
            if file["path"] not in but:
                self._add_file(file.copy())

    def add(self, title: str, changes: bool, status: ToolStatus, outcome: ToolOutcome) -> None:
        self._worked = True
        self._last_call = status
        if changes:
            self._last_change = status
        if status == "denied":
            self._denied.append(title)
        if outcome.command:
            self._commands.append(outcome.command)
        for file in outcome.files:
            self._touched[file["path"]] = None
            self._add_file(file)

    def close(self, reason: EndReason, mode: Mode) -> TurnEnded:
        offer = mode.leads_to if reason == "finished" else ""
        trouble = _INTERRUPTED.get(reason) or self.trouble
        title = trouble or ("" if not self._worked else "Plan Ready" if offer else "Task Completed")
        title, ok = self.verdict if self.verdict and reason != "stopped" else (title, not trouble)
        return TurnEnded(reason, title, ok, list(self._files.values()), self._commands, self._denied, offer)

    @property
    def trouble(self) -> str:
        """Empty if the work has ended well."""
        if self.verdict:
            return "" if self.verdict[1] else self.verdict[0]
        if self.cut_off:
            return CUT_OFF
        if self.doubted:
            return "Ended on a claim that no tool made true"
        if "denied" in (self._last_change, self._last_call):
            return "Ended on a denial"
        if any(ran and ran["status"] != 0 for ran in (*self._commands[-1:], self.last_run)):
            return "Ended on a failing command"
        return "Ended on a failed step" if "failed" in (self._last_change, self._last_call) else ""

    def _add_file(self, file: ChangedFile) -> None:
        earlier = self._files.get(file["path"])
        if not earlier or earlier["change"] == "edited":
            self._files[file["path"]] = file
        elif earlier["change"] == "deleted":
            earlier["change"] = "edited"
        elif file["change"] == "deleted":
            del self._files[file["path"]]
