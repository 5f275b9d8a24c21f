"""Having the model write a whole file as text, which works with one that has no tools."""

from typing import NamedTuple

from lca_core.agent import fences, prompt
from lca_core.agent.brief import Brief
from lca_core.agent.guided.guide import is_led
from lca_core.agent.loop import Agent
from lca_core.llm.model import Reply
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.protocol.messages import Attachment, UserMessage


class Opened(NamedTuple):
    name: str
    text: str
    """Empty if there is no such file."""
    redacted: str


async def open_file(agent: Agent, path: str) -> Opened:
    """Raises ToolError for one that cannot be written."""
    workspace = agent.executor.workspace
    snapshot = await workspace.snapshot(path)
    workspace.check_writable(snapshot)
    agent.asker.panel.router.note_file(name := workspace.guard.relative(snapshot.path))
    if snapshot.data is not None:
        workspace.note_seen(snapshot.path, snapshot.data)
    text = snapshot.text().plain
    return Opened(name, text, agent.conversation.redactor.redact(text, snapshot.path.name))


async def check_fits(agent: Agent, file: Opened) -> None:
    if len(file.redacted) > await agent.asker.room(_brief()):
        raise UsageError(f"{file.name} is too long for this model to write whole.", "Select a part, and use :Lca edit.")


def request(file: Opened, wish: str) -> UserMessage:
    name, _, old = file
    shown = (Attachment(name, old, "as it is now", name.rpartition(".")[2], name),) * bool(old)
    text = f"{wish}\n\nReply with the complete {'updated' if old else 'new'} {name} in one code block."
    return UserMessage(text, attachments=shown)


async def content(agent: Agent, file: Opened, wish: str) -> str:
    """The model's answer to the request, which ends the conversation. Raises LcaError."""
    name, real, old = file
    reply = await agent.asker.reply(_brief(), f"Writing {name}")
    code = code_in(reply, name, old)
    if (await agent.executor.workspace.snapshot(name)).text().plain != real:
        raise LcaError(f"Nothing was written, since {name} changed while the model wrote.", ":Lca retry asks again.")
    if not is_led(reply.model, agent.executor.toolbox().settings):
        return code
    from lca_core.agent.guided import splicing, wording

    try:
        return splicing.spliced(name, old, code, wording.may_go(wish))
    except ValueError as error:
        raise LcaError(f"Nothing was written, since the model's {name} cannot be used. {error}") from None


def code_in(reply: Reply, name: str, old: str) -> str:
    if reply.cut_off:
        raise LcaError(
            "Nothing was written, since the reply was cut off at the output limit.",
            'Raise "maxTokens", or ask for less.',
        )
    if (code := fences.file_in(reply.message.text, name, old)) is None:
        said = " ".join(reply.message.text.split())[:500] or "nothing"
        raise LcaError(f"Nothing was written, since the model gave no text for {name}.", f"It said: {said}")
    return code


def _brief() -> Brief:
    return Brief("coding", prompt.text("write"), ())
