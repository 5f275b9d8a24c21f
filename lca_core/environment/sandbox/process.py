"""One command and all that it starts, from launch to clean-up."""

import asyncio
import codecs
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lca_core.environment.sandbox.rules import Launch
from lca_core.protocol.errors import ToolError, describe_error

# Standard input arrives as a pipe that LCA never writes to. A watcher holds it, and ends the process group when it
# closes, so a command does not outlive LCA even after kill -9. The command itself reads /dev/null.
_LIFELINE = """( (trap '' TERM; exec /bin/sh -c 'read _; kill -9 0' lca-watcher <&3) >/dev/null 2>&1 & ) 3<&0
exec "$@" </dev/null"""
_DRAIN_SECONDS = 0.15
_GRACE_SECONDS = 0.3
_KILL_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Exit:
    status: int | None
    """None after a timeout. Death by a signal is 128 plus its number, as in a shell."""
    left_children: bool = False


class _Watcher(asyncio.SubprocessProtocol):
    def __init__(self, on_output: Callable[[str], None]) -> None:
        self._on_output = on_output
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._on_output(self._decoder.decode(data))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()


async def run(launch: Launch, root: Path, seconds: float, on_output: Callable[[str], None]) -> Exit:
    """Run a command until it exits, times out or is cancelled. What it started ends with it."""
    watcher = _Watcher(on_output)
    try:
        transport = await _start(launch, root, watcher)
    except (OSError, ValueError) as error:
        raise ToolError(f"The command could not be started: {describe_error(error)}.") from error
    attending = asyncio.ensure_future(launch.attend()) if launch.attend else None
    try:
        if not await _within(seconds, watcher.exited):
            return Exit(None)
        # A child left in the background holds the pipe open, so its end is not waited for.
        drained = await _within(_DRAIN_SECONDS, watcher.drained)
        status = transport.get_returncode() or 0
        return Exit(status if status >= 0 else 128 - status, not drained)
    finally:
        try:
            await _end(transport.get_pid(), launch.supervised, watcher)
        finally:
            transport.close()
            if attending:
                attending.cancel()
                await asyncio.wait([attending])


async def _start(launch: Launch, root: Path, watcher: _Watcher) -> asyncio.SubprocessTransport:
    loop, argv = asyncio.get_running_loop(), launch.argv
    options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT, "cwd": root, "env": launch.env}
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NO_WINDOW
        if argv[1] == "/c":
            # cmd.exe parses its own command line, so the command must reach it unquoted.
            return (await loop.subprocess_shell(lambda: watcher, argv[2], **options))[0]
    else:
        # With no terminal of its own, a command cannot type into the user's.
        options |= {"start_new_session": True, "pass_fds": launch.descriptors}
        if launch.lifeline or not launch.supervised:
            options["stdin"], argv = subprocess.PIPE, ["/bin/sh", "-c", _LIFELINE, "sh", *argv]
    return (await loop.subprocess_exec(lambda: watcher, *argv, **options))[0]


async def _end(pid: int, supervised: bool, watcher: _Watcher) -> None:
    """First gently, as a chance to remove lock files and print last words."""
    if sys.platform == "win32":
        await end_on_windows(pid, watcher.exited)
        return
    try:
        for number, patience in (signal.SIGTERM, _GRACE_SECONDS), (signal.SIGKILL, _KILL_SECONDS):
            if watcher.exited.is_set() and watcher.drained.is_set():
                break
            # A supervisor is left to exit by itself, which it does only when nothing else remains.
            for target in _descendants(pid) if supervised else [-pid]:
                _signal(target, number)
            await _within(patience, watcher.exited if supervised or number == signal.SIGKILL else watcher.drained)
    finally:
        if not (supervised and watcher.exited.is_set()):
            _signal(-pid, signal.SIGKILL)


async def end_on_windows(pid: int, exited: asyncio.Event) -> None:
    """The process and all that it started."""
    if not exited.is_set():
        await asyncio.to_thread(subprocess.run, ["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)


def _descendants(pid: int) -> list[int]:
    found, pending = [], [pid]
    while pending:
        for listing in Path(f"/proc/{pending.pop()}/task").glob("*/children"):
            with suppress(OSError):
                found += (children := [int(child) for child in listing.read_text().split()])
                pending += children
    return found


def _signal(target: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
