"""What a slash command is, and what it has to work with."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

from lca_core.agent import loop, replies
from lca_core.agent.conversation import Conversation
from lca_core.agent.runtime import Runtime
from lca_core.agent.turn_summary import TurnSummary
from lca_core.commands.references import ReferenceScope
from lca_core.commands.skills import Precondition
from lca_core.environment.environment import Environment
from lca_core.environment.files.workspace import Workspace
from lca_core.protocol.editor import Focus
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import EndReason, TaskStatus
from lca_core.protocol.messages import Attachment, Image, UserMessage
from lca_core.workflows.attempts.plan import AttemptPlan

if TYPE_CHECKING:
    from lca_core.environment.checkpoints.net_changes import ChatChanges
    from lca_core.workflows.tasks.open_task import OpenTask
    from lca_core.workflows.teams.turn import TeamTurn


class TaskControls(Protocol):
    """What a command may ask of the project's tasks. session/chat_tasks.py describes each."""

    def start(self, invocation: "Invocation") -> TaskStatus: ...

    def find(self, name: str) -> str: ...

    async def list(self) -> list[TaskStatus]: ...

    async def diff(self, task_id: str) -> str: ...

    def send(self, task_id: str, text: str) -> None: ...

    async def stop(self, task_id: str) -> bool: ...

    async def discard(self, task_id: str) -> None: ...

    def reviewing(self, task_id: str) -> AbstractAsyncContextManager["OpenTask"]: ...


class ChatControls(Protocol):
    """What a command may ask of the chat that it runs in."""

    @property
    def project(self) -> Environment:
        """The real project, which in a task's chat is not the agent's own view."""

    @property
    def tasks(self) -> TaskControls: ...

    def check_idle(self) -> None: ...

    async def begin_turn(self, typed: str) -> None:
        """Begin a turn that is stored and can be undone. Its title is made from `typed`."""

    def set_mode(self, name: str) -> None: ...

    async def set_model(self, name: str) -> None: ...

    async def explain_routing(self) -> list[str]: ...

    async def model_choices(self, ask_servers: bool) -> list[str]: ...

    async def undo(self, skip_conflicts: bool) -> list[str]: ...

    async def changes(self, whole_chat: bool) -> "ChatChanges": ...

    def fork(self, title: str) -> None: ...


@dataclass(eq=False, slots=True)
class CommandContext:
    runtime: Runtime
    chat: ChatControls
    team_turn: "TeamTurn | None" = None
    """While a team answers the turn."""

    @property
    def conversation(self) -> Conversation:
        return self.runtime.conversation

    @property
    def workspace(self) -> Workspace:
        return self.runtime.workspace

    async def scope(self, focus: Focus, task: str = "") -> ReferenceScope:
        """Collect what references draw on. `task` is the kind of work that they are for, if it is not the mode's."""
        runtime = self.runtime
        spec = runtime.request_spec()
        if task:
            spec = replace(spec, task=task, tools=())
        room = await replies.attachment_limit(runtime, spec)
        return ReferenceScope(
            workspace=self.workspace,
            focus=focus,
            settings=runtime.settings,
            redactor=runtime.redactor,
            mcp=runtime.mcp,
            events=self.conversation.contents.shown_events,
            audit=self.conversation.audit,
            max_characters=room,
            codebase=lambda: runtime.codebase,
            variables=runtime.environment.variables,
            on_file=runtime.router.note_file,
            pinned_file=runtime.router.pinned_file,
        )

    async def add_location_note(self, focus: Focus, message: UserMessage) -> None:
        if focus.location:
            from lca_core.commands import location

            await location.add_note(self.runtime, focus.location, message)

    async def begin_turn(
        self, message: UserMessage, with_project_context: bool = False, focus: Focus | None = None
    ) -> UserMessage:
        """Begin a turn with this message, and return the message as a model may see it.

        The project's context is its map and the tools of its MCP servers. With `focus`, the model is told where the
        user is.
        """
        conversation = self.conversation
        await self.runtime.user_hooks.submit_prompt(message.typed or message.text)
        await self.chat.begin_turn(message.typed or message.text)
        if with_project_context:
            await loop.prepare_for_message(self.runtime)
        self.runtime.user_hooks.add_notes()
        if focus:
            await self.add_location_note(focus, message)
        conversation.add_message(message, self.runtime.settings.guards.pii)
        conversation.pending_images = [image for image in conversation.pending_images if image not in message.images]
        sanitized = conversation.sanitized_messages()[-1]
        assert isinstance(sanitized, UserMessage)
        return sanitized

    def pause_team(self) -> None:
        """Let the running agents end, and start no more. Raises UsageError."""
        if not self.team_turn or not self.team_turn.runner:
            raise UsageError("No team is running in this chat.")
        self.team_turn.runner.pause()


@dataclass(frozen=True, slots=True)
class Invocation:
    """A message or a slash command, as the user sent it."""

    typed: str
    arguments: str
    """What follows the command's name. For a plain message, all of it."""
    focus: Focus
    images: tuple[Image, ...] = ()
    supplied: tuple[Attachment, ...] = ()
    """Text that the front end hands over with it, such as piped input. A `path` may be absolute."""
    attempts: AttemptPlan | None = None
    """What the front end has been given beside the text."""


class ArgumentChoice(NamedTuple):
    """What a menu offers after a command's name."""

    text: str
    detail: str = ""
    label: str = ""
    """Shown in place of the text."""


Work = Callable[[TurnSummary], Awaitable[EndReason | None]]
"""What a turn does. None stands for "finished"."""


@dataclass(frozen=True, slots=True)
class SlashCommand:
    """It has one of `run`, `prepare` and `run_at_once`."""

    name: str
    usage: str
    description: str
    run: Callable[[CommandContext, Invocation, TurnSummary], Awaitable[EndReason | None]] | None = None
    """Runs as a turn of its own."""
    prepare: Callable[[CommandContext, Invocation], Work] | None = None
    """Returns the work of that turn, or raises UsageError before it begins."""
    run_at_once: Callable[[CommandContext, Invocation], None] | None = None
    """Runs even during another turn."""
    runs_beside_turn: bool = False
    """During another turn, its work is done beside that turn."""
    needs_model: bool = True
    needs: Precondition = ""
    """A front end that cannot give this does not offer the command."""
    takes_supplied_text: bool = False
    """It uses `Invocation.supplied`. Any other command refuses that."""
    takes_attempts: bool = False
    """It uses `Invocation.attempts`. Any other command refuses that."""
    takes_path: bool = False
    """Its first argument is a path."""
    complete: Callable[[CommandContext, str], Awaitable[list[ArgumentChoice]]] | None = None
    """Lists the arguments that fit what has been typed after its name."""
    yields_to_skill: bool = False
    """A skill of the same name has that name, and the command is then `/lca:NAME`."""

    def work(self, context: CommandContext, invocation: Invocation) -> Work:
        """Return the work of the command's turn. Raises UsageError."""
        if self.prepare:
            return self.prepare(context, invocation)
        assert self.run
        return partial(self.run, context, invocation)
