"""Putting edits on disk for the length of a command. They are stored as pending, so a crash is rolled back."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lca_core.environment.checkpoints import planning, transaction
from lca_core.environment.checkpoints.recorder import Edit, Recorder
from lca_core.environment.checkpoints.store import Change, CheckpointStore, pack
from lca_core.environment.checkpoints.uncovered import format_paths
from lca_core.protocol.errors import ToolError


@dataclass(frozen=True, slots=True)
class Trial:
    changes: list[Change] = field(default_factory=list)
    times: dict[str, tuple[int, int]] = field(default_factory=dict)
    """They are put back too, or an editor would take the files for changed."""


def begin(recorder: Recorder, edits: Sequence[Edit]) -> Trial:
    """Raises ToolError, with nothing changed, if a file has since been changed in the same place."""
    store, times = recorder.store, {}
    if not edits:
        return Trial()
    with transaction.exclusive(store):
        plan = planning.plan(store, recorder.changes(edits), {})
        if plan.conflicts:
            raise ToolError(f"The command was not run: the user has changed {format_paths(plan.conflicts)} meanwhile.")
        for change in plan.changes:
            with suppress(OSError):
                status = os.stat(store.root / change.name)
                times[change.name] = status.st_atime_ns, status.st_mtime_ns
        transaction.apply(store, plan.changes, lambda: None, lasting=False)
    return Trial(plan.changes, times)


def end(store: CheckpointStore, trial: Trial, users_own: Collection[Path]) -> tuple[dict[str, bytes | None], bool]:
    """Gives what the command made of the files that it changed, and whether the edits stayed in place throughout."""
    changed: dict[str, bytes | None] = {}
    if not trial.changes:
        return changed, True
    with store.transaction() as db:
        if not db.execute("SELECT 1 FROM pending WHERE changes = ?", (pack(trial.changes),)).fetchone():
            return changed, False
        back = []
        for name, before, after in trial.changes:
            now = transaction.current(store, name)
            if store.root / name in users_own:
                continue
            if not transaction.same(now, after) and all(side.is_file and side.hash for side in (now, after) if side):
                changed[name], after = store.get(now.hash) if now else None, now
            back.append(Change(name, before, after))
        with transaction.alone(store):
            transaction.roll_back(store, back)
        for name, before, _ in back:
            if name in trial.times and transaction.same(transaction.current(store, name), before):
                with suppress(OSError):
                    os.utime(store.root / name, ns=trial.times[name])
    return changed, True
