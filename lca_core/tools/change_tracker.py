"""Tracking a call that works on the project itself: its changes are recorded for undo, and some need a person."""

import asyncio
from dataclasses import replace
from pathlib import Path

from lca_core.disk import remove_tree
from lca_core.environment.changes.change_set import ChangeSet
from lca_core.environment.threads import finish_despite_cancel
from lca_core.protocol.errors import ToolError
from lca_core.protocol.events import Notice
from lca_core.protocol.text import format_paths
from lca_core.tools.change_questions import ChangeQuestions
from lca_core.tools.change_recorder import ChangeRecorder
from lca_core.tools.change_report import ChangeReport, explain_denial
from lca_core.tools.tool import ToolContext, ToolOutcome


class ChangeTracker(ChangeRecorder):
    def __init__(self, context: ToolContext, label: str, report: ChangeReport | None = None) -> None:
        """`label` names the call in a question."""
        super().__init__(
            context.workspace.project,
            context.watcher,
            context.sandbox.secrets,
            context.emit,
            report or ChangeReport(),
        )
        self._context = context
        self._label = label

    async def ask_to_keep(self) -> None:
        """Ask a person about what was taken back after the call, and land it again if they approve."""
        result = self._result
        if not result or not result.quarantine_folder:
            return
        screened = result.screened
        if result.out_of_reach:
            self.report.has_failed = True
            names = format_paths(result.out_of_reach)
            reason = f"Git could not write {names}, outside the project. Leave this command to the user."
            await self.report.add_dropped(self._workspace, screened.held, reason)
            return
        questions = ChangeQuestions(self._context, self._label, kind="keep")
        verdict = await questions.ask(screened.held, screened.danger, frozenset(screened.names))
        reason = f"{screened.danger} {explain_denial(verdict.denial)}"
        try:
            if verdict.approved:
                await finish_despite_cancel(self._put_back(verdict.approved, result.quarantine_folder))
                return
        except ToolError as error:
            reason = error.message
        self.report.is_denied = not screened.rest
        await self.report.add_dropped(self._workspace, screened.held, reason)
        hint = f"{screened.danger} Copies are in {result.quarantine_folder}."
        self._context.emit(Notice("warning", "Changes that need a person were taken back.", hint))

    async def complete(self, outcome: ToolOutcome) -> ToolOutcome:
        """Ask about what was taken back, and add the call's changes to its outcome."""
        await self.ask_to_keep()
        text = f"{outcome.text}\n[{self.report.text}]" if self.report.sentences else outcome.text
        return replace(outcome, text=text, files=self.report.files)

    async def _put_back(self, changes: ChangeSet, quarantine_folder: Path) -> None:
        await self._workspace.land(changes)
        await self.report.add_landed(self._workspace, changes)
        await asyncio.to_thread(remove_tree, quarantine_folder)
