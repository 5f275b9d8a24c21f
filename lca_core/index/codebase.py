"""One project's index, as chats and front ends use it. Its process starts when it is first needed."""

import asyncio
import os
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lca_core.config.home import lca_home, project_key
from lca_core.config.providers import Providers
from lca_core.environment.files.paths import PathGuard
from lca_core.index import progress
from lca_core.index.process import IndexFailedError, Process
from lca_core.index.protocol import WHOLE, Hit, Span, Status, Terms
from lca_core.protocol.editor import Symbol
from lca_core.protocol.errors import LcaError, SettingsError

if TYPE_CHECKING:
    from lca_core.index.embedder import Embedder

SEARCH_WAIT_SECONDS = 2.0
"""Seconds for which a search waits for the index to catch up."""
MOST_AT_HOME = 5_000
_BACKLOG_FOR_TWO = 400
_RESTART_SECONDS = 30
_PAUSE_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Results:
    hits: list[Hit]
    notes: list[str] = field(default_factory=list)
    """What kept the search from being its best."""
    early: bool = False
    """The index was still at work."""


class Codebase:
    def __init__(self, guard: PathGuard, providers: Providers, listener: Callable[["Codebase"], None] | None) -> None:
        """With a listener it keeps itself fresh, and tells of its progress. Without, it looks at each request."""
        self.guard = guard
        self.providers = providers
        self.talking: set[object] = set()
        """The chats that are in a turn. Meanwhile nothing is embedded unasked, since one server often does both."""
        self.on_change: Callable[[], None] = lambda: listener(self) if listener else None
        self._watch = listener is not None
        self._process: Process | None = None
        self._assistant: Process | None = None
        self._embedder: Embedder | None = None
        self._started = 0.0
        self._embedding: asyncio.Task[None] | None = None
        self._closing: set[asyncio.Task[None]] = set()

    @property
    def enabled(self) -> bool:
        return self.providers.settings.indexing.enabled

    @property
    def activity(self) -> str:
        """What it is busy with, if that is worth showing."""
        return progress.activity(self._process, self._embedder)

    @property
    def warnings(self) -> list[str]:
        return progress.warnings(self._process, self._embedder, self.guard.holds_home)

    @property
    def embedding_failed(self) -> bool:
        return bool(self._embedder and self._embedder.problem)

    def configure(self, providers: Providers) -> None:
        if providers == self.providers:
            return
        self.providers = providers
        self.guard.hide(providers.settings.sandbox.hidden)
        running = self._process
        self._stop(process=not self.enabled or bool(running and running.terms != self._terms()))
        if running and self.enabled:
            self.start()

    def warm_up(self) -> None:
        """Start now if a chat's first message will need it, or embedding has to be done."""
        settings = self.providers.settings
        if self.enabled and (settings.repo_map or settings.routing.embedding):
            self.start()

    def start(self) -> Process:
        """Raises SettingsError if indexing is off."""
        if not self.enabled:
            raise SettingsError("The index is switched off.", 'Set "indexing.enabled" to true to search it.')
        if not self._process or (self._process.failure and time.monotonic() - self._started > _RESTART_SECONDS):
            self._stop(process=True)
            self._process, self._started = Process(self._terms(), self._status_changed), time.monotonic()
        routing = self.providers.settings.routing
        if not self._embedder and (routing.embedding or routing.rules or routing.mode == "smart"):
            from lca_core.index.embedder import Embedder

            self._embedder = Embedder(self.guard, self.providers, self._process, lambda: self.on_change())
            self._embed_later()
        return self._process

    async def search(
        self, query: str, most: int, patience: float | None = SEARCH_WAIT_SECONDS, held: str = ""
    ) -> Results:
        """The best file first. While the index is cold the text is searched. Raises SettingsError.

        The query goes to no embedder that a rule keeps the file `held` from.
        """
        process = self.start()
        with suppress(IndexFailedError):
            if (fresh := await self._refresh(patience)) or process.status.whole:
                model, key = await self._embedder.of_query(query, held) if self._embedder else ("", 0)
                found = await process.call("search", query, most, model, key)
                hits = [Hit(path, score, [Span(*span) for span in spans]) for path, score, spans in found]
                return Results(hits, [progress.BEHIND] * (not fresh) + self.warnings, not fresh)
        from lca_core.index import scan
        from lca_core.index.selection import Selection

        early = not process.failure
        hits = await scan.search(Selection(self.guard, tuple(process.terms.ignore)), query, most)
        return Results(hits, [progress.COLD] * early + self.warnings, early)

    async def build(self, afresh: bool = False) -> str:
        """Bring all of it up to date, and say what it holds. Raises LcaError."""
        self._started = 0 if self._process and self._process.failure else self._started
        process, began = self.start(), time.monotonic()
        await process.call("start_afresh" if afresh else "check_all")
        await process.call("refresh", False)
        model = ""
        if embedder := self._embedder:
            with suppress(LcaError):  # It is among the warnings.
                await embedder.finish()
                model = endpoint.title if (endpoint := await embedder.endpoint()) else ""
            await process.call("refresh", True)
        files, chunks = await process.call("counts")
        return progress.summary(files, chunks, model, time.monotonic() - began)

    async def symbols(self, word: str, patience: float) -> list[Symbol]:
        """The definitions whose names hold `word`. None are found unless the index is fresh in time."""
        return [Symbol(*found) for found in await self._if_fresh(patience, "symbols", word) or ()]

    async def holding(self, name: str, patience: float) -> list[str] | None:
        """The files that may have `name` in them. None if the index cannot say."""
        found: list[str] | None = await self._if_fresh(patience, "holding", name)
        return found

    async def repo_map(self, room: int, withheld: Sequence[str], seconds: float) -> tuple[list[str], list[str]] | None:
        """The languages, and the lines of the map. None at once if the index is cold, and else within `seconds`."""
        if not self.enabled or self.guard.holds_home:
            return None
        built, process = (lca_home() / "index" / project_key(self.guard.root) / WHOLE).exists(), self.start()
        if not built:
            return None
        with suppress(TimeoutError, IndexFailedError):
            async with asyncio.timeout(seconds):
                await self._refresh(seconds / 2)
                languages, lines = await process.call("repo_map", room, withheld)
                return (languages, lines) if process.status.whole else None
        return None

    def rest(self) -> None:
        """End its process, until it is next needed."""
        self._stop(process=True)

    async def close(self) -> None:
        self.rest()
        await asyncio.gather(*self._closing)

    async def _if_fresh(self, patience: float, method: str, *arguments: object) -> Any:
        with suppress(LcaError):
            if await self._refresh(patience) and not self.start().status.cut:
                return await self.start().call(method, *arguments)
        return None

    async def _refresh(self, patience: float | None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self.start().call("refresh", False)
                return True
        return False

    def _terms(self) -> Terms:
        indexing = self.providers.settings.indexing
        most = min(indexing.max_files, MOST_AT_HOME) if self.guard.holds_home else indexing.max_files
        return Terms(str(self.guard.root), indexing.ignore, self.guard.hidden, most, self._watch)

    def _status_changed(self) -> None:
        status = self._process.status if self._process and not self._process.failure else Status(busy=False)
        if not status.busy:
            self._dismiss_assistant()
        elif status.total - status.done > _BACKLOG_FOR_TWO and not self._assistant and (os.cpu_count() or 1) > 1:
            self._assistant = Process(self._terms()._replace(watch=False, assisting=True), lambda: None)
        self.on_change()
        self._embed_later()

    def _dismiss_assistant(self) -> None:
        if self._assistant:
            self._in_background(self._assistant.stop())
            self._assistant = None

    def _embed_later(self) -> None:
        if self._watch and self._embedder and self._process and (not self._embedding or self._embedding.done()):
            self._embedding = asyncio.create_task(self._keep_embedding(self._embedder, self._process))

    async def _keep_embedding(self, embedder: "Embedder", process: Process) -> None:
        """Until nothing waits. The next change of status begins it again."""
        done = -1
        while done != process.status.edition and not (process.failure or process.status.busy):
            if embedder.resting:
                await embedder.rest()
            elif self.talking:
                await asyncio.sleep(_PAUSE_SECONDS)
            else:
                edition = process.status.edition
                with suppress(LcaError):
                    done = -1 if await embedder.step() else edition

    def _stop(self, process: bool) -> None:
        if self._embedding:
            self._embedding.cancel()
        if self._embedder:
            self._in_background(self._embedder.close())
        self._embedding = self._embedder = None
        if process and self._process:
            self._in_background(self._process.stop())
            self._process = None
            self._status_changed()

    def _in_background(self, work: Coroutine[None, None, None] | asyncio.Task[None]) -> None:
        self._closing.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._closing.discard)
