"""The task that a message in Composer mode gives the team."""

from collections.abc import Sequence

from lca_core.protocol.messages import AssistantMessage, Attachment, Message, UserMessage
from lca_core.protocol.text import shorten

_MOST_EARLIER, _LONGEST_EARLIER = 4, 1_000


def task_of(before: Sequence[Message], new: Sequence[Message]) -> UserMessage:
    """With a little of the talk before, so that a follow-up makes sense."""
    said = [
        f"{'LCA' if isinstance(m, AssistantMessage) or m.note else 'The user'}: {shorten(m.text, _LONGEST_EARLIER)}"
        for m in before
        if m.text and (isinstance(m, AssistantMessage) or (isinstance(m, UserMessage) and not m.topic))
    ]
    earlier = [Attachment("Earlier in the chat", "\n\n".join(said[-_MOST_EARLIER:]))] * bool(said)
    asked = [message for message in new if isinstance(message, UserMessage)]
    return UserMessage(
        "\n\n".join(message.text for message in asked),
        images=tuple(image for message in asked for image in message.images),
        attachments=(*earlier, *(each for message in asked for each in message.attachments)),
    )
