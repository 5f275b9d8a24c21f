"""Getting the model's next reply, with a conversation that fits its context window."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from lca_core.agent import prompt
from lca_core.agent.brief import Brief
from lca_core.agent.compaction import Compactor
from lca_core.agent.conversation import Conversation
from lca_core.agent.guided.guide import Guide
from lca_core.agent.meter import meter, short
from lca_core.agent.panel import Panel
from lca_core.index.codebase import Codebase
from lca_core.llm import tokens
from lca_core.llm.model import Attempt, Model, Reply
from lca_core.llm.retries import RetryBudget
from lca_core.protocol.errors import ContextError, ProviderError
from lca_core.protocol.events import Event, Notice, Reasoning, Retracted, Text, Waiting
from lca_core.protocol.messages import AssistantMessage, Json, Message, UserMessage
from lca_core.storage.outputs import OUTPUT_LIMIT
from lca_core.telemetry import recording

_OVERFLOWS = 3
_RESULT_SHARE, _ATTACHED_SHARE = 0.5, 0.6
_MOST_ATTACHED = 200_000
_LEAST_RESULT = 2_000
_SUMMARY_TOKENS = 200, 1_500
_MOST_SUMMARY_REQUESTS = 4
_UNKNOWN_WINDOW = 32_000


class Tally(Protocol):
    """Counts tokens against a limit."""

    def check(self) -> None:
        """Raises LcaError if no more may be spent."""

    def add(self, count: int) -> None: ...


class Asker:
    def __init__(
        self,
        conversation: Conversation,
        panel: Panel,
        codebase: Callable[[], Codebase],
        on_model: Callable[[Model], None] = lambda _: None,
    ) -> None:
        """`on_model` is told which one is about to be asked."""
        self.tally: Tally | None = None
        self.codebase = codebase
        self.conversation = conversation
        self.panel = panel
        self.on_model = on_model
        self.budget = RetryBudget()
        """Of the turn that is running."""
        self.guide = Guide(conversation, codebase, panel.router.held, self.request)
        self._weigh = tokens.Weigher()

    async def reply(self, brief: Brief, doing: str = "") -> Reply:
        """To the conversation. With `doing`, the user is shown that in place of the text. Raises LcaError."""
        return await self._consult(brief, doing, partial(self._fit_and_ask, brief))

    async def alone(self, brief: Brief, message: UserMessage, doing: str = "") -> Reply:
        """The same to one message, without the conversation."""

        async def work(model: Model, attempt: Attempt) -> Reply:
            reply = await self.request(model, brief, [message], attempt)
            self._show_meter(model, model.scale.tokens(self._weigh(self.conversation.for_model())))
            return reply

        return await self._consult(brief, doing, work)

    async def room(self, brief: Brief) -> int:
        """The characters that may be attached to one message."""

        async def work(model: Model, attempt: Attempt) -> int:
            return int(_room(brief, model, attempt) * _ATTACHED_SHARE * tokens.BYTES_EACH)

        room = await self.panel.consult(brief.kind, self.budget, self.conversation.emit, work, probing=True)
        return min(max(room, _LEAST_RESULT), _MOST_ATTACHED)

    async def _consult(self, brief: Brief, doing: str, work: Callable[[Model, Attempt], Awaitable[Reply]]) -> Reply:
        """If it is cancelled, what the user has read is kept."""
        conversation, shown, hidden = self.conversation, list[str](), list[Event]()

        def emit(event: Event) -> None:
            if doing and isinstance(event, Text):
                event = Waiting(doing)
                if hidden:
                    return
                hidden.append(event)
            elif isinstance(event, Text):
                shown.append(event.text)
            elif isinstance(event, Retracted):
                shown.clear()
            (conversation.tell if isinstance(event, Notice) else conversation.emit)(event)

        try:
            return await self.panel.consult(brief.kind, self.budget, emit, work)
        except asyncio.CancelledError:
            # The user read this much, and their next message may speak of it.
            conversation.add_reply(AssistantMessage("".join(shown)))
            raise

    async def compact(self, brief: Brief, focus: str) -> None:
        """On the user's word."""

        async def work(model: Model, attempt: Attempt) -> None:
            if not await self._compact(brief, model, attempt, focus):
                self.conversation.tell(Notice("info", "There is nothing to compact yet."))

        await self.panel.consult(brief.kind, self.budget, self.conversation.emit, work)

    async def request(
        self,
        model: Model,
        brief: Brief,
        messages: Sequence[Message],
        attempt: Attempt,
        schema: Json | None = None,
        most: int = 0,
    ) -> Reply:
        """Every request to a model is audited and counted here."""
        endpoint = model.endpoint
        if self.tally:
            self.tally.check()
        self.conversation.audit("model_call", server=endpoint.label, model=endpoint.model, messages=len(messages))
        with recording.request(endpoint, self.conversation.redactor.redact) as recorded:
            attempt = replace(attempt, emit=recorded.watching(attempt.emit))
            reply = await model.ask(brief.system, messages, brief.tools, attempt, schema or brief.schema, most)
            recorded.usage = reply.usage
        if reply.usage:
            self.conversation.tell(reply.usage)
        if self.tally:
            self.tally.add(self._size(brief, messages, reply))
        return reply

    async def _fit_and_ask(self, brief: Brief, model: Model, attempt: Attempt) -> Reply:
        self.on_model(model)
        if not model.takes_images and any(
            isinstance(m, UserMessage) and m.images for m in self.conversation.for_model()
        ):
            self.panel.once(Notice("warning", f"{model.endpoint.model} takes no images, so it is not shown them."))
        if led := await self.guide.reply(brief, model, attempt):
            self.conversation.emit(meter(0, 0, self.conversation.journal.contents.spent))
            return led
        sent = None
        for overflows in range(_OVERFLOWS + 1):
            messages, room = self.conversation.for_model(), _room(brief, model, attempt)
            if model.window and self._weigh(messages) > room:
                await self._compact(brief, model, attempt)
                messages = self.conversation.for_model()
            self.conversation.room = (
                min(OUTPUT_LIMIT, max(int(room * _RESULT_SHARE * tokens.BYTES_EACH), _LEAST_RESULT))
                if model.window
                else OUTPUT_LIMIT
            )
            try:
                reply = await self.request(model, brief, messages, attempt)
            except ContextError as error:
                if overflows == _OVERFLOWS or sent == (sent := (len(messages), self._weigh(messages))):
                    raise _explained(error, model) from error
                continue
            self._show_meter(model, self._size(brief, messages, reply))
            return reply
        raise AssertionError("the last attempt returns or raises")

    async def _compact(self, brief: Brief, model: Model, attempt: Attempt, focus: str | None = None) -> bool:
        def size() -> int:
            return self._estimate(model, brief, self.conversation.for_model())

        before, compactor = size(), Compactor(self.conversation, partial(self._summarise, focus))
        if did := await compactor.compact(_room(brief, model, attempt), thorough=focus is not None):
            text = f"Compacted from about {short(before)} to {short(size())} tokens: {did}."
            self.conversation.tell(Notice("info", text, "The saved chat keeps everything."))
            self._show_meter(model, size())
        return bool(did)

    async def _summarise(self, focus: str | None, story: str, record: list[str], most: int) -> str:
        """`focus` is None if the user did not ask for it, and the turn must go on even if it fails."""
        brief = Brief(
            "chat", prompt.text("summary") + (f"\nThe user wants this kept above all: {focus}" if focus else ""), ()
        )
        most = min(max(most, _SUMMARY_TOKENS[0]), _SUMMARY_TOKENS[1])

        def quietly(event: Event) -> None:
            if not isinstance(event, Text | Reasoning | Retracted):
                self.conversation.emit(event)

        async def work(model: Model, attempt: Attempt) -> str:
            notes = story
            room = _room(brief, model, attempt) - 2 * most
            for part in _parts(record, room)[-_MOST_SUMMARY_REQUESTS:]:
                self.conversation.emit(Waiting("Summarising the earlier steps"))
                text = (notes and f"The notes so far:\n{notes}\n\n") + f"The record:\n{part}\n\nWrite the notes."
                # A model that reasons spends tokens before it writes.
                reply = await self.request(model, brief, [UserMessage(text)], attempt, most=3 * most)
                if not (notes := reply.message.text.strip()):
                    break
            return notes

        try:
            if notes := await self.panel.consult(brief.kind, self.budget, quietly, work):
                return notes
            raise ProviderError("The model wrote no summary.")
        except ProviderError as error:
            if focus is not None:
                raise
            self.conversation.tell(Notice("warning", "A list of the steps stands in for a summary.", error.message))
            return ""

    def _show_meter(self, model: Model, used: int) -> None:
        self.conversation.emit(meter(used, model.window, self.conversation.journal.contents.spent))

    def _size(self, brief: Brief, messages: Sequence[Message], reply: Reply) -> int:
        """The tokens of a request and its reply. They are estimated if the server does not count them."""
        if reply.usage:
            return reply.usage.input + reply.usage.output
        return self._estimate(reply.model, brief, messages, tokens.of_message(reply.message))

    def _estimate(self, model: Model, brief: Brief, messages: Sequence[Message], more: int = 0) -> int:
        return model.scale.tokens(tokens.of_brief(brief.system, brief.tools) + self._weigh(messages) + more)


def _room(brief: Brief, model: Model, attempt: Attempt) -> int:
    """The weight that the messages may have, with space left for a reply."""
    window = model.window or _UNKNOWN_WINDOW
    usable = window * 0.95 - min(model.output_limit(attempt.settings), window // 4)
    return max(int(usable / model.scale.factor) - tokens.of_brief(brief.system, brief.tools), 0)


def _parts(lines: list[str], room: int) -> list[str]:
    most, parts = max(int(room * tokens.BYTES_EACH), _LEAST_RESULT), [""]
    for line in lines:
        if parts[-1] and len(parts[-1]) + len(line) > most:
            parts.append("")
        parts[-1] += line[:most] + "\n"
    return parts


def _explained(error: ContextError, model: Model) -> ContextError:
    larger = "run :Lca context or `lca context`" if model.info.truncates else "give the model a larger context window"
    return ContextError(
        error.message, f"Compacting cannot make it fit. Send less at once, or {larger}.", status=error.status
    )
