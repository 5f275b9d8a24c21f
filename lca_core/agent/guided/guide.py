"""Giving a model the help of its level: files, a schema, or a script in its place."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from lca_core.agent.calls import CallState
from lca_core.agent.conversation import Conversation
from lca_core.agent.guided import wording
from lca_core.agent.guided.levels import HelpLevel, RequestHelp, is_automatic, starting_level
from lca_core.agent.hooks import Hook
from lca_core.llm import tokens
from lca_core.llm.fallback import Attempt
from lca_core.llm.model import Model, Reply
from lca_core.llm.request import RequestSpec
from lca_core.protocol.events import Notice, Text
from lca_core.protocol.messages import AssistantMessage, Message, UserMessage

if TYPE_CHECKING:
    from lca_core.agent.guided.script_run import ScriptRun
    from lca_core.agent.runtime import Runtime

_MAX_REQUEST_LENGTH = 2_000


class Guide(Hook):
    """Stands between the loop and the model. At the most, a script makes the calls, and asks narrow questions."""

    def __init__(self) -> None:
        self.current_file = ""
        """The one that the user is working on."""
        self.help: RequestHelp | None = None
        """What the model has with the present request."""
        self._run: ScriptRun | None = None
        self._redirection: tuple[UserMessage | None, str] | None = None
        """A request, and the task that replaces it."""
        self._unguided_request: UserMessage | None = None

    def redirect(self, conversation: Conversation, task: str) -> None:
        """Work on this task in place of the user's last message."""
        self._redirection = (conversation.last_request(), task)
        self._run = None
        self._unguided_request = None

    def for_copy(self, conversation: Conversation, copy: Conversation) -> "Guide":
        """Return a guide for a copy of the conversation, with the same file and task."""
        guide = Guide()
        guide.current_file = self.current_file
        request = conversation.last_request()
        task = self._task_for(request) if request else None
        if task:
            guide.redirect(copy, task)
        return guide

    async def before_tool_call(self, runtime: "Runtime", call: CallState) -> None:
        if self._run:
            self._run.note_start(call)

    async def after_tool_call(self, runtime: "Runtime", call: CallState) -> None:
        if self._run:
            self._run.note_end(call)

    async def next_reply(self, runtime: "Runtime", spec: RequestSpec, attempt: Attempt) -> Reply | None:
        """Return LCA's own next step, or None if the model is to be asked in the usual way."""
        request = runtime.conversation.last_request()
        if not spec.tools or not request:
            self.help = None
            return None
        if not (self.help and self.help.request is request and self.help.model.endpoint == attempt.model.endpoint):
            self.help = _first_help(request, attempt.model, spec)
        if self.help.level is HelpLevel.GUIDED:
            return await self._guided_step(runtime, spec, attempt, self.help)
        if self.help.level is HelpLevel.NONE or self.help.has_files:
            return None
        from lca_core.agent.guided.script_run import ScriptRun

        self.help.has_files = True
        run = ScriptRun(runtime, self.help, spec, attempt, self._task_for(request), self.current_file)
        reads = await run.reads_of_named_files()
        return Reply(attempt.model, AssistantMessage(calls=reads), final=True) if reads else None

    def fits_when_brief(self, spec: RequestSpec, messages: Sequence[Message]) -> bool:
        """Tell whether `send` leaves out so much that the request needs no compaction."""
        if not (self.help and self.help.is_brief):
            return False
        from lca_core.agent.guided.helped_request import make_brief

        spec, messages = make_brief(spec, messages)
        return tokens.messages_weight(messages) <= self.help.model.message_budget(spec)

    async def send(self, runtime: "Runtime", attempt: Attempt, spec: RequestSpec, messages: Sequence[Message]) -> Reply:
        """Ask the model in the usual way, with the help that it needs. Raises as `ModelClient.send`."""
        request_help = self.help
        if not (request_help and request_help.changes_requests):
            return await runtime.client.send(attempt, spec, messages)
        from lca_core.agent.guided import helped_request

        return await helped_request.send(runtime, request_help, attempt, spec, messages)

    async def _guided_step(
        self, runtime: "Runtime", spec: RequestSpec, attempt: Attempt, request_help: RequestHelp
    ) -> Reply | None:
        from lca_core.agent.guided.host import GaveUpError, NoStartingPointError, SchemaIgnoredError
        from lca_core.agent.guided.script_run import ScriptRun

        model = attempt.model
        request = request_help.request
        unguided_choice = f"unled.{model.endpoint.title}"  # Sessions store this name.
        cannot_be_guided = request is self._unguided_request or (request.images and model.takes_images)
        if cannot_be_guided or runtime.conversation.choice(unguided_choice):
            request_help.has_risen = False  # Whatever works now, it is not guidance.
            return None
        run = self._run
        self._run = None  # A script that fails or is stopped cannot go on.
        if not run or run.request is not request:
            run = ScriptRun(runtime, request_help, spec, attempt, self._task_for(request), self.current_file)
        try:
            message = await run.next_step(spec, attempt)
        except NoStartingPointError:
            self._unguided_request = request
            request_help.has_risen = False
            return None
        except SchemaIgnoredError:
            runtime.conversation.choose(unguided_choice, True)
            attempt.emit(Notice("info", f"{model.endpoint.name} keeps to no schema, so the model is given its tools."))
            return run.last_reply if run.last_reply and run.last_reply.message.calls else None
        except GaveUpError as error:
            attempt.emit(Text(str(error)))
            return Reply(model, AssistantMessage(str(error)), final=True, gave_up=True)
        if message.calls:
            self._run = run
        if run.last_reply and run.last_reply.message.text == message.text:  # It was shown as it streamed.
            return replace(run.last_reply, final=True)
        if message.text:
            attempt.emit(Text(message.text))
        return Reply(model, message, final=True)

    def _task_for(self, request: UserMessage) -> str | None:
        return self._redirection[1] if self._redirection and self._redirection[0] is request else None


def _first_help(request: UserMessage, model: Model, spec: RequestSpec) -> RequestHelp:
    can_repair = {"replace_in_file", "execute_command"} <= {tool.name for tool in spec.tools}
    is_repair = can_repair and wording.asks_for_repair(request.text[:_MAX_REQUEST_LENGTH])
    level = starting_level(model, spec.settings, is_repair)
    return RequestHelp(request, model, level, is_automatic(model, spec.settings), is_repair)
