"""Folders that are built once, and built again when what they were made from changes."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from .report import SetupError, say

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLS = CHECKOUT / ".tools"
# Holds the files that these scripts share with `lca local`, which has to work from a wheel.
SHARED = CHECKOUT / "lca_core" / "llm" / "local"

STAMP = ".lca-stamp"
LOCK = ".lca-lock"  # also marks the folder as one that may be emptied


def ensure_folder(folder: Path, recipe: Callable[[], str], build: Callable[[], None]) -> None:
    """Empty `folder` and call `build`, unless a finished build there has the same `recipe`.

    The stamp is removed first and written last, so a build that was cut short is redone. `recipe` is
    asked again after the build, and so may describe what was built.
    """
    if _is_current(folder, recipe):
        return
    folder.mkdir(parents=True, exist_ok=True)
    names = os.listdir(folder)
    if names and LOCK not in names:
        raise SetupError(f"{folder} holds files that LCA did not put there.\nMove them away, then try again.")
    with open(folder / LOCK, "ab") as lock:
        _acquire(lock.fileno(), folder)
        if _is_current(folder, recipe):
            return
        _empty(folder)
        build()
        (folder / STAMP).write_bytes(_stamp(folder, recipe))


def _stamp(folder: Path, recipe: Callable[[], str]) -> bytes:
    # Python environments and conda prefixes both hold their own path, so neither survives a move.
    return os.fsencode(f"{folder}\n{recipe()}\n")


def _is_current(folder: Path, recipe: Callable[[], str]) -> bool:
    try:
        return (folder / STAMP).read_bytes() == _stamp(folder, recipe)
    except OSError:
        return False


def _empty(folder: Path) -> None:
    import shutil

    (folder / STAMP).unlink(missing_ok=True)
    for path in list(folder.iterdir()):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != LOCK:
            path.unlink()


def _acquire(descriptor: int, folder: Path) -> None:
    """Take a lock that the system releases when the file is closed or this process dies."""
    import time

    if not _try_lock(descriptor):
        say(f"Waiting for another process, which is downloading and installing to {folder}")
        while not _try_lock(descriptor):
            time.sleep(0.1)


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
