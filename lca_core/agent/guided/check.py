"""Judging changes by the test that the request names. Only a change that has passed it reaches the project."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lca_core.agent.changed_tests import could_weaken_tests
from lca_core.agent.guided import failures
from lca_core.agent.guided.failures import Failure
from lca_core.agent.guided.host import GaveUpError, ScriptHost, Steps, new_call, step
from lca_core.agent.guided.named_test import NamedTest
from lca_core.protocol.editor import Diff
from lca_core.protocol.events import ChangedFile
from lca_core.protocol.messages import AssistantMessage, ToolCall
from lca_core.protocol.text import counted

_MIN_SECONDS = 10
_SHARE_OF_HANGING_RUN = 2 / 3
_TIMES_FIRST_RUN = 4
"""The first run has stopped at its first failure, so one that passes takes longer."""


@dataclass(eq=False, slots=True)
class Check:
    test: NamedTest
    root: Path
    host: ScriptHost
    has_run: bool = False
    """False if the test was denied, or its runner is missing."""
    is_confined: bool = False
    failure: Failure | None = None
    _trials: int = 0
    _seconds: float = 0

    async def start(self, own_edits: dict[str, Diff]) -> Steps:
        """Run the test. `own_edits`, which the model made unguided, stay only if they pass it as it was written."""
        command = self.test.command
        of_tests = [path for path in own_edits if could_weaken_tests(ChangedFile(path=path, change="edited"), command)]
        async for message in self._take_back([own_edits.pop(path) for path in of_tests]):
            yield message
        async for message in self._run_first():
            yield message
        if self.failure and own_edits:
            async for message in self._take_back([own_edits.pop(path) for path in list(own_edits)]):
                yield message
            async for message in self._run_first():
                yield message

    async def passes(self, edits: Sequence[ToolCall]) -> bool:
        """Try edits on a private view. Raises GaveUpError if the user denies the trial."""
        self._trials += 1
        status = await self.host.try_privately(self._trials, [*edits, self._test_call(self._seconds)])
        if status == "denied":
            raise GaveUpError("Nothing was changed, since the test was not allowed to run.")
        return status == "ok"

    async def land(self, edits: Sequence[ToolCall]) -> Steps:
        """Propose edits that have passed, run the test on the project, and end the turn."""
        yield step(*edits)
        changed = [edit.arguments["path"] for edit in edits if not self.host.result(edit.id).failed]
        if not changed:
            yield AssistantMessage("Nothing was changed.")
            return
        run = self._test_call(max(self._seconds, self.test.seconds))
        yield step(run)
        verdict = "did not pass here" if self.host.result(run.id).failed else "passes"
        yield AssistantMessage(f"Changed {', '.join(changed)}. {self.test.path} {verdict}.")

    def give_up(self) -> GaveUpError:
        if not self._trials:
            return GaveUpError(f"The model wrote no usable change, so {self.test.path} still fails.")
        return GaveUpError(
            f"No attempt made {self.test.path} pass in {counted(self._trials, 'trial')}, so none was applied."
        )

    async def _run_first(self) -> Steps:
        run = self._test_call(self.test.seconds)
        yield step(run)
        result = self.host.result(run.id)
        self.is_confined = result.is_confined
        status = result.command["status"] if result.command else None
        self.has_run = result.command is not None and not failures.has_not_started(status, result.text)
        if result.command and not self.has_run and self.test.command_without_pytest:
            self.test = replace(self.test, command=self.test.command_without_pytest, command_without_pytest="")
            async for message in self._run_first():
                yield message
            return
        self.failure = failures.parse(status, result.text, self.root) if self.has_run and status != 0 else None
        if status is None:
            self._seconds = round(self.test.seconds * _SHARE_OF_HANGING_RUN)
        else:
            self._seconds = max(round(result.seconds * _TIMES_FIRST_RUN), _MIN_SECONDS)

    async def _take_back(self, edits: list[Diff]) -> Steps:
        """Restore each file that still reads as the model left it."""
        calls = []
        for edit in edits:
            if await self.host.text_of(edit.path) != edit.after or edit.before == edit.after:
                continue
            if edit.before is None:
                calls.append(new_call("delete_file", path=edit.path))
                continue
            before = self.host.redact(edit.before, edit.path)
            if edit.after:
                after = self.host.redact(edit.after, edit.path)
                calls.append(new_call("replace_in_file", path=edit.path, search=after, replace=before))
            else:
                calls.append(new_call("write_file", path=edit.path, content=before))
        if calls:
            yield AssistantMessage("Taking back the edits so far, which do not fix it.", tuple(calls))

    def _test_call(self, seconds: float) -> ToolCall:
        return new_call("execute_command", command=self.test.command, timeout=seconds)
