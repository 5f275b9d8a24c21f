"""Planning how to apply recorded changes to the project as it is now, keeping what the user has done since."""

import os
import stat
from dataclasses import dataclass, field

from lca_core.environment.checkpoints.store import Change, CheckpointStore, FileVersion
from lca_core.environment.checkpoints.transaction import capture_current, is_same_content
from lca_core.environment.files.diffs import merge

_NEW_FOLDER = FileVersion(stat.S_IFDIR | 0o755)
_Versions = dict[str, FileVersion | None]


@dataclass(slots=True)
class ChangePlan:
    changes: list[Change] = field(default_factory=list)
    """Changes from what is on disk. Each name occurs once."""
    conflicts: list[str] = field(default_factory=list)


class _ConflictError(Exception):
    """A change cannot be combined with what has happened to the file since."""


def plan_changes(store: CheckpointStore, changes: list[Change], unsaved: dict[str, bytes]) -> ChangePlan:
    """Plan to apply `changes` in order. `unsaved` has the text of modified buffers, which replaces their files'."""
    on_disk: _Versions = {}
    initial: _Versions = {}
    planned: _Versions = {}
    conflicts = []
    for name, before, after in changes:
        if name not in on_disk:
            on_disk[name] = capture_current(store, name)
            initial[name] = apply_unsaved_text(store, on_disk[name], unsaved.get(name))
            planned[name] = initial[name]
        try:
            planned[name] = _apply_change(store, planned[name], before, after)
        except _ConflictError:
            conflicts.append(name)
    for name in conflicts:
        planned[name] = initial[name]
    conflicts += _keep_non_empty_folders(store, on_disk, planned)
    for name in sorted(planned):
        is_new = planned[name] and not on_disk[name]
        if is_new and not _add_parent_folders(store, name, on_disk, planned):
            conflicts.append(name)
            planned[name] = None
    changed_names = [name for name in planned if planned[name] != initial.get(name, on_disk[name])]
    return ChangePlan(
        changes=[Change(name, on_disk[name], planned[name]) for name in changed_names],
        conflicts=list(dict.fromkeys(conflicts)),
    )


def apply_unsaved_text(store: CheckpointStore, on_disk: FileVersion | None, text: bytes | None) -> FileVersion | None:
    """Return the version that the user sees: the buffer's unsaved text if a regular file has any."""
    if text is not None and on_disk and on_disk.is_file:
        return FileVersion(on_disk.mode, store.put(text))
    return on_disk


def _apply_change(
    store: CheckpointStore, current: FileVersion | None, before: FileVersion | None, after: FileVersion | None
) -> FileVersion | None:
    """Return `current` with the change from `before` to `after` applied. Raises _ConflictError."""
    if current and before and after:
        file_types = {stat.S_IFMT(version.mode) for version in (current, before, after)}
        if len(file_types) == 1:
            mode = after.mode if current.mode == before.mode else current.mode
            return FileVersion(mode, _merge_content(store, current, before, after))
    if is_same_content(current, before):
        return after
    if is_same_content(current, after):
        return current
    raise _ConflictError


def _merge_content(store: CheckpointStore, current: FileVersion, before: FileVersion, after: FileVersion) -> bytes:
    """Return the hash of the merged content. Raises _ConflictError."""
    if current.hash == before.hash:
        return after.hash
    if after.hash in (current.hash, before.hash):
        return current.hash
    if not current.is_file or not current.hash:
        raise _ConflictError
    contents = [store.get(version.hash) for version in (before, after, current)]
    if any(b"\0" in content for content in contents):
        raise _ConflictError
    base, ours, theirs = (content.splitlines(keepends=True) for content in contents)
    merged = merge(base, ours, theirs)
    # A line without an ending would be joined to the next one.
    if merged is None or not all(line.endswith((b"\n", b"\r")) for line in merged[:-1]):
        raise _ConflictError
    return store.put(b"".join(merged))


def _keep_non_empty_folders(store: CheckpointStore, on_disk: _Versions, planned: _Versions) -> list[str]:
    """Keep each folder that would still hold something, such as a new file of the user's.

    Return those that a file or a link should have replaced, which are conflicts.
    """
    conflicts = []
    # Deepest first, so that a folder is decided after its contents.
    for name in sorted(planned, reverse=True):
        is_removed = _is_folder(on_disk[name]) and not _is_folder(planned[name])
        if is_removed and not _will_be_empty(store, name, planned):
            if planned[name]:
                conflicts.append(name)
            planned[name] = on_disk[name]
    return conflicts


def _is_folder(version: FileVersion | None) -> bool:
    return version is not None and version.is_folder


def _will_be_empty(store: CheckpointStore, folder: str, planned: _Versions) -> bool:
    children = (f"{folder}/{child}" for child in os.listdir(store.root / folder))
    return all(child in planned and planned[child] is None for child in children)


def _add_parent_folders(store: CheckpointStore, name: str, on_disk: _Versions, planned: _Versions) -> bool:
    """Plan the missing folders above `name`. Return False if a file or a link is in their way."""
    parent = name.rpartition("/")[0]
    if not parent:
        return True
    if parent not in planned:
        on_disk[parent] = capture_current(store, parent)
        planned[parent] = on_disk[parent]
    if planned[parent]:
        return _is_folder(planned[parent])
    if not _add_parent_folders(store, parent, on_disk, planned):
        return False
    planned[parent] = _NEW_FOLDER
    return True
