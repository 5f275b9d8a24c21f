"""One turn: ask the model, carry out its calls, and repeat until it has no more."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from lca_core.agent.asking import Asker
from lca_core.agent.brief import Brief
from lca_core.agent.conversation import Conversation
from lca_core.agent.executor import Executor
from lca_core.agent.ledger import Ledger
from lca_core.agent.prompt import system_prompt, text
from lca_core.agent.referee import Referee
from lca_core.agent.toolbox import Toolbox
from lca_core.protocol.events import EndReason, Notice
from lca_core.telemetry import recording


@dataclass(frozen=True, slots=True)
class Agent:
    conversation: Conversation
    asker: Asker
    executor: Executor
    reconfigure: Callable[[], object]
    """Rereads the settings."""
    before_message: Callable[[], Awaitable[None]]
    role: str = ""
    """What an agent that works for another is told, in place of the mode's guidance."""
    kind: str = ""
    """What such an agent is called in a trace."""

    async def run(self, ledger: Ledger) -> EndReason:
        """Answer what is in the inbox. Raises LcaError on a failure; cancel it to stop."""
        with recording.agent(self.kind, self.conversation.journal.id):
            return await self._loop(ledger)

    async def _loop(self, ledger: Ledger) -> EndReason:
        conversation, steps = self.conversation, 0
        referee = Referee(conversation, ledger)
        while True:
            self.reconfigure()
            if conversation.inbox:
                await self.before_message()
                await conversation.take_inbox(self.executor.toolbox().settings.guards.pii)
            reply = await self.asker.reply(self.brief())
            conversation.add_reply(reply.message)
            recording.count_step()
            again = referee.wants_another(reply, self.executor.toolbox())
            pause = await self.executor.execute_all(reply.message.calls, ledger, steps, referee.should_pause)
            steps += len(reply.message.calls)
            referee.end_step()
            if conversation.inbox:
                steps, referee = 0, Referee(conversation, ledger)
            elif pause:
                conversation.tell(Notice("warning", f"Paused: {pause}.", "Any message continues the turn."))
                return "paused"
            elif not (reply.message.calls or again):
                return "finished"

    def press(self, errand: str, source: str) -> None:
        """Give the next run more to do, in words that come from the project."""
        self.conversation.add_screened_note(errand, source)
        self.asker.guide.redirect(self.conversation.screened()[-1].text[1:-1])

    def narrowed(self, narrow: Callable[[Toolbox], Toolbox]) -> "Agent":
        toolbox = self.executor.toolbox
        return replace(self, executor=replace(self.executor, toolbox=lambda: narrow(toolbox())))

    def vouched(self, by: str) -> "Agent":
        """For calls that a person has approved beforehand, in the way that `by` names."""
        return self.narrowed(lambda toolbox: replace(toolbox, vouched=by))

    def brief(self) -> Brief:
        toolbox = self.executor.toolbox()
        tools, memory = toolbox.offered, self.conversation.journal.contents.memory or ""
        shell = self.executor.sandbox.shell if any(tool.effect == "command" for tool in tools) else None
        guidance = self.role or text("chat" if not tools else "act" if toolbox.mode.team else toolbox.mode.name)
        return Brief(toolbox.mode.kind, system_prompt(guidance, shell, memory), [tool.spec for tool in tools])
