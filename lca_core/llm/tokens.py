"""Counting tokens without a tokenizer: a weight from the bytes, scaled by what the server last counted."""

from collections.abc import Sequence
from dataclasses import dataclass

from lca_core.llm.growth import Fold
from lca_core.protocol.messages import AssistantMessage, Message, ToolSpec, UserMessage

BYTES_EACH = 3.3
_PER_MESSAGE = 6
_PER_IMAGE = 1_500
_LEAST_SCALE, _MOST_SCALE = 0.75, 4.0
_IMPLAUSIBLE = 0.4
"""A count below this share of the weight is not of the whole request."""


def of_text(text: str) -> int:
    return int((len(text) if text.isascii() else len(text.encode(errors="replace"))) / BYTES_EACH)


def of_message(message: Message) -> int:
    weight = _PER_MESSAGE + of_text(message.text)
    if isinstance(message, UserMessage):
        attached = sum(2 * _PER_MESSAGE + of_text(attachment.text) for attachment in message.attachments)
        return weight + attached + _PER_IMAGE * len(message.images)
    if isinstance(message, AssistantMessage) and message.calls:
        weight += of_text(message.reasoning) if message.opaque else 0
        return weight + sum(2 * _PER_MESSAGE + of_text(f"{call.name}{call.arguments}") for call in message.calls)
    return weight


def of_brief(system: str, tools: Sequence[ToolSpec]) -> int:
    return of_text(system) + sum(3 * _PER_MESSAGE + int(tool.size / BYTES_EACH) for tool in tools)


class Weigher:
    """For one conversation, as it grows."""

    def __init__(self) -> None:
        self._earlier = Fold(0)

    def __call__(self, messages: Sequence[Message]) -> int:
        return _added(*self._earlier.split(messages, _added))


def _added(weight: int, messages: Sequence[Message]) -> int:
    return weight + sum(map(of_message, messages))


@dataclass(eq=False, slots=True)
class Scale:
    """Tokens for each unit of weight, for one model."""

    factor: float = 1.0
    _last: tuple[int, int] = (0, 0)

    def tokens(self, weight: int) -> int:
        return int(weight * self.factor)

    def learn(self, counted: int, weight: int) -> None:
        if weight and counted >= weight * _IMPLAUSIBLE:
            self.factor, self._last = min(max(counted / weight, _LEAST_SCALE), _MOST_SCALE), (counted, weight)

    def at_least(self, count: int, weight: int) -> None:
        """A request of this weight has proved to have more tokens than `count`."""
        self.factor = min(max(self.factor, 1.2 * count / max(weight, 1)), _MOST_SCALE)

    def was_cut(self, counted: int, weight: int, window: int) -> bool:
        """Ollama drops the oldest messages, or the middle of a single one, and counts only what is left."""
        last_count, last_weight = self._last
        grew = weight - last_weight
        lost = last_count and grew >= 0 and counted < last_count + grew * _IMPLAUSIBLE - _PER_MESSAGE * 4
        return counted >= window - 1 or bool(lost and self.tokens(weight) > window // 2)
