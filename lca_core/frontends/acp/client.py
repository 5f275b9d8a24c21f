"""What is known about the editor at the other end. All of its sessions share this."""

from dataclasses import dataclass, field
from pathlib import Path

from acp import Client, RequestError
from acp.schema import FileSystemCapabilities
from pydantic import ValidationError

CLIENT_ERRORS = (RequestError, ValidationError, OSError)
"""The client refused a request, gave an invalid answer, took too long or disconnected."""


@dataclass(eq=False, slots=True)
class ConnectedClient:
    connection: Client
    capabilities: FileSystemCapabilities = field(default_factory=FileSystemCapabilities)
    shows_forms: bool = False
    """It can ask the user for text."""
    base_texts: dict[Path, str] = field(default_factory=dict)
    """For each file, the last saved text that the client's buffer is known to have started from."""


@dataclass(frozen=True, slots=True)
class ProjectRoot:
    """A client knows its files by the path that it opened, which may lead through a link."""

    given: Path
    real: Path

    def to_client_path(self, path: Path) -> str:
        if path.is_relative_to(self.real):
            return str(self.given / path.relative_to(self.real))
        return str(path)
