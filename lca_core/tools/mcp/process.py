"""A local server's process, and all that it starts."""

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
from lca_core.tools.mcp.catalog import ServerError

LONGEST_MESSAGE = 32 * 1024 * 1024
# It reads the server's number from a pipe. When that closes, even by kill -9, it ends the server's process group.
_WATCHER = 'read pid || exit; read _; kill -s TERM -- "-$pid" && sleep 1 && kill -s KILL -- "-$pid"'
_MOST_LOGGED = 512 * 1024
_LAST_WORDS = 300
_DRAIN_SECONDS = 0.1
_GRACE_SECONDS = 0.3
_KILL_SECONDS = 2.0


class Process(asyncio.SubprocessProtocol):
    def __init__(self, redactor: StreamRedactor, log: Callable[[str], None], on_end: Callable[[], None]) -> None:
        self.lines: asyncio.Queue[str | None] = asyncio.Queue()
        """Its standard output. None is the end."""
        self.exited = asyncio.Event()
        self.ending = ""
        """How it ended, once it has."""
        self._redactor = redactor
        self._log = log
        self._on_end = on_end
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = bytearray()
        self._logged = 0
        self._last_words = ""
        self._transport: Any = None

    def send(self, line: str) -> None:
        if not (pipe := self._transport.get_pipe_transport(0)).is_closing():
            pipe.write(f"{line}\n".encode())

    def remark(self, text: str) -> None:
        """For what it prints besides the protocol."""
        if self._logged <= _MOST_LOGGED:
            self._logged += len(text)
            self._record(self._redactor.feed(text))
            if self._logged > _MOST_LOGGED:
                self._log("It prints too much, so the rest is not logged.")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.remark(self._decoder.decode(data))
        elif not self.ending:
            self._unfinished += data
            if b"\n" in data:
                *lines, self._unfinished = self._unfinished.split(b"\n")
                for line in lines:
                    self.lines.put_nowait(line.decode(errors="replace"))
            if len(self._unfinished) > LONGEST_MESSAGE:
                self._end(f"it sent a message of over {LONGEST_MESSAGE >> 20} MiB")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            asyncio.get_running_loop().call_later(_DRAIN_SECONDS, self._end)

    def process_exited(self) -> None:
        self.exited.set()
        # A child that it left may hold the pipes open.
        asyncio.get_running_loop().call_later(_DRAIN_SECONDS, self._end)

    def _end(self, why: str = "") -> None:
        if self.ending:
            return
        if self._logged <= _MOST_LOGGED:
            self._record(self._redactor.finish())
        status = self._transport.get_returncode()
        why = why or ("it closed its output" if status is None else f"it exited with status {status}")
        self.ending = why + f", after printing: {self._last_words}" * bool(self._last_words)
        self.lines.put_nowait(None)
        self._on_end()

    def _record(self, text: str) -> None:
        if text.strip():
            self._log(text)
            words = f"{self._last_words} {text[-4 * _LAST_WORDS :]}".split()
            while len(words) > 1 and len(" ".join(words)) > _LAST_WORDS:
                del words[0]
            self._last_words = " ".join(words)


@asynccontextmanager
async def running(process: Process, launch: Launch, cwd: str) -> AsyncIterator[None]:
    """Raises ServerError if it cannot be started."""
    loop = asyncio.get_running_loop()
    options: dict[str, Any] = {"cwd": cwd, "env": launch.env}
    async with AsyncExitStack() as stack:
        try:
            if sys.platform == "win32":
                options["creationflags"] = subprocess.CREATE_NO_WINDOW
            else:
                lifeline = stack.enter_context(await _watched())
                options |= {"start_new_session": True, "pass_fds": launch.descriptors}
                # The child names itself, so there is no moment at which killing LCA would leave it unwatched.
                options["preexec_fn"] = partial(_name_itself, lifeline.fileno())
            transport, _ = await loop.subprocess_exec(lambda: process, *launch.argv, **options)
        except (OSError, ValueError) as error:
            raise ServerError(f"it could not be started ({describe_error(error)})") from error
        stack.callback(transport.close)
        if launch.attend:
            stack.callback(asyncio.ensure_future(launch.attend()).cancel)
        if sys.platform == "win32":
            stack.push_async_callback(end_on_windows, transport.get_pid(), process.exited)
        else:
            stack.push_async_callback(_exit_of, process, _KILL_SECONDS)
            stack.callback(lifeline.close)
        try:
            yield
        finally:
            # The protocol's way to ask it to end.
            if pipe := transport.get_pipe_transport(0):
                pipe.close()
            await _exit_of(process, _GRACE_SECONDS)


async def _watched() -> BinaryIO:
    """Start a watcher, and give the way to it."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as theirs, ExitStack() as unless_started:
        ours = unless_started.enter_context(os.fdopen(writing, "wb"))
        await asyncio.get_running_loop().subprocess_exec(
            _Watcher,
            *("/bin/sh", "-c", _WATCHER, "lca-mcp-watcher"),
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": "/usr/bin:/bin:/run/current-system/sw/bin"},
            start_new_session=True,
        )
        unless_started.pop_all()
    return ours


def _name_itself(lifeline: int) -> None:
    """Between fork and exec, so it takes no lock that another thread could have held."""
    os.write(lifeline, b"%d\n" % os.getpid())


class _Watcher(asyncio.SubprocessProtocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def process_exited(self) -> None:
        self._transport.close()


async def _exit_of(process: Process, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await process.exited.wait()
