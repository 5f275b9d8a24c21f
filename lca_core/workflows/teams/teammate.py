"""One agent's turn at its work: what it is told, and what is made of its reply."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from lca_core.agent import prompt
from lca_core.agent.ledger import Ledger
from lca_core.agent.loop import Agent
from lca_core.protocol.errors import ContextError, LcaError, ProviderError
from lca_core.protocol.events import EndReason, Notice, RanCommand
from lca_core.protocol.messages import Image, UserMessage
from lca_core.protocol.text import shorten
from lca_core.workflows.diagnostics import work_and_mend
from lca_core.workflows.teams import directives, memory
from lca_core.workflows.teams.state import Run, Seat
from lca_core.workflows.validation import json_in

_MOST_CORRECTIONS = 2
_LONGEST_COMMAND, _LONGEST_OUTPUT = 100_000, 3_000
_AGAIN = "Do your part again, on how things now stand."
_INTERRUPTED = "You were interrupted. Go on with your part of the task."
_AS_JSON = "Your last reply must be one JSON value."


class UnansweredError(Exception):
    """The agent has a question, and nobody is there to answer it now."""


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    value: Any
    """For the memory."""
    spawns: list[object]
    ran: RanCommand | None
    """The command that the team file gives it, or else the last of its own."""
    output: str
    """Of the former, if that failed."""
    trouble: str


@dataclass(eq=False, slots=True)
class Teammate:
    run: Run
    seat: Seat
    agent: Agent
    ledger: Ledger
    ask_user: Callable[[Seat], Awaitable[str | None]]
    images: tuple[Image, ...] = ()

    async def work(self) -> Result:
        """Raises LcaError and UnansweredError."""
        seat, conversation, corrections = self.seat, self.agent.conversation, 0
        room = await self.agent.asker.room(replace(self.agent.brief(), system=seat.member.system_prompt))
        agent = replace(self.agent, role=self._role(room // 2))
        if seat.question:
            await self._get_answer()
        conversation.add_message(self._opening(room // 2), "off")
        seat.told = ""
        ran, output = await self._run_command()
        while True:
            if await self._run(agent) == "paused":
                raise LcaError("It kept repeating itself, or ran out of steps (maxAgentSteps).")
            text, spawns = directives.spawns(conversation.last_reply())
            if question := directives.question(text):
                seat.question = question
                await self._get_answer()
                conversation.add_message(UserMessage(seat.told), "off")
                seat.told = ""
            elif not (text or spawns or self.ledger.files):
                raise LcaError("It gave no result.")
            elif (value := json_in(text) if seat.member.output_format == "json" else text) is not None:
                return Result(text, value, spawns, ran or self.ledger.last_run, output, self.ledger.trouble)
            elif (corrections := corrections + 1) > _MOST_CORRECTIONS or not agent.asker.budget.draw():
                raise LcaError("Its reply is not JSON.")
            else:
                conversation.tell(Notice("info", "That reply is not JSON, so the model is asked again."))
                conversation.add_note(f"That is not valid JSON. {_AS_JSON} Reply again, with only that.")

    async def _run_command(self) -> tuple[RanCommand | None, str]:
        if not (command := memory.filled(self.seat.member.command, self.run.memory, _LONGEST_COMMAND).strip()):
            return None, ""
        call = await self.agent.executor.order_command(command, self.ledger)
        if not call.outcome.command:
            raise LcaError(f"Its command was not run: {call.outcome.summary}.")
        output = shorten(self.agent.conversation.screened()[-1].text, _LONGEST_OUTPUT)
        return call.outcome.command, f"`{command}` failed:\n{output}" * (call.status != "ok")

    async def _run(self, agent: Agent) -> EndReason:
        """A server that has failed gets one more chance, unless it has refused the request itself."""
        try:
            return await work_and_mend(agent, self.ledger)
        except ProviderError as error:
            refused = isinstance(error, ContextError) or 400 <= (error.status or 0) < 500
            if refused or not agent.asker.budget.draw():
                raise
        return await work_and_mend(agent, self.ledger)

    async def _get_answer(self) -> None:
        if (answer := await self.ask_user(self.seat)) is None:
            raise UnansweredError
        self.seat.question, self.seat.told = "", answered(answer)

    def _role(self, room: int) -> str:
        member, execution = self.seat.member, self.run.execution
        parts = [
            memory.filled(member.system_prompt, self.run.memory, room),
            f"Your role: {member.role}" * bool(member.role),
            prompt.text("teammate"),
            prompt.text("spawning") * bool(execution.max_dynamic_agents),
            _AS_JSON * (member.output_format == "json"),
        ]
        return self.agent.conversation.redactor.redact("\n\n".join(filter(None, parts)))

    def _opening(self, room: int) -> UserMessage:
        """The task, with the results of the agents that it needs, but for those that its prompt already has."""
        seat, begun = self.seat, any(not m.note for m in self._said())
        if begun and (seat.told or seat.result is None):
            return UserMessage(shorten(seat.told, room) or _INTERRUPTED)
        read = {memory.parts(path)[0] for path in memory.slots(seat.member.system_prompt)}
        earlier = [s for s in self.run.seats if s.node.id in seat.node.needs and s.node.state == "done"]
        results = [
            f"The result of {each.member.title}:\n{shorten(each.result, room // len(earlier))}"
            for each in earlier
            if each.result and each.member.key not in read
        ]
        parts = [_AGAIN if begun else self.run.briefing, *results, shorten(seat.told, room)]
        return UserMessage("\n\n".join(filter(None, parts)), images=() if begun else self.images)

    def _said(self) -> list[UserMessage]:
        return [m for m in self.agent.conversation.journal.contents.messages if isinstance(m, UserMessage)]


def answered(answer: str) -> str:
    return f"The user answers: {answer}"
