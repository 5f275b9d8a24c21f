"""Edits that are held back. The agents see them as if they were written."""

import asyncio
import os
import time
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from lca_core.agent.runtime import Runtime
from lca_core.agent.toolset import ToolSource
from lca_core.config.schema import Settings
from lca_core.environment.checkpoints import trial
from lca_core.environment.checkpoints.recorder import FileEdit
from lca_core.environment.files import protected
from lca_core.environment.files.workspace import FileSnapshot, Workspace
from lca_core.protocol.editor import Editor
from lca_core.protocol.errors import ToolError, WrongPathError
from lca_core.protocol.events import ChangedFile, Emit, Notice
from lca_core.protocol.text import counted
from lca_core.tools.tool import Action, Tool, ToolContext, ToolOutcome
from lca_core.workflows.teams.state import StagedFile

_DENIED_WHILE_STAGED = tuple(
    f"git {each}" for each in ("add", "commit", "stash", "checkout", "switch", "restore", "reset")
)
"""Commands that would carry unreviewed edits into the repository, or take them away."""


class Stage:
    """The staged edits of one run, over the real `workspace`."""

    def __init__(self, workspace: Workspace, files: dict[str, StagedFile], on_change: Callable[[], None]) -> None:
        self.workspace = workspace
        self.touched = set(files)
        self._files = files
        self._on_change = on_change

    @property
    def edits(self) -> list[FileEdit]:
        return [
            FileEdit(name, _from_base64(file.before), _from_base64(file.after))
            for name, file in sorted(self._files.items())
        ]

    def contains(self, name: str) -> bool:
        return name in self._files

    def content(self, name: str) -> bytes | None:
        return _from_base64(self._files[name].after)

    def put(self, name: str, before: bytes | None, after: bytes | None) -> None:
        """Stage a file's new content. `before` counts only if the file is not staged yet."""
        self.touched.add(name)
        staged = self._files.setdefault(name, StagedFile(before=_to_base64(before)))
        staged.after = _to_base64(after)
        if staged.after == staged.before:
            del self._files[name]
        self._on_change()

    def clear(self) -> None:
        self._files.clear()

    def staging_runtime(self, runtime: Runtime) -> Runtime:
        """Make a runtime whose edits, and those of its sub-agents, come here."""
        environment = replace(runtime.environment, workspace=_StagedWorkspace(self))
        return replace(runtime, environment=environment, tools=_StagingTools(self, runtime.tools))

    def staging_tool(self, tool: Tool[Any]) -> Tool[Any]:
        async def write(arguments: Any, context: ToolContext) -> ToolOutcome:
            action = await tool.prepare(arguments, replace(context, planned={}))
            outcome = await action.run() if isinstance(action, Action) else action
            return replace(outcome, summary=f"{outcome.summary}, staged")

        async def command(arguments: Any, context: ToolContext) -> Action | ToolOutcome:
            rules = context.settings.commands
            if self._files:
                rules = rules.model_copy(update={"deny": (*rules.deny, *_DENIED_WHILE_STAGED)})
            settings = context.settings.model_copy(update={"commands": rules})
            action = await tool.prepare(arguments, replace(context, settings=settings))
            return self._with_edits(action, context.emit) if isinstance(action, Action) else action

        prepare = {"write": write, "delete": self._delete, "command": command}.get(tool.effect)
        return replace(tool, prepare=prepare) if prepare else tool

    async def _delete(self, arguments: Any, context: ToolContext) -> ToolOutcome:
        guard = self.workspace.guard
        entry = guard.resolve_entry(arguments.path)
        if entry.is_symlink() or entry.is_dir():
            raise ToolError("Only plain files can be deleted here. Delete a folder's files one by one.")
        current = await context.workspace.snapshot(arguments.path)
        if current.data is None:
            raise WrongPathError(f"{arguments.path} does not exist.")
        context.workspace.check_seen(current, "deleted")
        name = guard.relative(current.path)
        self.put(name, current.data, None)
        return ToolOutcome(f"Deleted {name}.", "staged", "", files=(ChangedFile(path=name, change="deleted"),))

    def _with_edits(self, action: Action, emit: Emit) -> Action:
        async def run() -> ToolOutcome:
            paths = [self.workspace.root / name for name in self._files]
            try:
                await self.workspace.editor.hold_files(paths, True)
                async with self._edits_on_disk(emit):
                    return await action.run()
            finally:
                await self.workspace.editor.hold_files(paths, False)

        if not self._files:
            return replace(action, run=run)
        note = f"It runs with the unreviewed edits of {counted(len(self._files), 'file')} in place for that long."
        # A rule that allows a command was made for code that the user has seen.
        return replace(action, run=run, notes=(*action.notes, note), matches_allow_rule=False)

    @asynccontextmanager
    async def _edits_on_disk(self, emit: Emit) -> AsyncIterator[None]:
        """Put the staged edits on disk for a command. Files that run code later stay out.

        What the command makes of a staged file is staged.
        """
        root = self.workspace.root
        start_time = time.time()
        edits = [edit for edit in self.edits if not protected.first_protected_path(root, [root / edit.name])]
        trial_edits = trial.begin(self.workspace.recorder, edits)
        try:
            yield
        finally:
            saved: list[Path] = []
            try:
                saved = await asyncio.wait_for(self.workspace.editor.saved_paths(start_time), 0.5)
            except (TimeoutError, ToolError):
                pass
            finally:
                changed, stayed_in_place = trial.end(self.workspace.recorder.store, trial_edits, saved)
                await self.workspace.editor.files_changed()
            for name, data in changed.items():
                if self.contains(name) and _to_base64(data) != self._files[name].before:
                    self.put(name, None, data)
                    text = (
                        f"{name} changed while the command ran. That is now part of its staged edit, and not on disk."
                    )
                    emit(Notice("warning", text))
        if not stayed_in_place:
            raise ToolError("Another LCA took the staged edits away while the command ran. Run it again.")


class _StagingTools:
    """The tools of another source, whose edits go to the stage."""

    def __init__(self, stage: Stage, source: ToolSource) -> None:
        self._stage = stage
        self._source = source
        self._wrapped: dict[str, tuple[Tool[Any], Tool[Any]]] = {}
        """Each tool with its staging form, which would otherwise build its schema again at every step."""

    def available(self, settings: Settings) -> Sequence[Tool[Any]]:
        return [self._wrap(tool) for tool in self._source.available(settings)]

    def _wrap(self, tool: Tool[Any]) -> Tool[Any]:
        if tool.name not in self._wrapped or self._wrapped[tool.name][0] is not tool:
            self._wrapped[tool.name] = (tool, self._stage.staging_tool(tool))
        return self._wrapped[tool.name][1]


class _StagingEditor(Editor):
    """An editor that is told nothing of staged edits, so that it loads none into a buffer."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage

    async def unsaved_paths(self) -> list[Path]:
        return await self._stage.workspace.editor.unsaved_paths()

    async def saved_paths(self, since: float) -> list[Path]:
        """Count the staged files as the user's, so that a command's changes to them are not the turn's."""
        workspace = self._stage.workspace
        return [*await workspace.editor.saved_paths(since), *(workspace.root / edit.name for edit in self._stage.edits)]


class _StagedWorkspace(Workspace):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage.workspace.root, _StagingEditor(stage), stage.workspace._seen, over=stage.workspace)
        self._stage = stage

    async def snapshot(self, name: str) -> FileSnapshot:
        path = self.guard.resolve(name)
        relative = self.guard.relative(path)
        if not self._stage.contains(relative):
            real = await self._stage.workspace.snapshot(name)
            if not self._stage.contains(relative):
                return real
        return FileSnapshot(name, path, self._stage.content(relative), None)

    async def unsaved(self) -> dict[Path, bytes]:
        staged = {self.root / edit.name: edit.after or b"" for edit in self._stage.edits}
        return await self._stage.workspace.unsaved() | staged

    def check_writable(self, snapshot: FileSnapshot) -> None:
        if os.path.exists(snapshot.path):
            super().check_writable(snapshot)

    async def _commit(self, now: FileSnapshot, data: bytes) -> bool:
        self._stage.put(self.guard.relative(now.path), now.data, data)
        return True


def _from_base64(text: str | None) -> bytes | None:
    return None if text is None else b64decode(text)


def _to_base64(data: bytes | None) -> str | None:
    return None if data is None else b64encode(data).decode()
