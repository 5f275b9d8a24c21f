"""A local server's process, and all the processes that it starts."""

import asyncio
import codecs
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, BinaryIO

from lca_core.environment.sandbox.process import end_on_windows
from lca_core.environment.sandbox.rules import Launch
from lca_core.guards.secrets import StreamRedactor
from lca_core.protocol.errors import describe_error
from lca_core.tools.mcp.catalog import McpServerError

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
MESSAGE_TOO_LARGE = f"it sent a message of over {MAX_MESSAGE_BYTES // 2**20} MiB"
# It reads the server's pid from a pipe. When that closes, even by kill -9 of LCA, it ends the server's process group.
_WATCHDOG_SCRIPT = 'read pid || exit; read _; kill -s TERM -- "-$pid" && sleep 1 && kill -s KILL -- "-$pid"'
_STDIN = 0
_STDOUT = 1
_STDERR = 2
_MAX_LOGGED_CHARACTERS = 512 * 1024
_MAX_LAST_OUTPUT_LENGTH = 300
_DRAIN_SECONDS = 0.1
_GRACE_SECONDS = 0.3
_KILL_SECONDS = 2.0


class McpProcess(asyncio.SubprocessProtocol):
    """Splits a server's standard output into lines, logs its other output, and notes how it ends."""

    def __init__(self, redactor: StreamRedactor, log: Callable[[str], None], on_end: Callable[[], None]) -> None:
        self.lines: asyncio.Queue[str | None] = asyncio.Queue()
        """Its standard output. None is the end."""
        self.exited = asyncio.Event()
        self.end_reason = ""
        """Empty until it has ended."""
        self._redactor = redactor
        self._log = log
        self._on_end = on_end
        self._stderr_decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._partial_line = bytearray()
        self._logged_characters = 0
        self._last_output = ""
        self._transport: Any = None

    def send(self, line: str) -> None:
        stdin = self._transport.get_pipe_transport(_STDIN)
        if not stdin.is_closing():
            stdin.write(f"{line}\n".encode())

    def log_output(self, text: str) -> None:
        """Log what the server prints besides the protocol, up to a limit."""
        if self._is_log_full:
            return
        self._logged_characters += len(text)
        self._write_log(self._redactor.feed(text))
        if self._is_log_full:
            self._log("It prints too much, so the rest is not logged.")

    async def wait_for_exit(self, seconds: float) -> None:
        """Wait until the process has exited or the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.exited.wait()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDERR:
            self.log_output(self._stderr_decoder.decode(data))
        elif not self.end_reason:
            self._partial_line += data
            if b"\n" in data:
                *lines, self._partial_line = self._partial_line.split(b"\n")
                for line in lines:
                    self.lines.put_nowait(line.decode(errors="replace"))
            if len(self._partial_line) > MAX_MESSAGE_BYTES:
                self._mark_ended(MESSAGE_TOO_LARGE)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT:
            asyncio.get_running_loop().call_later(_DRAIN_SECONDS, self._mark_ended)

    def process_exited(self) -> None:
        self.exited.set()
        # A child that it left may hold the pipes open.
        asyncio.get_running_loop().call_later(_DRAIN_SECONDS, self._mark_ended)

    @property
    def _is_log_full(self) -> bool:
        return self._logged_characters > _MAX_LOGGED_CHARACTERS

    def _mark_ended(self, reason: str = "") -> None:
        if self.end_reason:
            return
        if not self._is_log_full:
            self._write_log(self._redactor.finish())
        if not reason:
            status = self._transport.get_returncode()
            reason = "it closed its output" if status is None else f"it exited with status {status}"
        if self._last_output:
            reason += f", after printing: {self._last_output}"
        self.end_reason = reason
        self.lines.put_nowait(None)
        self._on_end()

    def _write_log(self, text: str) -> None:
        """Log redacted text, and keep its last words for the end reason."""
        if not text.strip():
            return
        self._log(text)
        # Take more than is needed, because runs of white space shrink.
        recent_text = text[-4 * _MAX_LAST_OUTPUT_LENGTH :]
        words = f"{self._last_output} {recent_text}".split()
        while len(words) > 1 and len(" ".join(words)) > _MAX_LAST_OUTPUT_LENGTH:
            del words[0]
        self._last_output = " ".join(words)


@asynccontextmanager
async def run_process(process: McpProcess, launch: Launch, cwd: str) -> AsyncIterator[None]:
    """Run the server for the time of a `with` block. Raises McpServerError if it cannot be started."""
    loop = asyncio.get_running_loop()
    options: dict[str, Any] = {"cwd": cwd, "env": launch.env}
    async with AsyncExitStack() as stack:
        try:
            if sys.platform == "win32":
                options["creationflags"] = subprocess.CREATE_NO_WINDOW
            else:
                watchdog_pipe = stack.enter_context(await _start_watchdog())
                options |= {"start_new_session": True, "pass_fds": launch.descriptors}
                # The child sends its own pid, so there is no moment at which killing LCA would leave it unwatched.
                options["preexec_fn"] = partial(_send_own_pid, watchdog_pipe.fileno())
            transport, _ = await loop.subprocess_exec(lambda: process, *launch.argv, **options)
        except (OSError, ValueError) as error:
            raise McpServerError(f"it could not be started ({describe_error(error)})") from error
        # These run at the end, the last first.
        stack.callback(transport.close)
        if sys.platform == "win32":
            stack.push_async_callback(end_on_windows, transport.get_pid(), process.exited)
        else:
            stack.push_async_callback(process.wait_for_exit, _KILL_SECONDS)
            stack.callback(watchdog_pipe.close)
        try:
            yield
        finally:
            # Closing its input is the protocol's way to ask a server to end.
            stdin = transport.get_pipe_transport(_STDIN)
            if stdin:
                stdin.close()
            await process.wait_for_exit(_GRACE_SECONDS)


async def _start_watchdog() -> BinaryIO:
    """Start a shell that runs the watchdog script, and return the pipe to it."""
    read_fd, write_fd = os.pipe()
    argv = ("/bin/sh", "-c", _WATCHDOG_SCRIPT, "lca-mcp-watcher")
    with os.fdopen(read_fd, "rb") as read_end, ExitStack() as close_on_failure:
        write_end = close_on_failure.enter_context(os.fdopen(write_fd, "wb"))
        await asyncio.get_running_loop().subprocess_exec(
            _WatchdogProtocol,
            *argv,
            stdin=read_end,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": "/usr/bin:/bin:/run/current-system/sw/bin"},
            start_new_session=True,
        )
        close_on_failure.pop_all()
    return write_end


def _send_own_pid(watchdog_fd: int) -> None:
    """Write the pid to the watchdog. This runs between fork and exec, so it must take no lock."""
    os.write(watchdog_fd, b"%d\n" % os.getpid())


class _WatchdogProtocol(asyncio.SubprocessProtocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def process_exited(self) -> None:
        self._transport.close()
