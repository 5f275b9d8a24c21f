"""Finding every protected file, which is one that runs code later, at any depth of a project."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from lca_core.disk import has_reliable_timestamps
from lca_core.environment.files import protected
from lca_core.environment.files.paths import PathGuard
from lca_core.guards.dotenv import is_env_file

_DEPENDENCY_FOLDERS = frozenset(("node_modules", "site-packages", ".venv", ".tox", "target", "vendor"))
_NESTED_GIT_FOLDERS = ("modules", "worktrees")


class _Zone(Enum):
    """The kind of place that a folder lies in, which decides what counts as protected there."""

    PROJECT = auto()
    DEPENDENCIES = auto()
    """Packages carry editor settings that nobody opens. Only a repository hidden among them matters."""
    NESTED_GIT = auto()
    """Below the `modules` or `worktrees` of a git folder."""


@dataclass(eq=False, slots=True)
class ProtectedFileScan:
    protected: dict[Path, int] = field(default_factory=dict)
    """Each with the inode of its folder, which tells it from a new one in a folder of the same name."""
    env_files: list[Path] = field(default_factory=list)
    key_folders: list[Path] = field(default_factory=list)


@dataclass(slots=True)
class _FolderListing:
    version: tuple[int, int] | None
    """None if the folder changed so recently that its time would not show another change."""
    subfolders: list[tuple[str, _Zone]] = field(default_factory=list)
    protected: list[str] = field(default_factory=list)
    env_files: list[str] = field(default_factory=list)
    key_folders: list[str] = field(default_factory=list)


class ProtectedFileScanner:
    """Scans one project again and again. A folder whose entries have not changed is not read again."""

    def __init__(self, guard: PathGuard) -> None:
        self._guard = guard
        self._listings: dict[str, _FolderListing] = {}

    def scan(self, tops: Iterable[Path], after_command: bool = False) -> ProtectedFileScan:
        """Scan the trees under `tops`. After a command, make unreadable folders readable: they could hide anything."""
        result = ProtectedFileScan()
        listings = {}
        pending = [(str(top), _Zone.PROJECT) for top in tops]
        while pending:
            path, zone = pending.pop()
            with suppress(OSError):
                status = os.lstat(path)
                listing = self._listings.get(path)
                if listing is None or listing.version != _version(status):
                    if after_command and not os.access(path, os.R_OK | os.X_OK):
                        os.chmod(path, status.st_mode | stat.S_IRUSR | stat.S_IXUSR)
                    listing = self._list_folder(path, zone, status)
                listings[path] = listing
                pending += listing.subfolders
                for name in listing.protected:
                    result.protected[Path(name)] = status.st_ino
                result.env_files += map(Path, listing.env_files)
                result.key_folders += map(Path, listing.key_folders)
        self._listings = listings
        return result

    def _list_folder(self, path: str, zone: _Zone, status: os.stat_result) -> _FolderListing:
        listing = _FolderListing(_version(status) if has_reliable_timestamps(status) else None)
        try:
            with os.scandir(path) as iterator:
                entries = list(iterator)
        except PermissionError:
            return listing
        folder_name = os.path.basename(path)
        looks_like_git = protected.is_git_folder(folder_name, {entry.name for entry in entries})
        # The root may be given the shape of a git folder, and still has to be searched as a project.
        is_only_git = looks_like_git and (folder_name.lower() == ".git" or zone is _Zone.NESTED_GIT)
        for entry in entries:
            name = entry.name.lower()
            is_folder = entry.is_dir(follow_symlinks=False)
            is_git_file = name == ".git" and not is_folder
            is_link_in_git = (is_only_git or zone is _Zone.NESTED_GIT) and entry.is_symlink()
            protected_in_git = looks_like_git and name in protected.PROTECTED_GIT_NAMES
            protected_in_project = zone is _Zone.PROJECT and name in protected.PROTECTED_NAMES
            if is_git_file or is_link_in_git or protected_in_git or protected_in_project:
                listing.protected.append(entry.path)
            elif is_folder and self._guard.is_private(entry.path):
                listing.key_folders.append(entry.path)
            elif is_folder and is_only_git:
                if name in _NESTED_GIT_FOLDERS:
                    listing.subfolders.append((entry.path, _Zone.NESTED_GIT))
            elif is_folder:
                listing.subfolders.append((entry.path, _subfolder_zone(name, zone)))
            if zone is _Zone.PROJECT and not is_folder and is_env_file(entry.name):
                listing.env_files.append(entry.path)
        return listing


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_ctime_ns, status.st_ino


def _subfolder_zone(name: str, parent_zone: _Zone) -> _Zone:
    if parent_zone is _Zone.PROJECT and name in _DEPENDENCY_FOLDERS:
        return _Zone.DEPENDENCIES
    return parent_zone
