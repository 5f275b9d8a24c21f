"""Changing several files atomically. The plan is stored first, so that the next start can roll back after a crash."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lca_core.disk import locked, write_atomically
from lca_core.environment.checkpoints.store import Change, CheckpointStore, FileVersion, pack, unpack_changes
from lca_core.environment.files import bytecode
from lca_core.protocol.errors import StorageError, describe_error, is_disk_full, write_failure

_TEMPORARY_NAME = ".lca-undo.tmp"
_MAX_NAME_BYTES = 32 * 1024


@contextmanager
def exclusive(store: CheckpointStore) -> Iterator[list[str] | None]:
    """Keep other processes from applying changes, after rolling back a change that a crash left half made.

    Yields None if there was no such change. Otherwise yields the files that were not restored, because they have been
    changed again.
    """
    with store.transaction() as db, locked(store.path.with_suffix(".lock")):
        pending = db.execute("SELECT changes FROM pending").fetchall()
        not_restored = []
        with write_lock(store):
            for (packed,) in pending:
                not_restored += roll_back(store, unpack_changes(packed))
        yield not_restored if pending else None


@contextmanager
def write_lock(store: CheckpointStore, temporary_file: str = "") -> Iterator[None]:
    """Keep other LCA processes from writing in the project. Unlike `exclusive`, never hold it across an await.

    The lock file names the `temporary_file` that is being written, so that the next holder can remove it after a kill.
    """
    with store.transaction() as db:
        db.commit()  # The current holder of the lock may be waiting for the database.
        with locked(store.path.with_suffix(".write")) as descriptor:
            leftover = os.read(descriptor, _MAX_NAME_BYTES)
            if leftover:
                _remove_temporary_file(store.root / os.fsdecode(leftover))
                os.lseek(descriptor, 0, os.SEEK_SET)
                os.ftruncate(descriptor, 0)
            os.write(descriptor, os.fsencode(temporary_file))
            yield
            os.ftruncate(descriptor, 0)


def apply(
    store: CheckpointStore, changes: list[Change], before_commit: Callable[[], object], keep_pending: bool = False
) -> None:
    """Apply all of the changes or none. Call it inside `exclusive`, with at most one change for each name.

    What `before_commit` stores is committed only if all changes succeed. With `keep_pending`, the changes stay pending,
    for a later `roll_back`.
    """
    store.db.execute("INSERT INTO pending VALUES (?)", (pack(changes),))
    with write_lock(store):
        name = ""
        try:
            for name, before, after in _order_changes(changes):
                if not is_same_content(capture_current(store, name), before):
                    raise OSError("it has just changed")
                _make(store, name, before, after)
            before_commit()
            if not keep_pending:
                store.db.execute("DELETE FROM pending")
            store.db.commit()
        except BaseException as error:
            store.db.rollback()
            roll_back(store, changes)
            if isinstance(error, OSError):
                message = f"Nothing was changed, because {name} could not be: {describe_error(error)}."
                raise write_failure(message, error) from error
            raise


def roll_back(store: CheckpointStore, changes: list[Change]) -> list[str]:
    """Undo pending changes, and return the files that could not be restored. Call it inside `write_lock`.

    On a full disk it raises StorageError, and the changes stay pending.
    """
    not_restored = []
    disk_full_failure = None
    for name, before, after in reversed(_order_changes(changes)):
        _remove_temporary_file((store.root / name).with_name(_TEMPORARY_NAME))
        try:
            current = capture_current(store, name)
            if is_same_content(current, after):
                _make(store, name, current, before)
            elif not is_same_content(current, before):
                not_restored.append(name)  # The user has changed it since the crash, so it stays.
        except OSError as error:
            if is_disk_full(error):
                disk_full_failure = f"{name} could not be put back: {describe_error(error)}"
            if not any(version and version.is_folder for version in (before, after)):
                not_restored.append(name)
    if disk_full_failure:
        raise StorageError(
            f"A change of several files is half made, because {disk_full_failure}.",
            "Free some space on that disk. The next turn or undo then puts it back.",
        )
    store.db.execute("DELETE FROM pending")
    store.db.commit()
    return not_restored


def capture_current(store: CheckpointStore, name: str) -> FileVersion | None:
    """Capture what is at `name` now. A path that leads through a link counts as missing."""
    if _leads_through_link(store.root / name):
        return None
    return store.capture(name)


def is_same_content(first: FileVersion | None, second: FileVersion | None) -> bool:
    """Compare the file type and the content, but not the permissions."""
    if first is None or second is None:
        return first is second
    return stat.S_IFMT(first.mode) == stat.S_IFMT(second.mode) and first.hash == second.hash


def _order_changes(changes: list[Change]) -> list[Change]:
    """Put removals first, deepest first, and then the rest from the root down.

    A change that cannot be made in place becomes a removal and a creation.
    """
    removals = []
    writes = []
    for name, before, after in changes:
        if before and not _can_change_in_place(before, after):
            removals.append(Change(name, before, None))
            before = None
        if after:
            writes.append(Change(name, before, after))
    removals.sort(key=lambda change: change.name, reverse=True)
    writes.sort(key=lambda change: change.name)
    return removals + writes


def _can_change_in_place(before: FileVersion, after: FileVersion | None) -> bool:
    if after is None or stat.S_ISLNK(after.mode):
        return False
    return stat.S_IFMT(before.mode) == stat.S_IFMT(after.mode)


def _leads_through_link(path: Path) -> bool:
    return os.path.realpath(path.parent) != str(path.parent)


def _remove_temporary_file(path: Path) -> None:
    with suppress(OSError):
        if path.match(".lca-*.tmp") and not _leads_through_link(path):
            path.unlink()


def _make(store: CheckpointStore, name: str, before: FileVersion | None, after: FileVersion | None) -> None:
    """Make one change on disk."""
    path = store.root / name
    if _leads_through_link(path):
        raise OSError("the way to it now leads through a link")
    bytecode.remove_cached(path)
    if after is None:
        if before and before.is_folder:
            path.rmdir()
        else:
            path.unlink()
    elif stat.S_ISLNK(after.mode):
        path.symlink_to(os.fsdecode(store.get(after.hash)))
    else:
        if after.is_folder:
            path.mkdir(exist_ok=True)
        elif not is_same_content(before, after):
            write_atomically(path, store.get(after.hash), stat.S_IMODE(after.mode), _TEMPORARY_NAME)
        path.chmod(stat.S_IMODE(after.mode))
