"""Making room in the context window: first by dropping old tool output, and then by a summary."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from lca_core.agent import compacted
from lca_core.agent.conversation import Conversation
from lca_core.llm import tokens
from lca_core.protocol.events import Plan
from lca_core.protocol.messages import AssistantMessage, Message, ToolResult, UserMessage
from lca_core.protocol.text import shorten
from lca_core.storage import records
from lca_core.storage.records import Compaction

# Shares of the room. Each compaction costs the server's prompt cache, so it frees much at once.
_AFTER_CLEARING, _CLEARING_IS_ENOUGH = 0.5, 0.7
_RECENT, _OWN_WORDS, _TASK, _STORY = 0.3, 0.25, 0.5, 0.12
_LEAST_CAP, _LEAST_TO_SUMMARISE = 400, 100
_RESULT_IN_TRANSCRIPT = 600
_BOXES = {"pending": "[ ]", "in_progress": "[~]", "done": "[x]"}

Summarise = Callable[[str, list[str], int], Awaitable[str]]
"""From the story so far, what has happened since and a number of tokens, to the new story. Empty if it failed."""


@dataclass(frozen=True, slots=True)
class Compactor:
    conversation: Conversation
    summarise: Summarise

    async def compact(self, room: int, thorough: bool = False) -> str:
        """Bring the messages well within `room`, a weight. Says what it did; empty if nothing would help."""
        messages, contents = self.conversation.screened(), self.conversation.journal.contents
        earlier = replace(contents.compactions[-1] if contents.compactions else Compaction(), end=len(messages), cap=0)
        before, last = _weight(self.conversation.for_model()), _last_step(messages, earlier.start)
        made, did = _cleared(messages, earlier, last, int(room * _AFTER_CLEARING)), "old tool output was dropped"
        if thorough or _weight(compacted.view(messages, made)) > room * _CLEARING_IS_ENOUGH:
            start = _recent(messages, earlier.start, last, int(min(room, before if thorough else room) * _RECENT))
            # A summary of less than its own size would only cost a request.
            if (
                _weight(compacted.view(messages, replace(earlier if thorough else made, end=start, summary="")))
                > (_LEAST_TO_SUMMARISE if thorough else room * _STORY)
                and start > earlier.start
            ):
                summed = await self._summarised(messages, replace(earlier, start=start), earlier.start, room)
                if _weight(compacted.view(messages, summed)) < (
                    before if thorough else _weight(compacted.view(messages, made))
                ):
                    made, did = summed, "the earlier steps were summarised"
        longest = max(map(_bulk, messages[made.start :]), default=0)
        while _weight(compacted.view(messages, made)) > room * 0.9 and (made.cap or longest) > _LEAST_CAP:
            made = replace(made, cap=(made.cap or longest) * 2 // 3)
        if _weight(compacted.view(messages, made)) >= before:
            return ""
        self.conversation.journal.append(records.of_compaction(made))
        return did

    async def _summarised(self, messages: Sequence[Message], made: Compaction, since: int, room: int) -> Compaction:
        gone, most = messages[since : made.start], int(room * _STORY)
        story = await self.summarise(made.story, [line for message in gone for line in _told(message)], most)
        # Without the model's help, the calls alone still say what was done.
        steps = (line for message in gone if isinstance(message, AssistantMessage) for line in _told(message))
        story = shorten(story or "\n".join([made.story, *steps]).strip(), _characters(most * 3 // 2))
        parts = {
            "What the user asked, in their own words": _own_words(messages[: made.start], room),
            "What has happened since": (story := self.conversation.redactor.redact(story)),
            "The plan": self.conversation.redactor.redact(self._plan()),
        }
        sections = "".join(f"\n\n# {title}\n{text}" for title, text in parts.items() if text)
        return replace(made, story=story, summary=f"[The start of this chat was compacted to save room.]{sections}")

    def _plan(self) -> str:
        plans = (event for event in reversed(self.conversation.journal.contents.shown) if isinstance(event, Plan))
        return "\n".join(f"{_BOXES[step['status']]} {step['text']}" for step in next(plans, Plan([])).steps)


def _weight(messages: Sequence[Message]) -> int:
    return sum(map(tokens.of_message, messages))


def _bulk(message: Message) -> int:
    """The length of its longest part that can be cut."""
    if isinstance(message, UserMessage):
        return max((len(attachment.text) for attachment in message.attachments), default=0)
    return len(message.text) if isinstance(message, ToolResult) else 0


def _characters(weight: int) -> int:
    return max(int(weight * tokens.BYTES_EACH), _LEAST_CAP)


def _is_users(message: Message) -> bool:
    return isinstance(message, UserMessage) and not message.note


def _last_step(messages: Sequence[Message], start: int) -> int:
    """Where the part begins that the model has not answered yet, with the calls that led to it."""
    starts = (
        n
        for n in range(len(messages) - 1, start, -1)
        if _is_users(messages[n]) or isinstance(messages[n], AssistantMessage)
    )
    return next(starts, start)


def _cleared(messages: Sequence[Message], earlier: Compaction, last: int, target: int) -> Compaction:
    weight, place = _weight(compacted.view(messages, earlier)), max(earlier.cleared, earlier.start)
    while weight > target and place < last:
        weight -= tokens.of_message(messages[place]) - tokens.of_message(compacted.cleared(messages[place]))
        place += 1
    return replace(earlier, cleared=place)


def _recent(messages: Sequence[Message], start: int, last: int, room: int) -> int:
    """The earliest step from which on all fits in `room`; at the latest, the last step."""
    tails = list(accumulate(map(tokens.of_message, reversed(messages[start:]))))[::-1]
    fitting = (n for n in range(start, last) if tails[n - start] <= room and not isinstance(messages[n], ToolResult))
    return next(fitting, last)


def _own_words(messages: Sequence[Message], room: int) -> str:
    """The latest message and the first come before the others, which are kept newest first."""
    said = [message.text for message in messages if _is_users(message)]
    # The task in hand may take more than the share of all.
    task = min(len(said[-1]), _characters(int(room * _TASK))) if said else 0
    left, kept = max(_characters(int(room * _OWN_WORDS)), task + _LEAST_CAP), {}
    for index in dict.fromkeys([len(said) - 1, 0, *reversed(range(len(said)))]) if said else ():
        if left > 0:
            most = task if index == len(said) - 1 else left
            kept[index] = shorten(said[index], max(most, _LEAST_CAP // 2))
            left -= len(kept[index])
    return "\n\n".join(kept[index] for index in sorted(kept))


def _told(message: Message) -> list[str]:
    if isinstance(message, ToolResult):
        return [f"Result: {shorten(message.text, _RESULT_IN_TRANSCRIPT)}"]
    if isinstance(message, UserMessage):
        return [] if message.note else [f"User: {shorten(message.text, 4 * _RESULT_IN_TRANSCRIPT)}"]
    calls = (f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}" for call in message.calls)
    said = [f"Agent: {shorten(message.text, 2 * _RESULT_IN_TRANSCRIPT)}"] * bool(message.text.strip())
    return said + [f"Call: {shorten(call, _RESULT_IN_TRANSCRIPT // 2)}" for call in calls]
