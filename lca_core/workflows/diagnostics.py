"""An agent's work, followed by rounds of mending the language-server errors that its edits have caused."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from lca_core.agent.ledger import Ledger
from lca_core.agent.loop import Agent
from lca_core.protocol.editor import Diagnostic
from lca_core.protocol.errors import ToolError
from lca_core.protocol.events import EndReason, Notice, Waiting
from lca_core.protocol.text import counted
from lca_core.workflows.graph import Graph, Node
from lca_core.workflows.runner import Runner, Verdict

_SECONDS = 2.0
"""Some servers say nothing at all of a clean file, so this is what each wait may cost."""
_WORTH_SAYING = 0.5
_MOST_FILES, _MOST_SHOWN = 50, 20


async def work_and_mend(agent: Agent, ledger: Ledger) -> EndReason:
    """In place of `agent.run`."""
    if not agent.executor.toolbox().settings.agent.auto_fix.max_iterations:
        return await agent.run(ledger)
    return await _Loop(agent, ledger).run()


class _Loop:
    def __init__(self, agent: Agent, ledger: Ledger) -> None:
        self._agent = replace(agent, executor=replace(agent.executor, before_edit=self._note_old_errors))
        self._ledger = ledger
        self._workspace = agent.executor.workspace
        self._old: dict[str, list[Diagnostic]] = {}
        self._reason: EndReason = "finished"

    async def run(self) -> EndReason:
        try:
            await Runner(Graph([Node("work"), Node("check", ["work"])]), self._step).run()
        finally:
            if self._old:
                await self._workspace.editor.release_files()
        return self._reason

    async def _step(self, node: Node) -> Verdict:
        if node.id == "work":
            self._reason = await self._agent.run(self._ledger)
            return Verdict("done" if self._reason == "finished" else "pending")
        conversation, changed = self._agent.conversation, [name for name in self._old if name in self._ledger.files]
        if not (errors := _new([e for name in changed for e in self._old[name]], await self._errors(changed))):
            return Verdict()
        most = self._agent.executor.toolbox().settings.agent.auto_fix.max_iterations
        count, listed = counted(len(errors), "new error"), self._listed(errors)
        if node.runs > most or self._ledger.refused:
            conversation.tell(Notice("warning", f"The language server still reports {count}.", listed))
            self._ledger.verdict = f"Ended with {count}", False
            return Verdict("failed")
        conversation.tell(Notice("info", f"The language server reports {count}. Round {node.runs} of {most}.", listed))
        self._agent.press(f"Your edits left {count}. Fix the cause of each:\n{listed}", "The language server")
        return Verdict(back="work")

    async def _note_old_errors(self, name: str) -> None:
        if name not in self._old and len(self._old) < _MOST_FILES:
            self._old[name] = await self._errors([name])

    async def _errors(self, names: Sequence[str]) -> list[Diagnostic]:
        waiting = Waiting("Waiting for the language server")
        reminder = asyncio.get_running_loop().call_later(_WORTH_SAYING, self._agent.conversation.emit, waiting)
        try:
            with suppress(ToolError):
                paths = [self._workspace.root / name for name in names]
                return await self._workspace.editor.errors(paths, _SECONDS) if paths else []
            return []
        finally:
            reminder.cancel()

    def _listed(self, errors: list[Diagnostic]) -> str:
        top = f"{self._workspace.root}/"
        lines = [f"{e.path.removeprefix(top)}:{e.line}: {' '.join(e.message.split())}" for e in errors[:_MOST_SHOWN]]
        lines += [f"and {len(errors) - _MOST_SHOWN} more"] * (len(errors) > _MOST_SHOWN)
        return self._agent.conversation.redactor.redact("\n".join(lines))


def _new(old: list[Diagnostic], now: list[Diagnostic]) -> list[Diagnostic]:
    """An old error may have moved, and its message may name a line. Those on unchanged lines are matched first."""

    def kind(error: Diagnostic) -> tuple[str, str]:
        return error.path, re.sub(r"\b\d+\b", "", error.message)

    left, texts, new = Counter(map(kind, old)), {(kind(error), error.text.strip()) for error in old}, []
    for error in sorted(now, key=lambda error: (kind(error), error.text.strip()) not in texts):
        left[kind(error)] -= 1
        if left[kind(error)] < 0:
            new.append(error)
    return sorted(new, key=lambda error: (error.path, error.line))
