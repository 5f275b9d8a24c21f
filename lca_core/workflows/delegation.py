"""delegate_task: a question for an agent that only reads, and whose reading stays out of the chat's context."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic import model_validator

from lca_core.agent import prompt
from lca_core.agent.ledger import Ledger
from lca_core.agent.loop import Agent
from lca_core.agent.modes import ASK, narrowed
from lca_core.agent.toolbox import Toolbox
from lca_core.protocol.errors import ProviderError, ToolError
from lca_core.protocol.events import Waiting
from lca_core.protocol.messages import ToolResult, UserMessage
from lca_core.protocol.text import counted
from lca_core.storage.journal import Journal
from lca_core.storage.records import Header
from lca_core.tools.tool import Arguments, Tool, ToolContext, ToolOutcome

NAME = "delegate_task"
_READING = ("list_files", "read_file", "grep", "codebase_search")


class Question(Arguments):
    task: str

    @model_validator(mode="before")
    @classmethod
    def _by_any_name(cls, given: dict[str, Any]) -> dict[str, Any]:
        other = next((given[name] for name in ("question", "prompt", "description") if name in given), None)
        return given if other is None else {"task": other} | given


def delegate_task(chat: Callable[[], Agent]) -> Tool[Question]:
    async def delegate(arguments: Question, context: ToolContext) -> ToolOutcome:
        if not arguments.task.strip():
            raise ToolError("The task is empty. Write a question that can be answered without this chat.")
        helper = _helper(chat())
        helper.conversation.add_message(UserMessage(arguments.task), "off")
        try:
            reason = await helper.run(Ledger())
        except ProviderError as error:
            raise ToolError(f"The sub-agent failed: {error.message}") from error
        steps = sum(isinstance(message, ToolResult) for message in helper.conversation.journal.contents.messages)
        if reason != "finished" or not (answer := helper.conversation.last_reply().strip()):
            raise ToolError(f"The sub-agent gave no answer after {counted(steps, 'step')}. Ask something narrower.")
        return ToolOutcome(answer, counted(steps, "step"), language="markdown")

    return Tool(
        NAME,
        "Have a read-only sub-agent with a fresh context answer a question that takes much reading. "
        "It cannot see this chat.",
        "read",
        Question,
        lambda arguments: f"Delegate: {arguments.task.strip()}",
        delegate,
    )


def _helper(parent: Agent) -> Agent:
    from lca_core.workflows.hiring import Post, hire, share_grounding
    from lca_core.workflows.relay import Relay

    def reading(toolbox: Toolbox) -> Toolbox:
        tools = [tool for tool in toolbox.tools if tool.name in _READING]
        return replace(toolbox, tools=tools, mode=narrowed(toolbox.mode, ASK))

    chat = parent.conversation
    relay = Relay(parent, "sub-agent", lambda doing: chat.emit(Waiting(f"Sub-agent: {doing}")) if doing else None)
    helper = hire(parent, Post("sub-agent", Journal(Header(chat.journal.id, "")), relay, reading))
    share_grounding(parent, helper)
    return replace(helper, role=prompt.text("delegate"))
