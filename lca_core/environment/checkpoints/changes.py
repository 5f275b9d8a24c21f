"""What a chat has changed, file by file, as it stands now."""

import stat
from dataclasses import dataclass

from lca_core.environment.checkpoints import planning
from lca_core.environment.checkpoints.store import Change, CheckpointEntry, CheckpointStore, Version
from lca_core.environment.checkpoints.transaction import current, same
from lca_core.environment.files.text import TextFile, decode


@dataclass(frozen=True, slots=True)
class Changed:
    name: str
    without: Version | None
    """The file as it would be without the chat's changes, and with the user's later ones."""
    now: Version | None
    turn: int
    """The last that changed it."""
    mixed: bool
    """Later edits overlap the chat's, so `without` is simply the file as it was before."""


def changed(
    store: CheckpointStore, entries: list[CheckpointEntry], unsaved: dict[str, bytes], only: str = ""
) -> list[Changed]:
    """Inside a transaction. `entries` are oldest first."""
    steps = [(e.turn, change) for e in entries for change in store.steps(e.id)[0] if only in ("", change.name)]
    turns = {change.name: turn for turn, change in steps}
    firsts = {change.name: change.before for _, change in reversed(steps)}
    plan = planning.plan(store, [change.inverse() for _, change in reversed(steps)], unsaved)
    without = {name: after for name, _, after in plan.changes} | {name: firsts.get(name) for name in plan.conflicts}
    found = []
    for name in sorted(without.keys() & turns.keys()):
        now = current(store, name)
        if now and now.is_file and name in unsaved:
            now = Version(now.mode, store.put(unsaved[name]))
        if not same(now, without[name]) and not all(side.is_folder for side in (now, without[name]) if side):
            found.append(Changed(name, without[name], now, turns[name], name in plan.conflicts))
    return found


def texts(store: CheckpointStore, file: Changed) -> tuple[TextFile, TextFile] | None:
    """Without the changes, and now. None unless both are text; a missing file is empty."""
    old, new = (
        TextFile("") if not side else decode(store.get(side.hash)) if side.is_file and side.hash else None
        for side in (file.without, file.now)
    )
    return (old, new) if old and new else None


def to(store: CheckpointStore, file: Changed, data: bytes) -> Change:
    mode = next((side.mode for side in (file.now, file.without) if side), stat.S_IFREG | 0o644)
    return Change(file.name, file.now, Version(mode, store.put(data)))
