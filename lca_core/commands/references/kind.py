"""What a kind of reference is, and what it finds."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lca_core.commands.references.scope import Scope


@dataclass(frozen=True, slots=True)
class Part:
    """Text that is attached whole or not at all."""

    text: str
    whole: tuple[Path, bytes]
    """The file that it shows."""


@dataclass(frozen=True, slots=True)
class Found:
    """An attachment before it is cut to fit."""

    title: str
    text: str
    summary: str = ""
    """If empty: the number of lines."""
    language: str = ""
    keep: Literal["first", "last"] = "first"
    """Which lines survive a cut."""
    whole: tuple[Path, bytes] | None = None
    """The file that `text` is all of."""
    parts: tuple[Part, ...] = ()
    """Files to follow the text, as far as they fit."""
    files: int = 0
    """How many there would be with unlimited room."""
    path: str = ""
    """The one file that it is from."""


@dataclass(frozen=True, slots=True)
class Kind:
    name: str
    argument: str
    """As the usage shows it, in brackets if it can be left out. Empty if there is none."""
    description: str
    find: Callable[[str, Scope], Awaitable[Found]]
    """Raises LcaError. Whatever comes from a file must have been redacted with all of that file."""
    completes: Literal["", "files", "folders", "symbols", "resources"] = ""

    @property
    def needs_argument(self) -> bool:
        return bool(self.argument) and not self.argument.startswith("[")

    @property
    def usage(self) -> str:
        return f"@{self.name}({self.argument})" if self.argument else f"@{self.name}"
