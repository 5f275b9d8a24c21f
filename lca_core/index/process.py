"""The host's end of the indexing process. Parsing holds Python's lock, so in a thread it would stall the chat."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from lca_core.config.home import lca_home
from lca_core.index.protocol import Status, Terms
from lca_core.protocol.errors import StorageError, describe_error

_RUN = "import sys; sys.path.insert(0, sys.argv[1]); from lca_core.index.engine.worker import main; main()"
_LONGEST_LINE = 64 * 1024 * 1024


class IndexFailedError(StorageError):
    """The indexing process has ended."""


class Process:
    def __init__(self, terms: Terms, on_status: Callable[[], None]) -> None:
        """It starts at once."""
        self.terms = terms
        self.status = Status()
        self.failure: IndexFailedError | None = None
        self._on_status = on_status
        self._numbers = count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._child: asyncio.subprocess.Process | None = None
        self._unsent = [json.dumps(terms)]
        self._stopped = False
        self._serving = asyncio.create_task(self._serve())

    async def call(self, method: str, *arguments: Any) -> Any:
        """A method of the engine. Raises IndexFailedError."""
        if self.failure:
            raise self.failure.with_traceback(None)
        answer = self._waiting[number := next(self._numbers)] = asyncio.get_running_loop().create_future()
        self.tell(method, *arguments, number=number)
        try:
            return await answer
        finally:
            del self._waiting[number]

    def tell(self, method: str, *arguments: Any, number: int = 0) -> None:
        """The same, without waiting."""
        self._unsent.append(json.dumps([number or next(self._numbers), method, arguments]))
        self._flush()

    def stop(self) -> asyncio.Task[None]:
        self._stopped = True
        self._flush()
        return self._serving

    def _flush(self) -> None:
        if self._child and self._child.stdin and self._child.returncode is None:
            if self._stopped:
                with suppress(ProcessLookupError):
                    self._child.kill()
            else:
                self._child.stdin.write("".join(line + "\n" for line in self._unsent).encode())
            self._unsent.clear()

    async def _serve(self) -> None:
        try:
            why = await self._listen()
        except OSError as error:
            why = describe_error(error)
        hint = f"Check the disk and the permissions of {lca_home() / 'index'}, or see the log."
        self.failure = IndexFailedError(f"The index is not available: {why}.", "" if self._stopped else hint)
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_exception(self.failure)
        if not self._stopped:
            self._on_status()

    async def _listen(self) -> str:
        """Gives why it has ended."""
        top = Path(__file__).parents[2]
        self._child = child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-c", _RUN, str(top)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=top,
            limit=_LONGEST_LINE,
            # Out of reach of Ctrl-C, and of Ctrl-Z, which could leave it holding a lock.
            process_group=None if sys.platform == "win32" else 0,
        )
        assert child.stdout
        self._flush()
        why = ""
        while (line := await child.stdout.readline()).endswith(b"\n"):
            number, value = json.loads(line)
            if number < 0:
                why = value
            elif not number:
                self.status = Status(*value)
                self._on_status()
            elif (answer := self._waiting.get(number)) and not answer.done():
                answer.set_result(value)
        status = await child.wait()
        return "it was closed" if self._stopped else why or f"its process ended with status {status}"
