"""What a command leaves among the files that run code later is moved aside, and never deleted."""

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

_MAX_COPIED = 1024 * 1024
# All that `git init` writes, and a name for commits.
_HARMLESS_GIT_LINE = re.compile(
    r"\s*(\[(core|user|init|extensions|commit)\]"
    r"|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    r"|defaultbranch|objectformat|refstorage|gpgsign|name|email)\s*=[^\\\r]*)?",
    re.IGNORECASE,
)

_Copy = dict[Path, tuple[int, bytes | int]]
"""Each entry's mode, and its content or link target. A huge file has its time instead, and cannot be put back."""


@dataclass(frozen=True, slots=True)
class QuarantinedFile:
    path: Path
    aside: Path
    replaced: bool
    """The earlier version has been put back at `path`."""

    def preview(self) -> list[str]:
        lines = []
        for entry, (mode, content) in _copy(self.aside).items():
            if not stat.S_ISDIR(mode):
                text = content.decode(errors="replace") if isinstance(content, bytes) else "(a very large file)"
                lines.append(f"{self.path / entry.relative_to(self.aside)}{' links to' * stat.S_ISLNK(mode)}:")
                lines += [f"  {line}" for line in text.splitlines()]
        return lines

    def put_back(self) -> None:
        if os.path.realpath(self.path.parent) != str(self.path.parent):
            raise OSError("its folder has been replaced by a link")
        if os.path.lexists(self.path):
            shutil.move(self.path, f"{self.aside}.before")
        shutil.move(self.aside, self.path)


class Watch:
    """The protected files before a command. Those that the sandbox does not lock are copied, to be put back."""

    def __init__(self, found: dict[Path, int], locked: Collection[Path]) -> None:
        self._found = found
        self._copies = {path: _copy(path) for path in found if path not in locked}

    def settle(self, now: dict[Path, int], users_own: Collection[Path]) -> list[QuarantinedFile]:
        folder = lca_home() / "quarantine" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
        moved: list[QuarantinedFile] = []
        for path in sorted(now.keys() | self._copies.keys()):
            earlier = self._copies.get(path)
            if earlier is None:
                changed = self._found.get(path) != now[path] and not _harmless(path)
            else:
                changed = earlier != _copy(path)
            if not changed or any(saved.is_relative_to(path) for saved in users_own):
                continue
            if os.path.realpath(path.parent) != str(path.parent) or not path.parent.is_dir():
                continue
            if os.path.lexists(path):
                with suppress(OSError, StorageError):  # It is then renamed where it lies.
                    private_folder("quarantine")
                    folder.mkdir(exist_ok=True)
                aside = _force_move(path, folder / f"{len(moved) + 1}-{path.name}")
                moved.append(QuarantinedFile(path, aside, earlier is not None))
            _put_in_place(earlier or {})
        return moved


def _harmless(path: Path) -> bool:
    """What `git init` leaves: sample hooks, and a config that runs nothing."""
    with suppress(OSError):
        if path.is_symlink() or not is_git_folder(path.parent.name, set(os.listdir(path.parent))):
            return False
        if path.name == "hooks" and path.is_dir():
            return all(name.endswith(".sample") for name in os.listdir(path))
        if path.name == "config" and path.is_file() and path.stat().st_size < 10_000:
            return all(map(_HARMLESS_GIT_LINE.fullmatch, path.read_text(errors="replace").split("\n")))
    return False


def _entries(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    with suppress(OSError):
        yield path, (status := path.lstat())
        if stat.S_ISDIR(status.st_mode):
            for child in sorted(path.iterdir()):
                yield from _entries(child)


def _copy(path: Path) -> _Copy:
    copy: _Copy = {}
    for entry, status in _entries(path):
        copy[entry] = status.st_mode, b"" if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns
        with suppress(OSError):
            if stat.S_ISLNK(status.st_mode):
                copy[entry] = status.st_mode, os.fsencode(os.readlink(entry))
            elif stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_COPIED:
                copy[entry] = status.st_mode, entry.read_bytes()
    return copy


def _put_in_place(copy: _Copy) -> None:
    for path, (mode, content) in copy.items():
        if stat.S_ISDIR(mode):
            path.mkdir(stat.S_IMODE(mode) | stat.S_IRWXU)
        elif isinstance(content, bytes) and stat.S_ISLNK(mode):
            path.symlink_to(os.fsdecode(content))
        elif isinstance(content, bytes):
            path.write_bytes(content)
            path.chmod(stat.S_IMODE(mode))


def _force_move(path: Path, aside: Path) -> Path:
    """Gives where it went. A command may have taken away the permissions that moving needs."""
    mode = path.parent.stat().st_mode
    with suppress(OSError):
        path.parent.chmod(mode | stat.S_IRWXU)
    for entry, status in _entries(path):
        with suppress(OSError):
            if not stat.S_ISLNK(status.st_mode):
                entry.chmod(status.st_mode | (stat.S_IRWXU if stat.S_ISDIR(status.st_mode) else stat.S_IRUSR))
    try:
        shutil.move(path, aside)
    except OSError:
        # It cannot be copied to another disk, as a pipe cannot. Under another name it runs nothing either.
        aside = path.rename(path.with_name(f"{path.name}.set-aside-{os.urandom(3).hex()}"))
    with suppress(OSError):
        path.parent.chmod(stat.S_IMODE(mode))
    return aside
