"""Formatting an edit with the user's own formatter before its review, so that what is approved is what is written."""

import asyncio
from dataclasses import dataclass, replace

from pydantic import ValidationError

from lca_core.environment.files.diffs import diff_lines
from lca_core.environment.files.revision import with_line_endings
from lca_core.environment.files.text import TextFile
from lca_core.environment.files.workspace import FileSnapshot
from lca_core.protocol.editor import Formatting
from lca_core.protocol.errors import ToolError
from lca_core.tools.apply import full_redacted_diff
from lca_core.tools.lsp.sources import clip
from lca_core.tools.tool import ToolContext

_TIMEOUT_SECONDS = 5.0
_MAX_PROBLEM_LENGTH = 200
_MAX_DIFF_LENGTH = 3_000


@dataclass(frozen=True, slots=True)
class FormattedText:
    text: str
    data: bytes
    notes: tuple[str, ...] = ()
    """For the review."""
    remark: str = ""
    """For the model, once the text has been written."""


async def format_edit(context: ToolContext, before: FileSnapshot, text: str, data: bytes) -> FormattedText:
    """Format the lines in which `text`, whose bytes are `data`, differs from the file. A failure leaves it as it is."""
    unformatted = FormattedText(text, data)
    new = TextFile(text)
    is_plain_text = before.path.suffix.lower() != ".ipynb" and not new.has_undecoded_bytes
    if not context.settings.agent.format_edits or not is_plain_text or not text.strip():
        return unformatted
    name = context.workspace.guard.relative(before.path)
    old = before.text()
    try:
        result = await context.workspace.editor.format(before.path, diff_lines(new.plain), _TIMEOUT_SECONDS)
        if not result:
            return unformatted
        formatted = await asyncio.to_thread(_take_edited_lines, old, new, result)
        formatted_data = await asyncio.to_thread(old.encode, formatted)
    except ToolError as error:
        # A formatter may quote the line on which it failed.
        await asyncio.to_thread(context.redactor.secrets_in, new.plain, name)
        problem = clip(context.redactor.redact(error.message), _MAX_PROBLEM_LENGTH)
        note = f"{name} is not formatted. {problem}"
        return replace(unformatted, notes=(note,), remark=note)
    if formatted in (text, old.text):  # The second is an edit of style, which the formatter would take back whole.
        return unformatted
    diff = await full_redacted_diff(context.redactor, name, new.plain, TextFile(formatted).plain)
    remark = f"The user's formatter changed what you wrote in {name}"
    remark += f":\n{diff}" if len(diff) <= _MAX_DIFF_LENGTH else ". Read it again before you edit it."
    return FormattedText(formatted, formatted_data, (f"Formatted with {result.formatter}.",), remark)


def _take_edited_lines(old: TextFile, new: TextFile, result: Formatting) -> str:
    """Return the new text, in its own line endings. Raises ToolError if the formatter has failed. It blocks."""
    from lca_core.environment.files.formatted_lines import format_edited_lines

    if result.problem:
        raise ToolError(f"{result.formatter} failed: {result.problem}")
    edited = diff_lines(new.plain)
    formatted = _apply_server_edits(edited, result) if result.lines is None else result.lines
    if not any(map(str.strip, formatted)):
        raise ToolError(f"{result.formatter} gave no text.")
    lines = format_edited_lines(diff_lines(old.plain), edited, formatted)
    if lines == edited:
        return new.text
    return with_line_endings(new.text, new.text, "".join(f"{line}\n" for line in lines))


def _apply_server_edits(lines: list[str], result: Formatting) -> list[str]:
    from lca_core.tools.lsp import wire

    try:
        edits = list(map(wire.ServerTextEdit.model_validate, result.edits))
    except ValidationError:
        raise ToolError(f"{result.formatter} sent an answer that is not valid.") from None
    text = "".join(f"{line}\n" for line in lines)
    return diff_lines(wire.apply_replacements(text, wire.locate_edits(text, edits, result.encoding)))
