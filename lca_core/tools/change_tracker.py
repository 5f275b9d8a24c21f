"""What one call leaves in the project: recorded for undo, with protected files kept for a person to approve."""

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

_MOST_FILES = 50
_MOST_PREVIEW_LINES = 200

Settle = Callable[[list[Path]], list[QuarantinedFile]]
"""Given the files that the user saved meanwhile, it moves aside what needs a person. It blocks."""


class ChangeTracker:
    def __init__(self, context: ToolContext) -> None:
        self.files: tuple[ChangedFile, ...] = ()
        self._context = context
        self._moved: list[QuarantinedFile] = []

    @asynccontextmanager
    async def recorded(self, begin: Callable[[], Settle]) -> AsyncIterator[None]:
        """`begin` runs in a thread, after the checkpoint."""
        context, abandoned, began = self._context, threading.Event(), time.time()
        editor, settles = context.workspace.editor, list[Settle]()
        reminder = asyncio.get_running_loop().call_later(1, context.emit, Waiting("Taking a checkpoint of the project"))

        def before() -> None:
            context.workspace.recorder.before_command(abandoned)
            settles.append(begin())

        try:
            await _to_its_end(before, abandoned.set)
            reminder.cancel()
            yield
        finally:
            reminder.cancel()
            saved: list[Path] = []
            try:
                # The editor may be gone, or waiting on the user.
                with suppress(TimeoutError, ToolError):
                    saved = await asyncio.wait_for(editor.saved_paths(began), 0.5)
            finally:
                await _to_its_end(lambda: self._after(settles, saved))
                # If the whole project has gone, its open buffers may be all that is left of it.
                if os.path.isdir(context.workspace.root):  # noqa: ASYNC240
                    await editor.files_changed()
                for moved in self._moved:
                    text = f"The call left {moved.path}, which runs code later."
                    self._context.emit(Notice("warning", text, f"It was moved to {moved.aside}."))

    async def ask_to_keep(self) -> str:
        """What the model should know of the protected files that the call left, if any."""
        if not self._moved:
            return ""
        context, workspace = self._context, self._context.workspace
        names = ", ".join(str(moved.path).removeprefix(f"{workspace.root}/") for moved in self._moved)
        lines = [line for moved in self._moved for line in moved.preview()]
        if (more := len(lines) - _MOST_PREVIEW_LINES) > 0:
            lines[_MOST_PREVIEW_LINES:] = [f"... and {more} more lines, in {self._moved[0].aside.parent}"]
        danger = "These run code later, outside the sandbox. They have been moved aside; approving puts them back."
        approval = Approval(context.call_id, "keep", f"Keep {names}", "\n".join(lines), danger=danger)
        if not await context.ask_user(approval):
            return f"It left files that run code later, which were moved aside and not approved: {names}."
        try:
            await _to_its_end(lambda: workspace.recorder.around(self._put_back))
        except OSError as error:
            return f"{names} could not be put back: {describe_error(error)}."
        await workspace.editor.files_changed()
        context.emit(Notice("info", f"Put back: {names}."))
        return f"The user approved the files that run code later: {names}."

    def _after(self, settles: list[Settle], saved: list[Path]) -> None:
        workspace = self._context.workspace
        self._moved = [moved for settle in settles for moved in settle(saved)]
        self.files = tuple(
            ChangedFile(path=name, change="edited" if before and after else "created" if after else "deleted")
            for name, before, after in workspace.recorder.after_command(saved)
            if any(side and not side.is_folder for side in (before, after))
        )[:_MOST_FILES]

    def _put_back(self) -> None:
        for moved in self._moved:
            moved.put_back()


async def _to_its_end(work: Callable[[], None], on_cancel: Callable[[], None] = lambda: None) -> None:
    """In a thread. A stop waits for it, since it must not be left half done."""
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        on_cancel()
        await asyncio.wait([task])
        raise
