"""Running the tests and mending the code until they pass. Only the command's exit status says that they do."""

import re

from lca_core.agent.calls import Call
from lca_core.agent.ledger import Ledger
from lca_core.agent.loop import Agent
from lca_core.index.roles import is_test
from lca_core.protocol.errors import LcaError
from lca_core.protocol.events import EndReason, Notice
from lca_core.protocol.text import counted, shorten
from lca_core.workflows.diagnostics import work_and_mend
from lca_core.workflows.graph import Graph, Node
from lca_core.workflows.runner import Runner, Verdict

HOW_TO_NAME = 'Say /fix-tests COMMAND, or set "testCommand".'
_MISSING = re.compile(r"(\S+): (?:command )?not found|No module named (\S+)")
_RUNNERS_FILES = re.compile(
    r"(.*/)?((GNU)?makefile|justfile|rakefile|package\.json|deno\.json|pyproject\.toml|(pytest|tox)\.ini|setup\.cfg"
    r"|(jest|vitest|playwright)\.config\.\w+|\.mocharc.*|\.rspec|\.busted|phpunit\.xml.*|pom\.xml|build\.gradle.*)",
    re.IGNORECASE,
)
"""They say which tests are run, and how."""
_LONGEST_FAILURE = 2_000
_ERRAND = (
    "The tests fail. Find the cause and fix the code. Change a test only if it is itself wrong. "
    "They are run again when you stop."
)


def find_command(agent: Agent) -> str:
    """Empty if none is set or can be detected."""
    from lca_core.index import manifests

    given = agent.executor.toolbox().settings.test_command
    return given or manifests.read(agent.executor.workspace.guard).test_command


class FixLoop:
    def __init__(self, agent: Agent, ledger: Ledger, command: str) -> None:
        self._agent = self._tester = agent
        self._ledger = ledger
        self._command = command
        self._most = max(agent.executor.toolbox().settings.agent.auto_fix.max_iterations, 1)
        self._graph = Graph([Node("test"), Node("mend", ["test"])])
        self._edited: dict[str, None] = {}
        self._green = False

    async def run(self) -> EndReason:
        try:
            await Runner(self._graph, self._step, excuse=lambda node: "the tests pass" * self._green).run()
        finally:
            self._sum_up()
        return "finished" if self._green else "failed"

    async def _step(self, node: Node) -> Verdict:
        return await (self._test(node.runs) if node.id == "test" else self._mend())

    async def _test(self, attempt: int) -> Verdict:
        call = await self._tester.executor.order_command(self._command, self._ledger)
        self._check_ran(call)
        self._tester = self._agent.vouched("the first run of these tests")
        self._green = call.status == "ok"
        if self._green or attempt > self._most:
            return Verdict("done" if self._green else "failed")
        self._agent.conversation.tell(Notice("info", f"The tests fail. Round {attempt} of {self._most}."))
        self._agent.conversation.add_note(_ERRAND)
        failure = shorten(self._agent.conversation.screened()[-2].text, _LONGEST_FAILURE)
        self._agent.asker.guide.redirect(f"Fix the code, so that this failure goes away:\n{failure}")
        return Verdict()

    async def _mend(self) -> Verdict:
        """A model that has run out of steps has had its round too."""
        own = Ledger()
        try:
            await work_and_mend(self._agent, own)
        finally:
            self._edited |= dict.fromkeys(own.files)
            self._ledger.absorb(own)
        return Verdict("failed") if own.refused and not own.files else Verdict(back="test")

    def _check_ran(self, call: Call) -> None:
        if not call.outcome.command:
            raise LcaError(f"The tests were not run: {call.outcome.summary}.")
        missing = _MISSING.search(call.outcome.text[:_LONGEST_FAILURE].partition("\n")[0])
        if missing and (name := missing[1] or missing[2]) in self._command.split():
            raise LcaError(f"The tests cannot be run: {name} was not found.", HOW_TO_NAME)

    def _sum_up(self) -> None:
        rounds, words = self._graph["mend"].runs, self._command.split()
        title = "The tests pass" if self._green else "The tests do not pass"
        title += f" after {counted(rounds, 'round')}" * bool(rounds)
        if tests := [name for name in self._edited if _decides_tests(name, words)]:
            title += f", and {counted(len(tests), 'test file')} changed"
            notice = Notice("warning", f"Test files were changed: {', '.join(tests)}.", "Check that none was weakened.")
            self._agent.conversation.tell(notice)
        self._ledger.verdict = title, self._green and not tests


def _decides_tests(name: str, command: list[str]) -> bool:
    return is_test(name) or name in command or f"./{name}" in command or bool(_RUNNERS_FILES.fullmatch(name))
