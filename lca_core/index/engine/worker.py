"""The indexing process. It reads its terms and then requests from standard input, and ends when that closes."""

import json
import os
import select
import sqlite3
import sys
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

from lca_core.index.engine.database import is_damage
from lca_core.index.engine.engine import Engine
from lca_core.index.protocol import Status, Terms
from lca_core.protocol.errors import LcaError, describe_error

_SLICE_SECONDS = 0.1
_LOOK_SECONDS = 0.1
"""Between two looks at changes, so that a file which is written all the time costs little."""
_MOST_REBUILDS, _REBUILD_SECONDS = 3, 600

_Request = tuple[int, str, list[Any]] | None
"""Its number, the name of a method of the engine, and the arguments. None only wakes the worker."""


class _Worker:
    def __init__(self, engine: Engine, inbox: SimpleQueue[_Request]) -> None:
        self._engine = engine
        self._inbox = inbox
        self._request: _Request = None
        self._waiting: list[tuple[int, bool]] = []
        """The requests to `refresh`, each with whether it waits for the HNSW graph too."""
        self._told = Status()
        self._busy = True

    def serve(self) -> NoReturn:
        threading.Thread(target=self._wake_for_changes, daemon=True).start()
        rebuilds: list[float] = []
        while True:
            try:
                self._step()
            except (sqlite3.Error, UnicodeDecodeError) as error:
                rebuilds = [*(at for at in rebuilds if time.monotonic() - at < _REBUILD_SECONDS), time.monotonic()]
                if (isinstance(error, sqlite3.Error) and not is_damage(error)) or len(rebuilds) > _MOST_REBUILDS:
                    raise
                self._engine.mend()

    def _wake_for_changes(self) -> None:
        while self._engine.watching:
            self._engine.wait_for_changes()
            self._inbox.put(None)
            time.sleep(_LOOK_SECONDS)

    def _step(self) -> None:
        with suppress(Empty):
            self._request = self._request or self._inbox.get(block=not self._busy)
        if self._request:
            self._answer(*self._request)
        # Cleared only now, so that a request which meets a damaged file is answered from the new one.
        self._request, self._busy = None, True
        if self._inbox.empty():
            self._busy = self._engine.work(_SLICE_SECONDS)
        if (status := self._engine.status()) != self._told:
            self._told = status
            _send(0, status)
        for number, patient in self._waiting[:]:
            if self._engine.fresh and not (patient and self._busy):
                self._waiting.remove((number, patient))
                _send(number, None)

    def _answer(self, number: int, method: str, arguments: list[Any]) -> None:
        if method == "refresh":
            self._engine.notice_changes()
            self._waiting.append((number, arguments[0]))
        else:
            _send(number, getattr(self._engine, method)(*arguments))


def _send(number: int, value: object) -> None:
    """0 is the number of a status, and -1 that of the last words."""
    sys.stdout.write(json.dumps([number, value]) + "\n")
    sys.stdout.flush()


def _read(inbox: SimpleQueue[_Request]) -> NoReturn:
    try:
        for line in sys.stdin:
            inbox.put(json.loads(line))
    finally:
        os._exit(0)  # SQLite loses only the batch that was being written.


def _host_is_gone() -> bool:
    """Killed during the imports, it leaves its terms and requests ahead of the end of standard input."""
    if sys.platform == "win32":
        return False
    poll = select.poll()
    poll.register(sys.stdout, select.POLLERR | select.POLLHUP)
    return bool(poll.poll(0))


def main() -> NoReturn:
    if sys.platform != "win32":
        os.nice(10)
    os.umask(0o077)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    terms, inbox = Terms(*json.loads(sys.stdin.readline())), SimpleQueue[_Request]()
    if _host_is_gone():
        os._exit(0)
    threading.Thread(target=_read, args=(inbox,), daemon=True).start()
    try:
        _Worker(Engine(terms), inbox).serve()
    except Exception as error:
        if not isinstance(error, OSError | sqlite3.Error | LcaError | ImportError):
            from lca_core.storage.log import Log

            Log(str).crash(error)
        with suppress(OSError):
            _send(-1, describe_error(error).rstrip("."))
    os._exit(1)
