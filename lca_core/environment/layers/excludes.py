"""Keeping private files out of `git add -A`, since the user has not seen them."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lca_core.environment.changes.change_set import Content
from lca_core.environment.files.git_repository import find_repository, read_or_empty

_GLOB_CHARACTER = re.compile(rb"[\\*?\[ ]")


class PrivateExcludes:
    """Lines that a command sees at the start of the repository's `info/exclude`. They never land."""

    def __init__(self, top: Path, private: Iterable[Path]) -> None:
        units = sorted(unit for unit in private if "\n" not in str(unit) and not os.path.lexists(top / unit))
        self._lines = b"".join(b"/%s\n" % _GLOB_CHARACTER.sub(rb"\\\g<0>", os.fsencode(unit)) for unit in units)
        self.path: Path | None = None
        if units and os.path.lexists(top / ".git"):
            path = Path(os.path.realpath(find_repository(top).exclude_file))
            self.path = path if path.is_file() else None

    def content(self) -> Content:
        assert self.path
        return Content(self.path.stat().st_mode, self._lines + read_or_empty(self.path))

    def remove_from(self, copy: Path) -> None:
        """Take the lines out of the file as a command has left it in a layer."""
        with suppress(OSError):
            if os.path.realpath(copy) == str(copy) and copy.is_file():
                copy.write_bytes(copy.read_bytes().replace(self._lines, b"", 1))
