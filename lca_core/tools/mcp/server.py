"""One configured server, kept connected by a task of its own."""

import asyncio
import logging
import math
import shlex
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from lca_core.guards.secrets import Redactor, StreamRedactor
from lca_core.protocol.errors import LcaError, describe_error
from lca_core.protocol.events import Emit, Notice
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.storage.log import LogFile
from lca_core.tools.mcp.catalog import (
    ConnectionLostError,
    McpCatalog,
    McpServerError,
    MissingScopeError,
    NoAnswerError,
    SignInRequiredError,
    UnauthorizedError,
)
from lca_core.tools.mcp.launch import McpLauncher
from lca_core.tools.mcp.process import McpProcess, run_process
from lca_core.tools.mcp.server_config import McpServerConfig

if TYPE_CHECKING:
    from lca_core.tools.mcp.connection import McpConnection

McpServerState = Literal["connecting", "connected", "restarting", "signed out", "failed", "disabled"]
UNAVAILABLE_STATES = ("signed out", "failed")

_RESTART_DELAYS = (0.1, 0.5, 2.0)
_HEALTHY_SECONDS = 60
"""A server that has run this long gets all its restarts again."""
_PROBE_SECONDS = 5
_RETRY_WAIT_SECONDS = 1
_RELIST_DELAYS = (0.05, 0.2, 2.0)
"""For a server that announces a change while it is being listed, as some do every time."""
_STOP_SECONDS = 3
_MAX_ERROR_LENGTH = 600
_SDK_LOGGERS = ("mcp", "client", "httpx2", "httpcore2")


@dataclass(frozen=True, slots=True)
class McpServices:
    """What all of a chat's servers share."""

    launcher: McpLauncher
    redactor: Redactor
    log: LogFile
    emit: Emit


class McpServer:
    def __init__(self, name: str, services: McpServices) -> None:
        self.name = name
        self.config: McpServerConfig | None = None
        self.state: McpServerState = "disabled"
        self.last_error = ""
        """It stays after an automatic restart."""
        self.catalog = McpCatalog()
        """It stays during a restart, so that the model's tools do not change."""
        self._services = services
        self._connection: McpConnection | None = None
        self._task: asyncio.Task[None] | None = None
        self._wake = asyncio.Event()
        """Set to make the task check the connection and fetch the catalog again."""
        self._connection_error: McpServerError | None = None
        """Why a request has shown that the connection must end."""
        self._needs_probe = False
        """A request got no answer or lost its connection, so the server may have hung."""
        self._idle = asyncio.Event()
        """Set while the server is neither connecting nor being listed."""
        self._idle.set()
        self._busy_since = 0.0
        self._max_wait_seconds = math.inf
        """The longest that anyone waits for the current attempt."""
        self._last_notice = ""

    @property
    def is_busy(self) -> bool:
        return not self._idle.is_set()

    def start(self, config: McpServerConfig | None, problem: str = "") -> None:
        """Stop what ran before, and connect in the background.

        Without a config the server is disabled, or has failed if there is a `problem`.
        """
        previous_task = self._task
        self._connection = None
        if previous_task:
            previous_task.cancel()
        self.config = config
        self._task = asyncio.create_task(self._supervise(config, previous_task))
        if config:
            self.state = "connecting"
            self._begin_attempt()
            return
        self.state = "disabled"
        self.catalog = McpCatalog()
        self._idle.set()
        if problem:
            self._fail(McpServerError(problem))

    async def stop(self) -> None:
        self.start(None)
        if self._task:
            await asyncio.wait([self._task])

    def recheck(self) -> None:
        """Check again on a server that may have changed, stopped or started without notice."""
        if self._connection and not self._connection.announces_changes:
            self._request_relist()
        elif self.state == "signed out":  # Another process may have signed in.
            self.start(self.config)
        elif self.state == "failed" and self.config and self.config.url:
            self.start(self.config)
            self._max_wait_seconds = _RETRY_WAIT_SECONDS

    def clear_error(self) -> None:
        """Forget the last error, so that the user is told of the next one even if it is the same."""
        self.last_error = ""
        self._last_notice = ""

    def notify_if_still_starting(self) -> None:
        if self.state == "connecting" and not self._last_notice and not self.catalog.tools:
            self._last_notice = f'The MCP server "{self.name}" is still starting.'
            self._services.emit(Notice("info", self._last_notice, "Its tools join at a later message."))

    async def wait_until_idle(self, seconds: float) -> None:
        """Wait until the server has listed what it offers, has failed, or has been busy for `seconds`.

        The time that the SDK takes to load does not count.
        """
        if not self.is_busy:
            return
        started_at = max(self._busy_since, await load_sdk())
        deadline = started_at + min(seconds, self._max_wait_seconds)
        with suppress(TimeoutError):
            async with asyncio.timeout(deadline - time.monotonic()):
                await self._idle.wait()

    async def request(self, send: Callable[["McpConnection"], Awaitable[Json]]) -> Json:
        """Call `send` with the connection, at most once whatever happens. Raises McpServerError."""
        if self.config and (self._connection_error or self._needs_probe or not self._connection):
            # A server that may have hung is first probed, and then perhaps restarted.
            await self.wait_until_idle(self.config.timeout + _PROBE_SECONDS)
        connection = self._connection
        if not connection:
            if self.state == "signed out":
                raise McpServerError(self.last_error)
            if self.state == "failed":
                raise McpServerError(f"it is not running ({self.last_error})")
            raise McpServerError(f"it is {self.state}")
        try:
            return await send(connection)
        except McpServerError as error:
            is_signed_out = isinstance(error, SignInRequiredError) and not isinstance(error, UnauthorizedError)
            ends_connection = is_signed_out or isinstance(error, ConnectionLostError)
            if connection is self._connection and (ends_connection or isinstance(error, NoAnswerError)):
                self._connection_error = error if ends_connection else None
                self._needs_probe = True
                self._request_relist()
            error_type = type(error) if isinstance(error, ConnectionLostError | NoAnswerError) else McpServerError
            raise error_type(self._describe(error)) from error

    async def _supervise(self, config: McpServerConfig | None, previous_task: asyncio.Task[None] | None) -> None:
        """Run the server, and restart it a few times if it ends."""
        if previous_task:
            await asyncio.wait([previous_task], timeout=_STOP_SECONDS)
        if not config:
            return
        delays = list(_RESTART_DELAYS)
        while True:
            started_at = time.monotonic()
            error = await self._run_once(config)
            # This task was cancelled, but an error during the cleanup hid the cancellation.
            if asyncio.current_task() is not self._task:
                return
            if self.state == "connected" and time.monotonic() - started_at > _HEALTHY_SECONDS:
                delays = list(_RESTART_DELAYS)
            if self.state == "connecting" or not delays or isinstance(error, SignInRequiredError):
                self._fail(error)
                return
            self.last_error = self._describe(error)
            if self.state == "connected":
                self._warn("is restarting")
            self.state = "restarting"
            await asyncio.sleep(delays.pop(0))

    async def _run_once(self, config: McpServerConfig) -> McpServerError:
        """Start the server, connect, and stay connected for as long as possible. Return why that ended."""
        self._wake = asyncio.Event()
        self._connection_error = None
        self._needs_probe = False
        process = None
        try:
            async with AsyncExitStack() as stack:
                if config.transport == "stdio":
                    redactor = StreamRedactor(self._services.redactor)
                    process = McpProcess(redactor, log=partial(self._log_output, config), on_end=self._wake.set)
                    launch, cwd = await stack.enter_async_context(self._services.launcher.prepare(config))
                    await stack.enter_async_context(run_process(process, launch, cwd))
                connection = await self._create_connection(config)
                try:
                    await stack.enter_async_context(connection.open(process))
                    await self._keep_catalog_current(connection, config, process)
                finally:
                    if asyncio.current_task() is self._task:
                        self._connection = None
                        self._mark_busy()
        except ConnectionLostError as error:
            if process and process.end_reason:
                return McpServerError(process.end_reason)
            return error
        except McpServerError as error:
            return error
        except (LcaError, OSError) as error:
            return McpServerError(describe_error(error))
        except Exception as error:
            self._services.log.write_exception(error)
            return McpServerError(f"LCA ran into a fault of its own ({error!r})")
        return McpServerError("it ended")

    async def _create_connection(self, config: McpServerConfig) -> "McpConnection":
        await load_sdk()
        from lca_core.tools.mcp.connection import McpConnection

        root = self._services.launcher.guard.root
        return McpConnection(config, root, self._services.redactor, on_list_changed=self._request_relist)

    async def _keep_catalog_current(
        self, connection: "McpConnection", config: McpServerConfig, process: McpProcess | None
    ) -> None:
        """Fetch the catalog now, and again each time that `_wake` is set. It ends only by raising McpServerError."""
        outdated_listings = 0
        while not self._connection_error and not (process and process.end_reason):
            self._wake.clear()
            # After a call that got no answer, the lists show whether the server has hung or only that call.
            timeout = min(config.timeout, _PROBE_SECONDS) if self._needs_probe else config.timeout
            self.catalog = await connection.fetch_catalog(timeout)
            self._connection = connection
            self._needs_probe = False
            self.state = "connected"
            if self.catalog.problem:
                self.last_error = self._sanitize_error(self.catalog.problem)
                self._warn("works only in part")
            if self._wake.is_set():
                # The lists changed while they were fetched. If that goes on, nobody should wait for it any longer.
                outdated_listings = min(outdated_listings + 1, len(_RELIST_DELAYS))
                if outdated_listings == len(_RELIST_DELAYS):
                    self._idle.set()
                await asyncio.sleep(_RELIST_DELAYS[outdated_listings - 1])
            else:
                outdated_listings = 0
                self._idle.set()
                await self._wake.wait()
        raise self._connection_error or ConnectionLostError("the connection was lost")

    def _request_relist(self) -> None:
        if self.state not in (*UNAVAILABLE_STATES, "disabled"):
            self._mark_busy()
            self._wake.set()

    def _mark_busy(self) -> None:
        if not self.is_busy:
            self._begin_attempt()

    def _begin_attempt(self) -> None:
        self._busy_since = time.monotonic()
        self._max_wait_seconds = math.inf
        self._idle.clear()

    def _fail(self, error: McpServerError) -> None:
        self.last_error = self._describe(error)
        needs_sign_in = isinstance(error, SignInRequiredError | MissingScopeError)
        keeps_failing = self.state in ("connected", "restarting") and not needs_sign_in
        self._warn("keeps failing, and is left stopped" if keeps_failing else "is not available")
        self.state = "signed out" if needs_sign_in else "failed"
        self.catalog = McpCatalog()
        self._idle.set()

    def _warn(self, status: str) -> None:
        """Tell the user the status and the last error, unless the previous notice was the same."""
        text = f'The MCP server "{self.name}" {status}: {self.last_error.rstrip(".")}.'
        if text != self._last_notice:
            self._last_notice = text
            self._services.log.write(text)
            self._services.emit(Notice("warning", fix_surrogates(text), "See :Lca mcp, or `lca mcp`."))

    def _log_output(self, config: McpServerConfig, text: str) -> None:
        self._services.log.write(f"MCP server {self.name}", config.mask_secrets(text))

    def _describe(self, error: McpServerError) -> str:
        text = self._sanitize_error(error.message)
        if isinstance(error, SignInRequiredError | MissingScopeError):
            return f"{text}: run `lca mcp login {shlex.quote(self.name)}` or :Lca mcp login {self.name}"
        return text

    def _sanitize_error(self, text: str) -> str:
        """Make an error one short line without secrets."""
        if self.config:
            text = self.config.mask_secrets(text)
        text = self._services.redactor.redact(text)
        return fix_surrogates(" ".join(text.split()))[:_MAX_ERROR_LENGTH]


async def load_sdk() -> float:
    """Import the module that uses the SDK, and return the `time.monotonic()` at which that was complete.

    The import takes seconds, so it is done once, in a thread, and only when a server needs it.
    """
    return await asyncio.shield(asyncio.wrap_future(_start_sdk_import()))


def _silence_sdk_loggers() -> None:
    """Keep Python from printing the SDK's log records to standard error."""
    for name in _SDK_LOGGERS:
        logger = logging.getLogger(name)
        logger.handlers = [logging.NullHandler()]
        logger.propagate = False


@cache
def _start_sdk_import() -> Future[float]:
    def import_sdk() -> float:
        import_module("lca_core.tools.mcp.connection")
        _silence_sdk_loggers()
        return time.monotonic()

    return ThreadPoolExecutor(1).submit(import_sdk)
