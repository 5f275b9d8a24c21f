"""What a reference may use to find its content."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from lca_core.config.schema import Settings
from lca_core.environment.files.workspace import Workspace
from lca_core.guards.secrets import Redactor
from lca_core.index.codebase import Codebase
from lca_core.protocol.editor import Focus
from lca_core.protocol.events import Event
from lca_core.tools.mcp.hub import McpHub


@dataclass(frozen=True, slots=True)
class ReferenceScope:
    workspace: Workspace
    focus: Focus
    settings: Settings
    redactor: Redactor
    mcp: McpHub
    events: Sequence[Event]
    """The events of the chat so far."""
    audit: Callable[..., None]
    """Writes an audit record. It takes the kind of record, and the facts as keyword arguments."""
    max_characters: int
    """The most characters that all of one message's attachments may take together."""
    codebase: Callable[[], Codebase]
    variables: Mapping[str, str]
    """The environment variables for the programs that a reference runs, such as git."""
    message: str = ""
    """The message that the references are in."""
    on_file: Callable[[str], None] = lambda name: None
    """Called with each file that may go to the model, for the routing rules."""
    pinned_file: Callable[[], str] = str
    """Returns the file whose routing rule applies to the whole chat, or an empty string."""
