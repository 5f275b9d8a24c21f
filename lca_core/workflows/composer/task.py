"""The task that a message in Composer mode gives the team."""

from collections.abc import Sequence

from lca_core.protocol.messages import AssistantMessage, Attachment, Message, UserMessage
from lca_core.protocol.text import shorten

_MAX_EARLIER_MESSAGES = 4
_MAX_EARLIER_LENGTH = 1_000


def task_message(earlier: Sequence[Message], new: Sequence[Message]) -> UserMessage:
    """Join the new messages. A few earlier ones are attached, so that a follow-up makes sense."""
    requests = [message for message in new if isinstance(message, UserMessage)]
    attachments = [attachment for request in requests for attachment in request.attachments]
    quotes = list(filter(None, map(_quote, earlier)))
    if quotes:
        attachments.insert(0, Attachment("Earlier in the chat", "\n\n".join(quotes[-_MAX_EARLIER_MESSAGES:])))
    return UserMessage(
        "\n\n".join(request.text for request in requests),
        images=tuple(image for request in requests for image in request.images),
        attachments=tuple(attachments),
    )


def _quote(message: Message) -> str:
    if isinstance(message, AssistantMessage):
        speaker = "LCA"
    elif isinstance(message, UserMessage) and not message.topic:
        speaker = "LCA" if message.note else "The user"
    else:
        return ""
    return f"{speaker}: {shorten(message.text, _MAX_EARLIER_LENGTH)}" if message.text else ""
