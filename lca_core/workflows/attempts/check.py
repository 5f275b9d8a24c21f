"""Running the check on a private view. Only its exit status counts, and what it writes is thrown away."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from lca_core.agent.calls import CallState
from lca_core.agent.executor import USER_COMMAND_SECONDS, call_tool
from lca_core.agent.runtime import Runtime
from lca_core.agent.subagents import SubagentSpec, Supervisor, spawn_subagent
from lca_core.agent.toolset import Restriction
from lca_core.agent.turn_summary import TurnSummary
from lca_core.environment.layers.staging import PrivateWorkspace
from lca_core.environment.private_view import PrivateView
from lca_core.protocol.errors import LcaError
from lca_core.protocol.messages import UserMessage
from lca_core.protocol.text import format_paths
from lca_core.storage.journal import Journal
from lca_core.storage.records import SessionHeader
from lca_core.workflows.attempts.original_tests import find_changed_tests

_MISSING_PROGRAM = re.compile(r"(\S+): (?:command )?not found|No module named (\S+)")
_MAX_FIRST_LINE_LENGTH = 2_000
_FAILURE_COUNT = re.compile(
    r"\b(\d{1,6}) (?:failed|failing|failures?|errors?)\b|\b(?:failures|errors)[=:] ?(\d{1,6})|^\W+fail (\d{1,6})$",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class CheckResult:
    command: str
    status: int | None
    """None if it timed out."""
    failures: int | None
    """How many tests failed, if its output says."""
    missing_program: str
    """A word of the command that names no program here, if the output begins by saying so."""
    changed_tests: tuple[str, ...] = ()
    fails_with_changed_tests: bool = False
    """It passed with the original tests, and this result is from the changed ones."""

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def summary(self) -> str:
        """In a few words, for a card or a list."""
        if self.status is None:
            return "the check timed out"
        return "the check passes" if self.passed else "the check fails"

    @property
    def sentence(self) -> str:
        text = f"{self.summary.capitalize()}: {self.command}"
        if not self.changed_tests:
            return text
        names = format_paths(self.changed_tests)
        if self.passed:
            return f"{text} (with and without the changes of {names})"
        return f"{text} ({'with' if self.fails_with_changed_tests else 'without'} the changes of {names})"


@dataclass(frozen=True, slots=True)
class Checker:
    chat: Runtime
    """Its conversation shows each run, and its model is not told of them."""
    command: str
    supervisor: Supervisor

    async def judge(self, view: PrivateView, name: str) -> CheckResult:
        """Run it with the original tests, and then with the view's own if those differ. Raises LcaError."""
        changed = tuple(find_changed_tests(view.workspace.staged, self.command, self._requests()))
        result = replace(await self.run(view, name, left_out=changed), changed_tests=changed)
        if not (result.passed and changed):
            return result
        result = await self.run(view, name)
        return replace(result, changed_tests=changed, fails_with_changed_tests=not result.passed)

    async def run(
        self, view: PrivateView, name: str, left_out: Collection[str] = (), seconds: float = USER_COMMAND_SECONDS
    ) -> CheckResult:
        """Run it once, without the changes that are `left_out` and without what the view has built. Raises LcaError."""
        await asyncio.to_thread(view.layers.drop_output)
        staged = {path: change for path, change in view.workspace.staged.items() if path not in left_out}
        workspace = PrivateWorkspace(view.workspace.project, view.workspace.baseline, staged)
        parent = replace(self.chat, environment=replace(view.environment, workspace=workspace))
        journal = Journal(SessionHeader(self.chat.conversation.journal.id, ""))
        agent = spawn_subagent(parent, SubagentSpec(name, "check", journal, self.supervisor, Restriction()))
        try:
            call = await call_tool(
                agent, TurnSummary(), "execute_command", {"command": self.command, "timeout": seconds}
            )
        finally:
            await asyncio.to_thread(view.layers.drop_output)
        if not call.outcome.command:
            raise LcaError(f"The check was not run: {call.outcome.summary}.")
        counts = [int("".join(groups)) for groups in _FAILURE_COUNT.findall(call.outcome.text)]
        failures = sum(counts) if counts else None
        missing = find_missing_program(call, self.command)
        return CheckResult(self.command, call.outcome.command["status"], failures, missing)

    def _requests(self) -> str:
        """Return what the user has asked for. Where that quotes the command, it names no file to be fixed."""
        messages = self.chat.conversation.contents.messages
        texts = (message.text for message in messages if isinstance(message, UserMessage) and not message.note)
        return "\n".join(texts).replace(self.command, "")


def find_missing_program(call: CallState, command: str) -> str:
    """Return the program that a command could not find, if that is how its output begins."""
    first_line = call.outcome.text[:_MAX_FIRST_LINE_LENGTH].partition("\n")[0]
    missing = _MISSING_PROGRAM.search(first_line)
    name = (missing[1] or missing[2]) if missing else ""
    return name if name in command.split() else ""
