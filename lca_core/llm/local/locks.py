"""File locks that show which processes are alive. The system releases a lock however its holder ends."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from lca_core.disk import locked, try_lock
from lca_core.llm.local import state

DAEMON_LOCK = "keeper.lock"
LEASES_FOLDER = "leases"


def global_lock() -> AbstractContextManager[int]:
    """Return the lock to hold while acquiring or testing any other, since a test briefly holds what it tests."""
    return locked(state.folder() / "gate.lock")


def try_acquire(path: Path) -> int | None:
    """Lock a file, and return the descriptor that holds the lock. Return None if it is locked already."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    if try_lock(descriptor):
        return descriptor
    os.close(descriptor)
    return None


def is_held(path: Path) -> bool:
    descriptor = try_acquire(path)
    if descriptor is None:
        return True
    os.close(descriptor)
    return False


def daemon_is_running() -> bool:
    return is_held(state.folder() / DAEMON_LOCK)


def sweep_leases() -> bool:
    """Delete the files of released leases. Return whether any lease has been held since the last sweep."""
    leases = list((state.folder() / LEASES_FOLDER).glob("*"))
    for path in leases:
        if not is_held(path):
            path.unlink()
    return bool(leases)
