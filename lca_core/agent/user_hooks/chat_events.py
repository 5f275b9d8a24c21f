"""SessionStart, UserPromptSubmit, PreCompact and Notification, which belong to a chat and to none of its agents."""

from typing import Literal

from lca_core.agent import compacted
from lca_core.agent.conversation import Conversation
from lca_core.agent.user_hooks.runner import HookRunner
from lca_core.protocol.errors import LcaError
from lca_core.protocol.messages import AssistantMessage

NotificationType = Literal["permission_prompt", "elicitation_dialog", "idle_prompt"]
_PREFIX = "The user's hook says: "
HOOK_TOPIC_PREFIX = "hook:"


class UserHooks:
    def __init__(self, runner: HookRunner, conversation: Conversation) -> None:
        self.runner = runner
        self._conversation = conversation
        self._has_started = False
        self._notes: dict[str, str] = {}
        """Each text, with its topic, that waits to go with the user's message."""

    def for_conversation(self, conversation: Conversation) -> "UserHooks":
        """Make the hooks of a conversation beside the chat, which starts no session."""
        hooks = UserHooks(self.runner, conversation)
        hooks._has_started = True
        return hooks

    async def submit_prompt(self, typed: str) -> None:
        """Show the hooks a message that is about to be taken in. Raises LcaError if one blocks it."""
        if not self._has_started:
            await self._start_session(self._how_it_was_opened())
            self._has_started = True
        matches = self.runner.find("UserPromptSubmit")
        if not matches:
            return
        answers = await self.runner.run(matches, {"prompt": typed}, self._conversation.emit)
        if answers.objections or answers.stops_turn:
            raise LcaError("A UserPromptSubmit hook blocked the message, so it was not sent.", answers.objection)
        if answers.all_text:
            self._notes.setdefault(answers.all_text, f"{HOOK_TOPIC_PREFIX}message")

    def add_notes(self) -> None:
        """Give the model what the hooks have had to say about the session and the message."""
        for text, topic in self._notes.items():
            self._conversation.add_instructions(_PREFIX + text, topic)
        self._notes.clear()

    async def before_compaction(self, focus: str | None) -> None:
        """Run the hooks. `focus` is None unless the user has asked for the compaction."""
        trigger = "auto" if focus is None else "manual"
        matches = self.runner.find("PreCompact", [trigger])
        if matches:
            await self.runner.run(matches, {"trigger": trigger, "custom_instructions": focus or ""})

    async def after_compaction(self) -> None:
        await self._start_session("compact")
        self.add_notes()

    def notify(self, kind: NotificationType, message: str) -> None:
        matches = self.runner.find("Notification", [kind])
        if matches:
            fields = {"notification_type": kind, "title": "LCA", "message": self._conversation.redactor.redact(message)}
            self.runner.start(matches, fields)

    def _how_it_was_opened(self) -> str:
        if any(isinstance(message, AssistantMessage) for message in self._conversation.contents.messages):
            return "resume"
        return "clear" if self._conversation.choice("follows_clear") else "startup"

    async def _start_session(self, source: str) -> None:
        matches = self.runner.find("SessionStart", [source])
        if not matches:
            return
        answers = await self.runner.run(matches, {"source": source}, self._conversation.emit)
        text = answers.all_text
        if text and not self._is_kept(text):
            self._notes[text] = HOOK_TOPIC_PREFIX + ("compact" if source == "compact" else "start")

    def _is_kept(self, text: str) -> bool:
        """Tell whether the model has this text from an earlier start, in a note that no compaction removes."""
        notes = compacted.kept_notes(self._conversation.contents.messages)
        return any(note.text == f"[{_PREFIX}{text}]" for note in notes)
