"""The one description of a change, whether an edit, a command or a team made it."""

import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lca_core.environment.git import layout
from lca_core.protocol.events import ChangedFile

FILE_MODE = stat.S_IFREG | 0o644


class FileVersion(NamedTuple):
    """A file, a link or a folder at one moment. It is stored as a tuple, and so is `Change`."""

    mode: int
    hash: bytes = b""
    """Empty for a folder, and for content that is not known."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


UNKNOWN = FileVersion(0, b"unknown")
"""The base of a file that someone else changed while a command ran. It equals no real version, so it conflicts."""


class Content(NamedTuple):
    """A version that is not on disk: a buffer's unsaved text, or a staged edit."""

    mode: int
    data: bytes = b""
    """A link's target. Empty for a folder."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


class Change(NamedTuple):
    name: str
    """Relative to the root, with forward slashes. Absolute for the parts of a repository that lie outside the root."""
    before: FileVersion | None
    after: FileVersion | None
    """Each side is None if nothing has that name."""

    def inverse(self) -> "Change":
        return Change(self.name, self.after, self.before)

    @property
    def is_only_folder(self) -> bool:
        return all(version.is_folder for version in (self.before, self.after) if version)

    def as_changed_file(self) -> ChangedFile:
        if not self.before or self.before.is_folder:
            return ChangedFile(path=self.name, change="created")
        if not self.after or self.after.is_folder:
            return ChangedFile(path=self.name, change="deleted")
        return ChangedFile(path=self.name, change="edited")


@dataclass(frozen=True, slots=True)
class ChangeSet:
    """Changes that belong together, with at most one for each name."""

    changes: tuple[Change, ...] = ()
    generated: frozenset[str] = frozenset()
    """The names of the dependency folders and the build output among them. Each changes whole or not at all."""
    sources: Mapping[str, Path] = field(default_factory=dict)
    """For some names, a file that has the new content. All other content is in the project's checkpoint store."""
    ended_ns: int = 0
    """When the command that wrote the sources ended. 0 if they are to keep their times, as a build's are."""

    def __bool__(self) -> bool:
        return bool(self.changes)

    def __iter__(self) -> Iterator[Change]:
        return iter(self.changes)

    def inverse(self) -> "ChangeSet":
        return ChangeSet(tuple(change.inverse() for change in reversed(self.changes)), self.generated)

    def select(self, wanted: Callable[[Change], bool]) -> "ChangeSet":
        return replace(self, changes=tuple(filter(wanted, self.changes)))

    def without(self, names: Collection[str]) -> "ChangeSet":
        """Leave out these names, and all that lies under them."""
        return self.select(lambda change: not enclosing(change.name, names))

    def without_folders_above(self, names: Iterable[str]) -> "ChangeSet":
        """Leave out the folders that come or go with these names. Landing makes those that other files need."""
        folders = folders_above(names)
        return self.select(lambda change: not (change.is_only_folder and change.name in folders))

    def only(self, names: Collection[str]) -> "ChangeSet":
        """Select these names, and all that lies under them."""
        return self.select(lambda change: bool(enclosing(change.name, names)))

    def join(self, other: "ChangeSet") -> "ChangeSet":
        """Add the changes of `other`, which win where both have a name."""
        by_name = {change.name: change for change in (*self, *other)}
        sources = dict(self.sources)
        for change in other:
            sources.pop(change.name, None)
        sources.update(other.sources)
        ended_ns = max(self.ended_ns, other.ended_ns)
        return ChangeSet(tuple(by_name.values()), self.generated | other.generated, sources, ended_ns)

    @property
    def files(self) -> list[Change]:
        """The changes of files and links, other than git's own and generated ones."""
        return [
            change
            for change in self
            if not (change.is_only_folder or layout.parse(change.name) or self.generated_root(change.name))
        ]

    @property
    def changed_roots(self) -> set[str]:
        """Those of `generated` in which something changes."""
        return {self.generated_root(change.name) for change in self} - {""}

    def generated_root(self, name: str) -> str:
        """Return the dependency folder or build output that `name` belongs to, or "" if there is none."""
        return enclosing(name, self.generated)


def new_file_mode() -> int:
    return stat.S_IFREG | (0o666 & ~_umask())


def new_folder_mode() -> int:
    return stat.S_IFDIR | (0o777 & ~_umask())


@cache
def _umask() -> int:
    mask = os.umask(0o077)  # It can be read only by setting it.
    os.umask(mask)
    return mask


def name_of(root: Path, path: Path) -> str:
    """Return what a change calls that path. The root's own name is empty."""
    if not path.is_relative_to(root):
        return path.as_posix()
    return "/".join(path.parts[len(root.parts) :])


def enclosing(name: str, folders: Collection[str]) -> str:
    """Return the one of `folders` that is `name` or is above it, or "" if there is none."""
    while folders and name:
        if name in folders:
            return name
        name = parent_name(name)
    return ""


def parent_name(name: str) -> str:
    return name.rpartition("/")[0]


def folders_above(names: Iterable[str]) -> set[str]:
    folders = set()
    for name in names:
        while name := parent_name(name):
            folders.add(name)
    return folders


def base_name(name: str) -> str:
    return name.rpartition("/")[2]


def child_name(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def replaced_git_folders(changes: Iterable[Change]) -> set[str]:
    """Return the git folders that these changes create or remove whole."""
    by_name = {change.name: change for change in changes if ".git" in change.name}
    candidates = {git_name.folder for git_name in map(layout.parse, by_name) if git_name}
    return {folder for folder in candidates if folder in by_name and not _stays_folder(by_name[folder])}


def _stays_folder(change: Change) -> bool:
    return bool(change.before and change.after and change.is_only_folder)


def is_same_content(first: FileVersion | None, second: FileVersion | None) -> bool:
    """Compare the file type and the content, but not the permissions."""
    if first is None or second is None:
        return first is second
    return stat.S_IFMT(first.mode) == stat.S_IFMT(second.mode) and first.hash == second.hash
