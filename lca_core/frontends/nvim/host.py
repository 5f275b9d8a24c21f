"""The host process: Lua's requests are dispatched here, on pynvim's own event loop."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NoReturn

import pynvim
from pynvim.plugin import Host

from lca_core.frontends.nvim import queries, stats
from lca_core.frontends.nvim.channel import Channel
from lca_core.frontends.nvim.chats import Chats
from lca_core.frontends.nvim.ghost import Ghost
from lca_core.frontends.nvim.local import Local
from lca_core.frontends.nvim.search import Search
from lca_core.frontends.nvim.serve import Serve
from lca_core.frontends.startup import lighten
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import LcaError, NotConfiguredError, ProviderError, UsageError
from lca_core.protocol.messages import Json
from lca_core.storage.log import Log

_CLEAN_UP_SECONDS = 1.0
_MOST_STOPS = 4


class Dispatcher:
    def __init__(self, nvim: Any) -> None:
        self._loop: asyncio.AbstractEventLoop = nvim.loop
        self._loop.set_exception_handler(lambda _, context: Log(Redactor().redact).write("event loop", repr(context)))
        self._channel = Channel(
            self._loop, lambda batch: nvim.exec_lua("require('lca.rpc.host').receive(...)", batch, async_=True)
        )
        self._search = Search(self._channel)
        self._chats = chats = Chats(self._channel, self._search.indexes)
        self._http = Serve(self._channel, self._search.indexes)
        self._tasks: set[asyncio.Task[None]] = set()
        methods: tuple[Callable[..., Awaitable[Any]], ...] = (
            *(chats.open, chats.warm_up, chats.replay, chats.send, chats.stop),
            *(chats.model, chats.reasons, chats.widen, chats.attach, chats.complete, chats.test_servers),
            *(queries.list_models, queries.list_providers),
            *(chats.mode, chats.save, chats.memory, chats.close, chats.mcp, chats.commands),
            *(chats.undo, chats.redo, chats.checkpoint, chats.turns, chats.rewind, chats.changes, chats.revert),
            *(queries.show_config, queries.project_requests, queries.trust_project, queries.store_key, queries.audit),
            *(queries.list_sessions, queries.preview_session, queries.rename_session, queries.delete_session),
            *(queries.settings_file, queries.log_file),
            *(queries.list_presets, queries.probe_server, queries.choose_server),
            *(stats.show_stats, stats.count_suggestion),
            *Local().methods,
            *Ghost().methods,
            *self._search.methods,
            *self._http.methods,
            *chats.recall.methods,
            *chats.workflows.methods,
        )
        self._methods = {method.__name__: method for method in methods}
        _running.append(self)

    def handle(self, message: Json) -> None:
        """Requests start in the order in which they were sent."""
        if "method" not in message:
            self._channel.answered(message)
            return
        task = self._loop.create_task(self._serve(message))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        await asyncio.gather(self._chats.close_all(), self._http.stop_serving(), self._search.indexes.close())

    async def _serve(self, request: Json) -> None:
        reply: Json = {"kind": "reply", "id": request["id"]}
        try:
            params: Json = request["params"] or {}
            # An empty path would stand for the host's own folder, which is the plugin's.
            if params.get("chat", params).get("root") == "":
                raise UsageError("Neovim's working directory no longer exists.", "Go to a project with :cd.")
            reply["result"] = await self._methods[request["method"]](**params)
        except LcaError as error:
            reply["error"] = {
                "message": error.message,
                "hint": error.hint,
                "unconfigured": isinstance(error, NotConfiguredError),
                "status": error.status if isinstance(error, ProviderError) else None,
            }
        except Exception as error:
            Log(Redactor().redact).crash(error)
            reply["error"] = {"message": f"LCA ran into a fault of its own: {error!r}", "hint": "See :Lca log."}
        self._channel.post(reply)


_running: list[Dispatcher] = []


def serve(plugin: str) -> NoReturn:
    """Host the remote plugin in the file `plugin`, and no other, until Neovim goes away."""
    lighten()
    nvim = pynvim.attach("stdio")
    # pynvim reports a closed channel, and SIGTERM, by raising.
    with suppress(Exception):
        Host(nvim).start([plugin])
    # Neovim closes both pipes and sends SIGTERM. Whichever comes later must end neither the process nor the loop.
    signal.signal(signal.SIGTERM, lambda *_: None)
    for dispatcher in _running:
        closing = nvim.loop.create_task(asyncio.wait_for(dispatcher.close(), _CLEAN_UP_SECONDS))
        for _ in range(_MOST_STOPS):
            with suppress(Exception):
                nvim.loop.run_until_complete(closing)
    # A normal exit would keep Neovim waiting for a thread that is still importing or searching.
    os._exit(0)
