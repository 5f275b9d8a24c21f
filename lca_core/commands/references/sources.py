"""A project's file as a reference shows it: guarded, with its unsaved text, and redacted whole."""

import asyncio
import os
import re
from dataclasses import dataclass
from pathlib import Path

from lca_core.commands.references.scope import Scope
from lca_core.config.letter_case import name_on_disk
from lca_core.environment.files.diffs import shown_lines
from lca_core.environment.files.text import decode
from lca_core.protocol.errors import UsageError
from lca_core.protocol.text import backticks, fix_surrogates

_RANGE = re.compile(r"(.+):(\d{1,9})(?:(-)(\d{0,9}))?")
_LANGUAGES = {"py": "python", "js": "javascript", "ts": "typescript", "rs": "rust", "md": "markdown", "txt": ""}

Span = tuple[int, int | None]
"""Lines from 1, both included. None is the end of the file."""


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    path: Path
    data: bytes
    text: str
    """Redacted."""
    unsaved: bool

    @property
    def lines(self) -> list[str]:
        return shown_lines(self.text)

    def within(self, span: Span) -> tuple[int, int]:
        """Raises UsageError if the file has none of those lines."""
        count = len(self.lines)
        first, last = span[0], count if span[1] is None else min(span[1], count)
        if not 0 < first <= last:
            raise UsageError(f"That range is empty: the lines of {self.name} are 1-{count}.")
        return first, last


def split_range(argument: str) -> tuple[str, Span | None]:
    if not (found := _RANGE.fullmatch(argument)):
        return argument, None
    return found[1], (int(found[2]), int(found[4]) if found[4] else None if found[3] else int(found[2]))


def path_and_range(argument: str, scope: Scope) -> tuple[str, Span | None]:
    """A file whose name only looks as if it ended in a range is taken as it is."""
    name, span = (argument, None) if os.path.lexists(scope.workspace.root / argument) else split_range(argument)
    return name_on_disk(scope.workspace.root, name), span


def located(name: str, first: int, last: int) -> str:
    return f"{name}:{first}" + f"-{last}" * (last != first)


def language_of(name: str) -> str:
    suffix = Path(name).suffix[1:].lower()
    return _LANGUAGES.get(suffix, suffix if suffix.isalnum() else "")


def fenced(heading: str, text: str, name: str) -> str:
    fence = backticks(text)
    return "\n".join([heading, fence + language_of(name), text.removesuffix("\n"), fence])


async def read(name: str, scope: Scope) -> Source:
    """Raises LcaError."""
    scope.on_file(scope.workspace.guard.relative(scope.workspace.guard.resolve(name)))
    snapshot = await scope.workspace.snapshot(name)
    if (data := snapshot.data) is None:
        raise UsageError(f"{name} does not exist.", "Paths are relative to the project's root.")
    if (file := decode(data)) is None:
        raise UsageError(f"{name} is a binary file.", "An image goes with :Lca image, or --image.")
    text = await asyncio.to_thread(scope.redactor.redact, file.plain, snapshot.path.name)
    return Source(
        fix_surrogates(scope.workspace.guard.relative(snapshot.path)), snapshot.path, data, text, snapshot.unsaved
    )
