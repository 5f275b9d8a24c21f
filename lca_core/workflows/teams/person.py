"""The user, as a run's agents share them: one question at a time, with the clock stopped."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeVar

from lca_core.agent.loop import Agent
from lca_core.protocol.editor import Approval, Decision
from lca_core.protocol.events import Notice, ToolEnded, User
from lca_core.workflows.relay import end_card, start_card
from lca_core.workflows.teams.limits import Clock
from lca_core.workflows.teams.state import Seat

T = TypeVar("T")


class Person:
    def __init__(self, chat: Agent, clock: Clock) -> None:
        self._chat = chat
        self._clock = clock
        self._floor = asyncio.Lock()
        self._next_message = asyncio.Lock()
        self._gone = asyncio.get_running_loop().create_future()

    @asynccontextmanager
    async def floor(self) -> AsyncIterator[None]:
        with self._clock.stopped():
            async with self._floor:
                yield

    async def lets_start(self, seats: list[Seat]) -> bool:
        title = f"Start {', '.join(seat.member.title for seat in seats)}"
        members = (seat.member for seat in seats)
        detail = "\n".join(f"{m.title}: {m.role or 'agent'}, with {', '.join(m.tools) or 'no tools'}" for m in members)
        async with self.floor():
            card = start_card(self._chat, "team", title)
            asking = self._chat.executor.approvals.ask_person(Approval(card.id, "start", title, detail))
            decision = await self._unless_gone(asyncio.ensure_future(asking)) or Decision(False, "paused")
            summary = "approved" if decision.approved else f"denied: {decision.reason}".removesuffix(": ")
            ended = ToolEnded(card.id, card.name, title, "ok" if decision.approved else "denied", summary, detail)
            end_card(self._chat, card, ended)
            return decision.approved

    async def answer(self, seat: Seat) -> str | None:
        """To the agent's question. None if nobody is there, or the run is being paused."""
        conversation, editor = self._chat.conversation, self._chat.executor.approvals.editor
        hint = "Your next message answers it." * editor.takes_messages
        with self._clock.stopped():
            # Where the answer is a message, approvals can go on meanwhile.
            async with self._next_message if editor.takes_messages else self._floor:
                if self._gone.done():
                    return None
                conversation.tell(Notice("warning", f"{seat.member.title} is blocked: {seat.question}", hint))
                answer = await (self._message() if editor.takes_messages else editor.answer())
        if answer:
            conversation.keep(User(conversation.redactor.redact(answer)))
        return answer

    def leave(self) -> None:
        """Withdraw the questions that would only start more work."""
        self._gone.cancel()

    async def _message(self) -> str | None:
        awaited = self._chat.conversation.awaited = asyncio.get_running_loop().create_future()
        return await self._unless_gone(awaited)

    async def _unless_gone(self, answer: asyncio.Future[T]) -> T | None:
        try:
            await asyncio.wait([answer, self._gone], return_when=asyncio.FIRST_COMPLETED)
            return answer.result() if answer.done() else None
        finally:
            answer.cancel()
