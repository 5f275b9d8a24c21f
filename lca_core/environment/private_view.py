"""A view of the project in which an agent edits and runs commands, and from which nothing reaches the project."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from lca_core.environment.changes.change_set import ChangeSet
from lca_core.environment.environment import Environment
from lca_core.environment.jobs.jobs import Jobs
from lca_core.environment.layers.baseline import Baseline
from lca_core.environment.layers.private_layers import PrivateLayers
from lca_core.environment.layers.private_workspace import PrivateWorkspace, take_baseline
from lca_core.environment.threads import finish_despite_cancel, run_to_completion
from lca_core.protocol.events import discard


class PrivateView:
    """It has layers, a loopback and a temporary folder of its own, so that several can run the same tests at once."""

    def __init__(self, parent: Environment, workspace: PrivateWorkspace, home: Path | None = None) -> None:
        """With a `home`, what its commands build and install outlasts it."""
        self.parent = parent
        self.workspace = workspace
        self.layers = PrivateLayers(workspace.guard, parent.layers, home)
        workspace.layers = self.layers
        sandbox = parent.sandbox.separate()
        jobs = Jobs(workspace.project, sandbox.secrets, discard)
        self.environment = replace(parent, workspace=workspace, sandbox=sandbox, layers=self.layers, jobs=jobs)

    @classmethod
    @asynccontextmanager
    async def open(cls, parent: Environment, baseline: Baseline | None = None) -> AsyncIterator["PrivateView"]:
        """Yield a view of what `parent` shows now, or of `baseline`. It leaves nothing behind."""
        baseline = baseline or await take_baseline(parent.workspace)
        view = cls(parent, PrivateWorkspace(parent.workspace, baseline, {}))
        try:
            yield view
        finally:
            await finish_despite_cancel(view.close())

    async def has_changes(self) -> bool:
        return bool(self.workspace.staged or await run_to_completion(self.changed_packages))

    def changed_packages(self) -> list[str]:
        """Name the dependency folders that its commands have changed. It blocks."""
        return self.layers.packages.changed_folders(self.workspace.root)

    def read_packages(self) -> ChangeSet:
        """Return what its commands have installed or removed. Call it inside a transaction of the store."""
        workspace = self.workspace
        if not workspace.baseline:
            return ChangeSet()
        return self.layers.packages.read(workspace.store, workspace.guard, workspace.baseline.taken_ns)

    async def close(self) -> None:
        await self.environment.sandbox.close()
        await run_to_completion(self.layers.close)
