"""Putting edits on disk while a command runs. They are stored as pending, so they are rolled back after a crash."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lca_core.environment.checkpoints import planning, transaction
from lca_core.environment.checkpoints.recorder import FileEdit, UndoRecorder
from lca_core.environment.checkpoints.store import Change, CheckpointStore, pack
from lca_core.environment.checkpoints.uncovered import format_paths
from lca_core.protocol.errors import ToolError


@dataclass(frozen=True, slots=True)
class TrialEdits:
    changes: list[Change] = field(default_factory=list)
    times: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Each file's access and modification time. They are restored too, or an editor would see the files as changed."""


def begin(recorder: UndoRecorder, edits: Sequence[FileEdit]) -> TrialEdits:
    """Write the edits to disk. Raises ToolError, with nothing changed, if they conflict with later changes."""
    store = recorder.store
    times = {}
    if not edits:
        return TrialEdits()
    with transaction.exclusive(store):
        plan = planning.plan_changes(store, recorder.to_changes(edits), {})
        if plan.conflicts:
            raise ToolError(f"The command was not run: the user has changed {format_paths(plan.conflicts)} meanwhile.")
        for change in plan.changes:
            with suppress(OSError):
                status = os.stat(store.root / change.name)
                times[change.name] = status.st_atime_ns, status.st_mtime_ns
        transaction.apply(store, plan.changes, lambda: None, keep_pending=True)
    return TrialEdits(plan.changes, times)


def end(
    store: CheckpointStore, trial: TrialEdits, saved_by_user: Collection[Path]
) -> tuple[dict[str, bytes | None], bool]:
    """Roll the edits back.

    Return the new content of each edited file that the command changed, and whether the edits stayed on disk all along.
    """
    changed: dict[str, bytes | None] = {}
    if not trial.changes:
        return changed, True
    with store.transaction() as db:
        if not db.execute("SELECT 1 FROM pending WHERE changes = ?", (pack(trial.changes),)).fetchone():
            return changed, False
        to_roll_back = []
        for name, before, after in trial.changes:
            current = transaction.capture_current(store, name)
            if store.root / name in saved_by_user:
                continue
            if not transaction.is_same_content(current, after) and all(
                side.is_file and side.hash for side in (current, after) if side
            ):
                changed[name] = store.get(current.hash) if current else None
                after = current
            to_roll_back.append(Change(name, before, after))
        with transaction.write_lock(store):
            transaction.roll_back(store, to_roll_back)
        for name, before, _ in to_roll_back:
            if name in trial.times and transaction.is_same_content(transaction.capture_current(store, name), before):
                with suppress(OSError):
                    os.utime(store.root / name, ns=trial.times[name])
    return changed, True
