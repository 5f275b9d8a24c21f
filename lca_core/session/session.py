"""One chat, as every front end sees it: messages go in, events come out."""

import asyncio
import os
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lca_core.agent.conversation import Incoming
from lca_core.agent.meter import meter
from lca_core.agent.modes import MODES, after, mode_named
from lca_core.commands import dispatch
from lca_core.commands.desk import Order
from lca_core.commands.skills import Skill
from lca_core.environment.files import images
from lca_core.index.indexes import Indexes
from lca_core.protocol.editor import Editor, Focus
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import Emit, Event, Notice, TurnEnded, User
from lca_core.protocol.messages import Attachment, Image, Json
from lca_core.protocol.text import counted, fix_surrogates
from lca_core.session.assembly import Assembly
from lca_core.storage import records, sessions
from lca_core.storage.journal import Journal, new_id
from lca_core.tools.mcp.hub import McpHub
from lca_core.tools.tool import Tool

if TYPE_CHECKING:
    from lca_core.commands.completion import InputCompleter
    from lca_core.session.timeline import Timeline


class Session:
    def __init__(
        self,
        root: Path,
        editor: Editor,
        emit: Emit,
        *,
        journal: Journal | None = None,
        flags: Json | None = None,
        editor_shell: str = "",
        indexes: Indexes | None = None,
    ) -> None:
        """A new chat in `root`, or the saved one in `journal`. `flags` is the highest layer of settings.

        `indexes` are shared with other chats, and are their owner's to close.
        """
        journal = journal or Journal(records.Header(new_id(), str(root.resolve())))
        self._parts = parts = Assembly(root, editor, emit, journal, flags, editor_shell, indexes, self)
        self.workspace, self.configuration = parts.workspace, parts.configuration
        self._conversation, self._desk, self._agent = parts.conversation, parts.desk, parts.agent
        self._models, self._turns = parts.models, parts.turns
        self._emit = emit
        self._images = self._desk.images

    @property
    def id(self) -> str:
        return self._journal.id

    @property
    def title(self) -> str:
        return self._journal.contents.title

    @property
    def timeline(self) -> "Timeline":
        return self._parts.timeline

    @property
    def _journal(self) -> Journal:
        return self._conversation.journal

    def history(self) -> list[Event]:
        """The conversation so far, as the events that showed it."""
        return list(self._journal.contents.shown)

    def announce(self) -> None:
        """Emit the state, and what the user should know about where this chat works."""
        root, header = self.workspace.root, self._journal.contents.header
        if self._journal.damaged:
            damaged = counted(self._journal.damaged, "damaged line")
            self._emit(Notice("warning", f"This session was opened without {damaged}."))
        if header.root and header.root != str(root):
            self._emit(Notice("warning", f"This chat began in {header.root}. It now works in {root}."))
        if self.workspace.guard.holds_home:
            text = f"{root} holds your whole home folder, so this chat starts read-only, in Plan mode."
            self._emit(Notice("warning", text, "Start LCA in a project's folder, or switch to Act mode yourself."))
        if (spent := self._journal.contents.spent).input:
            self._emit(meter(0, 0, spent))
        self._parts.show_state()

    def restate(self) -> None:
        """Emit the state, for a front end whose listener is new."""
        self._parts.show_state(anyway=True)

    async def warm_up(self) -> None:
        """Check the settings and load what the first request needs. Raises SettingsError."""
        self._parts.configure()
        self._parts.codebase().warm_up()
        if endpoint := self._models.endpoint(self._parts.mode.kind):
            await (await self._models.client.link(endpoint)).warm_up()

    def send(
        self, text: str, focus: Focus | None = None, supplied: Sequence[Attachment | Image] = ()
    ) -> asyncio.Task[TurnEnded]:
        """Start a turn, or hand the running one a message for its next step. Raises LcaError if it is not taken."""
        if not text.strip():
            raise UsageError("The message is empty.")
        focus, running = focus or Focus(), self._turns.running
        self._parts.configure(needs_model=False)
        pictures = (*self._images, *(each for each in supplied if isinstance(each, Image)))
        images.check_count(len(pictures))
        texts, text = tuple(each for each in supplied if isinstance(each, Attachment)), fix_surrogates(text)
        meant = dispatch.understand(self._desk, Order(text, text, focus, pictures, texts))
        if isinstance(meant, Incoming) and running and (awaited := self._conversation.awaited) and not awaited.done():
            self._conversation.echo(meant.typed)
            awaited.set_result(meant.typed)
            return running
        if isinstance(meant, Incoming) or meant[0].needs_model:
            self._note_file(focus.path)
            self._parts.configure()
        if isinstance(meant, Incoming):
            meant.on_return = partial(self._images.extend, tuple(self._images))
            self._conversation.inbox.append(meant)
            self._images.clear()
            return running or self._turns.start()
        command, order = meant
        if command.at_once:
            command.at_once(self._desk, order)
            return running or self._turns.start(partial(self._parts.obey, None))
        self.check_idle()
        work = command.work(self._desk, order)
        self._conversation.order = order.typed
        return self._turns.start(partial(self._parts.obey, work))

    def commands(self) -> list[Skill]:
        """All that can follow a slash."""
        return dispatch.listing(self._desk)

    def attach(self, name: str) -> list[str]:
        """Add an image to the next message, or take all off if `name` is empty. Gives those that now wait."""
        images.check_count(len(self._images) + bool(name))
        self.configuration.reload()
        self._images[:] = [*self._images, images.load(self.workspace.guard, name)] if name else []
        return [image.name for image in self._images]

    @cached_property
    def completer(self) -> "InputCompleter":
        from lca_core.commands.completion import InputCompleter

        return InputCompleter(self.workspace, self._parts.mcp, self._parts.codebase)

    async def set_model(self, name: str) -> None:
        self.configuration.reload()
        await self._models.pick(name, self._parts.mode.kind)
        self._parts.show_state()
        self._emit(meter(0, 0, self._journal.contents.spent))

    async def model_choices(self, listed: bool) -> list[str]:
        """For `set_model`, the present one first. With `listed`, also what servers on the user's network offer."""
        self.configuration.reload()
        return await self._models.choices(self._parts.mode.kind, listed)

    async def reasons(self) -> list[str]:
        self.configuration.reload()
        return await self._models.reasons()

    async def widen(self, tokens: int) -> str:
        self.configuration.reload()
        said = await self._models.widen(self._parts.mode.kind, tokens)
        self._emit(meter(0, 0, self._journal.contents.spent))
        return said

    async def undo(self, skip: bool) -> list[str]:
        return await self.timeline.undo(skip)

    def stop(self) -> None:
        """Cancel the running turn. It ends with its own TurnEnded."""
        self._turns.stop()

    def pause_team(self) -> None:
        self._desk.pause_team()

    def plan_text(self) -> str:
        """The plan that /plan made, as YAML. Raises UsageError."""
        from lca_core.workflows.plans import stored, text

        return text.as_yaml(stored.load(self._agent).plan)

    def edit_plan(self, written: str) -> None:
        from lca_core.workflows.plans import text

        self.check_idle()
        self._conversation.say(text.shown(text.edit(self._agent, written)))

    def set_mode(self, name: str) -> None:
        if (mode := mode_named(name)) != self._parts.mode:
            self._parts.mode = mode
            self._journal.append(records.of_mode(mode.name))
            self._conversation.tell(Notice("info", mode.notice))
            self._parts.show_state()

    def next_mode(self) -> None:
        """Go to the one that the last turn has just offered, or else to the next in the cycle."""
        last = next(reversed(self._journal.contents.shown), None)
        offer = last.offer if isinstance(last, TurnEnded) else ""
        self.set_mode(offer if offer in MODES else after(self._parts.mode).name)

    @property
    def busy(self) -> bool:
        return self._turns.running is not None

    def check_idle(self) -> None:
        self._turns.check_idle()

    def turns(self) -> list[tuple[int, str]]:
        """Each turn's number and the message that began it, oldest first."""
        shown = self._journal.contents.shown
        firsts = (
            (turn.number, next((e for e in shown[turn.shown :] if isinstance(e, User)), None))
            for turn in self._journal.contents.turns
        )
        return [(number, first.text) for number, first in firsts if first]

    async def rewind(self, turn: int) -> None:
        """Go back in the conversation to just before that turn. Files are the timeline's."""
        self.check_idle()
        await self._turns.take_journal()
        try:
            if turn not in dict(self.turns()):
                raise UsageError("That turn is no longer part of this chat.")
            self._journal.append(records.of_rewind(turn))
        finally:
            self._journal.unlock()

    def rename(self, title: str) -> None:
        sessions.rename(self._journal, title)
        self._parts.show_state()

    async def close(self) -> None:
        self.stop()
        if self._turns.running:
            await self._turns.running
        await self._parts.close()

    def add_tool(self, tool: Tool[Any]) -> None:
        self._parts.add_tool(tool)

    def add_servers(self, servers: Json) -> None:
        """A front end's own MCP servers, in the shape of `mcpServers`."""
        self._parts.mcp.guests = servers

    def mcp(self) -> McpHub:
        """The servers, as the settings now have them. Raises SettingsError."""
        self._parts.configure(needs_model=False)
        return self._parts.mcp

    def _note_file(self, path: str) -> None:
        for spelling in map(Path, (path, os.path.realpath(path))) if path else ():
            if spelling.is_relative_to(self.workspace.root):
                self._agent.asker.guide.file = name = self.workspace.guard.relative(spelling)
                self._desk.note_file(name)
