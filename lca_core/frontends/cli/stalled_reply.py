"""Passing on the start of a reply whose server has gone silent, so that a pipe's reader is not left with nothing."""

import asyncio

from lca_core.frontends.cli.terminal import Terminal
from lca_core.protocol import events
from lca_core.session import render

SILENT_SECONDS = 10.0


class StalledReply:
    def __init__(self, out: Terminal) -> None:
        self._out = out
        self._arriving: list[str] = []
        self._passed_on = ""
        self._timer: asyncio.TimerHandle | None = None

    def follow(self, event: events.Event) -> None:
        if isinstance(event, events.Waiting) and not event.detail:
            return
        if self._timer:
            self._timer.cancel()
        if isinstance(event, events.Text):
            self._arriving.append(event.text)
            self._timer = asyncio.get_running_loop().call_later(SILENT_SECONDS, self._pass_on)
        else:
            self._arriving.clear()

    def rest_of(self, reply: str) -> str:
        """Return what the pipe still needs of the reply that counts."""
        if reply.lstrip().startswith(self._passed_on.rstrip()):
            return reply.lstrip()[len(self._passed_on) :] if self._passed_on else reply
        return f"[{render.RETRACTED}]\n{reply}"

    def _pass_on(self) -> None:
        complete, separator, _ = "".join(self._arriving).lstrip().rpartition("\n\n")
        paragraphs = complete + separator
        if paragraphs.startswith(self._passed_on):
            self._out.write_answer(paragraphs.removeprefix(self._passed_on))
            self._passed_on = paragraphs
