"""The net effect of a chat's changes on each file, as the files are now."""

import stat
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.checkpoints import planning
from lca_core.environment.checkpoints.store import Change, CheckpointEntry, CheckpointStore, FileVersion
from lca_core.environment.checkpoints.transaction import capture_current, is_same_content
from lca_core.environment.files.text import TextFile, decode_file

_DEFAULT_FILE_MODE = stat.S_IFREG | 0o644


@dataclass(frozen=True, slots=True)
class NetChange:
    name: str
    reverted: FileVersion | None
    """The file as it would be without the chat's changes, but with the user's later ones."""
    current: FileVersion | None
    turn: int
    """The last turn that changed the file."""
    has_overlapping_edits: bool
    """Later edits overlap the chat's, so `reverted` is simply the file as it was before the chat changed it."""


def find_net_changes(
    store: CheckpointStore, entries: list[CheckpointEntry], unsaved: dict[str, bytes], only_name: str = ""
) -> list[NetChange]:
    """List the files that still differ because of `entries`, which are oldest first. Call it inside a transaction."""
    changes = []
    last_turns = {}
    originals: dict[str, FileVersion | None] = {}
    for entry in entries:
        entry_changes, _ = store.steps(entry.id)
        for change in entry_changes:
            if not only_name or change.name == only_name:
                changes.append(change)
                last_turns[change.name] = entry.turn
                originals.setdefault(change.name, change.before)
    plan = planning.plan_changes(store, [change.inverse() for change in reversed(changes)], unsaved)
    reverted = {change.name: change.after for change in plan.changes}
    reverted |= {name: originals.get(name) for name in plan.conflicts}
    net_changes = []
    for name in sorted(reverted.keys() & last_turns.keys()):
        current = planning.apply_unsaved_text(store, capture_current(store, name), unsaved.get(name))
        is_only_folder = all(version.is_folder for version in (current, reverted[name]) if version)
        if not is_only_folder and not is_same_content(current, reverted[name]):
            net_changes.append(NetChange(name, reverted[name], current, last_turns[name], name in plan.conflicts))
    return net_changes


def read_texts(
    store: CheckpointStore, file: NetChange, path: Path, buffer_encoding: str
) -> tuple[TextFile, TextFile] | None:
    """Return the reverted and the current text, or None unless both are text. A missing file is empty."""
    reverted = _read_text(store, file.reverted, path, buffer_encoding)
    current = _read_text(store, file.current, path, buffer_encoding)
    return (reverted, current) if reverted and current else None


def change_content(store: CheckpointStore, file: NetChange, data: bytes) -> Change:
    """Return the change that gives the file this content."""
    existing = file.current or file.reverted
    mode = existing.mode if existing else _DEFAULT_FILE_MODE
    return Change(file.name, file.current, FileVersion(mode, store.put(data)))


def _read_text(
    store: CheckpointStore, version: FileVersion | None, path: Path, buffer_encoding: str
) -> TextFile | None:
    if version is None:
        return TextFile("")
    if version.is_file and version.hash:
        return decode_file(path, store.get(version.hash), buffer_encoding)
    return None
