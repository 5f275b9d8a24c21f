"""Deleting exactly the files that the user reviewed."""

import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.checkpoints.pruning import MAX_HISTORY_BYTES
from lca_core.environment.checkpoints.recorder import UndoRecorder
from lca_core.environment.checkpoints.store import MAX_FILE_BYTES
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import ToolError, WrongPathError, describe_error

_MAX_UNDOABLE_FILES = 20_000


@dataclass(frozen=True, slots=True)
class DeletionPlan:
    path: Path
    is_folder: bool
    files: dict[str, tuple[int, int]]
    """The size and modification time of each file, by its name relative to the root."""
    folders: frozenset[str]
    can_be_undone: bool


def plan_deletion(guard: PathGuard, name: str) -> DeletionPlan:
    """List what deleting `name` would remove. A link is removed without its target. Raises ToolError."""
    path = guard.resolve_entry(name)
    if path == guard.root:
        raise ToolError("The project root itself cannot be deleted.")
    files = {}
    folders = set()
    can_save_all = True
    pending = [path]
    try:
        while pending:
            entry = pending.pop()
            status = entry.lstat()
            if guard.is_private(entry):
                raise ToolError(f"{name} cannot be deleted: {guard.relative(entry)} inside it is off limits.")
            if stat.S_ISDIR(status.st_mode):
                folders.add(guard.relative(entry))
                pending += entry.iterdir()
            else:
                files[guard.relative(entry)] = status.st_size, status.st_mtime_ns
                if not _can_save(entry, status):
                    can_save_all = False
    except FileNotFoundError:
        raise WrongPathError(f"{name} does not exist.") from None
    except OSError as error:
        raise ToolError(f"Cannot delete {name}: {describe_error(error)}.") from error
    total_bytes = sum(size for size, _ in files.values())
    can_be_undone = can_save_all and len(files) <= _MAX_UNDOABLE_FILES and total_bytes <= MAX_HISTORY_BYTES
    return DeletionPlan(path, bool(folders), files, frozenset(folders), can_be_undone)


def delete(guard: PathGuard, recorder: UndoRecorder, name: str, reviewed: DeletionPlan) -> None:
    """Delete `name` if it is still as it was reviewed. Raises ToolError."""
    if plan_deletion(guard, name) != reviewed:
        raise ToolError(f"Nothing was deleted: {name} changed while the request was being reviewed. Look at it again.")
    if reviewed.can_be_undone:
        recorder.delete([*reviewed.files, *reviewed.folders])
        return
    recorder.record_gap(f"the deleted {name}, which was too large to keep")
    try:
        if reviewed.is_folder:
            shutil.rmtree(reviewed.path)
        else:
            os.unlink(reviewed.path)
    except OSError as error:
        target = f"all of {name}" if reviewed.is_folder else name
        raise ToolError(f"Cannot delete {target}: {describe_error(error)}.") from error


def _can_save(path: Path, status: os.stat_result) -> bool:
    """Return whether a checkpoint can hold this file."""
    if status.st_size > MAX_FILE_BYTES:
        return False
    return stat.S_ISLNK(status.st_mode) or (stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK))
