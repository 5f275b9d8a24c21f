"""The files of a private view: staged changes, on the project as it was when the view began."""

import stat
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from lca_core.environment.changes.change_set import Content
from lca_core.environment.changes.generated import is_package_file
from lca_core.environment.files.workspace import FileSnapshot, Workspace, file_mode, read_bytes
from lca_core.environment.layers.baseline import Baseline
from lca_core.environment.layers.layers import Layers
from lca_core.environment.layers.staging import StagedChange, StagedWorkspace, snapshot_of


class PrivateWorkspace(StagedWorkspace):
    """Changes that are staged on a baseline."""

    is_private = True

    def __init__(
        self,
        parent: Workspace,
        baseline: Baseline | None,
        staged: dict[str, StagedChange],
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        """Without a `baseline`, it shows the project as it is until it is given one."""
        super().__init__(parent, staged, on_change)
        self.baseline = baseline
        self.layers: Layers | None = None
        """Those of its view, which hold the packages that it has installed."""

    async def _snapshot_below(self, name: str, path: Path) -> FileSnapshot:
        baseline = self.baseline
        if not baseline:
            return await super()._snapshot_below(name, path)
        relative = self.guard.relative(path)
        packages = self.layers.packages if self.layers and is_package_file(relative) else None
        installed = packages.find(path) if packages else None
        if installed:
            return FileSnapshot(name, path, read_bytes(installed, name) if installed.is_file() else None, None)
        found = await self.store.run(lambda: baseline.find(relative))
        if relative in found:
            return snapshot_of(name, path, found[relative])
        return FileSnapshot(name, path, read_bytes(path, name), None)

    async def _differences_below(self) -> dict[str, Content | None]:
        baseline = self.baseline
        if not baseline:
            return await super()._differences_below()
        open_paths = [path for path in await self.editor.open_paths() if self.root in path.parents]
        baseline.opened.update(map(self.guard.relative, open_paths))
        return await self.store.run(baseline.differences_from_disk)

    def _mode_below(self, path: Path) -> int:
        name = self.guard.relative(path)
        known = self.baseline and (self.baseline.overrides.get(name) or self.baseline.version(name))
        return known.mode if known and stat.S_ISREG(known.mode) else file_mode(path)


async def take_baseline(workspace: Workspace) -> Baseline:
    """Keep what a workspace shows now, until the end of the turn."""
    if isinstance(workspace, PrivateWorkspace) and workspace.baseline:
        baseline = workspace.baseline
        return replace(baseline, overrides={**baseline.overrides, **workspace.staged_contents()})
    overrides = await workspace.differences_from_disk()

    def take() -> Baseline:
        workspace.recorder.mark_in_use()
        return Baseline.take(workspace.guard, workspace.store, overrides)

    return await workspace.store.run(take)
