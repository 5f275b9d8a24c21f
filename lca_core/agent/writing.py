"""Having the model write a whole file as text, which works with one that has no tools."""

import asyncio
from typing import NamedTuple

from lca_core.agent import code_blocks, replies
from lca_core.agent.guided.levels import HelpLevel, starting_level
from lca_core.agent.prompt import load_prompt
from lca_core.agent.runtime import Runtime
from lca_core.llm.model import Reply
from lca_core.llm.request import RequestSpec
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.protocol.messages import Attachment, UserMessage


class FileToWrite(NamedTuple):
    name: str
    text: str
    """Empty if there is no such file."""
    redacted: str


def request_spec(runtime: Runtime) -> RequestSpec:
    return RequestSpec("coding", runtime.settings, load_prompt("write"))


async def open_file(runtime: Runtime, path: str) -> FileToWrite:
    """Read a file that the model is to be shown. Raises ToolError for one that cannot be written."""
    workspace = runtime.workspace
    snapshot = await workspace.snapshot(path)
    workspace.check_writable(snapshot)
    name = workspace.guard.relative(snapshot.path)
    runtime.router.note_file(name)
    if snapshot.data is not None:
        workspace.mark_seen(snapshot.path, snapshot.data)
    text = snapshot.text().plain
    return FileToWrite(name, text, await asyncio.to_thread(runtime.redactor.redact, text, name))


async def check_fits(runtime: Runtime, file: FileToWrite) -> None:
    if len(file.redacted) > await replies.attachment_limit(runtime, request_spec(runtime)):
        raise UsageError(f"{file.name} is too long for this model to write whole.", "Select a part, and use :Lca edit.")


def request_message(file: FileToWrite, instruction: str) -> UserMessage:
    if not file.redacted:
        return UserMessage(f"{instruction}\n\nReply with the complete new {file.name} in one code block.")
    attachment = Attachment(file.name, file.redacted, "as it is now", file.name.rpartition(".")[2], file.name)
    text = f"{instruction}\n\nReply with the complete updated {file.name} in one code block."
    return UserMessage(text, attachments=(attachment,))


async def ask_for_content(runtime: Runtime, file: FileToWrite, instruction: str) -> str:
    """Get the file's new text. The conversation must end with the request for it. Raises LcaError."""
    reply = await replies.next_reply(runtime, request_spec(runtime), f"Writing {file.name}")
    code = code_in(reply, file.name, file.redacted)
    if (await runtime.workspace.snapshot(file.name)).text().plain != file.text:
        raise LcaError(
            f"Nothing was written, since {file.name} changed while the model wrote.", ":Lca retry asks again."
        )
    if starting_level(reply.model, runtime.settings) is not HelpLevel.GUIDED:
        return code
    from lca_core.agent.guided import splicing, wording

    try:
        return splicing.splice(file.name, file.redacted, code, wording.removable_names(instruction))
    except ValueError as error:
        raise LcaError(f"Nothing was written, since the model's {file.name} cannot be used. {error}") from None


def code_in(reply: Reply, name: str, old: str) -> str:
    """Extract the text that a reply gives in place of `old`. Raises LcaError."""
    if reply.cut_off:
        raise LcaError(
            "Nothing was written, since the reply was cut off at the output limit.",
            'Raise "maxTokens", or ask for less.',
        )
    code = code_blocks.extract_file_text(reply.message.text, name, old)
    if code is None:
        excerpt = " ".join(reply.message.text.split())[:500] or "nothing"
        raise LcaError(f"Nothing was written, since the model gave no text for {name}.", f"It said: {excerpt}")
    return code
