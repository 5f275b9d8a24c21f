"""Who is alive, told by file locks, which the system releases however their holder ends."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from lca_core.disk import locked, try_lock
from lca_core.llm.local import state

KEEPER = "keeper.lock"
LEASES = "leases"


def gate() -> AbstractContextManager[int]:
    """Held to take or test any other lock here, since a test looks like a holder to the next tester."""
    return locked(state.folder() / "gate.lock")


def take(path: Path) -> int | None:
    """The descriptor that holds the lock; None if another does."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    if try_lock(descriptor):
        return descriptor
    os.close(descriptor)
    return None


def is_held(path: Path) -> bool:
    if (descriptor := take(path)) is not None:
        os.close(descriptor)
    return descriptor is None


def keeper_lives() -> bool:
    return is_held(state.folder() / KEEPER)


def sweep_leases() -> bool:
    """Whether a lease is held, or has been since the last sweep. Only this removes their files."""
    leases = list((state.folder() / LEASES).glob("*"))
    for path in leases:
        if not is_held(path):
            path.unlink()
    return bool(leases)
