"""Copies of the files that changed while a job ran, where that may have been the user's own doing."""

import os
import stat
import time
from contextlib import suppress
from pathlib import Path

from lca_core.config.home import lca_home, private_folder, project_key
from lca_core.disk import clone_file, remove_tree
from lca_core.environment.changes.change_set import ChangeSet, FileVersion
from lca_core.environment.checkpoints.store import CheckpointStore

_FOLDER = "backups"
_KEEP_SECONDS = 30 * 24 * 3600
_MAX_BYTES = 1024**3


def back_up(store: CheckpointStore, changes: ChangeSet) -> Path | None:
    """Copy the files as they were before into a new folder, if any was there. Call it inside a transaction."""
    earlier = {change.name: change.before for change in changes.files if change.before and change.before.hash}
    if not earlier:
        return None
    folder = private_folder(_FOLDER, project_key(store.root), f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    for name, version in earlier.items():
        _write(store, version, folder / name.lstrip("/"))
    return folder


def remove_old() -> None:
    """Remove the oldest folders of copies, of all projects, that are past the limits."""
    total_bytes = 0
    for folder in sorted(lca_home().glob(f"{_FOLDER}/*/*"), key=lambda folder: folder.name, reverse=True):
        with suppress(OSError):
            if total_bytes > _MAX_BYTES or folder.stat().st_mtime < time.time() - _KEEP_SECONDS:
                remove_tree(folder)
            else:
                total_bytes += sum(path.lstat().st_size for path in folder.rglob("*"))


def _write(store: CheckpointStore, version: FileVersion, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if version.is_link:
        path.symlink_to(os.fsdecode(store.blobs.get(version.hash)))
        return
    content = store.blobs.locate(version.hash)
    if isinstance(content, Path):
        clone_file(content, path)
    else:
        path.write_bytes(content)
    path.chmod(stat.S_IMODE(version.mode))
