"""Moving aside the protected files that a command created or changed. They are never deleted."""

import os
import re
import shutil
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lca_core.config.home import lca_home, private_folder
from lca_core.environment.files.protected import is_git_folder
from lca_core.protocol.errors import StorageError

_MAX_COPIED_BYTES = 1024 * 1024
_MAX_GIT_CONFIG_BYTES = 10_000
# All that `git init` writes, and a name for commits.
_SAFE_GIT_CONFIG_LINE = re.compile(
    r"\s*(\[(core|user|init|extensions|commit)\]"
    r"|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    r"|defaultbranch|objectformat|refstorage|gpgsign|name|email)\s*=[^\\\r]*)?",
    re.IGNORECASE,
)

_TreeCopy = dict[Path, tuple[int, bytes | int]]
"""Each entry's mode, and its content or link target. A huge file has its time instead, and cannot be put back."""


@dataclass(frozen=True, slots=True)
class QuarantinedFile:
    path: Path
    moved_to: Path
    replaced: bool
    """The earlier version has been put back at `path`."""

    def preview(self) -> list[str]:
        """Return the name and the indented text of each file in it."""
        lines = []
        for entry, (mode, content) in _copy_tree(self.moved_to).items():
            if stat.S_ISDIR(mode):
                continue
            name = self.path / entry.relative_to(self.moved_to)
            lines.append(f"{name} links to:" if stat.S_ISLNK(mode) else f"{name}:")
            text = content.decode(errors="replace") if isinstance(content, bytes) else "(a very large file)"
            lines += [f"  {line}" for line in text.splitlines()]
        return lines

    def put_back(self) -> None:
        """Move it back into the project. What is there now goes to the quarantine folder. Raises OSError."""
        if _is_behind_link(self.path):
            raise OSError("its folder has been replaced by a link")
        if os.path.lexists(self.path):
            shutil.move(self.path, f"{self.moved_to}.before")
        shutil.move(self.moved_to, self.path)


class ProtectedFileSnapshot:
    """The protected files before a command. Those that the sandbox does not lock are copied, to be put back."""

    def __init__(self, before: dict[Path, int], locked: Collection[Path]) -> None:
        """Copy the files that are not `locked`. `before` maps each protected file to the inode of its folder."""
        self._before = before
        self._copies = {path: _copy_tree(path) for path in before if path not in locked}

    def quarantine_changes(self, after: dict[Path, int], saved_by_user: Collection[Path]) -> list[QuarantinedFile]:
        """Move aside each file that is new or changed, and put its earlier version back."""
        folder = lca_home() / "quarantine" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
        moved: list[QuarantinedFile] = []
        for path in sorted(after.keys() | self._copies.keys()):
            if not self._has_changed(path, after) or any(saved.is_relative_to(path) for saved in saved_by_user):
                continue
            if _is_behind_link(path) or not path.parent.is_dir():
                continue
            earlier = self._copies.get(path)
            if os.path.lexists(path):
                with suppress(OSError, StorageError):  # It is then renamed where it lies.
                    private_folder("quarantine")
                    folder.mkdir(exist_ok=True)
                moved_to = _force_move(path, folder / f"{len(moved) + 1}-{path.name}")
                moved.append(QuarantinedFile(path, moved_to, replaced=earlier is not None))
            if earlier:
                _write_tree(earlier)
        return moved

    def _has_changed(self, path: Path, after: dict[Path, int]) -> bool:
        if path in self._copies:
            return self._copies[path] != _copy_tree(path)
        is_new = self._before.get(path) != after[path]
        return is_new and not _is_git_init_default(path)


def _is_behind_link(path: Path) -> bool:
    return os.path.realpath(path.parent) != str(path.parent)


def _is_git_init_default(path: Path) -> bool:
    """Tell whether this is what `git init` leaves: sample hooks, or a config that runs nothing."""
    with suppress(OSError):
        if path.is_symlink() or not is_git_folder(path.parent.name, set(os.listdir(path.parent))):
            return False
        if path.name == "hooks" and path.is_dir():
            return all(name.endswith(".sample") for name in os.listdir(path))
        if path.name == "config" and path.is_file() and path.stat().st_size < _MAX_GIT_CONFIG_BYTES:
            return all(map(_SAFE_GIT_CONFIG_LINE.fullmatch, path.read_text(errors="replace").split("\n")))
    return False


def _walk(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    with suppress(OSError):
        status = path.lstat()
        yield path, status
        if stat.S_ISDIR(status.st_mode):
            for child in sorted(path.iterdir()):
                yield from _walk(child)


def _copy_tree(path: Path) -> _TreeCopy:
    copy: _TreeCopy = {}
    for entry, status in _walk(path):
        content: bytes | int = b"" if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns
        with suppress(OSError):
            if stat.S_ISLNK(status.st_mode):
                content = os.fsencode(os.readlink(entry))
            elif stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_COPIED_BYTES:
                content = entry.read_bytes()
        copy[entry] = (status.st_mode, content)
    return copy


def _write_tree(copy: _TreeCopy) -> None:
    for path, (mode, content) in copy.items():
        if stat.S_ISDIR(mode):
            path.mkdir(stat.S_IMODE(mode) | stat.S_IRWXU)
        elif isinstance(content, bytes) and stat.S_ISLNK(mode):
            path.symlink_to(os.fsdecode(content))
        elif isinstance(content, bytes):
            path.write_bytes(content)
            path.chmod(stat.S_IMODE(mode))


def _force_move(path: Path, target: Path) -> Path:
    """Move `path`, even if a command took away the permissions for that, and return where it went."""
    mode = path.parent.stat().st_mode
    with suppress(OSError):
        path.parent.chmod(mode | stat.S_IRWXU)
    for entry, status in _walk(path):
        with suppress(OSError):
            if not stat.S_ISLNK(status.st_mode):
                entry.chmod(status.st_mode | (stat.S_IRWXU if stat.S_ISDIR(status.st_mode) else stat.S_IRUSR))
    try:
        shutil.move(path, target)
    except OSError:
        # Some files, such as a pipe, cannot be copied to another disk. Under another name it runs nothing either.
        target = path.rename(path.with_name(f"{path.name}.set-aside-{os.urandom(3).hex()}"))
    with suppress(OSError):
        path.parent.chmod(stat.S_IMODE(mode))
    return target
