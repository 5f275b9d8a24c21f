"""Deleting exactly what was shown."""

import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.checkpoints.pruning import MAX_HISTORY_BYTES
from lca_core.environment.checkpoints.recorder import Recorder
from lca_core.environment.checkpoints.store import MAX_FILE_BYTES
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import ToolError, WrongPathError, describe_error

_MOST_KEPT = 20_000


@dataclass(frozen=True, slots=True)
class Doomed:
    path: Path
    is_folder: bool
    files: dict[str, tuple[int, int]]
    """The size and time of each, by its name relative to the root."""
    folders: frozenset[str]
    can_be_undone: bool


def survey(guard: PathGuard, name: str) -> Doomed:
    """What deleting `name` would remove. A link goes by itself, without its target."""
    path = guard.resolve_entry(name)
    if path == guard.root:
        raise ToolError("The project root itself cannot be deleted.")
    files, folders, ordinary = {}, set(), True
    pending = [path]
    try:
        while pending:
            status = (entry := pending.pop()).lstat()
            if guard.is_private(entry):
                raise ToolError(f"{name} cannot be deleted: {guard.relative(entry)} inside it is off limits.")
            if stat.S_ISDIR(status.st_mode):
                folders.add(guard.relative(entry))
                pending += entry.iterdir()
            else:
                files[guard.relative(entry)] = status.st_size, status.st_mtime_ns
                readable = stat.S_ISREG(status.st_mode) and os.access(entry, os.R_OK)
                ordinary &= status.st_size <= MAX_FILE_BYTES and (readable or stat.S_ISLNK(status.st_mode))
    except FileNotFoundError:
        raise WrongPathError(f"{name} does not exist.") from None
    except OSError as error:
        raise ToolError(f"Cannot delete {name}: {describe_error(error)}.") from error
    small = len(files) <= _MOST_KEPT and sum(size for size, _ in files.values()) <= MAX_HISTORY_BYTES
    return Doomed(path, bool(folders), files, frozenset(folders), ordinary and small)


def delete(guard: PathGuard, recorder: Recorder, name: str, shown: Doomed) -> None:
    if survey(guard, name) != shown:
        raise ToolError(f"Nothing was deleted: {name} changed while the request was being reviewed. Look at it again.")
    if shown.can_be_undone:
        recorder.delete([*shown.files, *shown.folders])
        return
    recorder.note_gap(f"the deleted {name}, which was too large to keep")
    try:
        if shown.is_folder:
            shutil.rmtree(shown.path)
        else:
            os.unlink(shown.path)
    except OSError as error:
        raise ToolError(f"Cannot delete {'all of ' * shown.is_folder}{name}: {describe_error(error)}.") from error
