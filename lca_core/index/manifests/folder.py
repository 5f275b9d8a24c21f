"""A folder that may hold manifests, read through the path guard. What cannot be read counts as empty."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from lca_core.disk import BINARY, decode_document
from lca_core.environment.files.ignore import ALWAYS_IGNORED
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import ToolError

MAX_BYTES = 512 * 1024
_MAX_ENTRIES = 5000
_MAX_MATCHES = 24
_READ = os.O_RDONLY | BINARY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
# A manifest in one of these describes something other than the project.
_ASIDE = ALWAYS_IGNORED | {
    *("doc", "docs", "example", "examples", "samples", "test", "tests", "testdata", "fixtures"),
    *("vendor", "third_party", "external", "deps", "build", "dist", "target", "venv"),
}


@dataclass(frozen=True, slots=True)
class Found:
    """What the manifests of one ecosystem say. The names are not yet checked."""

    languages: Sequence[str] = ()
    registry: str = ""
    """Where the names come from: a key of the table of frameworks."""
    runtime: Sequence[str] = ()
    dev: Sequence[str] = ()
    test_command: str = ""


class Folder:
    def __init__(self, guard: PathGuard, name: str, windows: bool) -> None:
        self.guard = guard
        self.name = name
        """Relative to the root, whose own name is empty."""
        self.windows = windows

    def child(self, name: str) -> "Folder":
        return Folder(self.guard, f"{self.name}/{name}" if self.name else name, self.windows)

    def parts(self) -> list["Folder"]:
        """The first few folders in this one that may be parts of the project."""
        names = (name for name, is_folder in self._entries.items() if is_folder and not name.startswith("."))
        return [self.child(name) for name in islice((n for n in names if n.lower() not in _ASIDE), _MAX_MATCHES)]

    def matching(self, start: str, end: str | tuple[str, ...]) -> list[str]:
        """The first few files with such a name."""
        names = (name for name in self._entries if name.startswith(start) and name.endswith(end))
        return list(filter(self.has, islice(names, _MAX_MATCHES)))

    def has(self, *names: str) -> bool:
        """Whether any of these is a regular file."""
        return any(os.path.isfile(self._path(name)) for name in names)

    def has_folder(self, name: str) -> bool:
        return os.path.isdir(self._path(name))

    def has_program(self, folder: str, name: str) -> bool:
        """The program is not read, so it may be a link that leads outside, as a virtual environment's Python is."""
        path = self._path(folder)
        return bool(path) and os.path.isfile(program := os.path.join(path, name)) and os.access(program, os.X_OK)

    def text(self, name: str) -> str:
        if not os.path.isfile(path := self._path(name)):
            return ""
        # It may have become a FIFO or a link since that look.
        with suppress(OSError), open(os.open(path, _READ), "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_BYTES:
                return decode_document(file.read(MAX_BYTES))
        return ""

    def lines(self, name: str, comment: str) -> list[str]:
        """Without comments, indentation and empty lines."""
        return [kept for line in self.text(name).split("\n") if (kept := line.partition(comment)[0].strip())]

    def _path(self, name: str) -> str:
        # Most names asked for are absent, and the listing tells that much faster than the guard.
        if name != "." and name.partition("/")[0] not in self._entries and len(self._entries) < _MAX_ENTRIES:
            return ""
        try:
            return str(self.guard.resolve(f"./{self.name}/{name}"))
        except (ToolError, OSError, RecursionError):
            return ""

    @cached_property
    def _entries(self) -> dict[str, bool]:
        """In name order, each with whether it is a real folder."""
        if path := self._path("."):
            with suppress(OSError), os.scandir(path) as entries:
                return dict(sorted((e.name, e.is_dir(follow_symlinks=False)) for e in islice(entries, _MAX_ENTRIES)))
        return {}
