"""The user, as a run's agents share them: one question at a time, with the run's time limit suspended."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeVar

from lca_core.agent.runtime import Runtime
from lca_core.protocol.editor import Approval, Decision
from lca_core.protocol.events import Notice, ToolEnded, User
from lca_core.workflows.teams.limits import RunTimeout
from lca_core.workflows.teams.spec import MemberSpec
from lca_core.workflows.teams.state import MemberState

T = TypeVar("T")


class TeamPrompter:
    def __init__(self, chat: Runtime, timeout: RunTimeout) -> None:
        self._approvals = chat.approvals
        self._conversation = chat.conversation
        self._timeout = timeout
        self._prompt_lock = asyncio.Lock()
        self._message_lock = asyncio.Lock()
        self._withdrawn = asyncio.get_running_loop().create_future()

    @asynccontextmanager
    async def prompt_lock(self) -> AsyncIterator[None]:
        with self._timeout.suspended():
            async with self._prompt_lock:
                yield

    async def may_start(self, members: list[MemberSpec]) -> bool:
        title = f"Start {', '.join(member.title for member in members)}"
        detail = "\n".join(f"{member.title}: {member.role or 'agent'}, with {member.tool_list}" for member in members)
        async with self.prompt_lock():
            card = self._conversation.start_card("team", title)
            asking = asyncio.create_task(self._approvals.ask_user(Approval(card.id, "start", title, detail)))
            decision = await self._unless_withdrawn(asking) or Decision(False, "paused")
            if decision.approved:
                ended = ToolEnded(card.id, card.name, title, "ok", "approved", detail)
            else:
                summary = f"denied: {decision.reason}" if decision.reason else "denied"
                ended = ToolEnded(card.id, card.name, title, "denied", summary, detail)
            self._conversation.end_card(card, ended)
            return decision.approved

    async def ask_question(self, member: MemberState) -> str | None:
        """Get the answer to an agent's question. Return None if nobody is there, or the run is being paused."""
        user = self._approvals.prompter
        # Where the answer is a message, approvals can go on meanwhile.
        lock = self._message_lock if user.takes_messages else self._prompt_lock
        hint = "Your next message answers it." if user.takes_messages else ""
        with self._timeout.suspended():
            async with lock:
                if self._withdrawn.done():
                    return None
                self._conversation.record(Notice("warning", f"{member.spec.title} is blocked: {member.question}", hint))
                answer = await (self._next_message() if user.takes_messages else user.ask_for_text())
        if answer:
            self._conversation.store(User(self._conversation.redactor.redact(answer)))
        return answer

    def withdraw_questions(self) -> None:
        """Withdraw those that would only start more work."""
        self._withdrawn.cancel()

    async def _next_message(self) -> str | None:
        self._conversation.awaited_answer = asyncio.get_running_loop().create_future()
        return await self._unless_withdrawn(self._conversation.awaited_answer)

    async def _unless_withdrawn(self, answer: asyncio.Future[T]) -> T | None:
        try:
            await asyncio.wait([answer, self._withdrawn], return_when=asyncio.FIRST_COMPLETED)
            return answer.result() if answer.done() else None
        finally:
            answer.cancel()
