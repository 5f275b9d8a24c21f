"""Running the tests and fixing the code until they pass. Only the command's exit status says that they do."""

from lca_core.agent import changed_tests
from lca_core.agent.calls import CallState
from lca_core.agent.executor import call_command
from lca_core.agent.loop import run_agent
from lca_core.agent.runtime import Runtime
from lca_core.agent.toolset import Restriction
from lca_core.agent.turn_summary import Conclusion, TurnSummary
from lca_core.protocol.editor import Approver
from lca_core.protocol.errors import LcaError, NoReplyError
from lca_core.protocol.events import EndReason, Notice
from lca_core.protocol.text import counted, shorten
from lca_core.workflows.attempts.check import find_missing_program
from lca_core.workflows.attempts.plan import AttemptPlan

NAME_THE_COMMAND = 'Say /fix-tests COMMAND, or set "testCommand".'
_MAX_FAILURE_LENGTH = 2_000
_TASK = (
    "The tests fail. Find the cause and fix the code. Change a test only if it is itself wrong. "
    "They are run again when you stop."
)
_TASK_OF_ATTEMPT = "The tests fail. Find the cause and fix the code. They are run as they are now when you stop."


def find_test_command(runtime: Runtime) -> str:
    """Return the command that is set or can be detected, if any."""
    from lca_core.index import manifests

    return runtime.settings.test_command or manifests.read(runtime.workspace.guard).test_command


class FixLoop:
    def __init__(self, runtime: Runtime, summary: TurnSummary, command: str) -> None:
        self._runtime = runtime
        self._summary = summary
        self._command = command
        self._rounds = 0
        self._fixes = TurnSummary()

    async def run(self) -> EndReason:
        passed = False
        try:
            passed = await self._test_and_fix()
        finally:
            self._conclude(passed)
        return "finished" if passed else "failed"

    async def run_attempts(self, count: int) -> EndReason:
        """Make attempts from the same failure, in place of rounds that build on each other."""
        from lca_core.workflows.attempts.runner import AttemptRunner

        if (await self._run_tests(self._runtime)).has_exited_well:
            self._conclude(passed=True)
            return "finished"
        self._give_task(_TASK_OF_ATTEMPT)
        return await AttemptRunner(
            self._runtime, self._summary, AttemptPlan(count, self._command), is_failing=True
        ).run()

    async def _test_and_fix(self) -> bool:
        max_rounds = max(self._runtime.settings.agent.auto_fix.max_iterations, 1)
        tester = self._runtime
        while not (call := await self._run_tests(tester)).has_exited_well:
            if self._rounds == max_rounds:
                return False
            self._rounds += 1
            self._runtime.conversation.record(Notice("info", f"The tests fail. Round {self._rounds} of {max_rounds}."))
            fixes = await self._fix_code()
            if fixes.last_change_was_denied and not fixes.files:
                return False
            # A run that needed no approval cannot stand for one, since what the next changes may need it.
            if call.approved_by is not Approver.SANDBOX:
                tester = self._runtime.restrict(Restriction(preapproved_by=Approver.FIRST_TEST_RUN))
        return True

    async def _run_tests(self, tester: Runtime) -> CallState:
        call = await call_command(tester, self._summary, self._command)
        self._check_ran(call)
        return call

    async def _fix_code(self) -> TurnSummary:
        """Give the model one round, which also ends when it runs out of steps. Return what it did."""
        conversation = self._runtime.conversation
        self._give_task(_TASK)
        fixes = TurnSummary()
        try:
            await run_agent(self._runtime, fixes)
        except NoReplyError as error:  # The tests will show what its calls have done.
            conversation.record(Notice("warning", error.message, error.hint))
        finally:
            self._fixes.merge(fixes)
            self._summary.merge(fixes)
        return fixes

    def _give_task(self, task: str) -> None:
        conversation = self._runtime.conversation
        failure = shorten(conversation.sanitized_messages()[-1].text, _MAX_FAILURE_LENGTH)
        conversation.add_note(task)
        if self._runtime.guide:
            self._runtime.guide.redirect(conversation, f"Fix the code, so that this failure goes away:\n{failure}")

    def _check_ran(self, call: CallState) -> None:
        if not call.outcome.command:
            raise LcaError(f"The tests were not run: {call.outcome.summary}.")
        if name := find_missing_program(call, self._command):
            raise LcaError(f"The tests cannot be run: {name} was not found.", NAME_THE_COMMAND)

    def _conclude(self, passed: bool) -> None:
        title = "The tests pass" if passed else "The tests do not pass"
        if self._rounds:
            title += f" after {counted(self._rounds, 'round')}"
        changes = self._fixes.net_changes
        test_files = [file["path"] for file in changes if changed_tests.could_weaken_tests(file, self._command)]
        if test_files:
            title += f", and {counted(len(test_files), 'test file')} changed"
            self._runtime.conversation.record(changed_tests.warning(test_files))
        self._summary.conclusion = Conclusion(title, ok=passed and not test_files)
