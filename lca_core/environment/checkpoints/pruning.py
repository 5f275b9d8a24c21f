"""Limiting the size of the checkpoints on disk. Named checkpoints are never deleted."""

import os
import zlib
from contextlib import suppress

from lca_core.disk import locked
from lca_core.environment.checkpoints.store import Change, CheckpointStore, unpack, unpack_changes
from lca_core.environment.checkpoints.tree import FolderListing

MAX_ENTRIES = 200
MAX_HISTORY_BYTES = 256 * 1024 * 1024
"""This does not count the latest snapshot or the named checkpoints. The newest turn is kept whatever its size."""
# Pruning waits for this much growth, so that it does not run after every turn.
_EXTRA_ENTRIES = 20
_SIZE_STEP_BYTES = 32 * 1024 * 1024


def is_due(store: CheckpointStore, size_before: int) -> bool:
    (count,) = store.db.execute("SELECT count(*) FROM entries").fetchone()
    if count > MAX_ENTRIES + _EXTRA_ENTRIES:
        return True
    return size_on_disk(store) // _SIZE_STEP_BYTES != size_before // _SIZE_STEP_BYTES


def size_on_disk(store: CheckpointStore) -> int:
    return sum(os.path.getsize(path) for path in (store.path, f"{store.path}-wal") if os.path.exists(path))


def prune(store: CheckpointStore) -> None:
    """Delete the oldest entries, and all content that nothing refers to.

    It does nothing while any process is in a turn in this project, because that turn may have stored content that no
    row refers to yet.
    """
    with store.transaction() as db, suppress(TimeoutError), locked(store.path.with_suffix(".use"), seconds=0):
        db.execute("BEGIN IMMEDIATE")
        blob_sizes = dict(db.execute("SELECT hash, size FROM blobs"))
        kept_hashes = _find_pinned_hashes(store)
        history_bytes = 0
        oldest_kept_id = 0
        for kept_count, entry in enumerate(reversed(store.entries())):
            changes, _ = store.steps(entry.id)
            new_hashes = _hashes_in(changes) - kept_hashes
            history_bytes += sum(blob_sizes.get(digest, 0) for digest in new_hashes)
            if kept_count > 0 and (kept_count >= MAX_ENTRIES or history_bytes > MAX_HISTORY_BYTES):
                break
            kept_hashes |= new_hashes
            oldest_kept_id = entry.id
        db.execute("DELETE FROM steps WHERE entry < ?", (oldest_kept_id,))
        db.execute("DELETE FROM entries WHERE id NOT IN (SELECT entry FROM steps)")
        db.executemany("DELETE FROM blobs WHERE hash = ?", [(digest,) for digest in blob_sizes.keys() - kept_hashes])
        db.commit()
        db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")


def _find_pinned_hashes(store: CheckpointStore) -> set[bytes]:
    """Return the hashes that the latest snapshot, the named checkpoints and pending changes refer to."""
    listings = [unpack(data) for (data,) in store.db.execute("SELECT listing FROM folders")]
    for (tree,) in store.db.execute("SELECT tree FROM named").fetchall():
        listings += unpack(zlib.decompress(tree)).values()
    hashes = {digest for listing in listings for digest in FolderListing(*listing).hashes}
    for (packed,) in store.db.execute("SELECT changes FROM pending"):
        hashes |= _hashes_in(unpack_changes(packed))
    return hashes


def _hashes_in(changes: list[Change]) -> set[bytes]:
    return {version.hash for change in changes for version in (change.before, change.after) if version}
