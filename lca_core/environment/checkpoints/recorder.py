"""Recording what one turn changes."""

import os
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from lca_core.disk import open_lock_file, try_lock
from lca_core.environment.changes.change_set import Change, ChangeSet, FileVersion
from lca_core.environment.checkpoints import pruning
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.git import refs
from lca_core.protocol.text import format_paths

INLINE_EDIT_TURN = 0
"""Stands for the turn of an inline edit, which belongs to a chat but to none of its turns."""


class RecordedTurn(NamedTuple):
    session: str = ""
    number: int = 0
    title: str = ""
    entry_id: int = 0
    """0 until the turn has changed something."""


class UndoRecorder:
    """Its methods block. All but `begin_turn` and `end_turn` belong inside a transaction of the store."""

    def __init__(self, store: CheckpointStore) -> None:
        self.store = store
        self.turn = RecordedTurn()
        self.earlier: dict[str, list[FileVersion | None]] = defaultdict(list)
        """The versions that this turn has replaced, oldest first."""
        self._size_before = 0
        self._use_lock: int | None = None

    def begin_turn(self, session: str, turn: int, title: str) -> None:
        self.turn = RecordedTurn(session, turn, title)
        self.earlier.clear()

    def end_turn(self) -> None:
        if self._use_lock is None:
            return
        self.release()
        with self.store.transaction():
            self.store.blobs.forget_hashes()
            is_due = pruning.is_due(self.store, self._size_before)
        if is_due:
            pruning.prune(self.store)
        pruning.prune_deleted_projects()

    def mark_in_use(self) -> None:
        """Keep every process from pruning until the turn ends. Call it before storing anything."""
        if self._use_lock is None:
            self._size_before = self.store.size_on_disk()
            self._use_lock = open_lock_file(self.store.path.with_suffix(".use"))
            try_lock(self._use_lock, shared=True)

    def release(self) -> None:
        if self._use_lock is not None:
            os.close(self._use_lock)
            self._use_lock = None

    def record(self, changes: ChangeSet, gaps: Iterable[str] = ()) -> None:
        """Add changes that are on disk to the turn. `gaps` describes what undo cannot take back."""
        gaps = list(gaps)
        lost = {change.name for change in changes if is_lost(change)}
        if lost:
            gaps.append(f"files that could not be read: {format_paths(sorted(lost))}")
        changes = changes.select(lambda change: change.name not in lost and not _is_special(change.before))
        changes = refs.normalize(changes, self.store.root, self.store.blobs)
        if not changes and not gaps:
            return
        step = refs.with_heads(changes, lambda name: self.store.blobs.capture(self.store.root / name))
        self.store.add_step(self._entry_id(), step, gaps)
        for change in changes:
            if not changes.generated_root(change.name):
                self.earlier[change.name].append(change.before)

    def has_entry(self) -> bool:
        """Tell whether the turn has changed something, and has not been undone."""
        query = "SELECT 1 FROM entries WHERE id = ? AND session = ? AND NOT undone"
        return bool(self.store.db.execute(query, (self.turn.entry_id, self.turn.session)).fetchone())

    def _entry_id(self) -> int:
        """Return the turn's entry. It gets a new one if the user has undone it meanwhile."""
        session, number, title, _ = self.turn
        if not self.has_entry():
            self.turn = self.turn._replace(entry_id=self.store.add_entry(session, number, title))
        return self.turn.entry_id


def is_lost(change: Change) -> bool:
    """Tell whether a change replaces content that cannot be read, and so cannot be kept."""
    return bool(change.before and change.before.is_file and not change.before.hash)


def _is_special(version: FileVersion | None) -> bool:
    """Tell whether it is a socket, a pipe or a device, which holds nothing to bring back."""
    return bool(version and not (version.is_file or version.is_folder or version.is_link))
