"""A team's run, as one turn of a chat."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from lca_core.agent.ledger import Ledger
from lca_core.agent.loop import Agent
from lca_core.llm.retries import RetryBudget
from lca_core.protocol.errors import LcaError, StorageError
from lca_core.protocol.events import ToolEnded, ToolStatus
from lca_core.protocol.messages import Image
from lca_core.workflows.graph import Node
from lca_core.workflows.relay import Relay, end_card, start_card
from lca_core.workflows.runner import Runner, Verdict
from lca_core.workflows.teams import limits, outcome, staffing, teammate
from lca_core.workflows.teams.board import Board
from lca_core.workflows.teams.person import Person
from lca_core.workflows.teams.state import Run, Seat

_SPARE_RETRIES = 10
"""With one more for each agent, if the team file sets none."""
_SECONDS_A_RETRY = 10


class TeamRun:
    def __init__(self, chat: Agent, ledger: Ledger, run: Run, says_yes: bool, images: tuple[Image, ...] = ()) -> None:
        self.run = run
        self._chat = chat
        self._ledger = ledger
        self._images = images
        self._clock = limits.Clock(run.execution.timeout_seconds)
        self._person = Person(chat, self._clock)
        self._graph = run.graph()
        admit = None if says_yes or run.execution.mode == "auto" else self._admit
        self._runner = Runner(self._graph, self._work, run.execution.max_parallel, self._excuse, admit, self.changed)
        self.board = Board(run, chat.conversation.emit)
        self._limit: LcaError | None = None

    async def go(self) -> None:
        """Until nothing more can be done. It leaves the run's state and note saying how that was."""
        run, asker = self.run, self._chat.asker
        retries = _SPARE_RETRIES + len(run.seats) if run.execution.retries is None else run.execution.retries
        asker.budget = RetryBudget(retries, max(RetryBudget().seconds, retries * _SECONDS_A_RETRY))
        self._graph.revive()
        run.state, run.note = "running", ""
        self.changed()
        try:
            async with self._clock.running():
                await self._runner.run()
        except limits.LimitError as error:
            self._limit = error
        run.state, run.note = outcome.standing(run, self._limit)

    def pause(self) -> None:
        if self.run.state == "running":
            self._runner.paused, self.run.state = True, "pausing"
            self._person.leave()
            self.changed()

    def changed(self) -> None:
        chat = self._chat
        self.run.tripped, self.run.held = chat.conversation.tripwire.tripped, chat.asker.panel.router.held()
        self.run.save()
        self.board.show_soon()

    def _seat(self, node: Node) -> Seat:
        return next(seat for seat in self.run.seats if seat.node is node)

    def _excuse(self, node: Node) -> str:
        return outcome.excuse(self.run, self._graph, self._seat(node))

    async def _admit(self, ready: list[Node]) -> list[Node]:
        asked = ready[:1] if self.run.execution.mode == "supervised" else ready
        return asked if await self._person.lets_start(list(map(self._seat, asked))) else []

    async def _work(self, node: Node) -> Verdict:
        seat, own = self._seat(node), Ledger()
        on_doing, on_change = partial(self.board.note, seat), partial(self._keep_change, seat, own)
        relay = Relay(self._chat, seat.member.title, on_doing, partial(self._floor, seat), on_change)
        card = start_card(self._chat, "agent", f"Agent {seat.member.title}")
        ended = ToolEnded(card.id, card.name, card.title, "cancelled", "stopped")
        try:
            limits.check_tokens(self.run)
            agent = staffing.agent_for(self._chat, self.run, seat, relay)
            with self.board.working(seat):
                result = await teammate.Teammate(self.run, seat, agent, own, self._ask_user, self._images).work()
            verdict = outcome.settle(self.run, self._graph, seat, result, self._chat.conversation.tell)
            status: ToolStatus = "failed" if verdict.state == "failed" or result.trouble else "ok"
            ended = ToolEnded(card.id, card.name, card.title, status, verdict.note or "done", result.text, "markdown")
            return verdict
        except (limits.LimitError, teammate.UnansweredError) as error:
            self._limit = error if isinstance(error, LcaError) else self._limit
            ended, node.runs = replace(ended, summary="paused"), node.runs - 1
            return Verdict("pending")
        except StorageError:
            raise
        except LcaError as error:
            ended = replace(ended, status="failed", summary=error.message.partition("\n")[0][:200], detail=str(error))
            return Verdict("failed", error.message)
        finally:
            self._ledger.absorb(own)
            with suppress(StorageError):
                end_card(self._chat, card, ended)

    def _keep_change(self, seat: Seat, own: Ledger, diff: str) -> None:
        """At once, so that it is known to the agent's peers, and after a kill."""
        seat.files = list(dict.fromkeys([*seat.files, *own.files]))
        outcome.add_change(self.run, diff)
        self.changed()

    @asynccontextmanager
    async def _floor(self, seat: Seat) -> AsyncIterator[None]:
        with self.board.waiting(seat):
            async with self._person.floor():
                yield

    async def _ask_user(self, seat: Seat) -> str | None:
        self.changed()
        with self.board.waiting(seat):
            return await self._person.answer(seat)
