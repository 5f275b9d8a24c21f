"""The commands that read or write one file. The model only writes text, so they work with one that has no tools."""

from dataclasses import replace
from functools import partial
from typing import Literal

from lca_core.agent import prompt, writing
from lca_core.agent.brief import Brief
from lca_core.agent.ledger import Ledger
from lca_core.commands import messages, references, rewriting
from lca_core.commands.desk import Command, Desk, Order
from lca_core.commands.paths import leading_path, names_file
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.protocol.messages import Attachment, Json, UserMessage

_AROUND = 40


async def _read(desk: Desk, order: Order, _: Ledger) -> None:
    path, rest = leading_path(desk.workspace.guard, order.words)
    if not path:
        raise UsageError("Say which file: /read PATH.")
    if rest and names_file(desk.workspace.guard, path):
        raise UsageError("/read takes only a path, so nothing was sent.", f"To ask about it: @Files({path}) {rest}")
    file = await references.file(f"{path} {rest}".strip(), await desk.scope(order.focus))
    attachments = replace(file, open=True), *await messages.attached(desk, replace(order, words=""))
    await desk.take(UserMessage(f"Here is {file.title}.", order.typed, attachments=attachments))


async def _write(review: Literal["", "always"], desk: Desk, order: Order, ledger: Ledger) -> None:
    path, wish = leading_path(desk.workspace.guard, order.words)
    if not path:
        raise UsageError("Say which file: /write PATH [what it should hold].")
    file = await _open(desk, path, review)
    await writing.check_fits(desk.agent, file)
    wish = wish or "Write it as our talk so far, its name and its comments call for."
    asked, referred = writing.request(file, wish), await messages.attached(desk, replace(order, words=wish))
    await desk.take(UserMessage(asked.text, order.typed, order.images, attachments=(*referred, *asked.attachments)))
    content = await writing.content(desk.agent, file, wish)
    await _carry_out(desk, ledger, "write_file", {"path": file.name, "content": content})


async def _edit(desk: Desk, order: Order, ledger: Ledger) -> None:
    chosen = order.focus.selection
    if not (chosen and chosen.path and order.words):
        raise UsageError("Select lines of a file in the editor, and say how to change them.")
    name, real, old = await _open(desk, chosen.path, "inline")
    start, end = rewriting.located(chosen, real.removesuffix("\n").split("\n"))
    lines = old.removesuffix("\n").split("\n")
    before, part, after = (
        lines[max(start - _AROUND, 0) : start],
        "\n".join(lines[start:end]),
        lines[end : end + _AROUND],
    )
    room = (await desk.scope(order.focus, "coding")).room
    if len(part) > room:
        raise UsageError("The selection is too long for this model.", "Select less.")
    spare, language = max((room - len(part)) // 2, 1), order.focus.language
    sides = {"before": "\n".join(before)[-spare:], "after": "\n".join(after)[:spare]}
    around = [
        Attachment(f"The lines {side} it, which stay", text, "", language)
        for side, text in sides.items()
        if text.strip()
    ]
    selected = Attachment(f"{name}:{start + 1}-{end}", part, "the selection", language, name)
    text = f"{order.words}\n\nReply with the new text of {selected.title}, and only of that, in one code block."
    referred = await messages.attached(desk, order)
    await desk.take(UserMessage(text, order.typed, order.images, attachments=(*referred, selected)))
    asked = desk.taken()
    asked = replace(asked, attachments=(*around, *asked.attachments))
    reply = await desk.agent.asker.alone(
        Brief("coding", prompt.text("write"), ()), asked, f"Rewriting {selected.title}"
    )
    new = rewriting.fitted(writing.code_in(reply, name, part), lines[start:end], before, after)
    if new == lines[start:end]:
        raise LcaError("The model left the selection as it is.", "Say more exactly what should change.")
    await _carry_out(desk, ledger, *rewriting.replacing(name, lines, start, end, new))


async def _open(desk: Desk, path: str, review: Literal["", "always", "inline"]) -> writing.Opened:
    desk.agent.executor.toolbox().mode.check_acts()
    desk.narrowings.append(lambda toolbox: replace(toolbox, review=review))
    return await writing.open_file(desk.agent, path)


async def _carry_out(desk: Desk, ledger: Ledger, tool: str, arguments: Json) -> None:
    if (call := await desk.agent.executor.order(tool, arguments, ledger)).status == "failed":
        raise LcaError(desk.conversation.redactor.redact(call.outcome.detail or call.outcome.text))


_of_a_file = partial(Command, attaches=True, takes_path=True)
read = _of_a_file("read", "PATH", "Show a file, and put it in the chat", _read)
write = _of_a_file("write", "PATH [PROMPT]", "Have the model write a whole file", partial(_write, ""))
suggest_write = _of_a_file(
    "suggestwrite", "PATH [PROMPT]", "The same, and always show the diff", partial(_write, "always")
)
edit = Command("edit", "INSTRUCTION", "Rewrite the selection in place", _edit, needs="a selection", attaches=True)
