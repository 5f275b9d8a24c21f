"""Keeping what jobs change recoverable, and taking back what only a person may approve.

A job works on the project beside the user, and nothing says who wrote a file. What the editor saved, what git did
and what LCA wrote is left out. The rest is the job's during a turn, and undo takes it back with that turn. Between
turns it may well be the user's, so the state before it is saved as a checkpoint instead.
"""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.changes import summary
from lca_core.environment.changes.change_set import ChangeSet, name_of
from lca_core.environment.changes.protection import may_run_code
from lca_core.environment.checkpoints import named
from lca_core.environment.checkpoints.recorder import UndoRecorder
from lca_core.environment.files.workspace import Workspace
from lca_core.environment.git import layout
from lca_core.environment.snapshots.watch import Circumstances, Watch, Watcher, WatchResult
from lca_core.protocol.errors import ToolError
from lca_core.protocol.events import Emit, Notice
from lca_core.protocol.text import format_paths

_EDITOR_WAIT_SECONDS = 0.5
_MAX_NOTES = 5
_CHECKS_UNTIL_BUSY = 3
"""A file that has changed before this many checks in a row, such as a log, no longer causes a snapshot."""


@dataclass(eq=False, slots=True)
class JobRights:
    """What one job can change."""

    is_confined: bool
    may_run_git: bool
    locks: dict[Path, int]
    """What is read-only for it, each with its inode. A lock is gone once the user has replaced the file."""


@dataclass(frozen=True, slots=True)
class _Period:
    """The time from one snapshot to the next."""

    watch: Watch
    started_at: float
    is_in_turn: bool


class JobWatch:
    """Its methods raise StorageError. Call one at a time, and do not cancel them."""

    def __init__(self, workspace: Workspace, emit: Emit) -> None:
        self.rights: dict[int, JobRights] = {}
        self._notes: dict[str, None] = {}
        """What the model has yet to be told, each once."""
        self._workspace = workspace
        self._store = workspace.store
        self._emit = emit
        self._watcher = Watcher(workspace.recorder, workspace.guard)
        self._pruning_guard = UndoRecorder(workspace.store)
        self._period: _Period | None = None
        self._created: set[str] = set()
        """The files that jobs have made. Their later changes are recorded too, or undo would find a conflict."""
        self._streaks: Counter[str] = Counter()
        self._has_announced_checkpoint = False

    @property
    def is_active(self) -> bool:
        return self._period is not None

    def take_notes(self) -> list[str]:
        notes = list(self._notes)[-_MAX_NOTES:]
        self._notes.clear()
        return notes

    def beat(self) -> None:
        if self._period:
            self._period.watch.beat()

    async def check(self) -> None:
        """Look for changes without storing any, and take a snapshot if they call for one."""
        period = self._period
        if not period:
            return
        names = await self._store.run(lambda: self._watcher.changed_names(period.watch))
        files = [name for name in names if not layout.parse(name)]
        self._streaks = Counter({name: self._streaks[name] + 1 for name in files})
        if any(map(may_run_code, names)) or any(streak <= _CHECKS_UNTIL_BUSY for streak in self._streaks.values()):
            await self.advance(period.is_in_turn)

    async def advance(self, is_in_turn: bool) -> None:
        """Take a snapshot, which ends the current period and begins the next."""
        ended = self._period
        started_at = time.time()

        def start() -> Watch:
            self._pruning_guard.mark_in_use()
            return self._watcher.start(after=ended.watch if ended else None, is_recovered=is_in_turn)

        self._period = _Period(await self._store.run(start), started_at, is_in_turn)
        if is_in_turn:
            self._has_announced_checkpoint = False
        if ended:
            await self._settle(ended, self._period)

    async def end(self) -> None:
        """End the last period, when no job runs any more."""
        ended = self._period
        self._period = None
        try:
            if ended:
                await self._settle(ended, None)
        finally:
            self._pruning_guard.release()
            self._created.clear()

    async def _settle(self, ended: _Period, following: _Period | None) -> None:
        saved: list[Path] = []
        with suppress(TimeoutError, ToolError):  # The editor may be gone, or waiting on the user.
            saved = await asyncio.wait_for(self._workspace.editor.saved_paths(ended.started_at), _EDITOR_WAIT_SECONDS)

        def finish() -> tuple[WatchResult, str]:
            result = self._watcher.finish(
                ended.watch, self._circumstances(saved), following.watch if following else None
            )
            self._drop_lost_locks()
            if ended.is_in_turn:
                return result, self._record_in_turn(result.screened.rest)
            return result, self._keep_between_turns(result.screened.rest, ended, following)

        result, description = await self._store.run(finish)
        if ended.is_in_turn and description:
            self._notes[f"Changed while a job ran: {description}."] = None
        elif description:
            self._announce_checkpoint(result.screened.rest, description)
        if result.quarantine_folder:
            text = "Changes that need a person were taken back, because a job may have made them."
            self._emit(Notice("warning", text, f"{result.screened.danger} Copies are in {result.quarantine_folder}."))
            self._notes[f"{text} {result.screened.danger}"] = None
        if (result.screened.rest or result.screened.held) and os.path.isdir(self._workspace.root):  # noqa: ASYNC240
            with suppress(TimeoutError, ToolError):
                await asyncio.wait_for(self._workspace.editor.files_changed(), _EDITOR_WAIT_SECONDS)

    def _circumstances(self, saved: list[Path]) -> Circumstances:
        all_rights = self.rights.values()
        locked_for_all = set.intersection(*(set(rights.locks) for rights in all_rights)) if all_rights else set()
        return Circumstances(
            saved,
            may_have_run_git=any(rights.may_run_git for rights in all_rights),
            may_change_protected=not all(rights.is_confined for rights in all_rights),
            locked={name_of(self._workspace.root, path) for path in locked_for_all},
            is_recorded=False,
        )

    def _drop_lost_locks(self) -> None:
        for rights in self.rights.values():
            current = inodes_of(rights.locks)
            rights.locks = {path: inode for path, inode in rights.locks.items() if current.get(path) == inode}

    def _record_in_turn(self, changes: ChangeSet) -> str:
        """Return what was recorded, in words. Further changes to the jobs' own files are not worth a word."""
        self._workspace.recorder.record(changes)
        new = changes.without(self._created)
        self._created.update(change.name for change in changes.files if not change.before)
        return "; ".join(summary.describe(self._store, new)) if new else ""

    def _keep_between_turns(self, changes: ChangeSet, ended: _Period, following: _Period | None) -> str:
        """Return the name of the checkpoint, if one was saved."""
        recorder = self._workspace.recorder
        if recorder.has_entry() or (following and following.is_in_turn):
            recorder.record(changes.select(lambda change: change.name in self._created))
        if not self._replaced_names(changes):
            return ""
        return named.save_automatically(self._store, ended.watch.before)

    def _replaced_names(self, changes: ChangeSet) -> list[str]:
        replaced = (change.name for change in changes.files if change.before)
        return [name for name in replaced if name not in self._created and not layout.parse(name)]

    def _announce_checkpoint(self, changes: ChangeSet, checkpoint: str) -> None:
        """Say it once between two turns, since the user's own edits cause it too, and again for each deletion."""
        if self._has_announced_checkpoint and all(change.after for change in changes.files):
            return
        self._has_announced_checkpoint = True
        text = f"{format_paths(self._replaced_names(changes))} changed while a job ran."
        self._emit(Notice("info", text, f"If that was not you, `checkpoint restore {checkpoint}` goes back."))


def inodes_of(paths: Iterable[Path]) -> dict[Path, int]:
    inodes = {}
    for path in paths:
        with suppress(OSError):
            inodes[path] = os.lstat(path).st_ino
    return inodes
