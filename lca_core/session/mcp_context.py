"""What the model gets from the MCP servers before each message: their tools, and their instructions."""

from lca_core.agent.hooks import Hook
from lca_core.agent.runtime import Runtime
from lca_core.llm import tokens
from lca_core.protocol.messages import UserMessage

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
        if not may_call or not instructions:
            return
        conversation = runtime.conversation
        max_length = await _max_length(runtime, len(instructions))
        messages = conversation.contents.messages
        latest_notes = {message.topic: message.text for message in messages if isinstance(message, UserMessage)}
        for server, text in instructions.items():
            topic = f"mcp:{server}"
            shown = text if len(text) <= max_length else f"{text[:max_length]}… (cut)"
            note = conversation.redactor.redact(f'The MCP server "{server}" says how to use it:\n{shown}')
            if latest_notes.get(topic) != f"[{note}]":
                conversation.add_untrusted_note(note, f"The instructions of {server}", topic)


async def _max_length(runtime: Runtime, server_count: int) -> int:
    chain = await runtime.client.fallback_chain(runtime.request_spec(), runtime.conversation.record)
    window = (await chain.next_attempt()).model.window
    if not window:
        return _MAX_LENGTH
    share = int(window * _WINDOW_SHARE * tokens.BYTES_PER_TOKEN) // server_count
    return min(max(share, _MIN_LENGTH), _MAX_LENGTH)
