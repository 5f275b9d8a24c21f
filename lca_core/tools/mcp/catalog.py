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
    instructions: str = ""
    """How the server wants a model to use it."""
    problem: str = ""
    """Why one of the lists is missing."""


class McpServerError(ToolError):
    """Its message is worded to follow "The server failed: "."""


class ConnectionLostError(McpServerError):
    """The connection is gone."""


class NoAnswerError(McpServerError):
    """No answer came in time."""


class SignInRequiredError(McpServerError):
    """The server takes no request until the user has signed in."""


class UnauthorizedError(SignInRequiredError):
    """A 401 that points to no sign-in. It may be about one tool only."""


class MissingScopeError(McpServerError):
    """The sign-in is valid, but not for this request."""

    def __init__(self, scopes: tuple[str, ...]) -> None:
        super().__init__(f"it needs a new sign-in with more rights ({', '.join(scopes) or 'it does not say which'})")
        self.scopes = scopes
