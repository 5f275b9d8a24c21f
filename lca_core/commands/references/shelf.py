"""A folder of installed things, which may lie outside the project."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lca_core.commands.references.scope import Scope
from lca_core.environment.files.text import decode

_MAX_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Shelf:
    folder: Path
    scope: Scope

    def read(self, path: Path) -> str:
        """Not redacted. Empty if it is missing or hidden, or if a link in the project leads out of the project."""
        guard = self.scope.workspace.guard
        with suppress(OSError, ValueError):
            bound = guard.root if self.folder.is_relative_to(guard.root) else os.path.realpath(self.folder)
            real = Path(os.path.realpath(path))
            allowed = real.is_relative_to(bound) and not guard.is_private(real)
            if allowed and real.is_file() and real.stat().st_size <= _MAX_BYTES and (file := decode(real.read_bytes())):
                self.scope.redactor.learn_files([real])
                return file.plain
        return ""
