"""When a model is guided, and how the script's questions reach it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from lca_core.agent.calls import CallState
from lca_core.agent.conversation import Conversation
from lca_core.agent.hooks import Hook
from lca_core.agent.prompt import load_prompt
from lca_core.agent.user_hooks.chat_events import HOOK_TOPIC_PREFIX
from lca_core.config.schema import Settings
from lca_core.llm import tokens
from lca_core.llm.fallback import Attempt
from lca_core.llm.model import Model, Reply
from lca_core.llm.request import RequestSpec
from lca_core.protocol.errors import ToolError
from lca_core.protocol.events import Event, Notice, Reasoning, Retracted, Text, TurnEnded, Waiting
from lca_core.protocol.messages import LOCATION_TOPIC, AssistantMessage, Message, ToolResult, UserMessage
from lca_core.protocol.text import shorten

if TYPE_CHECKING:
    from lca_core.agent.guided.questions import GuidedQuestion
    from lca_core.agent.guided.script import CallResult, Steps
    from lca_core.agent.runtime import Runtime

SMALL_MODEL_BILLIONS = 2.5
"""Of parameters. Below this a model does better when it is guided."""
_MAX_PART_LENGTH = 3_000
_MAX_CONTEXT_LENGTH = 8_000
_MAX_EARLIER_LENGTH = 600
_ASSUMED_WINDOW = 8_192


def is_guided(model: Model, settings: Settings) -> bool:
    if "tool_call_style" in settings.model_fields_set:
        return settings.tool_call_style == "guided"
    return 0 < model.info.size < SMALL_MODEL_BILLIONS and model.endpoint.options.supports_tools is None


class Guide(Hook):
    """Takes a small model's place in the loop: a script makes the calls, and asks the model narrow questions."""

    def __init__(self) -> None:
        self.current_file = ""
        """The one that the user is working on."""
        self._run: _ScriptRun | None = None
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

    async def after_tool_call(self, runtime: "Runtime", call: CallState) -> None:
        if self._run:
            self._run.calls[call.call.id] = call

    async def next_reply(self, runtime: "Runtime", spec: RequestSpec, attempt: Attempt) -> Reply | None:
        """Return the script's next step, or None if this model is to be asked in the usual way."""
        model = attempt.model
        conversation = runtime.conversation
        unguided_choice = f"unled.{model.endpoint.title}"
        if not spec.tools or not is_guided(model, spec.settings) or conversation.choice(unguided_choice):
            return None
        from lca_core.agent.guided.script import NoStartingPointError, SchemaIgnoredError

        request = conversation.last_request()
        if not request or request is self._unguided_request or (request.images and model.takes_images):
            return None
        run = self._run
        self._run = None  # A script that fails or is stopped cannot go on.
        if not run or run.request is not request:
            run = _ScriptRun(runtime, request, spec, attempt)
            await run.start(self._task_for(request), self.current_file)
        try:
            message = await run.next_step(spec, attempt)
        except NoStartingPointError:
            self._unguided_request = request
            return None
        except SchemaIgnoredError:
            conversation.choose(unguided_choice, True)
            attempt.emit(Notice("info", f"{model.endpoint.name} keeps to no schema, so the model is given its tools."))
            return run.last_reply if run.last_reply and run.last_reply.message.calls else None
        if message.calls:
            self._run = run
        if run.last_reply and run.last_reply.message.text == message.text:  # It was shown as it streamed.
            return replace(run.last_reply, final=True)
        if message.text:
            attempt.emit(Text(message.text))
        return Reply(model, message, final=True)

    def _task_for(self, request: UserMessage) -> str | None:
        return self._redirection[1] if self._redirection and self._redirection[0] is request else None


class _ScriptRun:
    """The script for one request, with its way to the model and to the results of its calls."""

    def __init__(self, runtime: "Runtime", request: UserMessage, spec: RequestSpec, attempt: Attempt) -> None:
        self.request = request
        self.calls: dict[str, CallState] = {}
        self.last_reply: Reply | None = None
        """The model's, in the present step."""
        self._runtime = runtime
        self._spec = spec
        self._attempt = attempt
        self._steps: Steps

    async def start(self, task: str | None, current_file: str) -> None:
        """Find the likely files. `task` replaces the user's request."""
        from lca_core.agent.guided.script import Script
        from lca_core.agent.guided.selection import MAX_SELECTED_FILES, select

        runtime = self._runtime
        model = self._attempt.model
        request, earlier = _request_and_context(runtime.conversation.sanitized_messages(), task)
        # A file must fit in a reply, with room to grow.
        reply_length = int(model.output_limit(self._spec.settings) * tokens.BYTES_PER_TOKEN * 0.75)
        file_length = min(_MAX_PART_LENGTH, runtime.conversation.output_limit, reply_length)
        context_length = min(_MAX_CONTEXT_LENGTH, (model.window or _ASSUMED_WINDOW) * 3 // 2)
        codebase = runtime.codebase
        hits = []
        if codebase.enabled:
            results = await codebase.search(request.text, MAX_SELECTED_FILES, pinned_file=runtime.router.pinned_file())
            hits = results.hits
        select_files = partial(
            select,
            codebase.guard,
            " ".join([request.text, *(attachment.path for attachment in request.attachments)]),
            [*_recently_changed(runtime.conversation), current_file],
            file_length,
            context_length,
            [hit.path for hit in hits],
        )
        tool_names = {tool.name for tool in self._spec.tools}
        self._steps = Script(request.text, earlier, tool_names, select_files, self).steps()

    async def next_step(self, spec: RequestSpec, attempt: Attempt) -> AssistantMessage:
        self._spec = spec
        self._attempt = attempt
        self.last_reply = None
        return await anext(self._steps)

    async def ask(self, question: "GuidedQuestion") -> str:
        from lca_core.agent.guided.script import SchemaIgnoredError

        attempt = self._attempt
        if question.status:
            attempt.emit(Waiting(question.status))
            attempt = replace(attempt, emit=self._emit_notices)
        notes = shorten(_instructions(self._runtime.conversation), _MAX_PART_LENGTH)
        system = f"{load_prompt('guided')}\n\n{notes}".strip()
        spec = replace(self._spec, system=system, tools=(), schema=question.schema, max_tokens=question.max_tokens)
        messages = [*question.example, UserMessage(question.text)]
        self.last_reply = await self._runtime.client.send(attempt, spec, messages)
        if self.last_reply.message.calls:
            raise SchemaIgnoredError
        return self.last_reply.message.text

    async def exists(self, path: str) -> bool:
        try:
            snapshot = await self._runtime.workspace.snapshot(path)
        except ToolError:  # A write would be refused for the same reason.
            return False
        return snapshot.data is not None

    def result(self, call_id: str) -> "CallResult":
        from lca_core.agent.guided.script import CallResult

        messages = reversed(self._runtime.conversation.sanitized_messages())
        text = next(
            message.text for message in messages if isinstance(message, ToolResult) and message.call_id == call_id
        )
        call = self.calls.get(call_id)
        if not call:  # The turn paused or was stopped before it.
            return CallResult("cancelled", text)
        return CallResult(call.status, text.removeprefix(call.outcome.preamble))

    def _emit_notices(self, event: Event) -> None:
        if not isinstance(event, Text | Reasoning | Retracted | Waiting):
            self._attempt.emit(event)


def _instructions(conversation: Conversation) -> str:
    """Join the instruction files that the chat has loaded, and what the user's hooks have told it."""
    from lca_core.agent.instructions import TOPIC_PREFIX

    notes = (message for message in conversation.sanitized_messages() if isinstance(message, UserMessage))
    texts = (note.text for note in notes if note.topic.startswith((TOPIC_PREFIX, HOOK_TOPIC_PREFIX)))
    return "\n\n".join(dict.fromkeys([conversation.contents.memory or "", *texts]))


def _request_and_context(messages: Sequence[Message], task: str | None) -> tuple[UserMessage, str]:
    """Return what to work on, and in short what was said before it or attached to it."""
    spoken = [
        message
        for message in messages
        if message.text
        and (isinstance(message, AssistantMessage) or (isinstance(message, UserMessage) and not message.note))
    ]
    index = max(index for index, message in enumerate(spoken) if isinstance(message, UserMessage))
    request = spoken[index] if task is None else UserMessage(task)
    assert isinstance(request, UserMessage)
    context = ""
    for message in spoken[max(index - 2, 0) : index]:
        speaker = "You" if isinstance(message, AssistantMessage) else "The user"
        context += f"{speaker} said earlier: {shorten(message.text, _MAX_EARLIER_LENGTH)}\n"
    context += _location_before(spoken[index], messages)
    # A typed command's output is attached to a message of its own, which got no reply.
    unanswered = [message for message in spoken[max(index - 1, 0) : index] if isinstance(message, UserMessage)]
    for attachment in (attachment for message in (*unanswered, request) for attachment in message.attachments):
        if not attachment.path:  # Files are read again, as the script needs them.
            context += f"{attachment.title}:\n{shorten(attachment.text, _MAX_PART_LENGTH)}\n\n"
    return request, context


def _location_before(request: Message, messages: Sequence[Message]) -> str:
    for note, message in pairwise(messages):
        if message is request and isinstance(note, UserMessage) and note.topic == LOCATION_TOPIC:
            return f"{note.text}\n"
    return ""


def _recently_changed(conversation: Conversation) -> list[str]:
    last_turn = next(
        (event for event in reversed(conversation.contents.shown_events) if isinstance(event, TurnEnded)), None
    )
    return [file["path"] for file in last_turn.files] if last_turn else []
