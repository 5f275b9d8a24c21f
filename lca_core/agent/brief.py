"""All of a request to a model but the conversation."""

from collections.abc import Sequence

from lca_core.messages import Json, ToolSpec
from lca_core.values import frozen


@frozen
class Brief:
    kind: str
    """Of work, for the router."""
    system: str
    tools: Sequence[ToolSpec]
    schema: Json | None = None
    """What the reply must fit, where the server can hold it to that."""
