"""Keeping checkpoints bounded on disk. Named ones are never dropped."""

import os
import zlib
from contextlib import suppress

from lca_core.disk import locked
from lca_core.environment.checkpoints.store import CheckpointStore, unpack, unpack_changes
from lca_core.environment.checkpoints.tree import Folder

MAX_ENTRIES = 200
MAX_HISTORY_BYTES = 256 * 1024 * 1024
"""Beyond the project as it last was and the named checkpoints. The newest turn is kept whatever its size."""
_SLACK = 32 * 1024 * 1024


def is_due(store: CheckpointStore, size_before: int) -> bool:
    (count,) = store.db.execute("SELECT count(*) FROM entries").fetchone()
    return bool(count > MAX_ENTRIES + 20 or size_on_disk(store) // _SLACK != size_before // _SLACK)


def size_on_disk(store: CheckpointStore) -> int:
    return sum(os.path.getsize(path) for path in (store.path, f"{store.path}-wal") if os.path.exists(path))


def prune(store: CheckpointStore) -> None:
    """Does nothing while any process is in a turn here, since that may hold content which no row names yet."""
    with store.transaction() as db, suppress(TimeoutError), locked(store.path.with_suffix(".use"), 0):
        db.execute("BEGIN IMMEDIATE")
        sizes = dict(db.execute("SELECT hash, size FROM blobs"))
        listings = [unpack(data) for (data,) in db.execute("SELECT listing FROM folders")]
        for (tree,) in db.execute("SELECT tree FROM named").fetchall():
            listings += unpack(zlib.decompress(tree)).values()
        kept = {digest for listing in listings for digest in Folder(*listing).hashes}
        for (packed,) in db.execute("SELECT changes FROM pending"):
            kept |= {version.hash for _, *sides in unpack_changes(packed) for version in sides if version}
        total = oldest = 0
        for count, entry in enumerate(reversed(store.entries())):
            hashes = {version.hash for _, *sides in store.steps(entry.id)[0] for version in sides if version} - kept
            total += sum(sizes.get(digest, 0) for digest in hashes)
            if count and (count >= MAX_ENTRIES or total > MAX_HISTORY_BYTES):
                break
            kept |= hashes
            oldest = entry.id
        db.execute("DELETE FROM steps WHERE entry < ?", (oldest,))
        db.execute("DELETE FROM entries WHERE id NOT IN (SELECT entry FROM steps)")
        db.executemany("DELETE FROM blobs WHERE hash = ?", [(digest,) for digest in sizes.keys() - kept])
        db.commit()
        db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")
