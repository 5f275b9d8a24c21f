"""A chat's parts, wired together, and what is done around each of its turns."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lca_core.agent.approvals import Approvals
from lca_core.agent.asking import Asker
from lca_core.agent.conversation import Conversation
from lca_core.agent.executor import Executor
from lca_core.agent.ledger import Ledger
from lca_core.agent.loop import Agent
from lca_core.agent.modes import ACT, MODES, PLAN
from lca_core.agent.prompt import MEMORY_FILE, read_memory
from lca_core.agent.toolbox import Toolbox
from lca_core.commands import workflows
from lca_core.commands.desk import Controls, Desk, Work
from lca_core.environment.files.workspace import Workspace, check_root
from lca_core.environment.sandbox.sandbox import Sandbox
from lca_core.environment.sandbox.shell import find_shell
from lca_core.guards.dotenv import env_files_in
from lca_core.guards.secrets import Redactor
from lca_core.index import grounding
from lca_core.index.codebase import Codebase
from lca_core.index.indexes import Indexes
from lca_core.llm.model import Model
from lca_core.llm.retries import RetryBudget
from lca_core.protocol.editor import Editor
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.protocol.events import Emit, EndReason, Notice, State, TurnEnded
from lca_core.protocol.messages import Json
from lca_core.session.configuration import Configuration
from lca_core.session.models import Models
from lca_core.session.turns import Turns
from lca_core.storage import records, sessions
from lca_core.storage.journal import Journal
from lca_core.telemetry.telemetry import Telemetry
from lca_core.tools import BUILT_IN, web
from lca_core.tools.codebase import codebase_search
from lca_core.tools.mcp.hub import McpHub
from lca_core.tools.tool import Tool
from lca_core.workflows.delegation import delegate_task
from lca_core.workflows.diagnostics import work_and_mend

if TYPE_CHECKING:
    from lca_core.session.timeline import Timeline


class Assembly:
    def __init__(
        self,
        root: Path,
        editor: Editor,
        emit: Emit,
        journal: Journal,
        flags: Json | None,
        editor_shell: str,
        indexes: Indexes | None,
        controls: Controls,
    ) -> None:
        self._indexes, self._owns_indexes = indexes or Indexes(), indexes is None
        self._search = codebase_search
        self._delegate = delegate_task(lambda: self.agent)
        self._added: list[Tool[Any]] = []
        self._emit = emit
        self._redactor = redactor = Redactor()
        self.conversation = conversation = Conversation(journal, emit, redactor)
        self.workspace = Workspace(root, editor, conversation)
        self.configuration = Configuration(self.workspace.guard, flags, redactor, emit)
        self._applied = self.configuration.settings
        """The last that the other parts were given. A front end may have had newer ones read since."""
        self.models = Models(conversation, self.configuration)
        sandbox = Sandbox(self.workspace.guard, find_shell(editor_shell), redactor)
        self.mcp = McpHub(self.workspace.guard, sandbox, redactor, emit)
        executor = Executor(
            conversation,
            self.workspace,
            sandbox,
            Approvals(editor, conversation),
            self._toolbox,
            self.codebase,
            lambda: self.models.router.discretion(self.mode.kind),
        )
        asker = Asker(conversation, self.models.panel, self.codebase, self._note_model)
        self.agent = Agent(conversation, asker, executor, self._before_step, self._before_message)
        self.desk = Desk(
            self.agent, self.mcp, controls, self._open_turn, self.codebase, bool(flags and flags.get("autoApprove"))
        )
        self._state: State | None = None
        self._telemetry = Telemetry(lambda: self.configuration.settings, emit, redactor.redact)
        self.turns = Turns(conversation, self._answer, self._wind_up, self._telemetry)
        saved_mode = self.conversation.journal.contents.mode
        # A mode that this version does not know gets the fewest rights.
        self.mode = PLAN if self.workspace.guard.holds_home else MODES.get(saved_mode or ACT.name, PLAN)

    @property
    def timeline(self) -> "Timeline":
        from lca_core.session.timeline import Timeline

        return Timeline(self.workspace.root, self.workspace.editor)

    def codebase(self) -> Codebase:
        return self._indexes.of(self.workspace.root, self.configuration.providers)

    def _toolbox(self) -> Toolbox:
        settings = self.configuration.settings
        searching = [self._search] * settings.indexing.enabled
        toolbox = Toolbox(
            (*BUILT_IN, *searching, self._delegate, *self._added, *web.tools(settings), *self.mcp.tools),
            settings,
            self.mode,
        )
        for narrow in self.desk.narrowings:
            toolbox = narrow(toolbox)
        return toolbox

    def configure(self, needs_model: bool = True) -> None:
        """Raises UsageError."""
        self.configuration.reload()
        self._applied = self.configuration.settings
        self.mcp.configure(self._applied)
        if needs_model:
            check_root(self.workspace.root)
            self.models.endpoint(self.mode.kind)
        self.show_state()

    def _before_step(self) -> None:
        if self.configuration.stale or self.configuration.settings is not self._applied:
            self.configure()
        check_root(self.workspace.root)
        if self.conversation.inbox:
            self.show_state()

    def _note_model(self, model: Model) -> None:
        self.models.note_answering(self.mode.kind, model)
        self.show_state()

    def show_state(self, anyway: bool = False) -> None:
        model = self.models.name(self.mode.kind)
        state = State(
            self.conversation.journal.id,
            self.conversation.journal.contents.title,
            str(self.workspace.root),
            self.mode.name,
            model,
        )
        if anyway or state != self._state:
            self._state = state
            self._emit(state)

    async def obey(self, work: Work | None, ledger: Ledger) -> EndReason:
        """A command that was done at once has no work left, but its turn still ends."""
        if work:
            self._learn_secrets()
            return await work(ledger) or "finished"
        return "finished"

    async def _answer(self, ledger: Ledger) -> EndReason:
        first = self.conversation.inbox[0]
        self._learn_secrets()
        await first.message()  # If it cannot be made, no turn is stored.
        await self._open_turn(first.typed)
        if team := self._toolbox().mode.team:
            return await workflows.compose(self.desk, ledger, team)
        return await work_and_mend(self.agent, ledger)

    def _learn_secrets(self) -> None:
        self._redactor.learn_environment()
        self._redactor.learn_files(env_files_in(self.workspace.root))
        for warning in self._redactor.take_warnings():
            self._emit(Notice("warning", warning))

    async def _open_turn(self, typed: str) -> None:
        self.conversation.tripwire.tripped = False
        self.codebase().talking.add(self)
        title = sessions.title_of(self._redactor.redact(typed))
        await self.turns.take_journal()
        journal, contents = self.conversation.journal, self.conversation.journal.contents
        if not contents.title:
            journal.append(records.of_title(title))
        journal.append(records.of_turn(contents.last_turn + 1))
        self.workspace.recorder.begin_turn(journal.id, contents.last_turn, title)
        if self.workspace.recorder.store.path.exists() and (notice := await asyncio.to_thread(self.timeline.recover)):
            self.conversation.tell(notice)
        if contents.memory is None:
            self.conversation.set_memory(await read_memory(self.workspace, self._emit), MEMORY_FILE)

    async def _before_message(self) -> None:
        await self.mcp.refresh(wait=self.configuration.settings.tools_enabled and not self.mode.read_only)
        told = self.conversation.topics()
        if self.configuration.settings.repo_map and not told >= grounding.TOPICS:
            room = await self.agent.asker.room(self.agent.brief())
            withheld = self.models.router.discretion(self.mode.kind).withheld
            for topic, text in (await grounding.notes(self.codebase(), told, room, withheld)).items():
                self.conversation.add_screened_note(text, "The project's map", topic)

    async def _wind_up(self, ledger: Ledger, reason: EndReason) -> TurnEnded:
        self.agent.asker.budget = RetryBudget()
        self.desk.narrowings.clear()
        self.desk.on_pause = None
        self.codebase().talking.discard(self)
        if reason == "failed":
            self.models.client.forget_models()
        with suppress(LcaError):
            await asyncio.to_thread(self.workspace.recorder.end_turn)
        return ledger.close(reason, self.mode)

    def add_tool(self, tool: Tool[Any]) -> None:
        """A front end's own. Raises UsageError."""
        if tool.name in (web.NAME, *(each.name for each in (*BUILT_IN, self._search, self._delegate, *self._added))):
            raise UsageError(f"There is a tool {tool.name} already.")
        self._added.append(tool)

    async def close(self) -> None:
        self.conversation.journal.flush()
        if self._owns_indexes:
            await self._indexes.close()
        await self.mcp.close()
        await self.models.client.close()
        self.workspace.recorder.store.close()
        await self._telemetry.close()
