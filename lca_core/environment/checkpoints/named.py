"""Named checkpoints: snapshots of the whole project, without git's own files. Call these inside a transaction."""

import re
import time
import zlib

from lca_core.environment.changes.change_set import ChangeSet
from lca_core.environment.checkpoints.schema import FolderListing, pack, unpack
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.git import layout
from lca_core.environment.snapshots import budget
from lca_core.environment.snapshots.comparison import compare
from lca_core.environment.snapshots.tree import Snapshot, TreeScanner
from lca_core.protocol.errors import UsageError
from lca_core.protocol.text import fix_surrogates, format_paths

_AUTOMATIC_PREFIX = "while-a-job-ran-"
_AUTOMATIC_NAME = re.compile(f"{_AUTOMATIC_PREFIX}[0-9]+")
_MAX_AUTOMATIC = 20


def list_all(store: CheckpointStore) -> list[tuple[str, float]]:
    """Return the name and time of each, newest first."""
    return store.db.execute("SELECT name, at FROM named ORDER BY at DESC").fetchall()


def save(store: CheckpointStore, guard: PathGuard, name: str) -> tuple[str, list[str]]:
    """Return its name, which is the current time if `name` is empty, and the files that did not fit."""
    name = fix_surrogates(name).strip() or time.strftime("%Y-%m-%d-%H%M%S")
    if name in dict(list_all(store)):
        raise UsageError(f'There is a checkpoint "{name}" already.', "Choose another name, or delete that one.")
    snapshot = _scan(store, guard)
    uncovered = budget.store_contents(store, guard, snapshot)
    _insert(store, name, snapshot)
    return name, uncovered


def save_automatically(store: CheckpointStore, snapshot: Snapshot) -> str:
    """Keep a watch's snapshot in the place of the oldest such one, and return its name."""
    left_out = {prefix for prefix, listing in snapshot.folders.items() if listing.is_partial or layout.parse(prefix)}
    folders = {prefix: listing for prefix, listing in snapshot.folders.items() if prefix not in left_out}
    earlier = [name for name, _ in list_all(store) if _AUTOMATIC_NAME.fullmatch(name)]
    number = 1 + max((int(name.removeprefix(_AUTOMATIC_PREFIX)) for name in earlier), default=0)
    name = f"{_AUTOMATIC_PREFIX}{number}"
    _insert(store, name, Snapshot(folders, snapshot.skipped | {prefix[:-1] for prefix in left_out}))
    for old in earlier[_MAX_AUTOMATIC - 1 :]:
        delete(store, old)
    return name


def changes_to_restore(store: CheckpointStore, guard: PathGuard, name: str) -> tuple[ChangeSet, list[str]]:
    """Return the changes that make the project as it was, and the names that differ but were not saved."""
    (packed,) = store.db.execute("SELECT tree FROM named WHERE name = ?", (name,)).fetchone()
    folders, skipped = unpack(zlib.decompress(packed))
    saved = Snapshot({prefix: FolderListing(*listing) for prefix, listing in folders.items()}, set(skipped))
    current = _scan(store, guard)
    budget.store_contents(store, guard, current)
    changes, uncovered = compare(store, guard, saved, current)
    return changes.inverse(), uncovered


def delete(store: CheckpointStore, name: str) -> None:
    store.db.execute("DELETE FROM named WHERE name = ?", (resolve_name(store, name),))


def resolve_name(store: CheckpointStore, name: str) -> str:
    """Return the name of an existing checkpoint: `name`, or the newest if it is empty. Raises UsageError."""
    names = [saved_name for saved_name, _ in list_all(store)]
    if name in names:
        return name
    if names and not name:
        return names[0]
    message = f'There is no checkpoint "{name}".' if name else "There is no checkpoint."
    hint = f"There are: {format_paths(names)}." if names else "None has been saved in this project."
    raise UsageError(message, hint)


def _insert(store: CheckpointStore, name: str, snapshot: Snapshot) -> None:
    packed = zlib.compress(pack((snapshot.folders, sorted(snapshot.skipped))), 1)
    store.db.execute("REPLACE INTO named VALUES (?, ?, ?)", (name, time.time(), packed))


def _scan(store: CheckpointStore, guard: PathGuard) -> Snapshot:
    return TreeScanner(store, guard, only_sources=True).scan()
