"""One chat's way to the collector that its settings name. If they name none, its spans go nowhere."""

import asyncio
from collections.abc import Callable, Coroutine
from urllib.parse import urlsplit

from lca_core.config.schema import Settings
from lca_core.protocol.events import Emit, EndReason, Notice
from lca_core.storage.log import Log
from lca_core.telemetry import recording
from lca_core.telemetry.names import Redact
from lca_core.telemetry.outbox import Outbox, outbox_for
from lca_core.telemetry.spans import Span


class Telemetry:
    def __init__(self, settings: Callable[[], Settings], emit: Emit, redact: Redact) -> None:
        self._settings = settings
        self._emit = emit
        self._log = Log(redact)

    def turn(self, work: Coroutine[None, None, EndReason], chat: str) -> asyncio.Task[EndReason]:
        """Start it as a task."""
        if outbox := self._outbox():
            outbox.wake()  # The SDK loads while the model thinks.
        return recording.turn(work, chat, self._export)

    async def close(self) -> None:
        """Nothing is sent once the process is leaving."""
        if outbox := self._outbox():
            await outbox.flush()
            self._mention(outbox)

    def _export(self, span: Span) -> None:
        if outbox := self._outbox():
            outbox.put(span)
            if not span.parent:
                self._mention(outbox)

    def _outbox(self) -> Outbox | None:
        return outbox_for(address) if (address := self._settings().telemetry.endpoint) else None

    def _mention(self, outbox: Outbox) -> None:
        if outbox.problem and not outbox.mentioned:
            outbox.mentioned = True
            host = urlsplit(self._settings().telemetry.endpoint).netloc.rpartition("@")[2]
            self._log.write(text := f"Traces for the collector at {host} were lost: {outbox.problem}.")
            self._emit(Notice("warning", text, 'Check "telemetry.endpoint". LCA keeps trying, and says this once.'))
