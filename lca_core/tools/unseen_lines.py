"""Edits of text that the model has not seen: a rewrite that would drop it, and a search that misses it.

A line is seen if it is in the messages that the model was sent, however it got there: a read, a command's output, an
attachment or the model's own edit. So what a clipped result or a compaction left out does not count.
"""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from lca_core.environment.files import notebooks, patch_format
from lca_core.environment.files.diffs import diff_lines
from lca_core.environment.files.text import TextFile
from lca_core.protocol.errors import ToolError, UnreadFileError
from lca_core.protocol.messages import AssistantMessage, Message, ToolCall, ToolResult
from lca_core.protocol.text import counted, fenced
from lca_core.tools.patch_calls import patch_in
from lca_core.tools.proposals import FileToEdit
from lca_core.tools.tool import ToolContext

_QUOTED_FILE_SHARE = 0.5
"""Of the limit for one result. A longer file is not quoted in a refusal."""


async def refuse_unseen_loss(context: ToolContext, file: FileToEdit, new_text: str) -> None:
    """Raise ToolError if `new_text` lacks a line of the file that the model has not seen."""
    snapshot = file.snapshot
    old_text = file.content().plain
    if not old_text:
        return
    new_text = TextFile(new_text).plain
    notebook = await asyncio.to_thread(notebooks.load, snapshot.path, old_text)
    if notebook:  # The model reads its cells, and not its JSON.
        await asyncio.to_thread(notebooks.refuse_damage, old_text, new_text)
        old_text = notebook.as_text()
        new_text = await asyncio.to_thread(notebooks.shown_text, snapshot.path, new_text)
    redacted = await asyncio.to_thread(
        context.redactor.redact, old_text, context.workspace.guard.relative(snapshot.path)
    )
    numbers = await asyncio.to_thread(_find_unseen_losses, old_text, redacted, new_text, context)
    if not numbers:
        return
    problem = (
        f"Nothing was written: this would drop {counted(len(numbers), 'line')} of {snapshot.name} "
        "that you have not seen."
    )
    if context.may_read and not file.planned and len(redacted) <= context.output_limit * _QUOTED_FILE_SHARE:
        context.workspace.mark_seen(snapshot.path, snapshot.data or b"")
        advice = "Write it again, and keep what is still needed."
        raise UnreadFileError(f"{problem} {advice} It now holds:\n{fenced(redacted)}")
    raise ToolError(
        f"{problem} Edit just the lines that change. Or first read the rest: "
        f'read_file(path="{snapshot.name}", start_line={numbers[0]}, end_line={numbers[-1]})'
    )


async def explain_failed_search(context: ToolContext, file: FileToEdit, error: ToolError) -> ToolError:
    """Return the error for a search that does not match. It has the file's text, if the model has not read that."""
    snapshot = file.snapshot
    if file.planned or not context.may_read or context.workspace.has_seen(snapshot.path):
        return error
    text = await asyncio.to_thread(notebooks.shown_text, snapshot.path, file.content().plain)
    redacted = await asyncio.to_thread(context.redactor.redact, text, context.workspace.guard.relative(snapshot.path))
    if len(redacted) > context.output_limit * _QUOTED_FILE_SHARE:
        return UnreadFileError(error.message, f"You have not read {snapshot.name}. Read it first.")
    context.workspace.mark_seen(snapshot.path, snapshot.data or b"")
    return UnreadFileError(
        "Nothing was changed: the search text is not in the file. "
        f"You had not read {snapshot.name}. Copy the search text exactly from it:\n{fenced(redacted)}"
    )


def _find_unseen_losses(old_text: str, redacted: str, new_text: str, context: ToolContext) -> list[int]:
    """Return the numbers of the lines that would be lost unseen. Indentation and blank lines do not count."""
    old_counts = _count_lines(old_text)
    lost = old_counts - _count_lines(new_text)
    if not lost:
        return []
    seen = _count_seen_lines(context.messages, context.call_id)
    numbers = []
    earlier: Counter[str] = Counter()
    # Redaction keeps each line in its place.
    for number, (real, shown) in enumerate(zip(diff_lines(old_text), diff_lines(redacted), strict=False), 1):
        line = real.strip()
        earlier[line] += 1
        # A line that the file has ten times must have been seen ten times.
        if line in lost and earlier[line] > max(seen[line], seen[shown.strip()]):
            numbers.append(number)
    return numbers


def _count_lines(text: str) -> Counter[str]:
    return Counter(filter(None, map(str.strip, text.split("\n"))))


def _count_seen_lines(messages: Sequence[Message], call_id: str) -> Counter[str]:
    seen: Counter[str] = Counter()
    texts: list[str] = []
    for item in _known_before_call(messages, call_id):
        if isinstance(item, ToolCall):
            seen.update(_replay_replacement(item, texts))
            new_texts = [value for value in item.arguments.values() if isinstance(value, str)]
            new_texts += [text for _, text in patch_format.written_texts(patch_in(item))]
        else:
            new_texts = [item]
        for text in new_texts:
            if text not in texts:  # To read a part twice shows no more of a file.
                texts.append(text)
                seen.update(_count_lines(text))
    return seen


def _replay_replacement(call: ToolCall, texts: list[str]) -> Counter[str]:
    """Apply an edit to `texts`, and return the lines that it made. The call may hold only a part of such a line."""
    made: Counter[str] = Counter()
    search = str(call.arguments.get("search", "")).strip()
    if call.name != "replace_in_file" or not search:
        return made
    for index, text in enumerate(texts):
        if search in text:
            texts[index] = text.replace(search, str(call.arguments.get("replace", "")).strip())
            made |= _count_lines(texts[index]) - _count_lines(text)
    return made


def _known_before_call(messages: Sequence[Message], call_id: str) -> Iterator[str | ToolCall]:
    """Yield the texts that the model had when it made a call of its last reply, and its calls that did not fail.

    The results of that reply's other calls came too late.
    """
    last_reply = max(index for index, message in enumerate(messages) if isinstance(message, AssistantMessage))
    calls: dict[str, ToolCall] = {}
    for message in messages[: last_reply + 1]:
        if isinstance(message, AssistantMessage):
            calls = {call.id: call for call in message.calls}
            continue
        if not isinstance(message, ToolResult):
            yield from (attachment.text for attachment in message.attachments)
        elif not message.failed and message.call_id in calls:
            yield calls[message.call_id]
        yield message.text
    yield from takewhile(lambda call: call.id != call_id, calls.values())
