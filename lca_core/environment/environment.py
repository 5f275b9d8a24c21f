"""One agent's view of the project."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from lca_core.environment.checkpoints.recorder import UndoRecorder
from lca_core.environment.files.workspace import SeenFiles, Workspace
from lca_core.environment.jobs.jobs import Jobs
from lca_core.environment.layers.layers import Layers
from lca_core.environment.sandbox.sandbox import Sandbox
from lca_core.environment.sandbox.shell import find_shell
from lca_core.environment.snapshots.watch import Watcher
from lca_core.guards.secrets import Redactor
from lca_core.protocol.editor import Editor
from lca_core.protocol.events import Emit


@dataclass(frozen=True, slots=True)
class Environment:
    """Where an agent reads, writes and runs commands. Each agent has its own, and several may share one view."""

    workspace: Workspace
    sandbox: Sandbox
    variables: Mapping[str, str]
    """The environment variables of commands, as the user's editor or shell has them now."""
    layers: Layers
    watcher: Watcher
    """For the programs that work on the project itself."""
    jobs: Jobs

    @classmethod
    def open(
        cls,
        root: Path,
        editor: Editor,
        seen: SeenFiles,
        redactor: Redactor,
        variables: Mapping[str, str],
        emit: Emit,
        editor_shell: str = "",
    ) -> "Environment":
        """Open the view of the real project, with the editor's unsaved buffers."""
        workspace = Workspace(root, editor, seen)
        sandbox = Sandbox(workspace.guard, find_shell(editor_shell, variables=variables), redactor, variables=variables)
        watcher = Watcher(workspace.recorder, workspace.guard, sandbox.secrets)
        jobs = Jobs(workspace, sandbox.secrets, emit)
        return cls(workspace, sandbox, variables, Layers(workspace.guard), watcher, jobs)

    @property
    def root(self) -> Path:
        return self.workspace.root

    @property
    def checkpoints(self) -> UndoRecorder:
        return self.workspace.recorder

    def for_agent(self, seen: SeenFiles) -> "Environment":
        """Share this view with another agent, which keeps its own record of the files that it has read."""
        return replace(self, workspace=self.workspace.for_subagent(seen))

    @contextmanager
    def with_own_layers(self) -> Iterator["Environment"]:
        """Yield this view for an agent whose commands run beside those of others."""
        with self.layers.lend() as layers:
            yield replace(self, layers=layers)

    async def close(self) -> None:
        await self.jobs.close()
        await self.sandbox.close()
        self.checkpoints.release()
        self.layers.close()
        self.checkpoints.store.close()
