"""Sending a step's request to a model that has its tools, with the help that it has come to need."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from lca_core.agent.guided import call_schema
from lca_core.agent.guided.levels import HelpLevel, RequestHelp
from lca_core.agent.guided.watching import StepWatcher
from lca_core.agent.request_kind import RequestKind, classify
from lca_core.index import project_notes
from lca_core.llm.fallback import Attempt
from lca_core.llm.model import Reply
from lca_core.llm.quirks import Quirk
from lca_core.llm.request import RequestSpec
from lca_core.protocol.events import Event, Notice, Retracted, Text
from lca_core.protocol.messages import AssistantMessage, Message, ToolResult, UserMessage

if TYPE_CHECKING:
    from lca_core.agent.runtime import Runtime

_MAX_FIRST_REPLY_TOKENS = 120
_MAX_REPLY_TOKENS = 350
_REPAIR_TOOLS = ("read_file", "grep", "replace_in_file", "write_file", "execute_command")
_SCHEMA_TOOLS = (*_REPAIR_TOOLS, "list_files", "delete_file")


async def send(
    runtime: "Runtime", request_help: RequestHelp, attempt: Attempt, spec: RequestSpec, messages: Sequence[Message]
) -> Reply:
    """Ask the model, and once more without thinking if that goes on for too long. Raises as `ModelClient.send`."""
    model = attempt.model
    if request_help.has_thought_too_long or Quirk.THINKS_TOO_LONG in model.quirks.flags:
        spec = without_thinking(spec)
    if request_help.level is HelpLevel.SCHEMA:
        return await _send_with_schema(runtime, attempt, _only_tools(spec, _SCHEMA_TOOLS), messages)
    if request_help.level is HelpLevel.GUIDED:  # Guidance has turned out to be impossible.
        return await runtime.client.send(attempt, spec, messages)
    wants_change = request_help.is_repair or classify([request_help.request]) is RequestKind.CHANGE
    watcher = StepWatcher(
        [tool.name for tool in spec.tools],
        expects_call=wants_change and not request_help.has_acted and not runtime.mode.read_only,
        has_seen_nothing=request_help.is_brief and not any(map(_shows_project, messages)),
        caps_thinking=spec.settings.reasoning_effort == "auto",
    )
    sent, sent_messages = make_brief(spec, messages) if request_help.is_brief else (spec, messages)
    may_think = model.reasons and spec.settings.reasoning_effort != "off"
    limit = None
    if request_help.is_brief and watcher.expects_call and not may_think:
        # The watcher does not see a text that begins like a call, since that is held back until it ends.
        limit = _MAX_FIRST_REPLY_TOKENS if watcher.has_seen_nothing else _MAX_REPLY_TOKENS
    reply = await runtime.client.send(attempt, replace(sent, watcher=watcher, max_tokens=limit), sent_messages)
    if limit and reply.cut_off:
        if model.reasons and spec.settings.reasoning_effort != "off":  # It has shown only now that it thinks.
            attempt.emit(Retracted())
            return await send(runtime, request_help, attempt, spec, messages)
        return replace(reply, message=AssistantMessage(reply.message.text), cut_off=False, stopped_early=True)
    if not watcher.has_thought_too_long:
        return reply
    request_help.has_thought_too_long = True
    attempt.emit(Retracted())
    text = f"{model.endpoint.model} thought for too long, so it is asked again without thinking."
    attempt.emit(Notice("info", text, 'Set "reasoningEffort" to choose yourself.'))
    return await send(runtime, request_help, attempt, spec, messages)


def make_brief(spec: RequestSpec, messages: Sequence[Message]) -> tuple[RequestSpec, Sequence[Message]]:
    """Leave out the project's map, and the tools that a repair does not need."""
    return _only_tools(spec, _REPAIR_TOOLS), [message for message in messages if not _is_project_map(message)]


def without_thinking(spec: RequestSpec) -> RequestSpec:
    """Turn thinking off, unless the user has chosen an effort."""
    if spec.settings.reasoning_effort != "auto":
        return spec
    return replace(spec, settings=spec.settings.model_copy(update={"reasoning_effort": "off"}))


async def _send_with_schema(
    runtime: "Runtime", attempt: Attempt, spec: RequestSpec, messages: Sequence[Message]
) -> Reply:
    def emit_all_but_text(event: Event) -> None:
        if not isinstance(event, Text):
            attempt.emit(event)

    constrained = call_schema.constrain(without_thinking(spec))
    quiet = replace(attempt, emit=emit_all_but_text)
    reply = await runtime.client.send(quiet, constrained, call_schema.encode_history(messages))
    message = call_schema.decode(reply.message)
    if message.text:
        attempt.emit(Text(message.text))
    return replace(reply, message=message)


def _only_tools(spec: RequestSpec, names: Sequence[str]) -> RequestSpec:
    return replace(spec, tools=[tool for tool in spec.tools if tool.name in names])


def _shows_project(message: Message) -> bool:
    return isinstance(message, ToolResult) or (isinstance(message, UserMessage) and bool(message.attachments))


def _is_project_map(message: Message) -> bool:
    return isinstance(message, UserMessage) and message.topic in project_notes.TOPICS
