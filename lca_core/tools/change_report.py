"""What became of a call's changes, for the model and the turn's closing card."""

from dataclasses import dataclass, field

from lca_core.environment.changes import summary
from lca_core.environment.changes.change_set import ChangeSet
from lca_core.environment.files.workspace import Workspace
from lca_core.protocol.editor import Approver, Decision
from lca_core.protocol.events import ChangedFile


@dataclass(eq=False, slots=True)
class ChangeReport:
    sentences: list[str] = field(default_factory=list)
    files: tuple[ChangedFile, ...] = ()
    """What has reached the project."""
    is_denied: bool = False
    """The call's changes were refused, and none of them has reached the project."""
    has_failed: bool = False
    """They could not be applied."""

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    async def add_landed(self, workspace: Workspace, changes: ChangeSet) -> None:
        if changes:
            self.files += summary.changed_files(changes)
            verb = "Staged" if workspace.is_staged else "Applied to the project"
            self.sentences.append(f"{verb}: {await describe(workspace, changes)}.")

    async def add_dropped(self, workspace: Workspace, changes: ChangeSet, reason: str) -> None:
        if changes:
            self.sentences.append(f"NOT applied, and discarded: {await describe(workspace, changes)}. {reason}")


async def describe(workspace: Workspace, changes: ChangeSet) -> str:
    return "; ".join(await workspace.store.run(lambda: summary.describe(workspace.store, changes), can_stop=False))


def explain_denial(decision: Decision | None) -> str:
    if decision and decision.by is Approver.NOBODY:
        return "That needs a person's approval, and nobody is there to give it. Do not repeat it."
    if decision and decision.reason:
        return f"The user denied that. The reason: {decision.reason}"
    return "The user denied that. Do not repeat it."
