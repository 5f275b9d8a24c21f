"""The conversation as the agent adds to it: each addition is screened, stored, then shown."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from lca_core.agent import compacted
from lca_core.guards.audit import AuditLog
from lca_core.guards.sanitizer import Sanitized, Sanitizer
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import LcaError
from lca_core.protocol.events import (
    Attached,
    Emit,
    Event,
    Notice,
    Plan,
    Text,
    ToolEnded,
    TurnEnded,
    Unsent,
    Usage,
    User,
)
from lca_core.protocol.messages import AssistantMessage, Message, UserMessage
from lca_core.protocol.text import fix_surrogates
from lca_core.storage import records
from lca_core.storage.journal import Journal
from lca_core.storage.outputs import OUTPUT_LIMIT, clip
from lca_core.storage.records import Compaction


@dataclass(eq=False, slots=True)
class Incoming:
    """A message that has been sent, and whose references and the like are still to be fetched."""

    typed: str
    prepare: Callable[[], Awaitable[UserMessage]]
    on_return: Callable[[], None] = lambda: None
    _ready: UserMessage | None = None

    async def message(self) -> UserMessage:
        """Raises LcaError."""
        self._ready = self._ready or await self.prepare()
        return self._ready


@dataclass(eq=False, slots=True)
class Tripwire:
    tripped: bool = False
    """Something in this turn looked like an injection. It holds for all the turn's agents, who read one another."""


class Conversation:
    def __init__(self, journal: Journal, emit: Emit, redactor: Redactor, tripwire: Tripwire | None = None) -> None:
        self.journal = journal
        self.emit = emit
        """Shows an event without storing it."""
        self.redactor = redactor
        self.inbox: deque[Incoming] = deque()
        """Messages that wait for the next step."""
        self.order = ""
        """A slash command that has not been taken in yet."""
        self.tripwire = tripwire or Tripwire()
        self.awaited: asyncio.Future[str | None] | None = None
        """Until it is done, the user's next message answers a question, and starts nothing."""
        self.room = OUTPUT_LIMIT
        """The most characters of one tool result."""
        self._head: tuple[Compaction | None, list[Message]] = None, []
        self._screen = Sanitizer(redactor)
        self._audit = AuditLog(redactor.redact)

    def screened(self) -> list[Message]:
        """Every message, with secrets replaced."""
        return self._screen.outgoing(self.journal.contents.messages)

    def for_model(self) -> list[Message]:
        messages = self.screened()
        if not (compactions := self.journal.contents.compactions):
            return messages
        if self._head[0] is not compactions[-1]:
            self._head = compactions[-1], compacted.view(messages, compactions[-1])
        return self._head[1] + messages[compactions[-1].end :]

    def choice(self, name: str) -> Any:
        return self.journal.contents.choices.get(name)

    def choose(self, name: str, value: Any) -> None:
        self.journal.append(records.of_choice(name, value))

    def add_note(self, text: str) -> None:
        """For the model only."""
        self.journal.append(records.of_note(f"[{text}]"))

    def topics(self) -> set[str]:
        return {message.topic for message in self.journal.contents.messages if isinstance(message, UserMessage)}

    def add_screened_note(self, text: str, source: str, topic: str = "") -> None:
        """Its words come from the project. With a topic, it outlasts a compaction."""
        screened = self._screen.tool_output(fix_surrogates(text), source)
        self.journal.append(records.of_note(f"[{screened.text}]", topic))
        self._heed(screened)

    def tell(self, event: Event) -> None:
        """Show an event, and store it if it belongs in a replay."""
        self.emit(event)
        if isinstance(event, Plan | Notice | Usage | TurnEnded):
            self.keep(event)

    def keep(self, event: Event) -> None:
        """Store an event that has been shown."""
        self.journal.append(records.of_event(event))

    def audit(self, kind: str, **facts: Any) -> None:
        self._audit.record(kind, session=self.journal.id, **facts)

    def seen(self, path: str) -> str | None:
        return self.journal.contents.seen.get(path)

    def note_seen(self, path: str, digest: str) -> None:
        self.journal.append(records.of_seen(path, digest))

    def set_memory(self, text: str, source: str) -> None:
        screened = self._screen.tool_output(text, source)
        self.journal.append(records.of_memory(screened.text))
        self._heed(screened)

    async def take_inbox(self, personal_data: str) -> None:
        """A message that cannot be made goes back to the user, and the turn goes on without it."""
        while self.inbox:
            incoming = self.inbox[0]
            try:
                message = await incoming.message()
            except LcaError as error:
                self.emit(Notice("error", error.message, error.hint))
                self._give_back(incoming)
            else:
                self.add_message(message, personal_data)
            self.inbox.popleft()

    def add_message(self, message: UserMessage, personal_data: str) -> None:
        typed, screened = message.typed or message.text, self._screen.user_input(message.text, personal_data)
        kept = self.redactor.redact(typed)
        checks = [self._screen.tool_output(fix_surrogates(a.text), a.title) for a in message.attachments]
        attached = tuple(
            replace(a, text=check.text, title=self.redactor.redact(fix_surrogates(a.title)))
            for a, check in zip(message.attachments, checks, strict=True)
        )
        stored = replace(message, text=screened.text, typed="" if kept == screened.text else kept, attachments=attached)
        self.journal.append(records.of_user(stored))
        self.echo(typed, [image.name for image in message.images])
        for attachment in attached:
            self.emit(Attached.of(attachment))
        for check in (screened, *checks):
            self._heed(check)

    def echo(self, typed: str, images: list[str] | None = None) -> None:
        """Tell the front end that what the user sent has been taken in."""
        self.order = "" if typed == self.order else self.order
        self.emit(User(typed, images or []))

    def return_inbox(self) -> None:
        if self.order:
            self.emit(Unsent(self.order))
            self.order = ""
        while self.inbox:
            self._give_back(self.inbox.popleft())

    def _give_back(self, incoming: Incoming) -> None:
        incoming.on_return()
        self.emit(Unsent(incoming.typed))

    def add_reply(self, message: AssistantMessage) -> None:
        """Its text has been shown as it streamed."""
        if message.text or message.calls or message.reasoning:
            self.journal.append(records.of_assistant(message))

    def say(self, text: str) -> None:
        """Words of LCA's that stand in the chat as a reply."""
        self.emit(Text(text := self.redactor.redact(fix_surrogates(text))))
        self.add_reply(AssistantMessage(text))

    def last_reply(self) -> str:
        """Empty unless the conversation ends with one."""
        last = self.journal.contents.messages[-1]
        return last.text if isinstance(last, AssistantMessage) else ""

    def add_result(self, text: str, ended: ToolEnded, same_detail: bool) -> None:
        """With `same_detail`, the card shows what the model is given."""
        screened = self._screen.tool_output(fix_surrogates(text), ended.title)
        text = clip(screened.text, self.room)
        detail = text if same_detail else self.redactor.redact(fix_surrogates(ended.detail))
        ended = replace(ended, detail=detail, summary=self.redactor.redact(ended.summary))
        try:
            self.journal.append(records.of_result(text, ended))
        finally:
            self.emit(ended)
        self._heed(screened)

    def _heed(self, screened: Sanitized) -> None:
        for notice in screened.notices:
            self.tell(notice)
        if screened.tripped:
            self.tripwire.tripped = True
            self.audit("tripwire", notice=screened.notices[-1].text)
