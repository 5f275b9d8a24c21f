"""Snapshots of the whole project. After the first, each costs one stat per file and reads only the changed files."""

import os
import stat
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from lca_core.disk import has_reliable_timestamps
from lca_core.environment.checkpoints.store import MAX_FILE_BYTES, Change, CheckpointStore, FileVersion, pack, unpack
from lca_core.environment.files.ignore import IgnoreRules, project_rules
from lca_core.environment.files.paths import PathGuard

MAX_FILES = 200_000
MAX_NEW_BYTES = 2 * 1024**3
"""The most file content that one snapshot reads."""
_CAN_STAT_BY_DESCRIPTOR = os.stat in os.supports_dir_fd
_UNRELIABLE_STAMP = 0
"""Stored for something that changed too recently for its stamp to be trusted, so that the next scan reads it again."""
_get_stamp_fields = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")


class TooLargeError(Exception):
    """The project is past a limit, or the snapshot was cancelled."""


class FolderListing(NamedTuple):
    """One folder of a snapshot. It is stored as a tuple.

    `names`, `stamps`, `modes` and `hashes` are parallel lists, with one item for each file and link.
    """

    stamp: int
    rules_checksum: int
    mode: int
    names: list[str]
    stamps: list[int]
    modes: list[int]
    hashes: list[bytes]
    """Empty for a file that is ignored, too large or unreadable: only its stamp is tracked."""
    ignored_files: list[str]
    folders: list[str]
    skipped_folders: list[str]
    """Folders that are ignored or cannot be read."""


Tree = dict[str, FolderListing]
"""A snapshot, by each folder's prefix: "" for the root, or else its name relative to the root with a final slash."""


def _stamp(status: os.stat_result) -> int:
    """Return a number that changes when the file does."""
    return hash(_get_stamp_fields(status))


class TreeScanner:
    def __init__(self, store: CheckpointStore, guard: PathGuard) -> None:
        self._store = store
        self._guard = guard
        self._stored_tree: Tree | None = None
        self._bytes_read = 0

    def scan(self, cancelled: threading.Event | None = None) -> Tree:
        """Take a snapshot. An unchanged folder is the same object as in the previous one. Raises TooLargeError."""
        with self._store.transaction() as db:
            if self._stored_tree is None:
                rows = db.execute("SELECT * FROM folders")
                self._stored_tree = {os.fsdecode(prefix): FolderListing(*unpack(data)) for prefix, data in rows}
            stored = self._stored_tree
            self._bytes_read = 0
            tree = {}
            file_count = 0
            pending = [("", project_rules(self._guard.root))]
            while pending:
                prefix, inherited_rules = pending.pop()
                with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                    listing, rules = self._scan_folder(prefix, inherited_rules, stored.get(prefix))
                    tree[prefix] = listing
                    pending += [(f"{prefix}{name}/", rules) for name in listing.folders]
                    file_count += len(listing.names)
                    if listing is not stored.get(prefix):
                        db.execute("REPLACE INTO folders VALUES (?, ?)", (os.fsencode(prefix), pack(listing)))
                        db.commit()
                        stored[prefix] = listing  # Only after the commit is it certain that the contents are stored.
                if file_count > MAX_FILES or self._bytes_read > MAX_NEW_BYTES or (cancelled and cancelled.is_set()):
                    raise TooLargeError
            removed = [(os.fsencode(prefix),) for prefix in stored.keys() - tree.keys()]
            db.executemany("DELETE FROM folders WHERE name = ?", removed)
            self._stored_tree = dict(tree)
            return tree

    def _scan_folder(
        self, prefix: str, rules: IgnoreRules, old: FolderListing | None
    ) -> tuple[FolderListing, IgnoreRules]:
        """Return a folder's listing, which is `old` if nothing changed, and the ignore rules that apply inside it."""
        path = f"{self._guard.root}/{prefix}"
        descriptor = None
        if _CAN_STAT_BY_DESCRIPTOR:
            descriptor = os.open(path[:-1] or "/", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            status = os.stat(path if descriptor is None else descriptor)
            has_same_names = old is not None and old.stamp == _stamp(status)
            if prefix:
                rules = rules.within(f"{os.path.basename(prefix[:-1])}/")
            checksum = self._checksum_rules(rules)
            if old and old.rules_checksum != checksum:
                old = None
            if old and has_same_names and _has_same_stamps(old, path, descriptor):
                return old, rules
        finally:
            if descriptor is not None:
                os.close(descriptor)
        stamp = _stamp(status) if has_reliable_timestamps(status) else _UNRELIABLE_STAMP
        listing = FolderListing(stamp, checksum, status.st_mode, [], [], [], [], [], [], [])
        self._fill_listing(listing, prefix, rules, old)
        return listing, rules

    def _checksum_rules(self, rules: IgnoreRules) -> int:
        checksum = zlib.crc32(repr(self._guard.hidden).encode()) if self._guard.hidden else 0
        for prefix_length, file in rules.files:
            checksum = zlib.crc32(file.content, checksum + prefix_length)
        return checksum

    def _fill_listing(self, listing: FolderListing, prefix: str, rules: IgnoreRules, old: FolderListing | None) -> None:
        """Add the folder's entries, and store the files that differ from `old`, which had the same rules."""
        old_files = dict(zip(old.names, zip(old.stamps, old.hashes, strict=True), strict=True)) if old else {}
        old_ignored = set(old.ignored_files) if old else set()
        with os.scandir(f"{self._guard.root}/{prefix}") as entries:
            for entry in entries:
                name = prefix + entry.name
                with suppress(FileNotFoundError):
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        if self._is_excluded(name + "/", entry, rules) or not os.access(entry.path, os.R_OK | os.X_OK):
                            listing.skipped_folders.append(entry.name)
                        else:
                            listing.folders.append(entry.name)
                        continue
                    if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
                        continue
                    if entry.name in old_files:
                        is_ignored = entry.name in old_ignored
                    else:
                        is_ignored = self._is_excluded(name, entry, rules)
                    old_stamp, digest = old_files.get(entry.name, (_UNRELIABLE_STAMP, b""))
                    if is_ignored:
                        listing.ignored_files.append(entry.name)
                    elif old_stamp != _stamp(status):
                        digest = self._store_file(name, status)
                    listing.names.append(entry.name)
                    listing.stamps.append(
                        _stamp(status) if has_reliable_timestamps(status) or not digest else _UNRELIABLE_STAMP
                    )
                    listing.modes.append(status.st_mode)
                    listing.hashes.append(digest)

    def _is_excluded(self, name: str, entry: os.DirEntry[str], rules: IgnoreRules) -> bool:
        return rules.ignores(entry.name + "/" if name.endswith("/") else entry.name) or self._guard.is_private(
            entry.path
        )

    def _store_file(self, name: str, status: os.stat_result) -> bytes:
        """Store a file, and return its hash; empty if it could not be stored."""
        version = self._store.capture(name)
        if status.st_size <= MAX_FILE_BYTES:
            self._bytes_read += status.st_size
        return version.hash if version else b""


def _has_same_stamps(listing: FolderListing, path: str, descriptor: int | None) -> bool:
    names = listing.names if descriptor is not None else [path + name for name in listing.names]
    # A scan spends most of its time here. With `map`, no Python code runs for each file.
    statuses = map(partial(os.lstat, dir_fd=descriptor), names)
    try:
        return list(map(hash, map(_get_stamp_fields, statuses))) == listing.stamps
    except FileNotFoundError:
        return False


def compare_trees(before: Tree, after: Tree) -> tuple[list[Change], list[str]]:
    """Return the changes between two snapshots, and the names that changed but whose content was not stored.

    A file that only became ignored, or stopped being ignored, was neither deleted nor created.
    """
    changes = []
    uncovered = []
    for prefix in sorted(before.keys() | after.keys()):
        old = before.get(prefix)
        new = after.get(prefix)
        if old is new or _was_skipped(before if old is None else after, prefix):
            continue
        if prefix and _folder_version(old) != _folder_version(new):
            changes.append(Change(prefix[:-1], _folder_version(old), _folder_version(new)))
        old_files = dict(_iterate_files(old))
        new_files = dict(_iterate_files(new))
        for name in sorted(old_files.keys() | new_files.keys()):
            old_stamp, old_version = old_files.get(name, (None, None))
            new_stamp, new_version = new_files.get(name, (None, None))
            if (old_version and not old_version.hash) or (new_version and not new_version.hash):
                if old_stamp != new_stamp:
                    uncovered.append(prefix + name)
            elif old_version != new_version:
                changes.append(Change(prefix + name, old_version, new_version))
        uncovered += [f"{prefix}{name}/" for name in _skipped_only_in(old, new) + _skipped_only_in(new, old)]
    # Removals come first: where a file replaces a folder, or the reverse, the old one must go before the new one comes.
    changes.sort(key=lambda change: change.after is not None)
    return changes, uncovered


def _folder_version(listing: FolderListing | None) -> FileVersion | None:
    return FileVersion(listing.mode) if listing else None


def _iterate_files(listing: FolderListing | None) -> Iterator[tuple[str, tuple[int, FileVersion]]]:
    """Yield each file's name, with its stamp and its version."""
    if listing:
        for name, stamp, mode, digest in zip(listing.names, listing.stamps, listing.modes, listing.hashes, strict=True):
            yield name, (stamp, FileVersion(mode, digest))


def _skipped_only_in(listing: FolderListing | None, other: FolderListing | None) -> list[str]:
    """Return the skipped folders of `listing` that do not exist in `other`."""
    if listing is None:
        return []
    in_other = set(other.skipped_folders + other.folders) if other else set()
    return [name for name in listing.skipped_folders if name not in in_other]


def _was_skipped(tree: Tree, prefix: str) -> bool:
    """Return whether the snapshot lacks that folder only because the scan did not look there."""
    while prefix and prefix not in tree:
        parent, slash, name = prefix[:-1].rpartition("/")
        prefix = parent + slash
        if prefix in tree:
            return name in tree[prefix].skipped_folders
    return not tree
