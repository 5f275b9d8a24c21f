"""The summary that stands for the older part of a conversation."""

import json
from collections.abc import Sequence
from dataclasses import replace

from lca_core.agent.prompt import load_prompt
from lca_core.agent.runtime import Runtime
from lca_core.llm import tokens
from lca_core.llm.fallback import Attempt
from lca_core.llm.request import RequestSpec
from lca_core.protocol.errors import ProviderError
from lca_core.protocol.events import Event, Notice, Plan, Reasoning, Retracted, Text, Waiting
from lca_core.protocol.messages import AssistantMessage, Message, ToolResult, UserMessage
from lca_core.protocol.text import shorten
from lca_core.storage.records import Compaction

# Shares of the budget for messages.
STORY_SHARE = 0.12
_USER_WORDS_SHARE = 0.25
_LATEST_REQUEST_SHARE = 0.5

_MIN_STORY_TOKENS = 200
_MAX_STORY_TOKENS = 1_500
_MAX_REQUESTS = 4
_MIN_SECTION_LENGTH = 400
_MIN_CHUNK_LENGTH = 2_000
_RESULT_LENGTH = 600
_CHECKBOXES = {"pending": "[ ]", "in_progress": "[~]", "done": "[x]"}


async def summarize(
    runtime: Runtime, messages: Sequence[Message], earlier: Compaction, start: int, budget: int, focus: str | None
) -> Compaction:
    """Extend the `earlier` summary up to the message at `start`.

    If the model fails, a list of its calls is used. Only with a `focus`, when the user asked, is that an error.
    """
    dropped = messages[earlier.start : start]
    story_weight = int(budget * STORY_SHARE)
    try:
        story = await _ask_for_story(runtime, earlier.story, _transcript(dropped), story_weight, focus)
    except ProviderError as error:
        if focus is not None:
            raise
        runtime.conversation.record(
            Notice("warning", "A list of the steps is used instead of a summary.", error.message)
        )
        steps = _transcript([message for message in dropped if isinstance(message, AssistantMessage)])
        story = "\n".join([earlier.story, *steps]).strip()
    story = runtime.redactor.redact(shorten(story, _length_of(story_weight * 3 // 2)))
    sections = {
        "What the user asked, in their own words": _user_words(messages[:start], budget),
        "What has happened since": story,
        "The plan": runtime.redactor.redact(_latest_plan(runtime.conversation.contents.shown_events)),
    }
    body = "".join(f"\n\n# {title}\n{text}" for title, text in sections.items() if text)
    return replace(
        earlier, start=start, story=story, summary=f"[The start of this chat was compacted to save room.]{body}"
    )


async def _ask_for_story(runtime: Runtime, story: str, transcript: list[str], weight: int, focus: str | None) -> str:
    """Have the model tell what has happened, building on the story so far. Raises LcaError."""
    system = load_prompt("summary")
    if focus:
        system += f"\nThe user wants this kept above all: {focus}"
    story_tokens = min(max(weight, _MIN_STORY_TOKENS), _MAX_STORY_TOKENS)
    # A model that reasons spends tokens before it writes.
    spec = RequestSpec("chat", runtime.settings, system, max_tokens=3 * story_tokens)

    def emit_all_but_the_reply(event: Event) -> None:
        if not isinstance(event, Text | Reasoning | Retracted):
            runtime.conversation.record(event)

    chain = await runtime.client.fallback_chain(spec, emit_all_but_the_reply)
    while True:
        attempt = await chain.next_attempt()
        chunks = _chunks(transcript, attempt.model.message_budget(spec) - 2 * story_tokens)
        with chain.falling_back():
            story = await _extend_story(runtime, attempt, spec, story, chunks[-_MAX_REQUESTS:])
            break
    if not story:
        raise ProviderError("The model wrote no summary.")
    return story


async def _extend_story(runtime: Runtime, attempt: Attempt, spec: RequestSpec, story: str, chunks: list[str]) -> str:
    for chunk in chunks:
        attempt.emit(Waiting("Summarising the earlier steps"))
        text = f"The record:\n{chunk}\n\nWrite the notes."
        if story:
            text = f"The notes so far:\n{story}\n\n{text}"
        reply = await runtime.client.send(attempt, spec, [UserMessage(text)])
        story = reply.message.text.strip()
        if not story:
            break
    return story


def _chunks(lines: list[str], weight: int) -> list[str]:
    """Join lines into texts of about that weight."""
    limit = max(int(weight * tokens.BYTES_PER_TOKEN), _MIN_CHUNK_LENGTH)
    chunks = [""]
    for line in lines:
        if chunks[-1] and len(chunks[-1]) + len(line) > limit:
            chunks.append("")
        chunks[-1] += line[:limit] + "\n"
    return chunks


def _transcript(messages: Sequence[Message]) -> list[str]:
    lines = []
    for message in messages:
        if isinstance(message, ToolResult):
            lines.append(f"Result: {shorten(message.text, _RESULT_LENGTH)}")
        elif isinstance(message, AssistantMessage):
            if message.text.strip():
                lines.append(f"Agent: {shorten(message.text, 2 * _RESULT_LENGTH)}")
            for call in message.calls:
                written = f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}"
                lines.append(f"Call: {shorten(written, _RESULT_LENGTH // 2)}")
        elif not message.note:
            lines.append(f"User: {shorten(message.text, 4 * _RESULT_LENGTH)}")
    return lines


def _user_words(messages: Sequence[Message], budget: int) -> str:
    """Quote the user's messages as far as they fit: the latest, then the first, then the others from newest on."""
    texts = [message.text for message in messages if isinstance(message, UserMessage) and not message.note]
    if not texts:
        return ""
    latest = len(texts) - 1
    # The task in hand may take more than the share of all.
    latest_length = min(len(texts[latest]), _length_of(int(budget * _LATEST_REQUEST_SHARE)))
    left = max(_length_of(int(budget * _USER_WORDS_SHARE)), latest_length + _MIN_SECTION_LENGTH)
    kept = {}
    for index in dict.fromkeys([latest, 0, *reversed(range(latest))]):
        if left <= 0:
            break
        limit = latest_length if index == latest else left
        kept[index] = shorten(texts[index], max(limit, _MIN_SECTION_LENGTH // 2))
        left -= len(kept[index])
    return "\n\n".join(kept[index] for index in sorted(kept))


def _latest_plan(events: Sequence[Event]) -> str:
    plan = next((event for event in reversed(events) if isinstance(event, Plan)), Plan([]))
    return "\n".join(f"{_CHECKBOXES[step['status']]} {step['text']}" for step in plan.steps)


def _length_of(weight: int) -> int:
    return max(int(weight * tokens.BYTES_PER_TOKEN), _MIN_SECTION_LENGTH)
