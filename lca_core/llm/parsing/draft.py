"""A reply as it arrives: what a decoder fills in and the reader finishes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from lca_core.protocol.errors import ProviderError
from lca_core.protocol.events import Usage
from lca_core.protocol.messages import Json

_MAX_COST = 1e6
MAX_NATIVE_CALLS = 1_000
MAX_REPLY_CHARACTERS = 2_000_000
"""The limit on text and reasoning together, all of which is drawn and stored."""
CUT_OFF = "This call was cut off before its end, so it was not run. Make the change in smaller steps."
FILTERED = "The server's content filter stopped the reply."
INPUT_FILTER_CODE = "content_filter"
OUTPUT_FILTER_CODE = "output_filter"
"""LCA's code for a reply that the filter stopped after it had begun."""


class ReplyTooLongError(Exception):
    """A reply has passed MAX_REPLY_CHARACTERS."""


class ReportedError(Exception):
    """A decoder has found an error object, which is the one argument, where only it knows to look."""


class Token(NamedTuple):
    text: str
    alternatives: dict[str, float]
    """The likeliest tokens for its place, with their log probabilities."""


@dataclass(slots=True)
class PartialCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    parsed: bool = False
    """The server sent an object, so the text cannot show whether the model wrote all of it."""
    extra: Json = field(default_factory=dict)
    """What the server wants back with this call."""


@dataclass(eq=False, slots=True)
class PartialReply:
    on_text: Callable[[str], None]
    on_reasoning: Callable[[str], None]
    calls: list[PartialCall] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)
    """It is complete only after `finalize_opaque` has been called."""
    usage: Usage | None = None
    logprobs: list[Token] = field(default_factory=list)
    """Only if the request has asked for `top_logprobs`, and the server gives them."""
    ended: bool = False
    cut_off: bool = False
    """It ran into the output limit."""
    pieces: int = 0
    """How many pieces of text, reasoning or calls have arrived."""
    failure: str = ""
    """A message for the user, if the server ended the reply abnormally."""
    is_filtered: bool = False
    """That failure is a refusal of the content."""
    is_reasoning: bool = False
    """The server has said that the model is reasoning, which may take long and show nothing."""
    cost: float = 0
    """In dollars, if the server has priced the request."""
    cache_written: int = 0
    """The input tokens that were written to the server's cache. `usage.input` includes them."""
    tool_names: Collection[str] = ()
    """The tools that the request offered."""
    finalize_opaque: Callable[[], None] = lambda: None
    """Set by a decoder that keeps opaque text in pieces, since joining at every delta is quadratic."""
    _characters: int = 0

    def add_text(self, text: str) -> None:
        self._count(text)
        self.on_text(text)

    def add_reasoning(self, text: str) -> None:
        self._count(text)
        self.on_reasoning(text)

    def add_call(self, call: PartialCall) -> PartialCall:
        if len(self.calls) == MAX_NATIVE_CALLS:
            raise ProviderError(
                f"The reply was dropped: it has more than {MAX_NATIVE_CALLS:,} tool calls.",
                "Try again, or try another model.",
            )
        self.pieces += 1
        self.calls.append(call)
        return call

    def set_usage(self, input_tokens: int, output_tokens: int, cached: int = 0, cache_written: int = 0) -> None:
        """Take the server's counts. `input_tokens` includes those that were read from its cache or written to it."""
        self.usage = Usage(int(input_tokens), int(output_tokens), int(cached))
        self.cache_written = int(cache_written)

    def take_cost(self, usage: object) -> None:
        cost = usage.get("cost") if isinstance(usage, dict) else None
        if isinstance(cost, int | float) and 0 < cost < _MAX_COST:
            self.cost = cost

    def _count(self, text: str) -> None:
        self.pieces += 1
        self._characters += len(text)
        if self._characters > MAX_REPLY_CHARACTERS:
            raise ReplyTooLongError


def token_counts(usage: object, prefix: str = "") -> dict[str, int]:
    """Collect the token counts in a usage object. Those one level down get dotted keys."""
    if not isinstance(usage, dict):
        return {}
    found: dict[str, int] = {}
    for key, value in usage.items():
        if isinstance(value, dict) and not prefix:
            found |= token_counts(value, f"{key}.")
        elif isinstance(value, int | float) and 0 < value < 2**53:
            found[prefix + key] = int(value)
    return found
