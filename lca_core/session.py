"""One chat, as every front end sees it: messages go in, events come out."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lca_core.agent.approvals import Approvals
from lca_core.agent.asking import Asker
from lca_core.agent.conversation import Conversation, Incoming
from lca_core.agent.executor import Executor
from lca_core.agent.ledger import Ledger
from lca_core.agent.loop import Agent
from lca_core.agent.meter import meter
from lca_core.agent.modes import ACT, MODES, PLAN, Mode, after, mode_named
from lca_core.agent.prompt import MEMORY_FILE, read_memory
from lca_core.agent.toolbox import Toolbox
from lca_core.commands import dispatch, workflows
from lca_core.commands.desk import Command, Desk, Order
from lca_core.commands.skills import Skill
from lca_core.configuration import Configuration
from lca_core.editor import Editor, Focus
from lca_core.errors import LcaError, UsageError
from lca_core.events import Emit, EndReason, Event, Notice, State, TurnEnded, User
from lca_core.guards.secrets import Redactor
from lca_core.index import grounding
from lca_core.index.codebase import Codebase
from lca_core.index.indexes import Indexes
from lca_core.messages import Attachment, Image, Json, well_formed
from lca_core.models import Models
from lca_core.observability.telemetry import Telemetry
from lca_core.providers.model import Model
from lca_core.providers.retries import Budget
from lca_core.sandbox.sandbox import Sandbox
from lca_core.sandbox.shell import find_shell
from lca_core.storage import records, sessions
from lca_core.storage.journal import Journal, new_id
from lca_core.timeline import Timeline
from lca_core.tools import BUILT_IN, web
from lca_core.tools.codebase import codebase_search
from lca_core.tools.mcp.hub import Mcp
from lca_core.tools.tool import Tool
from lca_core.turns import Turns
from lca_core.workflows.delegation import delegate_task
from lca_core.workflows.diagnostics import work_and_mend
from lca_core.workspace import images
from lca_core.workspace.files import Workspace

if TYPE_CHECKING:
    from lca_core.commands.completion import Completer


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
        self._indexes, self._owns_indexes = indexes or Indexes(), indexes is None
        self._search = codebase_search(self._codebase, lambda: self._models.router.discretion(self._mode.kind))
        self._delegate = delegate_task(lambda: self._agent)
        self._added: list[Tool[Any]] = []
        self._emit = emit
        self._redactor = redactor = Redactor()
        journal = journal or Journal(records.Header(new_id(), str(root.resolve())))
        self._conversation = conversation = Conversation(journal, emit, redactor)
        self.workspace = Workspace(root, editor, conversation)
        self.configuration = Configuration(self.workspace.guard, flags, redactor, emit)
        self._models = Models(conversation, self.configuration)
        sandbox = Sandbox(self.workspace.guard, find_shell(editor_shell), redactor)
        self._mcp = Mcp(self.workspace.guard, sandbox, redactor, emit)
        executor = Executor(conversation, self.workspace, sandbox, Approvals(editor, conversation), self._toolbox)
        asker = Asker(conversation, self._models.panel, self._codebase, self._note_model)
        self._agent = Agent(conversation, asker, executor, self._configure, self._before_message)
        self._desk = Desk(
            self._agent, self._mcp, self, self._open_turn, self._codebase, bool(flags and flags.get("autoApprove"))
        )
        self._images: list[Image] = []
        self._state: State | None = None
        self._telemetry = Telemetry(lambda: self.configuration.settings, emit, redactor.redact)
        self._turns = Turns(conversation, self._answer, self._wind_up, self._telemetry)
        saved_mode = self._journal.contents.mode
        # A mode that this version does not know gets the fewest rights.
        self._mode = PLAN if self.workspace.guard.holds_home else MODES.get(saved_mode or ACT.name, PLAN)

    @property
    def id(self) -> str:
        return self._journal.id

    @property
    def title(self) -> str:
        return self._journal.contents.title

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.workspace.root, self.workspace.editor)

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
            self._emit(Notice("warning", f"{self._journal.damaged} damaged line(s) of this session were passed over."))
        if header.root and header.root != str(root):
            self._emit(Notice("warning", f"This chat began in {header.root}. It now works in {root}."))
        if self.workspace.guard.holds_home:
            text = f"{root} holds your whole home folder, so this chat starts read-only, in Plan mode."
            self._emit(Notice("warning", text, "Start LCA in a project's folder, or switch to Act mode yourself."))
        if (spent := self._journal.contents.spent).input:
            self._emit(meter(0, 0, spent))
        self._show_state()

    async def warm_up(self) -> None:
        """Check the settings and load what the first request needs. Raises SettingsError."""
        self._configure()
        self._codebase().warm_up()
        if endpoint := self._models.endpoint(self._mode.kind):
            await (await self._models.client.link(endpoint)).warm_up()

    def send(
        self, text: str, focus: Focus | None = None, supplied: Sequence[Attachment | Image] = ()
    ) -> asyncio.Task[TurnEnded]:
        """Start a turn, or hand the running one a message for its next step. Raises LcaError if it is not taken."""
        if not text.strip():
            raise UsageError("The message is empty.")
        focus, running = focus or Focus(), self._turns.running
        self._configure(needs_model=False)
        pictures = (*self._images, *(each for each in supplied if isinstance(each, Image)))
        images.check_count(len(pictures))
        texts, text = tuple(each for each in supplied if isinstance(each, Attachment)), well_formed(text)
        meant = dispatch.understand(self._desk, Order(text, text, focus, pictures, texts))
        if isinstance(meant, Incoming) and running and (awaited := self._conversation.awaited) and not awaited.done():
            self._conversation.echo(meant.typed)
            awaited.set_result(meant.typed)
            return running
        if isinstance(meant, Incoming) or meant[0].needs_model:
            self._note_file(focus.path)
            self._configure()
        if isinstance(meant, Incoming):
            meant.on_return = partial(self._images.extend, tuple(self._images))
            self._conversation.inbox.append(meant)
            self._images.clear()
            return running or self._turns.start()
        command, order = meant
        if command.at_once:
            command.at_once(self._desk, order)
        else:
            self.check_idle()
            if command.check:
                command.check(self._desk, order)
            self._conversation.order = order.typed
        return running or self._turns.start(partial(self._obey, command, order))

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
    def completer(self) -> "Completer":
        from lca_core.commands.completion import Completer

        return Completer(self.workspace, self._mcp, self._codebase)

    async def set_model(self, name: str) -> None:
        self.configuration.reload()
        await self._models.pick(name, self._mode.kind)
        self._show_state()
        self._emit(meter(0, 0, self._journal.contents.spent))

    async def model_choices(self, listed: bool) -> list[str]:
        """For `set_model`, the present one first. With `listed`, also what servers on the user's network offer."""
        self.configuration.reload()
        return await self._models.choices(self._mode.kind, listed)

    async def reasons(self) -> list[str]:
        self.configuration.reload()
        return await self._models.reasons()

    async def widen(self, tokens: int) -> str:
        self.configuration.reload()
        said = await self._models.widen(self._mode.kind, tokens)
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
        if (mode := self._next_mode() if name == "next" else mode_named(name)) != self._mode:
            self._mode = mode
            self._journal.append(records.of_mode(mode.name))
            self._conversation.tell(Notice("info", mode.notice))
            self._show_state()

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
        self._show_state()

    async def close(self) -> None:
        self.stop()
        if self._turns.running:
            await self._turns.running
        if self._owns_indexes:
            await self._indexes.close()
        await self._mcp.close()
        await self._models.client.close()
        self.workspace.recorder.store.close()
        await self._telemetry.close()

    def add_tool(self, tool: Tool[Any]) -> None:
        """A front end's own. Raises UsageError."""
        if tool.name in (web.NAME, *(each.name for each in (*BUILT_IN, self._search, self._delegate, *self._added))):
            raise UsageError(f"There is a tool {tool.name} already.")
        self._added.append(tool)

    def add_servers(self, servers: Json) -> None:
        """A front end's own MCP servers, in the shape of `mcpServers`."""
        self._mcp.guests = servers

    def mcp(self) -> Mcp:
        """The servers, as the settings now have them. Raises SettingsError."""
        self._configure(needs_model=False)
        return self._mcp

    def _codebase(self) -> Codebase:
        return self._indexes.of(self.workspace.root, self.configuration.providers)

    def _toolbox(self) -> Toolbox:
        settings = self.configuration.settings
        searching = [self._search] * settings.indexing.enabled
        toolbox = Toolbox(
            (*BUILT_IN, *searching, self._delegate, *self._added, *web.tools(settings), *self._mcp.tools),
            settings,
            self._mode,
        )
        for narrow in self._desk.narrowings:
            toolbox = narrow(toolbox)
        return toolbox

    def _configure(self, needs_model: bool = True) -> None:
        """Raises SettingsError."""
        self.configuration.reload()
        self._mcp.configure(self.configuration.settings)
        if needs_model:
            self._models.endpoint(self._mode.kind)
        self._show_state()

    def _note_model(self, model: Model) -> None:
        self._models.note_answering(self._mode.kind, model)
        self._show_state()

    def _show_state(self) -> None:
        model = self._models.name(self._mode.kind)
        state = State(self.id, self._journal.contents.title, str(self.workspace.root), self._mode.name, model)
        if state != self._state:
            self._state = state
            self._emit(state)

    def _next_mode(self) -> Mode:
        """The one that the last turn has just offered, or else the next in the cycle."""
        last = next(reversed(self._journal.contents.shown), None)
        return MODES[last.offer] if isinstance(last, TurnEnded) and last.offer in MODES else after(self._mode)

    def _note_file(self, path: str) -> None:
        for spelling in map(Path, (path, os.path.realpath(path))) if path else ():
            if spelling.is_relative_to(self.workspace.root):
                self._agent.asker.guide.file = name = self.workspace.guard.relative(spelling)
                self._desk.note_file(name)

    async def _obey(self, command: Command, order: Order, ledger: Ledger) -> EndReason:
        if command.run:
            self._learn_secrets()
            return await command.run(self._desk, order, ledger) or "finished"
        return "finished"

    async def _answer(self, ledger: Ledger) -> EndReason:
        first = self._conversation.inbox[0]
        self._learn_secrets()
        await first.message()  # If it cannot be made, no turn is stored.
        await self._open_turn(first.typed)
        if team := self._toolbox().mode.team:
            return await workflows.compose(self._desk, ledger, team)
        return await work_and_mend(self._agent, ledger)

    def _learn_secrets(self) -> None:
        self._redactor.learn_environment()
        self._redactor.learn_files(self.workspace.root.glob("*.env*"))

    async def _open_turn(self, typed: str) -> None:
        self._conversation.tripwire.tripped = False
        self._codebase().talking.add(self)
        title = sessions.title_of(self._redactor.redact(typed))
        await self._turns.take_journal()
        journal, contents = self._journal, self._journal.contents
        if not contents.title:
            journal.append(records.of_title(title))
        journal.append(records.of_turn(contents.last_turn + 1))
        self.workspace.recorder.begin_turn(journal.id, contents.last_turn, title)
        if self.workspace.recorder.store.path.exists() and (notice := await asyncio.to_thread(self.timeline.recover)):
            self._conversation.tell(notice)
        if contents.memory is None:
            self._conversation.set_memory(await read_memory(self.workspace, self._emit), MEMORY_FILE)

    async def _before_message(self) -> None:
        await self._mcp.refresh(wait=self.configuration.settings.tools_enabled and not self._mode.read_only)
        told = self._conversation.topics()
        if self.configuration.settings.repo_map and not told >= grounding.TOPICS:
            room = await self._agent.asker.room(self._agent.brief())
            withheld = self._models.router.discretion(self._mode.kind).withheld
            for topic, text in (await grounding.notes(self._codebase(), told, room, withheld)).items():
                self._conversation.add_screened_note(text, "The project's map", topic)

    async def _wind_up(self, ledger: Ledger, reason: EndReason) -> TurnEnded:
        self._agent.asker.budget = Budget()
        self._desk.narrowings.clear()
        self._desk.on_pause = None
        self._codebase().talking.discard(self)
        if reason == "failed":
            self._models.client.forget_models()
        with suppress(LcaError):
            await asyncio.to_thread(self.workspace.recorder.end_turn)
        return ledger.close(reason, self._mode)
