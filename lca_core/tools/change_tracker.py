"""Tracking what one call changes in the project: it is recorded for undo, and protected files need approval."""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from lca_core.environment.sandbox.quarantine import QuarantinedFile
from lca_core.protocol.editor import Approval
from lca_core.protocol.errors import ToolError, describe_error
from lca_core.protocol.events import ChangedFile, Notice, Waiting
from lca_core.tools.tool import ToolContext

_MAX_REPORTED_FILES = 50
_MAX_PREVIEW_LINES = 200
_SLOW_CHECKPOINT_SECONDS = 1
_EDITOR_WAIT_SECONDS = 0.5

FinishWatch = Callable[[list[Path]], list[QuarantinedFile]]
"""Takes the files that the user saved during the call, and moves aside the files that need approval. It blocks."""


class ChangeTracker:
    def __init__(self, context: ToolContext) -> None:
        self.files: tuple[ChangedFile, ...] = ()
        """What the call changed, once it has ended."""
        self._context = context
        self._finish_watch: FinishWatch | None = None
        self._quarantined: list[QuarantinedFile] = []

    @asynccontextmanager
    async def track(self, start_watch: Callable[[], FinishWatch]) -> AsyncIterator[None]:
        """Take a checkpoint, and record the changes made in the `with` block.

        `start_watch` begins to watch the protected files. It runs in a thread, after the checkpoint.
        """
        started_at = time.time()
        try:
            await self._start(start_watch)
            yield
        finally:
            await self._finish(started_at)

    async def ask_to_keep(self) -> str:
        """Ask the user about the protected files that the call left. Return a note for the model, if there are any."""
        if not self._quarantined:
            return ""
        context = self._context
        workspace = context.workspace
        names = ", ".join(str(file.path).removeprefix(f"{workspace.root}/") for file in self._quarantined)
        danger = "These run code later, outside the sandbox. They have been moved aside; approving puts them back."
        approval = Approval(context.call_id, "keep", f"Keep {names}", self._preview(), danger=danger)
        if not await context.ask_user(approval):
            return f"It left files that run code later, which were moved aside and not approved: {names}."
        try:
            await _run_to_completion(lambda: workspace.recorder.record_changes_of(self._put_back))
        except OSError as error:
            return f"{names} could not be put back: {describe_error(error)}."
        await workspace.editor.files_changed()
        context.emit(Notice("info", f"Put back: {names}."))
        return f"The user approved the files that run code later: {names}."

    async def _start(self, start_watch: Callable[[], FinishWatch]) -> None:
        cancelled = threading.Event()

        def checkpoint_and_watch() -> None:
            self._context.workspace.recorder.before_command(cancelled)
            self._finish_watch = start_watch()

        waiting = Waiting("Taking a checkpoint of the project")
        timer = asyncio.get_running_loop().call_later(_SLOW_CHECKPOINT_SECONDS, self._context.emit, waiting)
        try:
            await _run_to_completion(checkpoint_and_watch, on_cancel=cancelled.set)
        finally:
            timer.cancel()

    async def _finish(self, started_at: float) -> None:
        workspace = self._context.workspace
        saved_by_user: list[Path] = []
        try:
            # The editor may be gone, or waiting on the user.
            with suppress(TimeoutError, ToolError):
                saved_by_user = await asyncio.wait_for(workspace.editor.saved_paths(started_at), _EDITOR_WAIT_SECONDS)
        finally:
            await _run_to_completion(lambda: self._collect_changes(saved_by_user))
            # If the whole project has gone, its open buffers may be all that is left of it.
            if os.path.isdir(workspace.root):  # noqa: ASYNC240
                await workspace.editor.files_changed()
            for file in self._quarantined:
                text = f"The call left {file.path}, which runs code later."
                self._context.emit(Notice("warning", text, f"It was moved to {file.moved_to}."))

    def _collect_changes(self, saved_by_user: list[Path]) -> None:
        if self._finish_watch:
            self._quarantined = self._finish_watch(saved_by_user)
        files = []
        for name, before, after in self._context.workspace.recorder.after_command(saved_by_user):
            if not any(version and not version.is_folder for version in (before, after)):
                continue
            if not before:
                files.append(ChangedFile(path=name, change="created"))
            elif not after:
                files.append(ChangedFile(path=name, change="deleted"))
            else:
                files.append(ChangedFile(path=name, change="edited"))
        self.files = tuple(files[:_MAX_REPORTED_FILES])

    def _preview(self) -> str:
        lines = [line for file in self._quarantined for line in file.preview()]
        excess = len(lines) - _MAX_PREVIEW_LINES
        if excess > 0:
            lines[_MAX_PREVIEW_LINES:] = [f"... and {excess} more lines, in {self._quarantined[0].moved_to.parent}"]
        return "\n".join(lines)

    def _put_back(self) -> None:
        for file in self._quarantined:
            file.put_back()


async def _run_to_completion(work: Callable[[], None], on_cancel: Callable[[], None] = lambda: None) -> None:
    """Run `work` in a thread. A cancellation waits for it, because it must not be left half done."""
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        on_cancel()
        await asyncio.wait([task])
        raise
