"""Changing several files whole or not at all. The plan is stored first, so a crash is rolled back at the next start."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lca_core.disk import locked, write_atomically
from lca_core.environment.checkpoints.store import Change, CheckpointStore, Version, pack, unpack_changes
from lca_core.environment.files import bytecode
from lca_core.protocol.errors import StorageError, describe_error, is_disk_full, write_failure

_DRAFT = ".lca-undo.tmp"
_LONGEST_NAME = 32 * 1024


@contextmanager
def exclusive(store: CheckpointStore) -> Iterator[list[str] | None]:
    """Keeps other processes from applying changes meanwhile.

    If a crash had to be rolled back first, it gives the files that were left, since they have been changed again.
    """
    with store.transaction() as db, locked(store.path.with_suffix(".lock")):
        rows = db.execute("SELECT changes FROM pending").fetchall()
        with alone(store):
            left = [name for (packed,) in rows for name in roll_back(store, unpack_changes(packed))]
        yield left if rows else None


@contextmanager
def alone(store: CheckpointStore, draft: str = "") -> Iterator[None]:
    """No other LCA writes in the project meanwhile. Unlike `exclusive`, it is never held across an await.

    The lock's file names the `draft` that is being written, so the next holder removes one that a kill has left.
    """
    with store.transaction() as db:
        db.commit()  # Its holder may be waiting for the database.
        with locked(store.path.with_suffix(".write")) as descriptor:
            if stale := os.read(descriptor, _LONGEST_NAME):
                _remove_draft(store.root / os.fsdecode(stale))
                os.ftruncate(descriptor, os.lseek(descriptor, 0, os.SEEK_SET))
            os.write(descriptor, os.fsencode(draft))
            yield
            os.ftruncate(descriptor, 0)


def _remove_draft(path: Path) -> None:
    with suppress(OSError):
        if path.match(".lca-*.tmp") and _direct(path):
            path.unlink()


def apply(store: CheckpointStore, changes: list[Change], finish: Callable[[], object], lasting: bool = True) -> None:
    """Inside `exclusive`. Each name occurs once. What `finish` stores is committed only if all of them succeed.

    Unless they are `lasting`, the changes stay pending, for `roll_back`.
    """
    store.db.execute("INSERT INTO pending VALUES (?)", (pack(changes),))
    with alone(store):
        _apply(store, changes, finish, lasting)


def _apply(store: CheckpointStore, changes: list[Change], finish: Callable[[], object], lasting: bool) -> None:
    name = ""
    try:
        for name, before, after in _in_order(changes):
            if not same(current(store, name), before):
                raise OSError("it has just changed")
            _make(store, name, before, after)
        finish()
        if lasting:
            store.db.execute("DELETE FROM pending")
        store.db.commit()
    except BaseException as error:
        store.db.rollback()
        roll_back(store, changes)
        if isinstance(error, OSError):
            why = f"Nothing was changed, because {name} could not be: {describe_error(error)}."
            raise write_failure(why, error) from error
        raise


def current(store: CheckpointStore, name: str) -> Version | None:
    """Nothing counts as there if the way to it leads through a link."""
    return store.capture(name) if _direct(store.root / name) else None


def same(one: Version | None, other: Version | None) -> bool:
    """In kind and content, whatever the permissions."""
    if one is None or other is None:
        return one is other
    return stat.S_IFMT(one.mode) == stat.S_IFMT(other.mode) and one.hash == other.hash


def roll_back(store: CheckpointStore, changes: list[Change]) -> list[str]:
    """Inside `alone`. Gives the files that had to stay. On a full disk it raises StorageError, and stays pending."""
    left, full = [], None
    for name, before, after in reversed(_in_order(changes)):
        _remove_draft((store.root / name).with_name(_DRAFT))
        try:
            # What the user has changed since the crash stays.
            if same(now := current(store, name), after):
                _make(store, name, now, before)
            elif not same(now, before):
                left.append(name)
        except OSError as error:
            full = (name, error) if is_disk_full(error) else full
            if not any(side and side.is_folder for side in (before, after)):
                left.append(name)
    if full:
        raise StorageError(
            f"A change of several files is half made, because {full[0]} could not be put back: "
            f"{describe_error(full[1])}.",
            "Free some space on that disk. The next turn or undo then puts it back.",
        )
    store.db.execute("DELETE FROM pending")
    store.db.commit()
    return left


def _in_order(changes: list[Change]) -> list[Change]:
    """Removals from the leaves up, then the rest from the root down. A change of kind is one of each."""
    removals, others = [], []
    for name, before, after in changes:
        if before and not (after and stat.S_IFMT(before.mode) == stat.S_IFMT(after.mode) != stat.S_IFLNK):
            removals.append(Change(name, before, None))
            before = None
        if after:
            others.append(Change(name, before, after))
    return sorted(removals, key=lambda c: c.name, reverse=True) + sorted(others, key=lambda c: c.name)


def _direct(path: Path) -> bool:
    return os.path.realpath(path.parent) == str(path.parent)


def _make(store: CheckpointStore, name: str, before: Version | None, after: Version | None) -> None:
    path = store.root / name
    if not _direct(path):
        raise OSError("the way to it now leads through a link")
    bytecode.forget(path)
    if after is None:
        (path.rmdir if before and before.is_folder else path.unlink)()
    elif stat.S_ISLNK(after.mode):
        path.symlink_to(os.fsdecode(store.get(after.hash)))
    else:
        if after.is_folder:
            path.mkdir(exist_ok=True)
        elif not same(before, after):
            write_atomically(path, store.get(after.hash), stat.S_IMODE(after.mode), _DRAFT)
        path.chmod(stat.S_IMODE(after.mode))
