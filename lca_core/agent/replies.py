"""Getting the model's next reply, with a conversation that fits its context window."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lca_core.agent import compaction, deferred_tools
from lca_core.agent.conversation import Conversation
from lca_core.agent.runtime import Runtime
from lca_core.llm import tokens
from lca_core.llm.fallback import Attempt
from lca_core.llm.model import Model, Reply
from lca_core.llm.request import RequestSpec
from lca_core.protocol.errors import ContextError
from lca_core.protocol.events import Emit, Event, Notice, Retracted, Text, Waiting
from lca_core.protocol.messages import AssistantMessage, Message, UserMessage
from lca_core.storage.outputs import OUTPUT_LIMIT

_MAX_OVERFLOWS = 8
# Shares of the space for messages.
_TOOL_RESULT_SHARE = 0.5
_ATTACHMENT_SHARE = 0.6
_MIN_CHARACTERS = 2_000
_MAX_ATTACHMENT_CHARACTERS = 200_000


async def next_reply(runtime: Runtime, spec: RequestSpec, activity: str = "") -> Reply:
    """Get a reply to the conversation. An `activity` is shown in place of its text. Raises LcaError."""
    with _showing_reply(runtime.conversation, activity) as emit:
        chain = await runtime.client.fallback_chain(spec, emit)
        while True:
            attempt = await chain.next_attempt()
            with chain.falling_back():
                return await _ask(runtime, spec, attempt)


async def reply_to(runtime: Runtime, spec: RequestSpec, message: UserMessage, activity: str = "") -> Reply:
    """Get a reply to one message, without the conversation. Otherwise as `next_reply`."""
    conversation = runtime.conversation
    with _showing_reply(conversation, activity) as emit:
        reply = await runtime.client.complete(spec, [message], emit)
    used = reply.model.estimator.tokens(conversation.weight())
    conversation.show_meter(used, reply.model.window)
    return reply


async def attachment_limit(runtime: Runtime, spec: RequestSpec) -> int:
    """Return how many characters may be attached to one message. Raises LcaError."""
    model = await runtime.client.next_model(spec, runtime.conversation.record)
    spec = deferred_tools.fit_to_model(runtime, spec, model)
    characters = int(model.message_budget(spec) * _ATTACHMENT_SHARE * tokens.BYTES_PER_TOKEN)
    return min(max(characters, _MIN_CHARACTERS), _MAX_ATTACHMENT_CHARACTERS)


async def _ask(runtime: Runtime, spec: RequestSpec, attempt: Attempt) -> Reply:
    """Ask one model. If its server finds the request too long, compact and ask again."""
    conversation = runtime.conversation
    model = attempt.model
    for hook in runtime.hooks:
        await hook.before_request(runtime, model)
    _warn_of_hidden_images(runtime, model)
    guided = await runtime.guide.next_reply(runtime, spec, attempt) if runtime.guide else None
    if guided:
        conversation.show_meter()
        return guided
    refused: list[tuple[int, int]] = []
    while True:
        fitted = deferred_tools.fit_to_model(runtime, spec, model)
        messages = await _fitting_messages(runtime, fitted, model)
        try:
            if runtime.guide:
                reply = await runtime.guide.send(runtime, attempt, fitted, messages)
            else:
                reply = await runtime.client.send(attempt, fitted, messages)
        except ContextError as error:
            # Another try helps if the messages have shrunk, or the error has shown that they must.
            sizes = (tokens.messages_weight(messages), model.message_budget(fitted))
            if len(refused) == _MAX_OVERFLOWS or sizes in refused:
                raise _with_next_step(error, model) from error
            refused.append(sizes)
        else:
            _size_tool_results(conversation, fitted, model)  # The server may have loaded the model only now.
            conversation.show_meter(reply.total_tokens, model.window)
            return reply


async def _fitting_messages(runtime: Runtime, spec: RequestSpec, model: Model) -> Sequence[Message]:
    """Compact the conversation if it outgrows the window."""
    conversation = runtime.conversation
    compaction.drop_old_images(runtime)
    is_too_long = model.window and conversation.weight() > model.message_budget(spec)
    if is_too_long and not (runtime.guide and runtime.guide.fits_when_brief(spec, conversation.model_messages())):
        await compaction.compact(runtime, spec, model)
    return conversation.model_messages()


def _size_tool_results(conversation: Conversation, spec: RequestSpec, model: Model) -> None:
    if not model.window:
        conversation.output_limit = OUTPUT_LIMIT
        return
    characters = int(model.message_budget(spec) * _TOOL_RESULT_SHARE * tokens.BYTES_PER_TOKEN)
    conversation.output_limit = min(max(characters, _MIN_CHARACTERS), OUTPUT_LIMIT)


def _warn_of_hidden_images(runtime: Runtime, model: Model) -> None:
    if model.takes_images:
        return
    if any(
        not isinstance(message, AssistantMessage) and message.images
        for message in runtime.conversation.model_messages()
    ):
        text = f"{model.endpoint.model} takes no images, so it is not shown them."
        runtime.client.announce_once(Notice("warning", text))


def _with_next_step(error: ContextError, model: Model) -> ContextError:
    enlarge = "run :Lca context or `lca context`" if model.info.truncates else "give the model a larger context window"
    hint = f"Compacting cannot make it fit. Send less at once, or {enlarge}."
    return ContextError(error.message, hint, status=error.status)


@contextmanager
def _showing_reply(conversation: Conversation, activity: str) -> Iterator[Emit]:
    """Give the `Emit` for a reply. If the request is cancelled, keep what the user has read of it."""
    shown: list[str] = []
    has_shown_activity = False

    def emit(event: Event) -> None:
        nonlocal has_shown_activity
        if isinstance(event, Text) and activity:
            if not has_shown_activity:
                has_shown_activity = True
                conversation.emit(Waiting(activity))
            return
        if isinstance(event, Text):
            shown.append(event.text)
        elif isinstance(event, Retracted):
            shown.clear()
        conversation.record(event)

    try:
        yield emit
    except asyncio.CancelledError:
        # The user's next message may speak of it.
        conversation.add_reply(AssistantMessage("".join(shown)))
        raise
