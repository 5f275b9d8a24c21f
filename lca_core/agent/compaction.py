"""Making room in the context window: first by dropping old tool output, and then by a summary."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from lca_core.agent import compacted, deferred_tools, summarizer
from lca_core.agent.meter import abbreviate
from lca_core.agent.runtime import Runtime
from lca_core.llm import result_images, tokens
from lca_core.llm.model import Model
from lca_core.llm.request import RequestSpec
from lca_core.protocol.events import Notice
from lca_core.protocol.messages import AssistantMessage, Message, ToolResult, UserMessage
from lca_core.storage import records
from lca_core.storage.records import Compaction

# Shares of the budget for messages. Each compaction costs the server's prompt cache, so it frees much at once.
_CLEAR_DOWN_TO = 0.5
_SUMMARISE_ABOVE = 0.7
_CAP_OUTPUT_ABOVE = 0.9
_RECENT_SHARE = 0.3
_MIN_CAP = 400
_MIN_WEIGHT_ON_REQUEST = 100


async def compact_on_request(runtime: Runtime, focus: str) -> None:
    """Summarise the history now, because the user asked. `focus` says what to keep. Raises LcaError."""
    spec = runtime.request_spec()
    chain = await runtime.client.fallback_chain(spec, runtime.conversation.record)
    while True:
        attempt = await chain.next_attempt()
        with chain.falling_back():
            fitted = deferred_tools.fit_to_model(runtime, spec, attempt.model)
            if not await compact(runtime, fitted, attempt.model, focus):
                runtime.conversation.record(Notice("info", "There is nothing to compact yet."))
            return


async def compact(runtime: Runtime, spec: RequestSpec, model: Model, focus: str | None = None) -> bool:
    """Bring the messages well within the model's window. Return False if nothing would help.

    `focus` is None unless the user asked for it.
    """
    for hook in runtime.hooks:
        await hook.before_compaction(runtime)
    if not runtime.is_subagent:
        await runtime.user_hooks.before_compaction(focus)
    conversation = runtime.conversation
    before = conversation.model_messages()
    planner = _CompactionPlanner(runtime, model.message_budget(spec), tokens.messages_weight(before))
    cleared = planner.clear_old_output()
    summarised = await planner.summarise(cleared, focus)
    compaction = planner.cap_long_output(summarised or cleared)
    if planner.weight(compaction) >= tokens.messages_weight(before):
        return False
    conversation.journal.append(records.compaction_record(compaction))
    for hook in runtime.hooks:
        await hook.after_compaction(runtime, model.message_budget(spec))
    if not runtime.is_subagent:
        await runtime.user_hooks.after_compaction()
    old_size = model.estimate_tokens(spec, before)
    new_size = model.estimate_tokens(spec, conversation.model_messages())
    how = "the earlier steps were summarised" if summarised else "old tool output was dropped"
    text = f"Compacted from about {abbreviate(old_size)} to {abbreviate(new_size)} tokens: {how}."
    conversation.record(Notice("info", text, "The saved chat keeps everything."))
    conversation.show_meter(new_size, model.window)
    return True


def drop_old_images(runtime: Runtime) -> None:
    """Drop old tool output if a server would refuse so many images, however large its window is."""
    conversation = runtime.conversation
    if result_images.fit_in_request(conversation.model_messages()):
        return
    messages = conversation.sanitized_messages()
    compactions = conversation.contents.compactions
    earlier = compactions[-1] if compactions else Compaction()
    cleared = _last_step(messages, earlier.start)
    if cleared > earlier.cleared:
        conversation.journal.append(records.compaction_record(replace(earlier, end=len(messages), cleared=cleared)))
        text = "Old tool output was dropped, since it has too many images for one request."
        conversation.record(Notice("info", text, "The saved chat keeps everything."))


class _CompactionPlanner:
    """Works out a compaction on top of the last one. All sizes are weights."""

    def __init__(self, runtime: Runtime, budget: int, present_weight: int) -> None:
        self._runtime = runtime
        self._budget = budget
        self._present_weight = present_weight
        self._messages = runtime.conversation.sanitized_messages()
        compactions = runtime.conversation.contents.compactions
        self._earlier = replace(
            compactions[-1] if compactions else Compaction(), end=len(self._messages), cap=0, note_cap=0
        )
        self._last_step = _last_step(self._messages, self._earlier.start)

    def weight(self, compaction: Compaction) -> int:
        return tokens.messages_weight(compacted.view(self._messages, compaction))

    def clear_old_output(self) -> Compaction:
        weight = self.weight(self._earlier)
        index = max(self._earlier.cleared, self._earlier.start)
        while weight > int(self._budget * _CLEAR_DOWN_TO) and index < self._last_step:
            message = self._messages[index]
            weight -= tokens.message_weight(message) - tokens.message_weight(compacted.without_bulk(message))
            index += 1
        return replace(self._earlier, cleared=index)

    async def summarise(self, cleared: Compaction, focus: str | None) -> Compaction | None:
        """Summarise all but the recent steps. Return None if that is not needed, or is no better."""
        if focus is not None:
            start = self._recent_start(min(self._budget, self._present_weight))
            alternative = self._earlier
            weight_to_beat = self._present_weight
            min_weight: float = _MIN_WEIGHT_ON_REQUEST
        elif self.weight(cleared) > self._budget * _SUMMARISE_ABOVE:
            start = self._recent_start(self._budget)
            alternative = cleared
            weight_to_beat = self.weight(cleared)
            min_weight = self._budget * summarizer.STORY_SHARE
        else:
            return None
        kept_weight = tokens.messages_weight(compacted.kept_notes(self._messages[:start]))
        replaced_weight = self.weight(replace(alternative, end=start, summary="")) - kept_weight
        # A summary of less than its own size would only cost a request.
        if start <= self._earlier.start or replaced_weight <= min_weight:
            return None
        summarised = await summarizer.summarize(
            self._runtime, self._messages, self._earlier, start, self._budget, focus
        )
        return summarised if self.weight(summarised) < weight_to_beat else None

    def cap_long_output(self, compaction: Compaction) -> Compaction:
        """Cut the longest parts that are left until all fits, and the notes only if nothing else helps."""
        cap = max(map(_longest_part, self._messages[compaction.start :]), default=0)
        while self.weight(compaction) > self._budget * _CAP_OUTPUT_ABOVE and cap > _MIN_CAP:
            cap = cap * 2 // 3
            compaction = replace(compaction, cap=cap)
        cap = max((len(each.text) for each in self._messages if isinstance(each, UserMessage) and each.note), default=0)
        while self.weight(compaction) > self._budget and cap > _MIN_CAP:
            cap = cap * 2 // 3
            compaction = replace(compaction, note_cap=cap)
        return compaction

    def _recent_start(self, budget: int) -> int:
        """Find the earliest step from which on all fits in its share of `budget`; at the latest, the last step."""
        first = self._earlier.start
        tail_weights = list(accumulate(map(tokens.message_weight, reversed(self._messages[first:]))))[::-1]
        for index in range(first, self._last_step):
            fits = tail_weights[index - first] <= int(budget * _RECENT_SHARE)
            if fits and not isinstance(self._messages[index], ToolResult):
                return index
        return self._last_step


def _longest_part(message: Message) -> int:
    """Return the length of its longest part that can be cut."""
    if isinstance(message, UserMessage):
        return max((len(attachment.text) for attachment in message.attachments), default=0)
    if isinstance(message, AssistantMessage):
        return max(len(message.text), len(message.reasoning), *(len(call.arguments_json) for call in message.calls))
    return len(message.text)


def _last_step(messages: Sequence[Message], start: int) -> int:
    """Find where the part begins that the model has not answered yet, with the calls that led to it."""
    for index in range(len(messages) - 1, start, -1):
        message = messages[index]
        if isinstance(message, AssistantMessage) or (isinstance(message, UserMessage) and not message.note):
            return index
    return start
