"""A kind of reference, such as @Files, and the content that it loads."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lca_core.commands.references.scope import ReferenceScope

WholeFile = tuple[Path, bytes]
"""A file that the model sees completely, with its bytes at that time."""


@dataclass(frozen=True, slots=True)
class FileBlock:
    """One file of a folder. It is attached whole or not at all."""

    text: str
    file: WholeFile


@dataclass(frozen=True, slots=True)
class ReferenceContent:
    """An attachment before it is cut to fit."""

    title: str
    text: str
    summary: str = ""
    """If this is empty, the number of lines is used."""
    language: str = ""
    keep: Literal["first", "last"] = "first"
    """Which lines are kept if it is cut."""
    whole_file: WholeFile | None = None
    """Set if `text` is all of one file."""
    file_blocks: tuple[FileBlock, ...] = ()
    """Files that follow the text, as many as fit."""
    file_count: int = 0
    """How many files would follow if there were no limit."""
    withheld_count: int = 0
    """How many more were left out for privacy."""
    path: str = ""
    """Set if it comes from one file."""


@dataclass(frozen=True, slots=True)
class ReferenceKind:
    name: str
    argument: str
    """As the usage shows it, in brackets if it is optional. Empty if the kind takes none."""
    description: str
    load: Callable[[str, ReferenceScope], Awaitable[ReferenceContent]]
    """Takes the argument. Raises LcaError. It must redact a file whole before it takes lines from it."""
    completes: Literal["files", "folders", "symbols", "resources"] | None = None
    """What completion offers for the argument."""

    @property
    def needs_argument(self) -> bool:
        return bool(self.argument) and not self.argument.startswith("[")

    @property
    def usage(self) -> str:
        return f"@{self.name}({self.argument})" if self.argument else f"@{self.name}"
