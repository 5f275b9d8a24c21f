"""Another agent in a chat. It has a conversation of its own, and the chat's approvals, sandbox and checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from lca_core.agent.asking import Asker, Tally
from lca_core.agent.conversation import Conversation
from lca_core.agent.loop import Agent
from lca_core.agent.panel import Panel
from lca_core.agent.toolbox import Toolbox
from lca_core.environment.files.workspace import SeenFiles
from lca_core.protocol.messages import UserMessage
from lca_core.storage import records
from lca_core.storage.journal import Journal
from lca_core.workflows.relay import Relay

_INHERITED = ("model", "file", "smart.", "as_text.")
"""The chat's choices that decide where its code may go, and how its model is spoken to."""


@dataclass(frozen=True, slots=True)
class Post:
    """What sets one helper apart."""

    kind: str
    """What it is called in a trace."""
    journal: Journal
    relay: Relay
    narrow: Callable[[Toolbox], Toolbox]
    tally: Tally | None = None
    seen: Callable[[Conversation], SeenFiles] = lambda conversation: conversation


def hire(parent: Agent, post: Post) -> Agent:
    """It is never guided, since the guide knows nothing of roles."""
    chat, executor = parent.conversation, parent.executor
    conversation = Conversation(post.journal, post.relay.emit, chat.redactor, chat.tripwire)
    _inherit(chat, conversation)
    router = replace(parent.asker.panel.router, choices=conversation)

    def toolbox() -> Toolbox:
        return post.narrow(executor.toolbox())

    async def before_message() -> None:
        pass

    asker = Asker(conversation, Panel(conversation, router, lambda: toolbox().settings), parent.asker.codebase)
    asker.tally, asker.budget, asker.guide.enabled = post.tally, parent.asker.budget, False
    own = replace(
        executor,
        conversation=conversation,
        workspace=executor.workspace.for_helper(post.seen(conversation)),
        approvals=executor.approvals.for_helper(post.relay, conversation),
        toolbox=toolbox,
        privacy=lambda: router.discretion(toolbox().mode.kind),
        before_edit=None,
    )
    return Agent(conversation, asker, own, parent.reconfigure, before_message, kind=post.kind)


def _inherit(chat: Conversation, conversation: Conversation) -> None:
    given, own = chat.journal.contents, conversation.journal.contents
    for name, value in given.choices.items():
        if name.startswith(_INHERITED) and value and not own.choices.get(name):
            conversation.choose(name, value)
    if own.memory is None:
        conversation.journal.append(records.of_memory(given.memory or ""))


def share_grounding(parent: Agent, helper: Agent) -> None:
    """What the chat was told of the project, unless a rule keeps more files from the helper's model."""
    chats, own = (a.asker.panel.router.discretion(a.executor.toolbox().mode.kind) for a in (parent, helper))
    if set(own.withheld) <= set(chats.withheld):
        told = helper.conversation.topics()
        for message in parent.conversation.journal.contents.messages:
            if isinstance(message, UserMessage) and message.topic and message.topic not in told:
                helper.conversation.journal.append(records.of_note(message.text, message.topic))
