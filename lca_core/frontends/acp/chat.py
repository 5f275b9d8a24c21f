"""One of the client's sessions."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Literal

from acp import schema

from lca_core.agent.ledger import CUT_OFF
from lca_core.agent.modes import mode_named
from lca_core.frontends.acp import menus, permissions, prompts
from lca_core.frontends.acp.buffers import ClientEditor
from lca_core.frontends.acp.peer import Peer, Root
from lca_core.frontends.acp.updates import Translator, Update
from lca_core.frontends.feed import Question, Upshot
from lca_core.index.indexes import Indexes
from lca_core.protocol import events
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.session.session import Session
from lca_core.storage.journal import Journal

_STOP_REASONS: dict[str, Literal["cancelled", "max_turn_requests", "max_tokens"]] = {
    "stopped": "cancelled",
    "paused": "max_turn_requests",
    CUT_OFF: "max_tokens",
}
_CLOSING = (events.State, events.Meter, events.Unsent)
"""What may come between an error and the end of its turn."""
_AFTER_THE_RESPONSE = 0.05
"""Seconds. A client drops the updates of a session that it has not heard of yet."""


class Chat:
    def __init__(self, peer: Peer, root: Root, journal: Journal | None, indexes: Indexes, name: str = "") -> None:
        self._client = peer.client
        self._editor = ClientEditor(peer, root, lambda: self.id)
        self.session = Session(root.real, self._editor, self._editor.emit, journal=journal, indexes=indexes)
        self.id: str = name or self.session.id
        """It stays the same for the client, even if the session goes on in a copy."""
        self._translator = Translator(root)
        self._state = events.State(self.id, "", "", "", "")
        self._models: list[str] = []
        self._commands: list[schema.AvailableCommand] = []
        self._floor = asyncio.Lock()
        """Held by whoever reads the session's events."""
        self._cancels = 0
        self._error: events.Notice | None = None
        """Held back until it is clear whether it ends the turn. If it does, the response tells of it."""
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        """Replay what there is. The rest waits until the client has been told of the session."""
        for event in self.session.history():
            await self._send(*self._translator.updates(event, replaying=True))
        with suppress(LcaError):
            self.session.configuration.reload()
        self.session.announce()
        for event in self._editor.waiting():
            if isinstance(event, events.State):
                self._state = event
            else:
                self._editor.emit(event)
        self._start(self._introduce())

    def modes(self) -> schema.SessionModeState:
        return menus.modes(self._state.mode)

    async def options(self) -> list[menus.Option]:
        models: list[str] = []
        with suppress(LcaError):  # The first prompt says what is wrong with the settings.
            models = [*await self.session.model_choices(listed=False), *self._models]
        return menus.config(self._state.mode, models)

    async def set_option(self, name: str, value: str) -> None:
        if name == "mode":
            self.session.set_mode(mode := mode_named(value).name)
            # The response must have it, though a running turn may not have come to that event yet.
            self._state = replace(self._state, mode=mode)
            await self._send(schema.CurrentModeUpdate(current_mode_id=mode))
            await self._send(schema.ConfigOptionUpdate(config_options=await self.options()))
        elif name == "model":
            await self.session.set_model(value)
        else:
            raise UsageError(f'There is no option "{name}".', "The options are mode and model.")
        await self._catch_up(but=_only_repeats_a_choice)

    async def prompt(self, blocks: Sequence[prompts.Block]) -> schema.PromptResponse:
        """One that comes during another waits for it, and is cancelled with it."""
        cancels, upshot, spent, reason = self._cancels, Upshot(), list[events.Usage](), ""
        async with self._floor:
            if cancels != self._cancels:
                return schema.PromptResponse(stop_reason="cancelled")
            self.session.configuration.reload()
            text, supplied = prompts.message(blocks, self.session.workspace.guard)
            async with aclosing(self._editor.turn(self.session, text, supplied)) as turn:
                async for item in turn:
                    upshot.add(item)
                    spent += [item] if isinstance(item, events.Usage) else []
                    if isinstance(item, events.TurnEnded):
                        reason = CUT_OFF if item.title == CUT_OFF else item.reason
                    await self._release_error(item, upshot)
                    if isinstance(item, Question):
                        self._put(item)
                    elif isinstance(item, events.Notice) and item.level == "error":
                        self._error = item
                    else:
                        await self._show(item)
            await self._list_commands()
        if cancels != self._cancels:
            reason = "stopped"
        elif upshot.failure:
            raise upshot.failure
        return schema.PromptResponse(stop_reason=_STOP_REASONS.get(reason, "end_turn"), usage=_usage(spent))

    def cancel(self) -> None:
        self._cancels += 1
        self.session.stop()

    async def close(self) -> None:
        self.cancel()
        for task in self._tasks:
            task.cancel()
        await self.session.close()

    async def _introduce(self) -> None:
        await asyncio.sleep(_AFTER_THE_RESPONSE)
        with suppress(LcaError, OSError):
            await self._list_commands()
            await self._catch_up()
            await self.session.warm_up()
            before, self._models = await self.options(), await self.session.model_choices(listed=True)
            if (now := await self.options()) != before:
                await self._send(schema.ConfigOptionUpdate(config_options=now))
            await self.session.mcp().settle()
            await self._list_commands()
            await self._catch_up()

    async def _catch_up(self, but: Callable[[events.Event], bool] = lambda _: False) -> None:
        """Show what has happened between turns. A turn that is running does so itself."""
        if not self._floor.locked():
            async with self._floor:
                for event in self._editor.waiting():
                    if not but(event):
                        await self._show(event)

    async def _release_error(self, coming: events.Event | Question, upshot: Upshot) -> None:
        if self._error and not isinstance(coming, _CLOSING):
            error, self._error = self._error, None
            if not upshot.failure:
                await self._show(error)

    async def _list_commands(self) -> None:
        commands = menus.commands(await asyncio.to_thread(self.session.commands))
        if commands != self._commands:
            self._commands = commands
            await self._send(schema.AvailableCommandsUpdate(available_commands=commands))

    async def _show(self, event: events.Event) -> None:
        await self._send(*self._translator.updates(event))
        if isinstance(event, events.State):
            before, self._state = self._state, event
            if event.title != before.title:
                await self._send(schema.SessionInfoUpdate(title=event.title))
            if event.mode != before.mode:
                await self._send(schema.CurrentModeUpdate(current_mode_id=event.mode))
            if (event.mode, event.model) != (before.mode, before.model):
                await self._send(schema.ConfigOptionUpdate(config_options=await self.options()))

    def _put(self, question: Question) -> None:
        """The turn's events go on meanwhile."""
        asking = self._start(self._ask(question, self._translator.asking(question.approval)))
        question.decision.add_done_callback(lambda _: asking.cancel())

    async def _ask(self, question: Question, call: schema.ToolCallUpdate) -> None:
        decision = await permissions.request(self._client, self.id, question.approval, call)
        if not decision:
            self.cancel()
            return
        if decision.approved:
            with suppress(OSError):
                await self._send(schema.ToolCallProgress(tool_call_id=call.tool_call_id, status="in_progress"))
        question.answer(decision)

    async def _send(self, *updates: Update) -> None:
        for update in updates:
            await self._client.session_update(session_id=self.id, update=update)

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task


def _only_repeats_a_choice(event: events.Event) -> bool:
    """The client's menu shows the mode and the model. That code now goes to a cloud is a warning."""
    return isinstance(event, events.Notice) and event.level == "info"


def _usage(spent: list[events.Usage]) -> schema.Usage | None:
    read, written, cached = (sum(getattr(each, name) for each in spent) for name in ("input", "output", "cached"))
    usage = schema.Usage(
        total_tokens=read + written, input_tokens=read, output_tokens=written, cached_read_tokens=cached
    )
    return usage if spent else None
