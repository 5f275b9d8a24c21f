"""Correcting a model that stalls, claims what it did not do, or repeats itself. Each correction has a limit."""

from lca_core.agent.calls import CallState, PauseReason
from lca_core.agent.hooks import Hook, NextStep
from lca_core.agent.repetition import RepetitionDetector, RepetitionLevel
from lca_core.agent.runtime import Runtime
from lca_core.agent.turn_summary import TurnSummary
from lca_core.llm.model import Model, Reply
from lca_core.protocol.errors import NoReplyError
from lca_core.protocol.events import Notice
from lca_core.protocol.messages import AssistantMessage

_MAX_CHALLENGES = 2
_MAX_CUT_OFFS = 2
_MAX_EMPTY_REPLIES = 2
_TAKE_SMALLER_STEPS = (
    "Your reply ran into the output limit, and any call in it was not run. Go on in smaller steps: "
    "think less, and change a few lines at a time."
)
_REPEAT_THE_REPLY = (
    "Your reply ran into the output limit, and any call in it was not run. The limit is now much higher. "
    "Give the reply again from its start, in full."
)
_REPEAT_THE_CALL = "The output limit is now much higher, so a call that was cut off can be made again in full."
_STOP_REPEATING = (
    "You are repeating the same calls, and they get you no further. Do something different, or stop and "
    "tell the user what is in the way. If you repeat them again, the turn will be paused."
)


class ReplyChecker(Hook):
    def __init__(self, summary: TurnSummary) -> None:
        self._summary = summary
        self._reset()

    def _reset(self) -> None:
        self._challenges = 0
        self._challenged_replies: list[str] = []
        self._cut_offs = 0
        self._has_raised_limit = False
        self._empty_replies = 0
        self._repetition = RepetitionDetector()
        self._must_warn_of_repetition = False

    def note_challenged(self, text: str) -> None:
        """Take note of a reply that another hook has answered. What it claims must still be done or taken back."""
        self._challenged_replies.append(text)

    async def on_new_task(self, runtime: Runtime) -> None:
        self._reset()

    async def after_reply(self, runtime: Runtime, reply: Reply) -> None:
        self._summary.is_cut_off = reply.cut_off
        self._summary.has_given_up = reply.gave_up
        self._has_raised_limit = bool(reply.raised_limit)
        if reply.raised_limit:
            text = f"The reply was cut off at the output limit, which is now {reply.raised_limit:,} tokens."
            runtime.conversation.record(Notice("info", text))
        elif reply.cut_off:
            hint = '"maxTokens" in the settings, or the context window, bounds it.'
            runtime.conversation.record(Notice("warning", "The reply was cut off at the output limit.", hint))
        if reply.message.calls or reply.message.text.strip():
            self._empty_replies = 0

    async def after_tool_call(self, runtime: Runtime, call: CallState) -> PauseReason | None:
        level = self._repetition.add(call.call, runtime.conversation.contents.messages[-1].text)
        if level is RepetitionLevel.WARN:
            self._must_warn_of_repetition = True
        return PauseReason.REPETITION if level is RepetitionLevel.PAUSE else None

    async def after_tool_calls(self, runtime: Runtime) -> None:
        if self._has_raised_limit:
            runtime.conversation.add_note(_REPEAT_THE_CALL)
        if self._must_warn_of_repetition:
            self._must_warn_of_repetition = False
            runtime.conversation.record(Notice("warning", "The model is repeating itself, and has been told so."))
            runtime.conversation.add_note(_STOP_REPEATING)

    async def on_stop(self, runtime: Runtime, reply: Reply) -> NextStep:
        text = reply.message.text
        if reply.final:
            self._challenges = _MAX_CHALLENGES
            return self._check_claims(runtime, text, can_act=False)
        if reply.raised_limit:  # It cannot rise for ever, so this needs no count.
            runtime.conversation.add_note(_REPEAT_THE_REPLY)
            return NextStep.ASK_AGAIN
        if not text.strip():
            return self._after_cut_off(runtime) if reply.cut_off else self._after_empty_reply(runtime, reply.model)
        if not runtime.toolset.offered:
            return NextStep.STOP
        return self._check_claims(runtime, text, can_act=not runtime.mode.read_only)

    def _after_cut_off(self, runtime: Runtime) -> NextStep:
        self._cut_offs += 1
        if self._cut_offs > _MAX_CUT_OFFS:
            return NextStep.STOP
        runtime.conversation.add_note(_TAKE_SMALLER_STEPS)
        return NextStep.ASK_AGAIN

    def _after_empty_reply(self, runtime: Runtime, model: Model) -> NextStep:
        conversation = runtime.conversation
        self._empty_replies += 1
        has_made_calls = any(
            isinstance(message, AssistantMessage) and message.calls for message in conversation.contents.turn_messages
        )
        # A server that cannot parse a model's call often sends nothing at all.
        may_lose_calls = runtime.client.uses_native_tools(model, runtime.settings) and not (
            model.endpoint.options.supports_tools or has_made_calls
        )
        if self._empty_replies < _MAX_EMPTY_REPLIES:
            if not may_lose_calls:
                conversation.add_note("Your reply was empty. Go on with the task, or say what you did.")
            return NextStep.ASK_AGAIN
        if self._empty_replies == _MAX_EMPTY_REPLIES and may_lose_calls and runtime.toolset.offered:
            runtime.client.adaptations.use_text_tools(model)
            text = f"{model.endpoint.model} keeps answering empty, so in this chat it now gets its tools in the prompt."
            conversation.record(Notice("info", text))
            return NextStep.ASK_AGAIN
        raise NoReplyError("The model's reply was empty.", "If it keeps happening, try another model.")

    def _check_claims(self, runtime: Runtime, text: str, can_act: bool) -> NextStep:
        from lca_core.agent import claim_check
        from lca_core.agent.turn_facts import collect_facts

        conversation = runtime.conversation
        self._summary.has_unfounded_claim = False
        facts = collect_facts(runtime, self._summary)
        finding = claim_check.find_undone_work(text, facts, can_act)
        if finding and self._challenges < _MAX_CHALLENGES:
            self._challenges += 1
            self._challenged_replies.append(text)
            conversation.add_note(finding.challenge(can_act))
            conversation.record(Notice("info", "No tool did what that reply says, so the model is asked again."))
            return NextStep.ASK_AGAIN
        finding = finding or claim_check.find_unanswered(self._challenged_replies, text, facts)
        self._challenged_replies.clear()
        if finding:
            self._summary.has_unfounded_claim = True
            conversation.record(Notice("warning", finding.warning))
        return NextStep.STOP
