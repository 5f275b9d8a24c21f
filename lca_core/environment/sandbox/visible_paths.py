"""Collecting the paths that a command may read, with the symbolic links that lead to them."""

import os
import stat
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

_MAX_LINKS = 40
# Many programs keep their files in each of these folders of the home, so none of them is one program's own.
_SHARED_FOLDERS = (
    *(".local", ".local/share", ".local/state", ".config", ".cache", "Library", "Library/Application Support"),
    *("Desktop", "Documents", "Downloads"),
)
_PARENTS_OF_SHARED = ("/home", "/var/home", "/mnt", "/media", "/run/media", "/Volumes")

Stamp = tuple[int, ...]


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    """Tell whether the path is one of the folders, or lies in one."""
    # On text, since pathlib's own test is many times slower.
    return f"{path}/".startswith(prefixes(folders))


def prefixes(folders: Iterable[Path]) -> tuple[str, ...]:
    """Return how the paths in these folders start, for testing many paths with `str.startswith`."""
    return tuple([f"{name}/" if name != "/" else name for name in map(str, folders)])


def outermost(paths: Iterable[Path]) -> tuple[Path, ...]:
    """Drop each path that lies in another."""
    kept: list[Path] = []
    for path in sorted(set(paths), key=lambda path: path.parts):
        if not is_within(path, kept[-1:]):
            kept.append(path)
    return tuple(kept)


def stamp(path: str, with_content: bool) -> Stamp:
    """Return a value that changes when the path leads to another file, or also when its content changes."""
    try:
        if not os.access(path, os.F_OK):  # Most are missing, and an exception takes longer.
            return ()
        status = os.stat(path)
    except (OSError, ValueError):
        return ()
    if with_content:
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return status.st_dev, status.st_ino, stat.S_IFMT(status.st_mode)


class VisiblePaths:
    """Records every path that it looks at, so that the result can be used until one of them changes."""

    def __init__(
        self, home: Path, variables: Mapping[str, str], emptied: Iterable[Path], untrusted: Iterable[Path]
    ) -> None:
        """Start with nothing visible. `untrusted` are the folders whose content a project or a command chooses."""
        self.home = home
        self.variables = variables
        self.untrusted = tuple(untrusted)
        self.readable: set[Path] = set()
        self.links: dict[Path, str] = {}
        self.stamps: dict[tuple[str, bool], Stamp] = {}
        self._emptied = tuple(emptied)

    @cached_property
    def _shared(self) -> set[Path]:
        shared = {Path(os.path.realpath(self.home / name)) for name in _SHARED_FOLDERS}
        for folder in (Path(os.path.realpath(self.home)), *self._emptied):
            shared.update((folder, *folder.parents))
        return shared | {Path("/tmp"), Path("/run")}

    def exists(self, path: Path, *, watch_content: bool = False) -> bool:
        key = str(path), watch_content
        if key not in self.stamps:
            self.stamps[key] = stamp(*key)
        return bool(self.stamps[key])

    def entries(self, folder: Path) -> list[os.DirEntry[str]]:
        self.exists(folder, watch_content=True)
        try:
            with os.scandir(folder) as entries:
                return list(entries)
        except OSError:
            return []

    def base_folder(self, variable: str, default: str) -> Path:
        """Return the folder that a variable such as XDG_CONFIG_HOME names, or else `default` in the home folder."""
        value = self.variables.get(variable, "")
        return Path(value) if os.path.isabs(value) else self.home / default

    def is_shared(self, real_path: Path) -> bool:
        """Tell whether this is a home, a whole drive, or another folder that holds far more than one program."""
        return (
            real_path in self._shared or real_path.parent.name == "Users" or str(real_path.parent) in _PARENTS_OF_SHARED
        )

    def is_private(self, real_path: Path) -> bool:
        return is_within(real_path, self._emptied)

    def resolve(self, path: Path) -> tuple[Path, dict[Path, str]] | None:
        """Return the real path and the links on the way to it, or None if it does not exist."""
        if not path.is_absolute() or not self.exists(path):
            return None
        links: dict[Path, str] = {}
        current = "/"
        remaining = list(reversed(path.parts[1:]))
        followed = 0
        while remaining:
            step = os.path.normpath(os.path.join(current, remaining.pop()))
            try:
                target = os.readlink(step)
            except OSError:
                current = step
                continue
            followed += 1
            if followed > _MAX_LINKS:
                return None
            links[Path(step)] = target
            if os.path.isabs(target):
                current = "/"
            remaining += reversed(target.split("/"))
        return Path(current), links

    def follow(self, path: Path) -> Path | None:
        """Return the real path, and keep the links to it. Return None if it is missing, or behind an untrusted link."""
        resolved = self.resolve(path)
        if resolved is None:
            return None
        real_path, links = resolved
        if any(is_within(link, self.untrusted) for link in links):
            return None
        self.links.update(links)
        return real_path

    def add(self, path: Path) -> None:
        """Make a file, or one program's folder, readable."""
        real_path = self.follow(path)
        if real_path and not self.is_shared(real_path):
            self.readable.add(real_path)

    def add_chosen(self, path: Path) -> None:
        """Make a path readable that the user has named, however much it holds."""
        real_path = self.follow(path)
        if real_path:
            self.readable.add(real_path)
