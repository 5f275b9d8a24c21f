"""What all of one client's sessions share."""

from dataclasses import dataclass, field
from pathlib import Path

from acp import Client, RequestError
from acp.schema import FileSystemCapabilities
from pydantic import ValidationError

CLIENT_TROUBLE = (RequestError, ValidationError, OSError)
"""It refused, answered nonsense, took too long or went away."""


@dataclass(eq=False, slots=True)
class Peer:
    client: Client
    offers: FileSystemCapabilities = field(default_factory=FileSystemCapabilities)
    loaded: dict[Path, str] = field(default_factory=dict)
    """For each file, the last saved text that the client's buffer is known to have started from."""


@dataclass(frozen=True, slots=True)
class Root:
    """A client knows its files by the path that it opened, which may lead through a link."""

    given: Path
    real: Path

    def spelled(self, path: Path) -> str:
        return str(self.given / path.relative_to(self.real) if path.is_relative_to(self.real) else path)
