"""Recording what one turn changes: exactly for a file tool, and by a snapshot on each side for a command."""

import os
import stat
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from lca_core.disk import BINARY, new_temporary_name, try_lock
from lca_core.environment.checkpoints import pruning, transaction, uncovered
from lca_core.environment.checkpoints.store import Change, CheckpointStore, Version
from lca_core.environment.checkpoints.tree import MAX_FILES, Scanner, TooLargeError, Tree, compare
from lca_core.environment.files.paths import PathGuard

_INTERRUPTED = "whatever a command changed while LCA was being killed, or had a full disk"
_TOO_LARGE = f"whatever commands changed: the project has over {MAX_FILES:,} files or 2 GiB that git does not ignore"
_CLOCK_TICK_NS = 10_000_000


class Edit(NamedTuple):
    name: str
    before: bytes | None
    after: bytes | None
    """None where there is no such file."""


class Recorder:
    """Its methods block, and are for one thread at a time. Nothing is opened until something is to be recorded."""

    def __init__(self, guard: PathGuard) -> None:
        self.store = CheckpointStore(guard.root)
        self.scanner = Scanner(self.store, guard)
        self._guard = guard
        self._turn = ("", 0, "")
        self._entry = self._size_before = 0
        self._in_use: int | None = None
        self._too_large = False
        self._before: tuple[Tree, int, int] | None = None

    def begin_turn(self, session: str, turn: int, title: str) -> None:
        self._turn, self._entry = (session, turn, title), 0

    def end_turn(self) -> None:
        if self._in_use is not None:
            os.close(self._in_use)
            self._in_use = None
            with self.store.transaction():
                due = pruning.is_due(self.store, self._size_before)
            if due:
                pruning.prune(self.store)

    @contextmanager
    def alone(self, path: Path) -> Iterator[str]:
        """Around a file tool's last look at `path` and its write. Gives a name for the draft."""
        draft = path.with_name(new_temporary_name())
        with transaction.alone(self.store, self._guard.relative(draft)):
            yield draft.name

    @contextmanager
    def writing(self, path: Path, before: bytes | None, after: bytes) -> Iterator[None]:
        """Around the write itself. It is recorded first, so that a crash cannot leave it unrecorded."""
        with self._transaction():
            step = self._add(self.changes([Edit(self._guard.relative(path), before, after)]))
        try:
            yield
        except BaseException:
            with self._transaction():
                self._remove(step)
            raise

    def changes(self, edits: Iterable[Edit]) -> list[Change]:
        """Inside a transaction. With the folders that they need."""
        found: dict[str, Change] = {}
        for name, *sides in edits:
            path = self._guard.root / name
            missing = (self._guard.relative(parent) for parent in reversed(path.parents) if not parent.exists())
            found |= {each: Change(each, None, Version(stat.S_IFDIR | 0o755)) for each in missing}
            mode = path.stat().st_mode if path.exists() else stat.S_IFREG | 0o644
            found[name] = Change(
                name, *(None if data is None else Version(mode, self.store.put(data)) for data in sides)
            )
        return list(found.values())

    def record(self, changes: list[Change]) -> None:
        """Inside a transaction, which it leaves open."""
        self._mark_in_use()
        self._add(changes)

    def delete(self, names: Iterable[str]) -> None:
        """Delete all these files and folders, or none. Each must be small enough to keep."""
        with self._transaction(), transaction.exclusive(self.store):
            changes = [Change(name, self.store.capture(name), None) for name in sorted(names, reverse=True)]
            transaction.apply(self.store, changes, lambda: self._add(changes))

    def around(self, work: Callable[[], object]) -> None:
        """Record whatever `work` changes, as for a command."""
        self.before_command(threading.Event())
        try:
            work()
        finally:
            self.after_command(())

    def note_gap(self, what: str) -> None:
        with self._transaction():
            self._add([], [what])

    def before_command(self, abandoned: threading.Event) -> None:
        self._before = None
        try:
            with self._transaction():
                if self._too_large:
                    raise TooLargeError
                tree = self.scanner.scan(abandoned)
                self._before = tree, self._add([], [_INTERRUPTED]), time.time_ns() - _CLOCK_TICK_NS
        except TooLargeError:
            if not abandoned.is_set():
                self._too_large = True
                self.note_gap(_TOO_LARGE)

    def after_command(self, users_own: Collection[Path]) -> list[Change]:
        """What the command changed. `users_own` are files that the user saved meanwhile, which are left to them."""
        if self._before is None:
            return []
        (before, step, since), self._before = self._before, None
        theirs = {self._guard.relative(path) for path in users_own if path.is_relative_to(self._guard.root)}
        with self._transaction():
            try:
                after = self.scanner.scan()
                changes, unkept = compare(before, after)
                gaps = uncovered.describe(self._guard.root, after, unkept, since)
            except TooLargeError:
                changes, gaps = [], [_TOO_LARGE]
            if saved := [change.name for change in changes if change.name in theirs]:
                gaps.append(f"files that you saved while a command ran: {uncovered.format_paths(saved)}")
            changes = [change for change in changes if change.name not in theirs]
            self._remove(step)
            if changes or len(gaps) > bool(saved):
                self._add(changes, gaps)
        return changes

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self.store.transaction():
            self._mark_in_use()
            yield

    def _mark_in_use(self) -> None:
        if self._in_use is None:
            self._size_before = pruning.size_on_disk(self.store)
            self._in_use = os.open(self.store.path.with_suffix(".use"), os.O_RDWR | os.O_CREAT | BINARY, 0o600)
            try_lock(self._in_use, shared=True)

    def _add(self, changes: list[Change], gaps: Iterable[str] = ()) -> int:
        known = self.store.db.execute("SELECT 1 FROM entries WHERE id = ? AND NOT undone", (self._entry,)).fetchone()
        self._entry = self._entry if known else self.store.add_entry(*self._turn)
        return self.store.add_step(self._entry, changes, gaps)

    def _remove(self, step: int) -> None:
        self.store.db.execute("DELETE FROM steps WHERE id = ?", (step,))
