"""What a server offers, and the ways in which it can fail."""

from dataclasses import dataclass

from lca_core.protocol.errors import ToolError
from lca_core.protocol.messages import Json


@dataclass(frozen=True, slots=True)
class McpCatalog:
    """Each item is the protocol's own JSON. Tools and prompts are sorted by name, and resources by URI."""

    tools: tuple[Json, ...] = ()
    resources: tuple[Json, ...] = ()
    """Includes resource templates, with the template as their `uri`."""
    prompts: tuple[Json, ...] = ()
    problem: str = ""
    """Why one of the lists is missing."""


class McpServerError(ToolError):
    """Its message is worded to follow "The server failed: "."""


class ConnectionLostError(McpServerError):
    """The connection is gone."""


class NoAnswerError(McpServerError):
    """No answer came in time."""
