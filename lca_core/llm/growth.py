"""Work on a conversation that is done once for each step, and not again for every later request."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from lca_core.protocol.messages import AssistantMessage, Message

T = TypeVar("T")


class Fold(Generic[T]):
    """A result for all of a conversation but its last step. It starts afresh if that has changed other than by growing.

    A step begins with a reply of the model's. No repair or wire format joins messages across that line.
    """

    def __init__(self, empty: T) -> None:
        self._empty = self._total = empty
        self._known: list[Message] = []
        """What the total is of, and the reply that follows."""
        self._key: object = None

    def split(
        self, messages: Sequence[Message], add: Callable[[T, Sequence[Message]], T], key: object = None
    ) -> tuple[T, Sequence[Message]]:
        """The result, and the messages that it leaves out. `key` is all else that `add` depends on."""
        if not (end := _last_step(messages)):
            return self._empty, messages
        start = len(self._known) - 1
        if key != self._key or start < 0 or list(messages[: start + 1]) != self._known:
            self._total = add(self._empty, messages[:end])
        elif end > start:
            self._total = add(self._total, messages[start:end])
        self._known, self._key = list(messages[: end + 1]), key
        return self._total, messages[end:]


def _last_step(messages: Sequence[Message]) -> int:
    for place in range(len(messages) - 1, 0, -1):
        message = messages[place]
        said = isinstance(message, AssistantMessage) and (message.calls or message.text.strip())
        if said and not isinstance(messages[place - 1], AssistantMessage):
            return place
    return 0
