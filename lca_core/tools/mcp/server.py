"""One configured server, kept connected by a task of its own."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

from lca_core.guards.secrets import Redactor, StreamRedactor
from lca_core.protocol.errors import LcaError, describe_error
from lca_core.protocol.events import Emit, Notice
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.storage.log import Log
from lca_core.tools.mcp import sdk
from lca_core.tools.mcp.catalog import Catalog, LostError, ServerError, SilentError
from lca_core.tools.mcp.entry import Entry
from lca_core.tools.mcp.launch import Launcher
from lca_core.tools.mcp.process import Process, running

if TYPE_CHECKING:
    from lca_core.tools.mcp.connection import Connection

State = Literal["connecting", "connected", "restarting", "failed", "disabled"]

_RESTART_PAUSES = (0.1, 0.5, 2.0)
_HEALTHY_SECONDS = 60
"""A server that lived so long has all its restarts again."""
_PROBE_SECONDS = 5
_RETRY_SECONDS = 1
_RELIST_PAUSES = (0.05, 0.2, 2.0)
"""For a server that announces a change while it is being listed, as some do every time."""
_STOP_SECONDS = 3
_LONGEST_ERROR = 600


@dataclass(frozen=True, slots=True)
class Services:
    launcher: Launcher
    redactor: Redactor
    log: Log
    emit: Emit


class Server:
    def __init__(self, name: str, services: Services) -> None:
        self.name = name
        self.entry: Entry | None = None
        self.state: State = "disabled"
        self.error = ""
        """The last one, which stays after a restart."""
        self.catalog = Catalog()
        """It outlasts a restart, so that the model's tools do."""
        self._services = services
        self._connection: Connection | None = None
        self._task: asyncio.Task[None] | None = None
        self._wake = asyncio.Event()
        self._lost: ServerError | None = None
        self._suspect = False
        self._settled = asyncio.Event()
        self._settled.set()
        self._busy_since = 0.0
        self._worth = math.inf
        """The most seconds that its present attempt is waited for."""
        self._told = ""

    def start(self, entry: Entry | None, problem: str = "") -> None:
        """Ends what ran before. Without an entry it is disabled, or has failed on `problem`."""
        earlier, self._connection = self._task, None
        if earlier:
            earlier.cancel()
        self.entry, self.state = entry, "connecting" if entry else "disabled"
        self._task = asyncio.create_task(self._keep(entry, earlier))
        if entry:
            self._busy_since, self._worth = time.monotonic(), math.inf
            self._settled.clear()
            return
        self.catalog = Catalog()
        self._settled.set()
        if problem:
            self._fail(problem)

    async def stop(self) -> None:
        self.start(None)
        if self._task:
            await asyncio.wait([self._task])

    def look_again(self) -> None:
        """For a server that may have changed, gone or come without a word."""
        if self._connection and not self._connection.announces:
            self._relist()
        elif self.state == "failed" and self.entry and self.entry.url:
            self.start(self.entry)
            self._worth = _RETRY_SECONDS

    def forget(self) -> None:
        """So that the next failure is told even if it is the same."""
        self.error = self._told = ""

    def mention_if_late(self) -> None:
        if self.state == "connecting" and not (self._told or self.catalog.tools):
            self._told = f'The MCP server "{self.name}" is still starting.'
            self._services.emit(Notice("info", self._told, "Its tools join at a later message."))

    @property
    def busy(self) -> bool:
        return not self._settled.is_set()

    async def settled(self, seconds: float) -> None:
        """Until it has listed what it offers or failed, or has been at that for `seconds` since the SDK loaded."""
        if self.busy:
            since = max(self._busy_since, (await sdk.loaded())[1])
            with suppress(TimeoutError):
                async with asyncio.timeout(since + min(seconds, self._worth) - time.monotonic()):
                    await self._settled.wait()

    async def ask(self, request: Callable[["Connection"], Awaitable[Json]]) -> Json:
        """It is sent at most once, whatever happens. Raises ServerError."""
        if self.entry and (self._lost or self._suspect or not self._connection):
            # A server that may have hung is first probed, and then perhaps restarted.
            await self.settled(self.entry.timeout + _PROBE_SECONDS)
        if not (connection := self._connection):
            raise ServerError(f"it is not running ({self.error})" if self.state == "failed" else f"it is {self.state}")
        try:
            return await request(connection)
        except ServerError as error:
            if connection is self._connection and isinstance(error, LostError | SilentError):
                self._lost, self._suspect = error if isinstance(error, LostError) else None, True
                self._relist()
            raise type(error)(self._safe(error.message)) from error

    async def _keep(self, entry: Entry | None, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await asyncio.wait([earlier], timeout=_STOP_SECONDS)
        pauses = list(_RESTART_PAUSES)
        while entry:
            began = time.monotonic()
            why = await self._serve(entry)
            if asyncio.current_task() is not self._task:  # A failure in cleaning up took the cancellation's place.
                return
            if self.state == "connected" and time.monotonic() - began > _HEALTHY_SECONDS:
                pauses = list(_RESTART_PAUSES)
            if self.state == "connecting" or not pauses:
                self._fail(why)
                return
            self._note(why, "is restarting" * (self.state == "connected"))
            self.state = "restarting"
            await asyncio.sleep(pauses.pop(0))

    async def _serve(self, entry: Entry) -> str:
        """One life of the server. Gives why it ended."""
        services, process, wake = self._services, None, asyncio.Event()
        self._wake, self._lost, self._suspect = wake, None, False
        try:
            async with AsyncExitStack() as stack:
                if entry.transport == "stdio":
                    launch, cwd = await stack.enter_async_context(services.launcher.prepared(entry))
                    process = Process(StreamRedactor(services.redactor), partial(self._log, entry), wake.set)
                    await stack.enter_async_context(running(process, launch, cwd))
                connection: Connection = (await sdk.loaded())[0].Connection(entry, self._relist)
                try:
                    await stack.enter_async_context(connection.opened(process))
                    await self._attend(connection, entry, process)
                finally:
                    if asyncio.current_task() is self._task:
                        self._connection = None
                        self._unsettle()
        except LostError as error:
            return (process and process.ending) or error.message
        except (LcaError, OSError) as error:
            return describe_error(error)
        except Exception as error:
            services.log.crash(error)
            return f"LCA ran into a fault of its own ({error!r})"
        return "it ended"

    async def _attend(self, connection: "Connection", entry: Entry, process: Process | None) -> None:
        repeats = 0
        while not (self._lost or (process and process.ending)):
            self._wake.clear()
            # After a call that got no answer, the lists show whether the server has hung or only that call.
            self.catalog = await connection.catalog(min(entry.timeout, _PROBE_SECONDS if self._suspect else math.inf))
            self._connection, self._suspect, self.state = connection, False, "connected"
            if self.catalog.problem:
                self._note(self.catalog.problem, "works only in part")
            repeats = min(repeats + 1, len(_RELIST_PAUSES)) if self._wake.is_set() else 0
            if repeats in (0, len(_RELIST_PAUSES)):
                self._settled.set()
            await asyncio.sleep(_RELIST_PAUSES[repeats - 1] if repeats else 0)
            await self._wake.wait()
        raise self._lost or LostError("the connection was lost")

    def _relist(self) -> None:
        if self.state not in ("failed", "disabled"):
            self._unsettle()
            self._wake.set()

    def _unsettle(self) -> None:
        if not self.busy:
            self._busy_since, self._worth = time.monotonic(), math.inf
            self._settled.clear()

    def _fail(self, why: str) -> None:
        self._note(
            why,
            "keeps failing, and is left stopped" if self.state in ("connected", "restarting") else "is not available",
        )
        self.state, self.catalog = "failed", Catalog()
        self._settled.set()

    def _note(self, why: str, news: str) -> None:
        """The user is not told the same thing twice running."""
        self.error = self._safe(why)
        if news and (text := f'The MCP server "{self.name}" {news}: {self.error.rstrip(".")}.') != self._told:
            self._told = text
            self._services.log.write(text)
            self._services.emit(Notice("warning", fix_surrogates(text), "See :Lca mcp, or `lca mcp`."))

    def _log(self, entry: Entry, text: str) -> None:
        self._services.log.write(f"MCP server {self.name}", entry.masked(text))

    def _safe(self, text: str) -> str:
        text = self._services.redactor.redact(self.entry.masked(text) if self.entry else text)
        return fix_surrogates(" ".join(text.split()))[:_LONGEST_ERROR]
