"""What a command or a message has to work with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

from lca_core.agent.conversation import Conversation
from lca_core.agent.ledger import Ledger
from lca_core.agent.loop import Agent
from lca_core.agent.toolbox import Toolbox
from lca_core.commands.references import Scope
from lca_core.commands.skills import Need
from lca_core.environment.files.workspace import Workspace
from lca_core.index.codebase import Codebase
from lca_core.protocol.editor import Focus
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import EndReason
from lca_core.protocol.messages import Attachment, Image, UserMessage
from lca_core.tools.mcp.hub import McpHub


class Controls(Protocol):
    """The chat, as its user steers it."""

    def set_mode(self, name: str) -> None: ...

    async def set_model(self, name: str) -> None: ...

    async def reasons(self) -> list[str]: ...

    async def undo(self, skip: bool) -> list[str]: ...


@dataclass(eq=False, slots=True)
class Desk:
    agent: Agent
    mcp: McpHub
    controls: Controls
    open_turn: Callable[[str], Awaitable[None]]
    """Begins a turn that is stored and can be undone. It is given the title."""
    codebase: Callable[[], Codebase]
    says_yes: bool = False
    """The user has said yes beforehand, for this process, to all that does not need a person."""
    narrowings: list[Callable[[Toolbox], Toolbox]] = field(default_factory=list)
    """What skills and commands have made of the tools, for the rest of the turn."""
    on_pause: Callable[[], None] | None = None
    """While a team is at work."""
    images: list[Image] = field(default_factory=list)
    """Those that wait for the next message."""

    @property
    def conversation(self) -> Conversation:
        return self.agent.conversation

    @property
    def workspace(self) -> Workspace:
        return self.agent.executor.workspace

    async def scope(self, focus: Focus, kind: str = "") -> Scope:
        """`kind` is the work that the attachments are for, if it is not the mode's."""
        brief, executor, conversation = self.agent.brief(), self.agent.executor, self.conversation
        room = await self.agent.asker.room(replace(brief, kind=kind, tools=()) if kind else brief)
        return Scope(
            workspace=self.workspace,
            focus=focus,
            settings=executor.toolbox().settings,
            redactor=conversation.redactor,
            mcp=self.mcp,
            shown=conversation.journal.contents.shown,
            audit=conversation.audit,
            room=room,
            codebase=self.codebase,
            variables=executor.sandbox.variables,
            on_file=self.note_file,
            held=self.agent.asker.panel.router.held,
        )

    def pause_team(self) -> None:
        if not self.on_pause:
            raise UsageError("No team is running in this chat.")
        self.on_pause()

    def note_file(self, name: str) -> None:
        """This file is about to go to a model, so a routing rule for it must hold."""
        self.agent.asker.panel.router.note_file(name)

    async def take(self, message: UserMessage, grounded: bool = False) -> None:
        """Open a turn with this message. One that is `grounded` has the repo map and the MCP servers' tools."""
        await self.open_turn(message.typed or message.text)
        if grounded:
            await self.agent.before_message()
        self.conversation.add_message(message, self.agent.executor.toolbox().settings.guards.pii)
        self.images[:] = [image for image in self.images if image not in message.images]

    def taken(self) -> UserMessage:
        """The message that was just taken, as a model may see it."""
        message = self.conversation.screened()[-1]
        assert isinstance(message, UserMessage)
        return message


@dataclass(frozen=True, slots=True)
class Order:
    """A slash command as it was given."""

    typed: str
    words: str
    """What follows its name."""
    focus: Focus
    images: tuple[Image, ...] = ()
    supplied: tuple[Attachment, ...] = ()
    """Text that the front end hands over with it, such as piped input. A `path` may be absolute."""


Work = Callable[[Ledger], Awaitable[EndReason | None]]


@dataclass(frozen=True, slots=True)
class Command:
    """It has one of `run`, `prepare` and `at_once`."""

    name: str
    usage: str
    about: str
    run: Callable[[Desk, Order, Ledger], Awaitable[EndReason | None]] | None = None
    """As a turn of its own."""
    prepare: Callable[[Desk, Order], Work] | None = None
    """Gives the work of that turn, or raises UsageError before it begins."""
    at_once: Callable[[Desk, Order], None] | None = None
    """Also while a turn runs."""
    needs_model: bool = True
    needs: Need = ""
    """A front end that cannot give this does not offer the command."""
    attaches: bool = False
    """It uses what a front end supplies with it. Any other refuses that."""
    takes_path: bool = False
    """As its first word."""

    def work(self, desk: Desk, order: Order) -> Work:
        """Raises UsageError."""
        if self.prepare:
            return self.prepare(desk, order)
        assert self.run
        return partial(self.run, desk, order)
