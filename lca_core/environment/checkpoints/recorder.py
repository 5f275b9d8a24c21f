"""Recording what one turn changes: exactly for a file tool, and by a snapshot before and after for a command."""

import os
import stat
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from lca_core.disk import O_BINARY, new_temporary_name, try_lock
from lca_core.environment.checkpoints import pruning, transaction, uncovered
from lca_core.environment.checkpoints.store import Change, CheckpointStore, FileVersion
from lca_core.environment.checkpoints.tree import MAX_FILES, TooLargeError, Tree, TreeScanner, compare_trees
from lca_core.environment.files.paths import PathGuard

_INTERRUPTED_GAP = "whatever a command changed while LCA was being killed, or had a full disk"
_TOO_LARGE_GAP = (
    f"whatever commands changed: the project has over {MAX_FILES:,} files or 2 GiB that git does not ignore"
)
_CLOCK_TICK_NS = 10_000_000


class FileEdit(NamedTuple):
    name: str
    before: bytes | None
    after: bytes | None
    """Each side is None if there is no such file."""


class UndoRecorder:
    """Records changes for undo. Its methods block, and are for one thread at a time. The store opens on first use."""

    def __init__(self, guard: PathGuard) -> None:
        self.store = CheckpointStore(guard.root)
        self.scanner = TreeScanner(self.store, guard)
        self._guard = guard
        self._turn = ("", 0, "")
        self._entry_id = 0
        self._size_before = 0
        self._use_lock: int | None = None
        self._too_large = False
        self._before_command: tuple[Tree, int, int] | None = None

    def begin_turn(self, session: str, turn: int, title: str) -> None:
        self._turn = (session, turn, title)
        self._entry_id = 0

    def end_turn(self) -> None:
        if self._use_lock is not None:
            os.close(self._use_lock)
            self._use_lock = None
            with self.store.transaction():
                is_due = pruning.is_due(self.store, self._size_before)
            if is_due:
                pruning.prune(self.store)

    @contextmanager
    def write_lock(self, path: Path) -> Iterator[str]:
        """Hold the write lock for a file tool's last check of `path` and its write. Yield a temporary file name."""
        temporary = path.with_name(new_temporary_name())
        with transaction.write_lock(self.store, self._guard.relative(temporary)):
            yield temporary.name

    @contextmanager
    def record_write(self, path: Path, before: bytes | None, after: bytes) -> Iterator[None]:
        """Record the write that the block makes. The record comes first, so that a crash cannot leave it out."""
        with self._transaction():
            step_id = self._add_step(self.to_changes([FileEdit(self._guard.relative(path), before, after)]))
        try:
            yield
        except BaseException:
            with self._transaction():
                self._remove_step(step_id)
            raise

    def to_changes(self, edits: Iterable[FileEdit]) -> list[Change]:
        """Convert edits to changes, and add the folders that they need. Call it inside a transaction."""
        by_name: dict[str, Change] = {}
        for name, *contents in edits:
            path = self._guard.root / name
            missing = (self._guard.relative(parent) for parent in reversed(path.parents) if not parent.exists())
            by_name |= {folder: Change(folder, None, FileVersion(stat.S_IFDIR | 0o755)) for folder in missing}
            mode = path.stat().st_mode if path.exists() else stat.S_IFREG | 0o644
            by_name[name] = Change(
                name, *(None if data is None else FileVersion(mode, self.store.put(data)) for data in contents)
            )
        return list(by_name.values())

    def record(self, changes: list[Change]) -> None:
        """Add changes to the current turn. Call it inside a transaction, which it leaves open."""
        self._mark_in_use()
        self._add_step(changes)

    def delete(self, names: Iterable[str]) -> None:
        """Delete all these files and folders, or none. Each must be small enough to store."""
        with self._transaction(), transaction.exclusive(self.store):
            changes = [Change(name, self.store.capture(name), None) for name in sorted(names, reverse=True)]
            transaction.apply(self.store, changes, lambda: self._add_step(changes))

    def record_changes_of(self, work: Callable[[], object]) -> None:
        """Record whatever `work` changes, as for a command."""
        self.before_command(threading.Event())
        try:
            work()
        finally:
            self.after_command(())

    def record_gap(self, description: str) -> None:
        """Record a change that undo cannot cover."""
        with self._transaction():
            self._add_step([], [description])

    def before_command(self, cancelled: threading.Event) -> None:
        """Take the snapshot that `after_command` compares with."""
        self._before_command = None
        try:
            with self._transaction():
                if self._too_large:
                    raise TooLargeError
                tree = self.scanner.scan(cancelled)
                self._before_command = tree, self._add_step([], [_INTERRUPTED_GAP]), time.time_ns() - _CLOCK_TICK_NS
        except TooLargeError:
            if not cancelled.is_set():
                self._too_large = True
                self.record_gap(_TOO_LARGE_GAP)

    def after_command(self, saved_by_user: Collection[Path]) -> list[Change]:
        """Record and return what the command changed, except for files that the user saved while it ran."""
        if self._before_command is None:
            return []
        before, step_id, since_ns = self._before_command
        self._before_command = None
        saved_names = {self._guard.relative(path) for path in saved_by_user if path.is_relative_to(self._guard.root)}
        with self._transaction():
            try:
                after = self.scanner.scan()
                changes, not_stored = compare_trees(before, after)
                gaps = uncovered.describe_gaps(self._guard.root, after, not_stored, since_ns)
            except TooLargeError:
                changes = []
                gaps = [_TOO_LARGE_GAP]
            has_gaps = bool(gaps)
            saved = [change.name for change in changes if change.name in saved_names]
            if saved:
                gaps.append(f"files that you saved while a command ran: {uncovered.format_paths(saved)}")
            changes = [change for change in changes if change.name not in saved_names]
            self._remove_step(step_id)
            if changes or has_gaps:
                self._add_step(changes, gaps)
        return changes

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self.store.transaction():
            self._mark_in_use()
            yield

    def _mark_in_use(self) -> None:
        if self._use_lock is None:
            self._size_before = pruning.size_on_disk(self.store)
            self._use_lock = os.open(self.store.path.with_suffix(".use"), os.O_RDWR | os.O_CREAT | O_BINARY, 0o600)
            try_lock(self._use_lock, shared=True)

    def _add_step(self, changes: list[Change], gaps: Iterable[str] = ()) -> int:
        rows = self.store.db.execute("SELECT 1 FROM entries WHERE id = ? AND NOT undone", (self._entry_id,))
        self._entry_id = self._entry_id if rows.fetchone() else self.store.add_entry(*self._turn)
        return self.store.add_step(self._entry_id, changes, gaps)

    def _remove_step(self, step_id: int) -> None:
        self.store.db.execute("DELETE FROM steps WHERE id = ?", (step_id,))
