"""A command's output: all of it for the model, and a live view that a flood cannot swamp."""

import asyncio
import re

from lca_core.guards.secrets import StreamRedactor
from lca_core.protocol.events import ToolOutput
from lca_core.storage.outputs import Capture
from lca_core.tools.tool import ToolContext

_FOR_REMARKS = 600
_LIVE_SECONDS = 0.05
_LIVE_CHARACTERS = 16_000
_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][A-Z0-9])|\x00")


class Output:
    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._redactor = StreamRedactor(context.redactor)
        self._capture = Capture(context.output_limit - _FOR_REMARKS)
        self._live = ""
        self._timer: asyncio.TimerHandle | None = None

    def add(self, text: str) -> None:
        text = _ESCAPE.sub("", text).replace("\r\n", "\n")
        self._capture.add(self._redactor.feed(text))
        self._live = (self._live + text)[-_LIVE_CHARACTERS:]
        self._timer = self._timer or asyncio.get_running_loop().call_later(_LIVE_SECONDS, self._show)

    def finish(self) -> str:
        self._show()
        self._capture.add(self._redactor.finish())
        return self._capture.finish().rstrip("\n")

    def _show(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._live:
            self._context.emit(ToolOutput(self._context.call_id, self._context.redactor.redact(self._live)))
        self._live, self._timer = "", None
