"""What the model gets from the MCP servers before each message: their tools, and their instructions."""

from lca_core.agent.hooks import Hook
from lca_core.agent.runtime import Runtime
from lca_core.llm import tokens
from lca_core.protocol.messages import UserMessage

_TOPIC_PREFIX = "mcp:"
_MAX_LENGTH = 4_000
_MIN_LENGTH = 400
_WINDOW_SHARE = 0.05
"""For the instructions of all servers together."""


class McpContext(Hook):
    """Instructions are notes, and not part of the system prompt, so that a server which joins late only adds one."""

    async def on_message(self, runtime: Runtime) -> None:
        may_call = runtime.settings.tools_enabled and not runtime.permissions.mode.read_only
        await runtime.mcp.refresh(wait=may_call)
        instructions = runtime.mcp.instructions
        if not may_call:
            return
        conversation = runtime.conversation
        messages = conversation.contents.messages
        latest_notes = {message.topic: message.text for message in messages if isinstance(message, UserMessage)}
        notes = {}
        for topic in latest_notes:
            server = topic.removeprefix(_TOPIC_PREFIX)
            if topic.startswith(_TOPIC_PREFIX) and runtime.mcp.states.get(server, "disabled") == "disabled":
                notes[topic] = f'The MCP server "{server}" is gone, so its instructions no longer hold.'
        max_length = await _max_length(runtime, len(instructions)) if instructions else 0
        for server, text in instructions.items():
            shown = text if len(text) <= max_length else f"{text[:max_length]}… (cut)"
            notes[_TOPIC_PREFIX + server] = f'The MCP server "{server}" says how to use it:\n{shown}'
        for topic, note in notes.items():
            if latest_notes.get(topic) != f"[{conversation.redactor.redact(note)}]":
                conversation.add_instructions(note, topic)


async def _max_length(runtime: Runtime, server_count: int) -> int:
    model = await runtime.client.next_model(runtime.request_spec(), runtime.conversation.record)
    if not model.window:
        return _MAX_LENGTH
    share = int(model.window * _WINDOW_SHARE * tokens.BYTES_PER_TOKEN) // server_count
    return min(max(share, _MIN_LENGTH), _MAX_LENGTH)
