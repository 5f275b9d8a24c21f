"""One of the client's sessions."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Literal

from acp import Client, RequestError, schema
from pydantic import ValidationError

from lca_core import events
from lca_core.agent.modes import MODES
from lca_core.editor import Decision
from lca_core.errors import LcaError, UsageError
from lca_core.frontends.acp import prompts
from lca_core.frontends.acp.buffers import ClientEditor
from lca_core.frontends.acp.updates import Translator, Update
from lca_core.frontends.feed import Question, Upshot
from lca_core.index.indexes import Indexes
from lca_core.session import Session
from lca_core.storage.journal import Journal

_STOP_REASONS: dict[str, Literal["cancelled", "max_turn_requests"]] = {
    "stopped": "cancelled",
    "paused": "max_turn_requests",
}
_OF_NO_USE = ("new", "edit", "team-pause")
"""Commands that need Neovim, or a message in the middle of a turn."""
_AFTER_THE_RESPONSE = 0.05


class Chat:
    def __init__(
        self,
        client: Client,
        offers: schema.FileSystemCapabilities,
        root: Path,
        journal: Journal | None,
        indexes: Indexes,
    ) -> None:
        self._client = client
        self._editor = ClientEditor(client, offers, lambda: self.id)
        self.session = Session(root, self._editor, self._editor.emit, journal=journal, indexes=indexes)
        self.id = self.session.id
        """It stays the same for the client, even if the session goes on in a copy."""
        self._translator = Translator(self.session.workspace.root)
        self._state = events.State(self.id, "", "", "", "")
        self._listed: list[str] = []
        self._one_prompt = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        """Replay what there is. The rest waits until the client has been told of the session."""
        for event in self.session.history():
            for update in self._translator.updates(event, replaying=True):
                await self._send(update)
        self.session.announce()
        said = self._editor.waiting()
        self._state = next(event for event in reversed(said) if isinstance(event, events.State))
        self._in_background(asyncio.create_task(self._introduce([e for e in said if e is not self._state])))

    def modes(self) -> schema.SessionModeState:
        modes = [
            schema.SessionMode(id=mode.name, name=mode.name.title(), description=mode.notice.partition(": ")[2])
            for mode in MODES.values()
        ]
        return schema.SessionModeState(current_mode_id=self._state.mode, available_modes=modes)

    async def options(self) -> list[schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean]:
        modes = [
            schema.SessionConfigSelectOption(value=m.id, name=m.name, description=m.description)
            for m in self.modes().available_modes
        ]
        options = [_select("mode", self._state.mode, modes)]
        with suppress(LcaError):  # The first prompt says what is wrong with the settings.
            now, *others = await self.session.model_choices(listed=False)
            names = sorted({now, *others, *self._listed})
            options.append(_select("model", now, [schema.SessionConfigSelectOption(value=n, name=n) for n in names]))
        return [*options]

    async def set_option(self, name: str, value: str) -> None:
        if name == "mode":
            self.session.set_mode(value)
        elif name == "model":
            await self.session.set_model(value)
        else:
            raise UsageError(f'There is no option "{name}".', "The options are mode and model.")
        if not self._one_prompt.locked():
            for event in self._editor.waiting():
                # The client shows its own choice. That code now goes to a cloud is news.
                if isinstance(event, events.State) or "cloud" in getattr(event, "text", ""):
                    await self._show(event)

    async def prompt(self, blocks: Sequence[prompts.Block]) -> schema.PromptResponse:
        text, supplied = prompts.message(blocks, self.session.workspace.root)
        upshot, spent, reason = Upshot(), list[events.Usage](), ""
        async with self._one_prompt, aclosing(self._editor.turn(self.session, text, supplied)) as turn:
            async for item in turn:
                upshot.add(item)
                if isinstance(item, Question):
                    self._in_background(asking := asyncio.create_task(self._ask(item)))
                    item.decision.add_done_callback(lambda _, asking=asking: asking.cancel())  # type: ignore[misc]
                    continue
                spent += [item] if isinstance(item, events.Usage) else []
                reason = item.reason if isinstance(item, events.TurnEnded) else reason
                await self._show(item)
        if upshot.failure:
            raise upshot.failure
        return schema.PromptResponse(stop_reason=_STOP_REASONS.get(reason, "end_turn"), usage=_usage(spent))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self.session.close()

    async def _introduce(self, said: list[events.Event]) -> None:
        await asyncio.sleep(_AFTER_THE_RESPONSE)
        with suppress(LcaError, OSError):
            await self._list_commands()
            for event in said:
                await self._show(event)
            await self.session.warm_up()
            if set(listed := await self.session.model_choices(listed=True)) > set(
                await self.session.model_choices(listed=False)
            ):
                self._listed = listed
                await self._send(schema.ConfigOptionUpdate(config_options=await self.options()))
            if (servers := self.session.mcp()).states:
                await servers.settle()
                await self._list_commands()

    async def _list_commands(self) -> None:
        commands = [
            schema.AvailableCommand(
                name=skill.name,
                description=skill.description,
                input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=skill.usage))
                if skill.usage
                else None,
            )
            for skill in await asyncio.to_thread(self.session.commands)
            if not skill.problem and not (skill.source == "command" and skill.name in _OF_NO_USE)
        ]
        await self._send(schema.AvailableCommandsUpdate(available_commands=commands))

    async def _show(self, event: events.Event) -> None:
        for update in self._translator.updates(event):
            await self._send(update)
        if isinstance(event, events.State):
            before, self._state = self._state, event
            if event.title != before.title:
                await self._send(schema.SessionInfoUpdate(title=event.title))
            if event.mode != before.mode:
                await self._send(schema.CurrentModeUpdate(current_mode_id=event.mode))
            if (event.mode, event.model) != (before.mode, before.model):
                await self._send(schema.ConfigOptionUpdate(config_options=await self.options()))

    async def _ask(self, question: Question) -> None:
        always = question.approval.always
        options = [
            schema.PermissionOption(option_id="once", name="Approve", kind="allow_once"),
            *[schema.PermissionOption(option_id="always", name=f"Approve {always} for this chat", kind="allow_always")]
            * bool(always),
            schema.PermissionOption(option_id="deny", name="Deny", kind="reject_once"),
        ]
        try:
            call = self._translator.asking(question.approval)
            outcome = (
                await self._client.request_permission(session_id=self.id, tool_call=call, options=options)
            ).outcome
        except (RequestError, ValidationError, OSError) as error:
            question.answer(Decision(False, f"the editor could not ask: {error}", by="nobody to ask"))
            return
        chosen = outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else ""
        question.answer(Decision(chosen in ("once", "always"), always=chosen == "always"))

    async def _send(self, update: Update) -> None:
        await self._client.session_update(session_id=self.id, update=update)

    def _in_background(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _select(
    name: Literal["mode", "model"], now: str, options: list[schema.SessionConfigSelectOption]
) -> schema.SessionConfigOptionSelect:
    return schema.SessionConfigOptionSelect(
        id=name, name=name.title(), category=name, current_value=now, options=options
    )


def _usage(spent: list[events.Usage]) -> schema.Usage | None:
    read, written, cached = (sum(getattr(each, name) for each in spent) for name in ("input", "output", "cached"))
    usage = schema.Usage(
        total_tokens=read + written, input_tokens=read, output_tokens=written, cached_read_tokens=cached
    )
    return usage if spent else None
