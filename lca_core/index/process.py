"""Start the indexing process and send it requests. A thread would stall the chats, as parsing holds the GIL."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from lca_core.config.home import lca_home
from lca_core.index.protocol import FAILURE_ID, STATUS_ID, IndexStatus, WorkerOptions
from lca_core.protocol.errors import StorageError, describe_error

_IMPORT_ROOT = Path(__file__).parents[2]
_BOOTSTRAP = "import sys; sys.path.insert(0, sys.argv[1]); from lca_core.index.engine.worker import main; main()"
WORKER_COMMAND = (sys.executable, "-I", "-c", _BOOTSTRAP, str(_IMPORT_ROOT))
_MAX_LINE_BYTES = 64 * 1024 * 1024


class IndexFailedError(StorageError):
    """The indexing process has ended."""


class IndexProcess:
    """One indexing process. It starts at once, with `variables` as its environment."""

    def __init__(self, options: WorkerOptions, variables: Mapping[str, str], on_status: Callable[[], None]) -> None:
        self.options = options
        self.status = IndexStatus()
        self.failure: IndexFailedError | None = None
        # Both processes must look for the index in the same folder.
        self._variables = {**variables, "LCA_HOME": str(lca_home())}
        self._on_status = on_status
        self._ids = count(1)
        self._pending: dict[int, asyncio.Future[Any]] = {}
        self._child: asyncio.subprocess.Process | None = None
        self._unsent = [json.dumps(options)]
        self._stopped = False
        self._task = asyncio.create_task(self._run())

    async def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of the engine, and return its result. Raises IndexFailedError."""
        if self.failure:
            raise self.failure.with_traceback(None)
        request_id = next(self._ids)
        result = asyncio.get_running_loop().create_future()
        self._pending[request_id] = result
        self._send(request_id, method, arguments)
        try:
            return await result
        finally:
            del self._pending[request_id]

    def notify(self, method: str, *arguments: Any) -> None:
        """Call a method of the engine without waiting for its result."""
        self._send(next(self._ids), method, arguments)

    def stop(self) -> asyncio.Task[None]:
        """Kill the process. Return a task that finishes when it has ended."""
        self._stopped = True
        self._flush()
        return self._task

    def _send(self, request_id: int, method: str, arguments: tuple[Any, ...]) -> None:
        self._unsent.append(json.dumps([request_id, method, arguments]))
        self._flush()

    def _flush(self) -> None:
        """Carry out the writes, or the stop, that are waiting. Do nothing while the process is not running."""
        if not self._child or not self._child.stdin or self._child.returncode is not None:
            return
        if self._stopped:
            with suppress(ProcessLookupError):
                self._child.kill()
        else:
            self._child.stdin.write("".join(line + "\n" for line in self._unsent).encode())
        self._unsent.clear()

    async def _run(self) -> None:
        try:
            reason = await self._start_and_read()
        except OSError as error:
            reason = describe_error(error)
        hint = f"Check the disk and the permissions of {lca_home() / 'index'}, or see the log."
        self.failure = IndexFailedError(f"The index is not available: {reason}.", "" if self._stopped else hint)
        for result in self._pending.values():
            if not result.done():
                result.set_exception(self.failure)
        if not self._stopped:
            self._on_status()

    async def _start_and_read(self) -> str:
        """Start the process and handle its messages until it ends. Return why it ended."""
        child = await asyncio.create_subprocess_exec(
            *WORKER_COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=_IMPORT_ROOT,
            env=self._variables,
            limit=_MAX_LINE_BYTES,
            # Out of reach of Ctrl-C, and of Ctrl-Z, which could leave it holding a lock.
            process_group=None if sys.platform == "win32" else 0,
        )
        assert child.stdout
        self._child = child
        self._flush()
        reason = ""
        async for line in child.stdout:
            if not line.endswith(b"\n"):  # It was killed while writing.
                break
            message_id, value = json.loads(line)
            if message_id == FAILURE_ID:
                reason = value
            elif message_id == STATUS_ID:
                self.status = IndexStatus(*value)
                self._on_status()
            elif message_id in self._pending and not self._pending[message_id].done():
                self._pending[message_id].set_result(value)
        exit_status = await child.wait()
        if self._stopped:
            return "it was closed"
        return reason or f"its process ended with status {exit_status}"
