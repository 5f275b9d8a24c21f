"""What the two wire formats have in common."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from lca_core.config.endpoint import Endpoint
from lca_core.llm.parsing.draft import Draft
from lca_core.protocol.messages import Json, Message, ToolSpec


@dataclass(frozen=True, slots=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    max_tokens: int = 4096
    temperature: float | None = None
    stream: bool = True
    effort: str = "auto"
    schema: Json | None = None
    """What the reply must fit, on a server that can hold it to that."""
    continued: bool = False
    """Its messages follow others that are already written, and so begin with a reply."""


class Body(NamedTuple):
    fields: Json
    """Of the messages it has only the last."""
    data: bytes
    logged: str
    """Without what earlier requests held."""


class Response(Protocol):
    """The part of a response that all our HTTP clients share."""

    status_code: int

    @property
    def headers(self) -> Any: ...

    def aiter_bytes(self) -> AsyncIterator[bytes]: ...


class Decoder(Protocol):
    """Both methods may raise KeyError, TypeError and the like for a payload of the wrong shape."""

    def event(self, data: Json) -> None: ...

    def whole(self, data: Json) -> None: ...


class Wire(Protocol):
    """One wire format, connected to one server."""

    chat_path: str
    failures: tuple[type[Exception], ...]
    """What its HTTP library raises."""

    def messages(self, request: Request, endpoint: Endpoint, refused: frozenset[str]) -> list[Json]:
        """As they stand in a body where others follow them."""

    def body(self, request: Request, endpoint: Endpoint, refused: frozenset[str]) -> Json:
        """The messages are already repaired. What may differ between requests comes after them."""

    def decoder(self, draft: Draft) -> Decoder: ...

    def send(self, url: str, body: bytes | None) -> AbstractAsyncContextManager[Response]:
        """POST the body, or GET without one. Gives the response whatever its status, and follows no redirect."""

    async def close(self) -> None: ...
