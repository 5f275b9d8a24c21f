"""From a command's layer to the project: screening its changes, having them decided, and landing them."""

from collections.abc import Mapping
from dataclasses import replace

from lca_core.environment.changes import protection
from lca_core.environment.changes.change_set import ChangeSet, Content, enclosing
from lca_core.environment.changes.landing import LandingConflictError
from lca_core.environment.changes.protection import Screened
from lca_core.environment.files import protected
from lca_core.environment.git import effects
from lca_core.environment.git.unsaved import find_unsaved_in_git
from lca_core.environment.layers.layer import Layer, LayerChanges
from lca_core.environment.sandbox.policy import PolicyDecision
from lca_core.environment.threads import finish_despite_cancel
from lca_core.protocol.errors import ToolError
from lca_core.protocol.events import Notice
from lca_core.protocol.text import format_paths
from lca_core.tools import review
from lca_core.tools.build_output import OutputChoice
from lca_core.tools.change_questions import ChangeQuestions
from lca_core.tools.change_report import ChangeReport, explain_denial
from lca_core.tools.review import Verdict
from lca_core.tools.tool import ToolContext

_MAX_CONFLICT_ROUNDS = 3
_PRIVATE_OUTPUT = "This output stays in the sandbox, where only later commands see it"
_STAGED_GIT = "Git's state cannot change while edits are staged."


class LayerLanding:
    def __init__(
        self, context: ToolContext, questions: ChangeQuestions, policy: PolicyDecision, report: ChangeReport
    ) -> None:
        self._context = context
        self._workspace = context.workspace
        self._policy = policy
        self._report = report
        self._questions = questions

    async def land(self, layer: Layer, shown: Mapping[str, Content | None]) -> None:
        """Raises StorageError. Any other failure goes into the report."""
        found = await self._workspace.store.run(lambda: self._read(layer))
        if found.private:
            self._report.sentences.append(f"Discarded, since it is off limits: {format_paths(list(found.private))}.")
        if self._workspace.is_staged:
            if await self.stage(found.changes):
                layer.keep_outputs(except_for=())
            return
        outputs = OutputChoice(self._context, found.outputs, self._policy.runs_tests)
        built = await self._workspace.store.run(lambda: layer.read_outputs(outputs.landing))
        screened = await self._screen(built, {})
        # Output that needs no question may still hold a file that needs a person.
        unasked = screened.rest.without(outputs.asked)
        unasked_names = _names(unasked)
        verdict = await self._decide(
            found, built.select(lambda change: change.name not in unasked_names), shown, outputs
        )
        outputs.remember(verdict)
        is_all_approved = _names(verdict.denied).isdisjoint(_names(found.changes))
        self._report.is_denied = not is_all_approved and not verdict.approved
        wanted = verdict.approved if self._report.is_denied else verdict.approved.join(unasked)
        landed = await self._land(wanted, frozenset(found.outputs))
        # What was built from changes that did not land would be taken for up to date.
        if is_all_approved and not verdict.revised and not self._report.has_failed:
            private = outputs.staying_private(built, landed, verdict.denied)
            layer.keep_outputs(except_for=found.outputs.keys() - private)
            if private:
                self._report.sentences.append(f"{_PRIVATE_OUTPUT}: {format_paths(sorted(private))}.")

    async def stage(self, changes: ChangeSet) -> bool:
        """Add the changes to those of a staged workspace, and return whether all of them are now there."""
        workspace = self._workspace
        if effects.has_git_state(changes):
            await self._report.add_dropped(workspace, changes, _STAGED_GIT)
            self._report.has_failed = True
            return False
        left_out = {*changes.generated, *(change.name for change in changes if change.name.startswith("/"))}
        staged = changes.without(left_out)
        await self._land(staged, frozenset())
        dropped = changes.select(lambda change: bool(enclosing(change.name, left_out)))
        await self._report.add_dropped(workspace, dropped, "Only the project's own files can be staged.")
        return not dropped and not self._report.has_failed

    def _read(self, layer: Layer) -> LayerChanges:
        self._workspace.recorder.mark_in_use()
        return layer.read(self._policy.runs_git)

    async def _decide(
        self, found: LayerChanges, built: ChangeSet, shown: Mapping[str, Content | None], outputs: OutputChoice
    ) -> Verdict:
        workspace = self._workspace
        if found.only_deletes_caches and not built:
            return Verdict(found.changes)
        changes = found.changes.join(built)
        if not changes:
            return Verdict()
        conflicts = await workspace.find_conflicts(changes)
        if conflicts:
            return await self._ask_about_conflicts(changes, conflicts, shown)
        screened = await self._screen(changes, shown)
        verdict = await self._questions.ask(screened.rest)
        # Build output that is denied alone stays private, and is not discarded.
        is_only_output = _names(verdict.denied).isdisjoint(_names(found.changes))
        kept = outputs.certain if is_only_output else ()
        await self._report_verdict(replace(verdict, denied=verdict.denied.without(kept)), "")
        if screened.held and screened.rest and not verdict.approved:
            await self._report.add_dropped(workspace, screened.held, "It goes with the rest.")
            return Verdict(denied=changes, denial=verdict.denial)
        held = await self._questions.ask(screened.held, screened.danger, frozenset(screened.names))
        await self._report_verdict(held, screened.danger)
        revised = [*verdict.revised, *held.revised]
        return Verdict(verdict.approved.join(held.approved), verdict.denied.join(held.denied), None, revised)

    async def _screen(self, changes: ChangeSet, shown: Mapping[str, Content | None]) -> Screened:
        workspace = self._workspace
        if not changes:
            return Screened(changes)

        def screen() -> Screened:
            unsaved = find_unsaved_in_git(workspace.store, changes, shown, self._policy.runs_git)
            indirect = protected.indirectly_protected_paths(workspace.root)
            return protection.screen(workspace.store, changes, workspace.recorder.earlier, indirect, unsaved)

        return await workspace.store.run(screen)

    async def _ask_about_conflicts(
        self, changes: ChangeSet, conflicts: list[str], shown: Mapping[str, Content | None]
    ) -> Verdict:
        """Show what the command's version would replace, and let a person decide on all of the changes."""
        changes = await review.rebase_on_current(self._workspace, changes, conflicts)
        screened = await self._screen(changes, shown)
        conflict = (
            f"{format_paths(conflicts)} changed since the command began, and keeping this replaces those changes."
        )
        danger = f"{conflict} {screened.danger}".strip()
        verdict = await self._questions.ask(changes, danger, frozenset((*conflicts, *screened.names)))
        await self._report_verdict(verdict, danger)
        return verdict

    async def _report_verdict(self, verdict: Verdict, danger: str) -> None:
        reason = f"{danger} {explain_denial(verdict.denial)}".strip()
        await self._report.add_dropped(self._workspace, verdict.denied, reason)
        if danger and verdict.denied:
            self._context.emit(Notice("warning", "Changes that need a person were left out.", danger))
        if verdict.revised:
            names = format_paths(verdict.revised)
            self._report.sentences.append(f"The user revised {names} in review. Read it again, and keep their version.")

    async def _land(self, changes: ChangeSet, outputs: frozenset[str]) -> ChangeSet:
        """Land the changes, and return those that did. Build output that has been rebuilt meanwhile is left."""
        failure: ToolError | None = None
        for _ in range(_MAX_CONFLICT_ROUNDS):
            if not changes:
                return changes
            try:
                await finish_despite_cancel(self._land_and_report(changes))
                return changes
            except LandingConflictError as conflict:
                failure = conflict
                if self._workspace.is_staged or not outputs.issuperset(conflict.left):
                    break
                changes = changes.without(conflict.left)
                if conflict.files:
                    changes = (await self._ask_about_conflicts(changes, list(conflict.files), {})).approved
                    self._report.has_failed = not changes
            except ToolError as error:
                failure = error
                break
        self._report.has_failed = True
        await self._report.add_dropped(self._workspace, changes, f"{failure} Look again before you repeat it.")
        return ChangeSet()

    async def _land_and_report(self, changes: ChangeSet) -> None:
        await self._workspace.land(changes)
        await self._report.add_landed(self._workspace, changes)


def _names(changes: ChangeSet) -> set[str]:
    return {change.name for change in changes}
