"""The commands that read or write one file. The model only writes text, so they work with one that has no tools."""

from dataclasses import replace
from functools import partial

from lca_core.agent import replies, writing
from lca_core.agent.executor import call_tool
from lca_core.agent.toolset import Restriction, Review
from lca_core.agent.turn_summary import TurnSummary
from lca_core.commands import messages, references, rewriting
from lca_core.commands.command import CommandContext, Invocation, SlashCommand
from lca_core.commands.paths import is_existing_file, split_leading_path
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.protocol.messages import Attachment, Json, UserMessage

_SURROUNDING_LINES = 40


async def _read(context: CommandContext, invocation: Invocation, _: TurnSummary) -> None:
    path, rest = split_leading_path(context.workspace.guard, invocation.arguments)
    if not path:
        raise UsageError("Say which file: /read PATH.")
    if rest and is_existing_file(context.workspace.guard, path):
        raise UsageError("/read takes only a path, so nothing was sent.", f"To ask about it: @Files({path}) {rest}")
    file = await references.attach_file(f"{path} {rest}".strip(), await context.scope(invocation.focus))
    supplied = await messages.resolve_attachments(context, replace(invocation, arguments=""))
    attachments = (replace(file, open=True), *supplied)
    await context.begin_turn(UserMessage(f"Here is {file.title}.", invocation.typed, attachments=attachments))


async def _write(review: Review | None, context: CommandContext, invocation: Invocation, summary: TurnSummary) -> None:
    path, instruction = split_leading_path(context.workspace.guard, invocation.arguments)
    if not path:
        raise UsageError("Say which file: /write PATH [what it should hold].")
    file = await _open_file(context, path, review)
    await writing.check_fits(context.runtime, file)
    instruction = instruction or "Write it as our talk so far, its name and its comments call for."
    request = writing.request_message(file, instruction)
    referenced = await messages.resolve_attachments(context, replace(invocation, arguments=instruction))
    attachments = (*referenced, *request.attachments)
    await context.begin_turn(UserMessage(request.text, invocation.typed, invocation.images, attachments=attachments))
    content = await writing.ask_for_content(context.runtime, file, instruction)
    await _apply(context, summary, "write_file", {"path": file.name, "content": content})


async def _edit(context: CommandContext, invocation: Invocation, summary: TurnSummary) -> None:
    focus = invocation.focus
    if not (focus.selection and focus.selection.path and invocation.arguments):
        raise UsageError("Select lines of a file in the editor, and say how to change them.")
    file = await _open_file(context, focus.selection.path, Review.INLINE)
    start, end = rewriting.locate_selection(focus.selection, file.text.removesuffix("\n").split("\n"))
    lines = file.redacted.removesuffix("\n").split("\n")
    before = lines[max(start - _SURROUNDING_LINES, 0) : start]
    after = lines[end : end + _SURROUNDING_LINES]
    old_text = "\n".join(lines[start:end])
    limit = (await context.scope(focus, "coding")).max_characters
    if len(old_text) > limit:
        raise UsageError("The selection is too long for this model.", "Select less.")

    selection = Attachment(f"{file.name}:{start + 1}-{end}", old_text, "the selection", focus.language, file.name)
    text = (
        f"{invocation.arguments}\n\nReply with the new text of {selection.title}, and only of that, in one code block."
    )
    attachments = (*await messages.resolve_attachments(context, invocation), selection)
    request = await context.begin_turn(UserMessage(text, invocation.typed, invocation.images, attachments=attachments))
    surroundings = _surroundings(before, after, limit - len(old_text), focus.language)
    request = replace(request, attachments=(*surroundings, *request.attachments))
    spec = writing.request_spec(context.runtime)
    reply = await replies.reply_to(context.runtime, spec, request, f"Rewriting {selection.title}")

    new_lines = rewriting.fit_replacement(writing.code_in(reply, file.name, old_text), lines[start:end], before, after)
    if new_lines == lines[start:end]:
        raise LcaError("The model left the selection as it is.", "Say more exactly what should change.")
    await _apply(context, summary, *rewriting.build_edit_call(file.name, lines, start, end, new_lines))


def _surroundings(before: list[str], after: list[str], limit: int, language: str) -> list[Attachment]:
    """Attach the lines on both sides of a selection, in at most `limit` characters together."""
    side_limit = max(limit // 2, 1)
    sides = {"before": "\n".join(before)[-side_limit:], "after": "\n".join(after)[:side_limit]}
    return [
        Attachment(f"The lines {side} it, which stay", text, "", language)
        for side, text in sides.items()
        if text.strip()
    ]


async def _open_file(context: CommandContext, path: str, review: Review | None) -> writing.FileToWrite:
    context.runtime.mode.check_can_write()
    context.runtime.permissions.turn_restrictions.append(Restriction(review=review))
    return await writing.open_file(context.runtime, path)


async def _apply(context: CommandContext, summary: TurnSummary, tool: str, arguments: Json) -> None:
    call = await call_tool(context.runtime, summary, tool, arguments)
    if call.status == "failed":
        raise LcaError(context.runtime.redactor.redact(call.outcome.detail or call.outcome.text))


_file_command = partial(SlashCommand, takes_supplied_text=True, takes_path=True)
COMMANDS = (
    _file_command("read", "PATH", "Show a file, and put it in the chat", _read),
    _file_command("write", "PATH [PROMPT]", "Have the model write a whole file", partial(_write, None)),
    _file_command(
        "suggestwrite", "PATH [PROMPT]", "The same, and always show the diff", partial(_write, Review.ALWAYS)
    ),
    SlashCommand(
        "edit", "INSTRUCTION", "Rewrite the selection in place", _edit, needs="a selection", takes_supplied_text=True
    ),
)
