"""A private folder that starts with the packages of the user's store, for where no layer can be mounted.

What a tool never changes is a link to the user's, and the rest is a copy. Commands can write to the folder, so
everything here goes through descriptors, and follows no link in it.
"""

import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from lca_core.disk import has_changed_since, new_temporary_name
from lca_core.environment.sandbox.stores.catalog import Store, matches
from lca_core.environment.sandbox.visible_paths import is_within

_LOCK_FILES = (".lock", ".lck")
_CLOCK_TICK_NS = 20_000_000
"""The times of files lag behind the clock by up to this."""
_WAIT_SECONDS_PER_FOLDER = 0.01
"""Between two updates that no command has asked for by name."""


@dataclass(slots=True)
class _Listing:
    """One of the user's folders, when it was last mirrored."""

    read_ns: int
    mirror_inode: int
    subfolders: list[str] = field(default_factory=list)
    copied: list[str] = field(default_factory=list)


class Mirror:
    """Its methods block."""

    def __init__(self, folder: Path, store: Store, place: Path) -> None:
        self._folder = folder
        self._store = store
        self._place = place
        self._immutable = re.compile(store.immutable)
        self._listed: dict[str, _Listing] = {}
        self._update_after = 0.0

    def sources(self) -> list[Path]:
        """Return what a command must be able to read for the links to work."""
        if "*" in self._store.mirrored:
            return [self._place]
        with suppress(OSError), os.scandir(self._place) as entries:
            folders = (entry for entry in entries if entry.is_dir(follow_symlinks=False))
            return [Path(entry.path) for entry in folders if matches(entry.name, self._store.mirrored)]
        return []

    def update(self, hidden: Sequence[Path], must_be_fresh: bool) -> None:
        if must_be_fresh or time.monotonic() >= self._update_after:
            hidden = [path for path in hidden if path.is_relative_to(self._place)]
            with suppress(OSError), _open_folder(str(self._folder)) as descriptor:
                self._update_folder("", descriptor, hidden)
            self._update_after = time.monotonic() + len(self._listed) * _WAIT_SECONDS_PER_FOLDER

    def _update_folder(self, prefix: str, descriptor: int, hidden: Sequence[Path]) -> None:
        listing = self._listed.get(prefix)
        if listing is None or self._is_outdated(listing, prefix, descriptor):
            listing = self._add_entries(prefix, descriptor, hidden)
            self._listed[prefix] = listing
        for name in listing.subfolders:
            with suppress(OSError), _open_folder(name, descriptor) as subfolder:
                self._update_folder(f"{prefix}{name}/", subfolder, hidden)

    def _is_outdated(self, listing: _Listing, prefix: str, descriptor: int) -> bool:
        if os.fstat(descriptor).st_ino != listing.mirror_inode:
            return True
        statuses = (os.stat(f"{self._place}/{prefix}{name}") for name in ("", *listing.copied))
        return any(has_changed_since(status, listing.read_ns) for status in statuses)

    def _add_entries(self, prefix: str, descriptor: int, hidden: Sequence[Path]) -> _Listing:
        """Mirror one folder's files and packages, but not its other subfolders."""
        listing = _Listing(time.time_ns() - _CLOCK_TICK_NS, os.fstat(descriptor).st_ino)
        with os.scandir(f"{self._place}/{prefix}") as found:
            entries = {entry.name: entry for entry in found}
        present = set(os.listdir(descriptor))
        for name in present - entries.keys():
            with suppress(OSError):
                if os.readlink(name, dir_fd=descriptor) == f"{self._place}/{prefix}{name}":
                    os.unlink(name, dir_fd=descriptor)
        for name, entry in entries.items():
            is_wanted = prefix or matches(name, self._store.mirrored)
            if not is_wanted or name.endswith(_LOCK_FILES) or (hidden and is_within(Path(entry.path), hidden)):
                continue
            with suppress(OSError):
                if entry.is_symlink() or self._immutable.fullmatch(prefix + name):
                    if name not in present:
                        os.symlink(entry.path, name, dir_fd=descriptor)
                elif entry.is_dir():
                    listing.subfolders.append(name)
                elif entry.is_file():
                    listing.copied.append(name)
                    if name not in present or _is_newer(entry, descriptor):
                        _copy(entry, descriptor)
        return listing


def link_file(folder: Path, relative: Path, target: Path | None) -> None:
    """Make a link in a folder that commands can write to. Without a `target`, remove what is there."""
    with suppress(OSError), _open_folder(str(folder)) as descriptor:
        _link_below(descriptor, relative.parts, target)


def _link_below(descriptor: int, parts: Sequence[str], target: Path | None) -> None:
    name, *rest = parts
    if rest:
        with _open_folder(name, descriptor) as subfolder:
            _link_below(subfolder, rest, target)
    elif target is None:
        os.unlink(name, dir_fd=descriptor)
    else:
        temporary = new_temporary_name()
        os.symlink(target, temporary, dir_fd=descriptor)
        os.rename(temporary, name, src_dir_fd=descriptor, dst_dir_fd=descriptor)


@contextmanager
def _open_folder(name: str, parent: int | None = None) -> Iterator[int]:
    """Open a folder, and make it if it is missing. Raises OSError for a link."""
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=parent)
    descriptor = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _is_newer(entry: os.DirEntry[str], descriptor: int) -> bool:
    return entry.stat().st_ctime_ns >= os.lstat(entry.name, dir_fd=descriptor).st_ctime_ns


def _copy(entry: os.DirEntry[str], descriptor: int) -> None:
    temporary = new_temporary_name()
    status = entry.stat()
    with open(entry.path, "rb") as original:
        created = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, status.st_mode & 0o777, dir_fd=descriptor)
        with open(created, "wb") as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.utime(created, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.rename(temporary, entry.name, src_dir_fd=descriptor, dst_dir_fd=descriptor)
