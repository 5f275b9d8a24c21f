"""The chat from start to end: messages go to the session, and its events to the screen."""

import asyncio
import shlex
import time
from argparse import Namespace
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from lca_core import __version__
from lca_core.config import setup_file
from lca_core.frontends.cli.chat.prompter import ChatPrompter
from lca_core.frontends.cli.chat.screen import Screen
from lca_core.frontends.cli.chat.transcript import Transcript
from lca_core.frontends.cli.place import working_directory
from lca_core.frontends.cli.run import announce, earlier_journal, settings_flags
from lca_core.frontends.cli.signals import on_ending
from lca_core.frontends.cli.terminal import FINISHED
from lca_core.frontends.crashes import log_crash
from lca_core.frontends.startup import user_variables
from lca_core.protocol import events
from lca_core.protocol.errors import LcaError, describe_error
from lca_core.protocol.text import fix_surrogates
from lca_core.session import render
from lca_core.session.bus import BusItem, PendingApproval
from lca_core.session.manager import SessionManager
from lca_core.session.session import Session
from lca_core.storage.journal import Journal
from lca_core.storage.sessions import recent_prompts

_TICK_SECONDS = 0.2


async def run_chat(options: Namespace) -> int:
    setup_file.ensure_exists()
    root = working_directory().resolve()
    await ChatApp(options, root).run(earlier_journal(options, root))
    return FINISHED


class ChatApp:
    def __init__(self, options: Namespace, root: Path) -> None:
        self._options = options
        self._root = root
        self._screen = screen = Screen(self, lambda: self._session, partial(recent_prompts, root))
        self._page, self._entry, self._status = screen.page, screen.entry, screen.status
        self._transcript = Transcript(screen.page)
        self._prompter = ChatPrompter(screen.entry, screen.page, self._transcript)
        self._manager = SessionManager(variables=user_variables())
        self._session: Session
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._unsent: list[str] = []
        self._shown = 0
        """How much of the session's history is on the page."""

    async def run(self, journal: Journal | None) -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(self._on_fault)
        on_ending(self.leave, interrupt=False)
        self._page.line(f"LCA {__version__} in {self._root}", "bold")
        self._page.say("/ for commands, @ for files, Alt-Enter for a new line, Ctrl-D to leave.", "dim")
        if self._options.yes:
            self._page.say("With --yes, edits and commands are approved without asking.", "yellow")
        await self._open(journal)
        try:
            with suppress(EOFError, OSError):  # The terminal has gone.
                await self._screen.app.run_async(set_exception_handler=False)
        finally:
            for task in self._tasks.values():
                task.cancel()
            await self._manager.close()
        self._return_unsent()
        if draft := self._entry.draft.text.strip():
            self._page.line(f"Not sent: {draft}", "yellow")
        self._say_how_to_go_on()
        with suppress(OSError):
            self._screen.flush()

    def submit(self) -> None:
        if "new" in self._tasks or not (text := self._entry.take()).strip():
            return
        if text.strip().lower() in ("/exit", "/quit"):
            self.leave()
            return
        if not self._session.busy:
            self._shown = len(self._session.history())
        self._status.waiting.append(text := fix_surrogates(text))
        try:
            self._session.send(text)
        except LcaError as error:
            self._show(events.Notice("error", error.message, error.hint))
            self._show(events.Unsent(text))
            self._return_unsent()
        else:
            self._begin("watch", self._watch)

    def interrupt(self) -> None:
        if self._session.busy:
            self._session.stop()
        elif not self._entry.take():
            self._page.say("Ctrl-D leaves.", "dim")

    def next_mode(self) -> None:
        self._session.next_mode()

    def leave(self) -> None:
        if self._screen.app.is_running and not self._screen.app.is_done:
            self._screen.app.exit()

    async def _open(self, journal: Journal | None) -> None:
        flags = settings_flags(self._options)
        self._session = self._manager.open(self._root, self._prompter, journal=journal, flags=flags)
        self._session.bus.add_listener(self._receive)
        self._status.meter = ""
        self._transcript.replay(self._session.history())
        await announce(self._session, self._options)
        self._tasks["warm up"] = asyncio.create_task(self._warm_up())

    async def _warm_up(self) -> None:
        try:
            await self._session.warm_up()
        except LcaError as error:
            self._show(events.Notice("warning", error.message, error.hint))

    async def _renew(self) -> None:
        self._tasks["warm up"].cancel()
        await self._manager.close_session(self._session)
        self._say_how_to_go_on()
        self._page.line("A new chat.", "bold")
        try:
            await self._open(None)
        except LcaError as error:
            self._show(events.Notice("error", error.message, error.hint))

    def _begin(self, name: str, work: Callable[[], Coroutine[None, None, None]]) -> None:
        """Unless it is under way."""

        async def once() -> None:
            try:
                await work()
            finally:
                del self._tasks[name]

        if name not in self._tasks:
            self._tasks[name] = asyncio.create_task(once())

    async def _watch(self) -> None:
        self._status.since = time.monotonic()
        while self._session.busy:
            self._status.activity = self._status.activity or render.WORKING
            self._screen.redraw()
            await asyncio.sleep(_TICK_SECONDS)
        self._status.activity = ""
        self._status.waiting.clear()
        self._screen.redraw()

    def _receive(self, item: BusItem) -> None:
        if isinstance(item, PendingApproval):
            item.answer_with(self._prompter.approve)
        else:
            self._show(item)

    def _show(self, event: events.Event) -> None:
        status = self._status
        match event:
            case events.State():
                status.mode, status.model = event.mode, event.model
            case events.Meter():
                status.meter = event.text
            case events.User(text) | events.Unsent(text):
                with suppress(ValueError):
                    status.waiting.remove(text)
                if isinstance(event, events.Unsent):
                    self._unsent.append(text)
                    asyncio.get_running_loop().call_soon(self._return_unsent)
            case events.NewChat():
                self._begin("new", self._renew)
            case events.Outdated():
                self._transcript.replay(self._session.history()[self._shown :])
            case events.TurnEnded():
                status.activity, status.since = "", time.monotonic()
            case _ if status.activity:
                status.activity = render.as_activity(event) or status.activity
        self._transcript.show(event)
        self._screen.redraw()

    def _return_unsent(self) -> None:
        """Together, so that they keep their order."""
        if self._unsent:
            self._entry.give_back("\n".join(self._unsent))
            self._screen.menu.close()
            self._unsent.clear()

    def _say_how_to_go_on(self) -> None:
        if self._session.turns():
            self._page.gap()
            self._page.line("To go on with this chat:", "dim")
            self._page.line(f"lca chat --session {shlex.quote(self._session.id)}")
            self._page.gap()

    def _on_fault(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if isinstance(error := context.get("exception"), LcaError):
            self._page.say(str(error), "red")
        elif isinstance(error, Exception):
            self._page.say(f"LCA ran into a fault of its own: {describe_error(error)}. {log_crash(error)}", "red")
