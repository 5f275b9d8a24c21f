"""Snapshots of the whole project. A warm one costs one stat for each file, and reads only those that changed."""

import os
import stat
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from lca_core.disk import settled
from lca_core.environment.checkpoints.store import MAX_FILE_BYTES, Change, CheckpointStore, Version, pack, unpack
from lca_core.environment.files.ignore import IgnoreRules
from lca_core.environment.files.paths import PathGuard

MAX_FILES = 200_000
MAX_NEW_BYTES = 2 * 1024**3
"""Read in one snapshot."""
_BY_DESCRIPTOR = os.stat in os.supports_dir_fd
_UNSURE = 0
_STAMPED = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")


class TooLargeError(Exception):
    """The project is past a limit, or the snapshot was abandoned."""


class Folder(NamedTuple):
    """The lists `names`, `stamps`, `modes` and `hashes` run side by side, over its files and links."""

    stamp: int
    rules: int
    mode: int
    names: list[str]
    stamps: list[int]
    modes: list[int]
    hashes: list[bytes]
    """Empty for a file that is ignored, too large or unreadable: only its stamp is followed."""
    ignored: list[str]
    folders: list[str]
    skipped: list[str]
    """Folders that are ignored or cannot be read."""


Tree = dict[str, Folder]
"""By name relative to the root: "" for the root, and with a final slash for the others."""


def _stamp(status: os.stat_result) -> int:
    return hash(_STAMPED(status))


class Scanner:
    def __init__(self, store: CheckpointStore, guard: PathGuard) -> None:
        self._store = store
        self._guard = guard
        self._known: Tree | None = None
        self._read = 0

    def scan(self, abandoned: threading.Event | None = None) -> Tree:
        """A folder in which nothing changed is the same object as in the last scan."""
        with self._store.transaction() as db:
            if self._known is None:
                self._known = {os.fsdecode(n): Folder(*unpack(data)) for n, data in db.execute("SELECT * FROM folders")}
            known, tree, files, self._read = self._known, {}, 0, 0
            pending = [("", IgnoreRules())]
            while pending:
                prefix, rules = pending.pop()
                with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                    tree[prefix], rules = self._folder(prefix, rules, known.get(prefix))
                    pending += [(f"{prefix}{name}/", rules) for name in tree[prefix].folders]
                    files += len(tree[prefix].names)
                    if tree[prefix] is not known.get(prefix):
                        db.execute("REPLACE INTO folders VALUES (?, ?)", (os.fsencode(prefix), pack(tree[prefix])))
                        db.commit()
                        known[prefix] = tree[prefix]  # Only now is it sure that the contents are stored.
                if files > MAX_FILES or self._read > MAX_NEW_BYTES or (abandoned and abandoned.is_set()):
                    raise TooLargeError
            db.executemany(
                "DELETE FROM folders WHERE name = ?", [(os.fsencode(n),) for n in known.keys() - tree.keys()]
            )
            self._known = dict(tree)
            return tree

    def _folder(self, prefix: str, rules: IgnoreRules, old: Folder | None) -> tuple[Folder, IgnoreRules]:
        path = f"{self._guard.root}/{prefix}"
        descriptor = os.open(path[:-1] or "/", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW) if _BY_DESCRIPTOR else None
        try:
            status = os.stat(path if descriptor is None else descriptor)
            same_names = old is not None and old.stamp == _stamp(status)
            if not (old and same_names and prefix) or ".gitignore" in old.names:
                rules = rules.within(path, prefix)
            signature = zlib.crc32(repr(self._guard.hidden).encode()) if self._guard.hidden else 0
            for start, data in rules.files:
                signature = zlib.crc32(data, signature + start)
            if old and same_names and old.rules == signature:
                with suppress(FileNotFoundError):
                    # This is where the time goes, so no Python runs for each file.
                    names = old.names if descriptor is not None else [path + name for name in old.names]
                    statuses = map(partial(os.lstat, dir_fd=descriptor), names)
                    if list(map(hash, map(_STAMPED, statuses))) == old.stamps:
                        return old, rules
        finally:
            if descriptor is not None:
                os.close(descriptor)
        fresh = Folder(
            _stamp(status) if settled(status) else _UNSURE, signature, status.st_mode, [], [], [], [], [], [], []
        )
        self._list(fresh, prefix, rules, old if old and old.rules == signature else None)
        return fresh, rules

    def _list(self, folder: Folder, prefix: str, rules: IgnoreRules, old: Folder | None) -> None:
        earlier = dict(zip(old.names, zip(old.stamps, old.hashes, strict=True), strict=True)) if old else {}
        was_ignored = set(old.ignored if old else ())
        with os.scandir(f"{self._guard.root}/{prefix}") as entries:
            for entry in entries:
                name = prefix + entry.name
                with suppress(FileNotFoundError):
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        skip = rules.ignores(name + "/") or self._guard.is_private(entry.path)
                        (
                            folder.skipped if skip or not os.access(entry.path, os.R_OK | os.X_OK) else folder.folders
                        ).append(entry.name)
                        continue
                    if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
                        continue
                    stamp, digest = earlier.get(entry.name, (_UNSURE, b""))
                    known = entry.name in earlier
                    if (
                        entry.name in was_ignored
                        if known
                        else rules.ignores(name) or self._guard.is_private(entry.path)
                    ):
                        folder.ignored.append(entry.name)
                    elif stamp != _stamp(status):
                        version = self._store.capture(name)
                        digest = version.hash if version else b""
                        self._read += status.st_size if status.st_size <= MAX_FILE_BYTES else 0
                    folder.names.append(entry.name)
                    folder.stamps.append(_stamp(status) if settled(status) or not digest else _UNSURE)
                    folder.modes.append(status.st_mode)
                    folder.hashes.append(digest)


def compare(before: Tree, after: Tree) -> tuple[list[Change], list[str]]:
    """The changes between two snapshots, and the names that changed but of which one side was not kept.

    A file that only became ignored, or stopped being so, was neither deleted nor created.
    """
    changes, uncovered = [], []
    for prefix in sorted(before.keys() | after.keys()):
        old, new = before.get(prefix), after.get(prefix)
        if old is new or _hidden_in(before if old is None else after, prefix):
            continue
        if prefix and (old and old.mode) != (new and new.mode):
            changes.append(Change(prefix[:-1], old and Version(old.mode), new and Version(new.mode)))
        olds, news = dict(_files(old)), dict(_files(new))
        for name in sorted(olds.keys() | news.keys()):
            (old_stamp, was), (new_stamp, now) = olds.get(name, (None, None)), news.get(name, (None, None))
            if (was and not was.hash) or (now and not now.hash):
                uncovered += [prefix + name] * (old_stamp != new_stamp)
            elif was != now:
                changes.append(Change(prefix + name, was, now))
        gone_or_new = set(old.skipped + old.folders if old else ()) ^ set(new.skipped + new.folders if new else ())
        uncovered += [f"{prefix}{name}/" for side in (old, new) if side for name in side.skipped if name in gone_or_new]
    # Where a file and a folder swap, the one must go before the other comes.
    return sorted(changes, key=lambda change: change.after is not None), uncovered


def _files(folder: Folder | None) -> Iterator[tuple[str, tuple[int, Version]]]:
    if folder:
        for name, stamp, mode, digest in zip(folder.names, folder.stamps, folder.modes, folder.hashes, strict=True):
            yield name, (stamp, Version(mode, digest))


def _hidden_in(tree: Tree, prefix: str) -> bool:
    """Whether the snapshot lacks that folder only because it did not look there."""
    while prefix and prefix not in tree:
        parent, slash, name = prefix[:-1].rpartition("/")
        prefix = parent + slash
        if prefix in tree:
            return name in tree[prefix].skipped
    return not tree
