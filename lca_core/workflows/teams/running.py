"""A team's run, as one turn of a chat."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from lca_core.agent.ledger import Ledger
from lca_core.agent.loop import Agent
from lca_core.errors import LcaError, StorageError
from lca_core.events import ToolEnded, ToolStatus
from lca_core.messages import Image
from lca_core.providers.retries import Budget
from lca_core.workflows.graph import Node
from lca_core.workflows.hiring import Post, hire, share_grounding
from lca_core.workflows.relay import Relay, end_card, start_card
from lca_core.workflows.runner import Runner, Verdict
from lca_core.workflows.teams import limits, outcome, teammate, wiring
from lca_core.workflows.teams.memory import Condition
from lca_core.workflows.teams.person import Person
from lca_core.workflows.teams.state import Run, Seat

_SPARE_RETRIES = 10
"""With one more for each agent, if the team file sets none."""
_SECONDS_A_RETRY = 10
_REDRAW_SECONDS = 0.05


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
        self._working: dict[str, tuple[Ledger, float]] = {}
        """Each running agent's deeds, and when it began."""
        self._doing: dict[str, str] = {}
        self._waiting: Counter[str] = Counter()
        self._limit: LcaError | None = None
        self._redraw: asyncio.TimerHandle | None = None

    async def go(self) -> None:
        """Until nothing more can be done. It leaves the run's state and note saying how that was."""
        run, asker = self.run, self._chat.asker
        retries = _SPARE_RETRIES + len(run.seats) if run.execution.retries is None else run.execution.retries
        asker.budget = Budget(retries, max(Budget().seconds, retries * _SECONDS_A_RETRY))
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
        self._show_soon()

    def show(self) -> None:
        if self._redraw:
            self._redraw.cancel()
            self._redraw = None
        for agent in (shown := self.run.shown()).agents:
            if working := self._working.get(name := agent["id"]):
                agent["seconds"] = round(agent["seconds"] + time.monotonic() - working[1], 1)
                agent["state"] = "waiting" if self._waiting[name] else "running"
                agent["note"] = agent["note"] or self._doing.get(name, "")
        self._chat.conversation.emit(shown)

    def _show_soon(self) -> None:
        self._redraw = self._redraw or asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self.show)

    def _seat(self, node: Node) -> Seat:
        return next(seat for seat in self.run.seats if seat.node is node)

    def _excuse(self, node: Node) -> str:
        seats, condition = self.run.seats, self._seat(node).member.condition
        went = {seat.node.id: seat.went for seat in seats if seat.went and seat.node.state == "done"}
        if why := wiring.passed_by(node.id, {seat.node.id: seat.member for seat in seats}, went, self._graph):
            return why
        return f"not true: {condition}" if condition and not Condition.parse(condition).holds(self.run.memory) else ""

    async def _admit(self, ready: list[Node]) -> list[Node]:
        asked = ready[:1] if self.run.execution.mode == "supervised" else ready
        return asked if await self._person.lets_start(list(map(self._seat, asked))) else []

    async def _work(self, node: Node) -> Verdict:
        seat, own = self._seat(node), Ledger()
        relay = Relay(self._chat, seat.member.title, partial(self._note_doing, node.id), partial(self._floor, seat))
        card = start_card(self._chat, "agent", f"Agent {seat.member.title}")
        ended = ToolEnded(card.id, card.name, card.title, "cancelled", "stopped")
        self._working[node.id] = own, time.monotonic()
        try:
            limits.check_tokens(self.run)
            agent = self._hire(seat, relay)
            result = await teammate.Teammate(self.run, seat, agent, own, self._ask_user, self._images).work()
            verdict = outcome.settle(self.run, self._graph, seat, result, own, self._chat.conversation.tell)
            status: ToolStatus = "failed" if verdict.state == "failed" else "ok"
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
            del self._working[node.id]
            seat.files = list(dict.fromkeys([*seat.files, *own.files]))
            outcome.add_changes(self.run, relay.diffs)
            self._ledger.absorb(own)
            with suppress(StorageError):
                end_card(self._chat, card, ended)

    def _hire(self, seat: Seat, relay: Relay) -> Agent:
        if not (journal := self.run.journal(seat)).stored:
            journal.create()
        account = limits.Account(self.run, seat, self._chat.conversation.tell)
        seen = partial(teammate.OthersFiles, by_a_peer=partial(self._by_a_peer, seat))
        agent = hire(self._chat, Post(journal, relay, partial(teammate.narrow, seat.member), account, seen))
        if seat.member.model:
            # Not `pick`, since a file's routing rule must still come first.
            agent.conversation.choose("model", teammate.target_of(self._chat, seat.member.model).model_dump())
        share_grounding(self._chat, agent)
        return agent

    def _by_a_peer(self, seat: Seat, path: str) -> bool:
        """Whether an agent that this one did not wait for has changed the file."""
        name, before = path.removeprefix(f"{self.run.root}/"), self._graph.ancestors(seat.node.id)
        peers = [peer for peer in self.run.seats if peer is not seat and peer.node.id not in before]
        busy = (self._working[peer.node.id][0] for peer in peers if peer.node.id in self._working)
        return any(name in peer.files for peer in peers) or any(name in ledger.files for ledger in busy)

    def _note_doing(self, name: str, doing: str) -> None:
        self._doing[name] = doing
        self._show_soon()

    @asynccontextmanager
    async def _waits(self, seat: Seat) -> AsyncIterator[None]:
        self._waiting[seat.node.id] += 1
        self._show_soon()
        try:
            yield
        finally:
            self._waiting[seat.node.id] -= 1
            self._show_soon()

    @asynccontextmanager
    async def _floor(self, seat: Seat) -> AsyncIterator[None]:
        async with self._waits(seat), self._person.floor():
            yield

    async def _ask_user(self, seat: Seat) -> str | None:
        self.changed()
        async with self._waits(seat):
            return await self._person.answer(seat)
