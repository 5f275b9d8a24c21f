"""Watching one turn's replies, and correcting a model that stalls, fibs or repeats itself. Each has a bound."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lca_core.agent.conversation import Conversation
from lca_core.agent.ledger import Ledger
from lca_core.agent.repetition import Repetition
from lca_core.agent.toolbox import Toolbox
from lca_core.llm.model import Model, Reply
from lca_core.protocol.events import Notice, TurnEnded
from lca_core.protocol.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from lca_core.tools import BUILT_IN

if TYPE_CHECKING:
    from lca_core.agent.honesty import Deeds

_MOST_CHALLENGES = _MOST_CUT_OFF = _MOST_EMPTY = 2
_OWN_TOOLS = frozenset(tool.name for tool in BUILT_IN)
_SMALLER_STEPS = (
    "Your reply ran into the output limit, and any call in it was not run. Go on in smaller steps: "
    "think less, and change a few lines at a time."
)


@dataclass(eq=False, slots=True)
class Referee:
    conversation: Conversation
    ledger: Ledger
    _counts: Counter[str] = field(default_factory=Counter)
    _repetition: Repetition = field(default_factory=Repetition)
    _circling: bool = False

    def wants_another(self, reply: Reply, toolbox: Toolbox) -> bool:
        """For each reply. True if it had no call, and the model should be asked again all the same."""
        message = reply.message
        self.ledger.cut_off = reply.cut_off
        if reply.cut_off:
            left = '"maxTokens" in the settings, or the context window, bounds it.'
            self.conversation.tell(Notice("warning", "The reply was cut off at the output limit.", left))
        if message.calls or message.text.strip():
            self._counts["empty"] = 0
        if message.calls:
            return False
        if reply.final:
            self._counts["claim"] = _MOST_CHALLENGES
            return self._challenge(message.text, False)
        if reply.cut_off and not message.text.strip():
            return self._note("cut off", _MOST_CUT_OFF, _SMALLER_STEPS)
        if not message.text.strip():
            return self._after_empty(reply.model, toolbox)
        return bool(toolbox.offered) and self._challenge(message.text, not toolbox.mode.read_only)

    def should_pause(self, call: ToolCall) -> bool:
        """After each call has its result."""
        verdict = self._repetition.add(call, self.conversation.journal.contents.messages[-1].text)
        self._circling |= verdict == "warn"
        return verdict == "pause"

    def end_step(self) -> None:
        """After the last call of a reply, since nothing may come between calls and their results."""
        if self._circling:
            self._circling = False
            self.conversation.tell(Notice("warning", "The model is repeating itself, and has been told so."))
            self.conversation.add_note(
                "You are repeating the same calls, and they get you no further. Do something different, or stop and "
                "tell the user what is in the way. If you repeat them again, the turn will be paused."
            )

    def _note(self, kind: str, most: int, text: str) -> bool:
        self._counts[kind] += 1
        if self._counts[kind] <= most:
            self.conversation.add_note(text)
        return self._counts[kind] <= most

    def _after_empty(self, model: Model, toolbox: Toolbox) -> bool:
        self._counts["empty"] += 1
        messages, native = self.conversation.journal.contents.messages, model.native_tools(toolbox.settings)
        # A server that cannot parse a model's call often sends nothing at all.
        proven = model.endpoint.options.supports_tools or any(
            isinstance(m, AssistantMessage) and m.calls for m in messages[self._turn_start() :]
        )
        if self._counts["empty"] == _MOST_EMPTY and toolbox.offered and native and not proven:
            self.conversation.choose(f"as_text.{model.endpoint.title}", True)
            text = f"{model.endpoint.model} keeps answering empty, so in this chat it now gets its tools in the prompt."
            self.conversation.tell(Notice("info", text))
            return True
        if self._counts["empty"] < _MOST_EMPTY:
            if proven or not native:
                self.conversation.add_note("Your reply was empty. Go on with the task, or say what you did.")
            return True
        self.conversation.tell(
            Notice("warning", "The model's reply was empty.", "If it keeps happening, try another model.")
        )
        return False

    def _turn_start(self) -> int:
        turns = self.conversation.journal.contents.turns
        return turns[-1].messages if turns else 0

    def _challenge(self, text: str, can_act: bool) -> bool:
        from lca_core.agent.honesty import unfounded

        self.ledger.doubted = False
        if not (sentence := unfounded(text, self._deeds(), can_act)):
            return False
        step = "Make the call now, or" if can_act else "You cannot do it in this mode, so"
        told = f'You wrote: "{sentence}" No tool call did that. {step} tell the user that it was not done.'
        if self._note("claim", _MOST_CHALLENGES, told):
            self.conversation.tell(Notice("info", "No tool did what that reply says, so the model is asked again."))
            return True
        self.ledger.doubted = True
        self.conversation.tell(Notice("warning", f'No tool did this: "{sentence}"'))
        return False

    def _deeds(self) -> "Deeds":
        """Those of this turn; and of earlier ones too, if the user has asked a question or had it go on."""
        from lca_core.agent.honesty import Deeds, looks_back

        contents = self.conversation.journal.contents
        asked = next((m.text for m in reversed(contents.messages) if isinstance(m, UserMessage) and not m.note), "")
        earlier = [event for event in contents.shown if isinstance(event, TurnEnded)]
        since = 0
        if not looks_back(asked):
            since = self._turn_start()
            earlier = [ended for ended in earlier[-1:] if ended.reason != "finished"]
        return Deeds(
            [*self.ledger.files, *(file["path"] for ended in earlier for file in ended.files)],
            [*self.ledger.commands, *(ran["command"] for ended in earlier for ran in ended.commands)],
            any(
                isinstance(m, ToolResult) and not m.failed and m.name not in _OWN_TOOLS
                for m in contents.messages[since:]
            ),
        )
