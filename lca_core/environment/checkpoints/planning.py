"""Carrying recorded changes onto the project as it is now, around whatever the user has done since."""

import os
import stat
from dataclasses import dataclass, field

from lca_core.environment.checkpoints.store import Change, CheckpointStore, Version
from lca_core.environment.checkpoints.transaction import current, same
from lca_core.environment.files.diffs import merge

_NEW_FOLDER = Version(stat.S_IFDIR | 0o755)


@dataclass(slots=True)
class Plan:
    changes: list[Change] = field(default_factory=list)
    """From what is on disk. Each name occurs once."""
    conflicts: list[str] = field(default_factory=list)


def plan(store: CheckpointStore, wanted: list[Change], unsaved: dict[str, bytes]) -> Plan:
    """`wanted` is applied in order. `unsaved` is the text of open buffers, which counts in place of their files'."""
    disk: dict[str, Version | None] = {}
    start: dict[str, Version | None] = {}
    state: dict[str, Version | None] = {}
    conflicts: dict[str, None] = {}
    for name, before, after in wanted:
        if name not in disk:
            disk[name] = state[name] = now = current(store, name)
            if name in unsaved and now and now.is_file:
                state[name] = Version(now.mode, store.put(unsaved[name]))
            start[name] = state[name]
        try:
            state[name] = _carried(store, state[name], before, after)
        except ValueError:
            conflicts[name] = None
    for name in conflicts:
        state[name] = start[name]
    # Deepest first, so that a folder's fate is settled after its contents'.
    for name in sorted(state, reverse=True):
        was, becomes = disk[name], state[name]
        if was and was.is_folder and not (becomes and becomes.is_folder) and not _emptied(store, name, state):
            conflicts |= {name: None} if becomes else {}
            state[name] = was
    for name in sorted(state):
        if state[name] and not disk[name] and not _make_room(store, name, disk, state):
            conflicts[name], state[name] = None, None
    changed = (name for name in state if state[name] != start.get(name, disk[name]))
    return Plan([Change(name, disk[name], state[name]) for name in changed], list(conflicts))


def _carried(
    store: CheckpointStore, now: Version | None, before: Version | None, after: Version | None
) -> Version | None:
    """`now` with the change from `before` to `after` made to it. Raises ValueError on a true conflict."""
    if not (now and before and after) or len({stat.S_IFMT(version.mode) for version in (now, before, after)}) > 1:
        if same(now, before) or same(now, after):
            return after if same(now, before) else now
        raise ValueError
    mode = after.mode if now.mode == before.mode else now.mode
    if now.hash in (before.hash, after.hash) or before.hash == after.hash:
        return Version(mode, after.hash if now.hash == before.hash else now.hash)
    if not now.is_file or not now.hash:
        raise ValueError
    sides = [store.get(version.hash) for version in (before, after, now)]
    if any(b"\0" in side for side in sides):
        raise ValueError
    merged = merge(*(side.splitlines(keepends=True) for side in sides))
    if merged is None or not all(line.endswith((b"\n", b"\r")) for line in merged[:-1]):
        raise ValueError
    return Version(mode, store.put(b"".join(merged)))


def _emptied(store: CheckpointStore, name: str, state: dict[str, Version | None]) -> bool:
    """A folder that holds anything else, such as the user's own new file, stays."""
    return all(state.get(f"{name}/{child}", True) is None for child in os.listdir(store.root / name))


def _make_room(
    store: CheckpointStore, name: str, disk: dict[str, Version | None], state: dict[str, Version | None]
) -> bool:
    """Add the missing folders above a file that comes back. False if something else is in their way."""
    parent = name.rpartition("/")[0]
    if not parent:
        return True
    if parent not in state:
        disk[parent] = state[parent] = current(store, parent)
    if there := state[parent]:
        return there.is_folder
    if not _make_room(store, parent, disk, state):
        return False
    state[parent] = _NEW_FOLDER
    return True
