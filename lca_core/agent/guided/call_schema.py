"""Asking for a model's next call under a JSON schema, so that it cannot print one or claim one instead."""

import json
from collections.abc import Sequence
from dataclasses import replace

from lca_core.llm import text_calls
from lca_core.llm.request import RequestSpec
from lca_core.protocol.messages import (
    AssistantMessage,
    Json,
    Message,
    ToolCall,
    ToolResult,
    ToolSpec,
    new_call_id,
    object_schema,
)

_ANSWER = ToolSpec(
    "answer",
    "End your turn with a text for the user.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)
_INSTRUCTIONS = '\n\n# Tools\nReply with one call in JSON: {"name": "TOOL_NAME", "arguments": {...}}\n\n'


def constrain(spec: RequestSpec) -> RequestSpec:
    """Move a request's tools into its prompt and its schema. Servers apply no schema beside native tools."""
    tools = [*spec.tools, _ANSWER]
    entries = (f"{tool.name}({', '.join(tool.parameters.get('properties', ()))}): {tool.description}" for tool in tools)
    system = spec.system + _INSTRUCTIONS + "\n".join(entries)
    return replace(spec, system=system, tools=(), schema={"anyOf": [_call_schema(tool) for tool in tools]})


def encode_history(messages: Sequence[Message]) -> list[Message]:
    """Write the earlier calls as the model is to write the next."""
    return [_encode_message(message) for message in messages]


def decode(message: AssistantMessage) -> AssistantMessage:
    """Return the call or the answer that a reply holds, or else the reply as it is."""
    try:
        fields = json.loads(message.text)
        name = str(fields["name"])
        arguments = dict(fields["arguments"])
        if name == _ANSWER.name:
            return AssistantMessage(str(arguments["text"]))
    except (ValueError, LookupError, TypeError, RecursionError):
        return message
    return AssistantMessage(calls=(ToolCall(new_call_id(), name, arguments),))


def _call_schema(tool: ToolSpec) -> Json:
    return object_schema({"name": {"enum": [tool.name]}, "arguments": tool.parameters})


def _encode_message(message: Message) -> Message:
    if isinstance(message, ToolResult):
        return text_calls.as_text(message)
    if isinstance(message, AssistantMessage) and message.calls:
        calls = ({"name": call.name, "arguments": call.arguments} for call in message.calls)
        return AssistantMessage("\n".join(json.dumps(call, ensure_ascii=False) for call in calls))
    return message
