"""What a server offers, and the failure of a server."""

from dataclasses import dataclass

from lca_core.protocol.errors import ToolError
from lca_core.protocol.messages import Json


@dataclass(frozen=True, slots=True)
class Catalog:
    """Each item as the protocol has it. Sorted by name, and resources by URI."""

    tools: tuple[Json, ...] = ()
    resources: tuple[Json, ...] = ()
    """Templates too, with the template as their `uri`."""
    prompts: tuple[Json, ...] = ()
    problem: str = ""
    """Why a list is missing."""


class ServerError(ToolError):
    """Its message goes on from "The server failed: "."""


class LostError(ServerError):
    """The connection is gone."""


class SilentError(ServerError):
    """No answer came in time."""
