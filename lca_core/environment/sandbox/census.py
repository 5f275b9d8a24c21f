"""Finding every file that runs code later, at any depth. A folder whose entries have not changed is not read again."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lca_core.disk import has_reliable_timestamps
from lca_core.environment.files import protected
from lca_core.environment.files.paths import PathGuard
from lca_core.guards.dotenv import is_env_file

# Packages carry editor settings that nobody opens. Only a repository hidden among them matters.
_DEPENDENCIES = frozenset(("node_modules", "site-packages", ".venv", ".tox", "target", "vendor"))
_NESTED_IN_GIT = ("modules", "worktrees")


@dataclass(eq=False, slots=True)
class Count:
    protected: dict[Path, int] = field(default_factory=dict)
    """Each with the inode of its folder, which tells it from a new one in a folder of the same name."""
    env_files: list[Path] = field(default_factory=list)
    key_folders: list[Path] = field(default_factory=list)


class _Listing(NamedTuple):
    stamp: tuple[int, int] | None
    folders: list[tuple[str, str]]
    """Each with its zone: "", "dependencies" or "git"."""
    protected: list[str]
    env_files: list[str]
    key_folders: list[str]


class Census:
    def __init__(self, guard: PathGuard) -> None:
        self._guard = guard
        self._known: dict[str, _Listing] = {}

    def take(self, tops: Iterable[Path], after_command: bool = False) -> Count:
        count, known = Count(), {}
        pending = [(str(top), "") for top in tops]
        while pending:
            path, zone = pending.pop()
            with suppress(OSError):
                status = os.lstat(path)
                listing = self._known.get(path)
                if listing is None or listing.stamp != (status.st_ctime_ns, status.st_ino):
                    if after_command and not os.access(path, os.R_OK | os.X_OK):
                        os.chmod(path, status.st_mode | stat.S_IRUSR | stat.S_IXUSR)  # It could hide anything.
                    listing = self._list(path, zone, status)
                known[path] = listing
                pending += listing.folders
                count.protected.update((Path(name), status.st_ino) for name in listing.protected)
                count.env_files += map(Path, listing.env_files)
                count.key_folders += map(Path, listing.key_folders)
        self._known = known
        return count

    def _list(self, path: str, zone: str, status: os.stat_result) -> _Listing:
        listing = _Listing(
            (status.st_ctime_ns, status.st_ino) if has_reliable_timestamps(status) else None, [], [], [], []
        )
        try:
            with os.scandir(path) as found:
                entries = list(found)
        except PermissionError:
            return listing
        # The root may be given the shape of a repository, and still has to be searched as a project.
        name_here = os.path.basename(path)
        in_git = protected.is_git_folder(name_here, {entry.name for entry in entries})
        only_git = in_git and (name_here.lower() == ".git" or zone == "git")
        for entry in entries:
            name, is_folder = entry.name.lower(), entry.is_dir(follow_symlinks=False)
            redirects = (name == ".git" and not is_folder) or ((only_git or zone == "git") and entry.is_symlink())
            if (
                redirects
                or (in_git and name in protected.PROTECTED_GIT_NAMES)
                or (not zone and name in protected.PROTECTED_NAMES)
            ):
                listing.protected.append(entry.path)
            elif is_folder and self._guard.is_private(entry.path):
                listing.key_folders.append(entry.path)
            elif is_folder and only_git:
                listing.folders.extend([(entry.path, "git")] * (name in _NESTED_IN_GIT))
            elif is_folder:
                listing.folders.append((entry.path, zone or "dependencies" * (name in _DEPENDENCIES)))
            if not zone and not is_folder and is_env_file(entry.name):
                listing.env_files.append(entry.path)
        return listing
