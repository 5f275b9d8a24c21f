"""All of a request to a model but the conversation."""

from collections.abc import Sequence
from dataclasses import dataclass

from lca_core.protocol.messages import Json, ToolSpec


@dataclass(frozen=True, slots=True)
class Brief:
    kind: str
    """Of work, for the router."""
    system: str
    tools: Sequence[ToolSpec]
    schema: Json | None = None
    """What the reply must fit, where the server can hold it to that."""
