"""Whether some content was committed or stashed before this turn."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from lca_core.environment.changes.change_set import FileVersion, name_of
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.files.git_plumbing import ask_git
from lca_core.environment.files.git_repository import read_or_empty
from lca_core.environment.git import effects, layout

_RAW_RECORD = re.compile(rb":+\d+ (\d+) \w+ (\w+) \w+\0([^\0]*)\0")

Blob = tuple[bytes, bytes]
"""Git's mode and object id."""


def as_blobs(version: FileVersion, data: bytes) -> set[Blob]:
    """Return what git may have recorded for a file. It may use either hash, and may have converted line endings."""
    mode = b"100755" if version.mode & 0o100 else b"100644"
    if version.is_link:
        mode = b"120000"
    objects = [b"blob %d\0%s" % (len(text), text) for text in (data, data.replace(b"\r\n", b"\n"))]
    return {(mode, hashlib.new(name, each).hexdigest().encode()) for name in ("sha1", "sha256") for each in objects}


def find_committed(
    store: CheckpointStore, folder: Path, paths: Sequence[str], at_turn_start: Mapping[str, FileVersion | None]
) -> dict[str, set[Blob]]:
    """Return all that each path has held in the history of the repository at `folder`. Call it inside a transaction.

    `at_turn_start` has the versions of those of git's files that have changed during the turn.
    """
    tips = _tips(store, folder, at_turn_start)
    options = ("--raw", "-z", "--no-abbrev", "--no-renames", "--format=", "-m", "--root", "--full-history")
    arguments = ("--no-replace-objects", "--literal-pathspecs", "log", *options, "--ignore-missing", "--stdin")
    log = ask_git(store.root, "-C", str(folder), *arguments, "--", *paths, stdin=b"\n".join(tips)) if tips else None
    committed: dict[str, set[Blob]] = {path: set() for path in paths}
    for mode, object_id, path in _RAW_RECORD.findall(log or b""):
        committed.setdefault(os.fsdecode(path), set()).add((mode, object_id))
    return committed


def _tips(store: CheckpointStore, folder: Path, at_turn_start: Mapping[str, FileVersion | None]) -> set[bytes]:
    """Return the commits that the refs, HEAD and the stashes pointed to when the turn began."""
    places = ask_git(store.root, "-C", str(folder), "rev-parse", "--git-dir", "--git-common-dir")
    listing = ask_git(store.root, "-C", str(folder), "for-each-ref", "--format=%(refname) %(objectname)%(symref)")
    if places is None or listing is None:
        return set()
    own, common = (name_of(store.root, (folder / os.fsdecode(place)).resolve()) for place in places.splitlines())
    # A repository that is new in this turn has no such history, and the refs in a reftable cannot be read here.
    if common in at_turn_start or any(name.startswith(f"{common}/reftable/") for name in at_turn_start):
        return set()

    def read(name: str) -> bytes:
        if name in at_turn_start:
            return store.blobs.find(at_turn_start[name]) or b""
        return read_or_empty(store.root / name)

    values = {f"{common}/{os.fsdecode(ref)}": value for ref, value in map(bytes.split, listing.splitlines())}
    values |= {name: read(name) for name in at_turn_start if name.startswith(f"{common}/refs/")}
    stashes = effects.logged_commits(read(f"{common}/{effects.STASH_LOG}").splitlines())
    candidates = (value.strip() for value in (*values.values(), read(f"{own}/HEAD"), *stashes))
    return set(filter(layout.OBJECT_ID.fullmatch, candidates))
