"""Tool calls written as text, for models without native ones. The markup exists only on the wire."""

import json
from collections.abc import Sequence

from lca_core.protocol.messages import AssistantMessage, Message, ToolResult, ToolSpec, UserMessage

_OPEN, _CLOSE = "<tool_call", "</tool_call>"

_INSTRUCTIONS = """

# Tools
To use a tool, write a call like this one, outside any code fence, then stop and wait for its result:
<tool_call name="TOOL_NAME">{"argument": "value"}</tool_call>

"""


def described(tools: Sequence[ToolSpec]) -> str:
    """What the system prompt gains in place of a list of tools."""
    entries = (
        f"{t.name}: {t.description}\nArguments: {json.dumps(t.parameters, separators=(',', ':'))}" for t in tools
    )
    return _INSTRUCTIONS + "\n\n".join(entries)


def flattened(messages: Sequence[Message]) -> list[Message]:
    """The conversation with its calls and results as plain text."""
    result: list[Message] = []
    for message in messages:
        if isinstance(message, ToolResult):
            body = message.text.replace("</tool_result>", "<\\/tool_result>")
            result.append(UserMessage(f'<tool_result name="{message.name}">\n{body}\n</tool_result>'))
        elif isinstance(message, AssistantMessage) and message.calls:
            calls = (
                f'{_OPEN} name="{c.name}">{json.dumps(c.arguments, ensure_ascii=False)}{_CLOSE}' for c in message.calls
            )
            result.append(AssistantMessage("\n".join([message.text.rstrip(), *calls]).lstrip()))
        else:
            result.append(message)
    return result
