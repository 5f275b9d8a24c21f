"""The host process: Lua's requests are dispatched here, on pynvim's own event loop."""

import asyncio
import os
import signal
from contextlib import suppress
from typing import Any, NoReturn

import pynvim
from pynvim.plugin import Host

from lca_core.frontends.nvim.channel import Channel
from lca_core.frontends.nvim.methods import MethodTable
from lca_core.frontends.startup import prepare_process
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import LcaError, NotConfiguredError, ProviderError, SettingsError, UsageError
from lca_core.protocol.messages import Json
from lca_core.storage.log import LogFile

_CLEAN_UP_SECONDS = 1.0
_MAX_LOOP_RESTARTS = 4


class Dispatcher:
    def __init__(self, nvim: Any) -> None:
        self._loop: asyncio.AbstractEventLoop = nvim.loop
        self._loop.set_exception_handler(
            lambda _, context: LogFile(Redactor().redact).write("event loop", repr(context))
        )
        self._channel = Channel(
            self._loop, lambda batch: nvim.exec_lua("require('lca.rpc.host').receive(...)", batch, async_=True)
        )
        self._methods = MethodTable(self._channel)
        self._tasks: set[asyncio.Task[None]] = set()
        _dispatchers.append(self)

    def handle(self, message: Json) -> None:
        """Take an answer, or start a request. Requests start in the order in which they were sent."""
        if "method" not in message:
            self._channel.receive_answer(message)
            return
        task = self._loop.create_task(self._serve(message))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        await self._methods.close()

    async def _serve(self, request: Json) -> None:
        reply: Json = {"kind": "reply", "id": request["id"]}
        try:
            params: Json = request["params"] or {}
            # An empty path would stand for the host's own folder, which is the plugin's.
            if params.get("chat", params).get("root") == "":
                raise UsageError("Neovim's working directory no longer exists.", "Go to a project with :cd.")
            reply["result"] = await self._methods.handlers[request["method"]](**params)
        except LcaError as error:
            reply["error"] = _describe_failure(error)
        except Exception as error:
            LogFile(Redactor().redact).write_exception(error)
            reply["error"] = {"message": f"LCA ran into a fault of its own: {error!r}", "hint": "See :Lca log."}
        self._channel.post(reply)


_dispatchers: list[Dispatcher] = []


def _describe_failure(error: LcaError) -> Json:
    """Return the fields of Lua's `lca.Failure`."""
    failure: Json = {"message": error.message, "hint": error.hint}
    failure["unconfigured"] = isinstance(error, NotConfiguredError)
    if isinstance(error, SettingsError) and error.line:
        failure["line"] = error.line
    if isinstance(error, ProviderError):
        failure["server"] = True
        failure["status"] = error.status
        failure["message_lines"] = error.message_lines
    return failure


def serve(plugin: str) -> NoReturn:
    """Host the remote plugin in the file `plugin`, and no other, until Neovim goes away."""
    prepare_process()
    nvim = pynvim.attach("stdio")
    # pynvim reports a closed channel, and SIGTERM, by raising.
    with suppress(Exception):
        Host(nvim).start([plugin])
    # Neovim closes both pipes and sends SIGTERM. Whichever comes later must end neither the process nor the loop.
    signal.signal(signal.SIGTERM, lambda *_: None)
    for dispatcher in _dispatchers:
        closing = nvim.loop.create_task(asyncio.wait_for(dispatcher.close(), _CLEAN_UP_SECONDS))
        for _ in range(_MAX_LOOP_RESTARTS):
            with suppress(Exception):
                nvim.loop.run_until_complete(closing)
    # A normal exit would keep Neovim waiting for a thread that is still importing or searching.
    os._exit(0)
