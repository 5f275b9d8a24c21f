"""What the chat sees of an agent that works for it: its questions, its changes and its costs, under its name."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

from lca_core.agent.loop import Agent
from lca_core.protocol.editor import Approval, Decision, Editor
from lca_core.protocol.events import Event, Notice, ToolEnded, ToolOutput, ToolStarted, Usage, Waiting
from lca_core.protocol.messages import new_call_id

Floor = Callable[[], AbstractAsyncContextManager[object]]
"""Held for as long as a person is asked something, so that questions come one at a time."""


class Relay(Editor):
    """Only approvals go through it. The helper's workspace has the real editor."""

    def __init__(
        self,
        parent: Agent,
        name: str,
        on_doing: Callable[[str], None],
        floor: Floor = nullcontext,
        on_change: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`on_change` follows each call that may have changed files, with its diff if it has one."""
        self._on_change = on_change
        self._parent = parent
        self._chat = parent.conversation
        self._name = name
        self._on_doing = on_doing
        self._floor = floor
        self._calls: dict[str, ToolStarted] = {}
        self._cards: dict[str, ToolStarted] = {}
        """By the helper's id for the call, which another helper's model may have used too."""

    async def approve(self, approval: Approval) -> Decision:
        async with self._floor():
            card = self._card(approval.id)
            named = replace(approval, id=card.id, title=self._named(approval.title))
            notes = (f"Asked by the agent {self._name}.", *approval.notes)
            return await self._parent.executor.approvals.editor.approve(replace(named, notes=notes))

    def emit(self, event: Event) -> None:
        match event:
            case ToolStarted():
                self._calls[event.id] = event
                self._on_doing(event.title)
            case ToolOutput(call):
                self._chat.emit(replace(event, id=self._card(call).id))
            case ToolEnded():
                self._ended(event)
            case Waiting(text):
                self._on_doing(text)
            case Usage():
                self._chat.tell(event)
            case Notice(level) if level != "info":
                self._chat.tell(replace(event, text=self._named(event.text)))

    def _ended(self, event: ToolEnded) -> None:
        changes = any(t.name == event.name and t.effect != "read" for t in self._parent.executor.toolbox().tools)
        if changes or event.id in self._cards:
            card = self._card(event.id)
            end_card(self._parent, card, replace(event, id=card.id, title=card.title))
        if changes:
            is_edit = event.status == "ok" and (event.language == "diff" or event.name == "delete_file")
            self._on_change(f"{event.title}\n{event.detail}" * is_edit)
        self._calls.pop(event.id, None)
        self._cards.pop(event.id, None)
        self._on_doing("")

    def _card(self, call: str) -> ToolStarted:
        if call not in self._cards:
            own = self._calls[call]
            self._cards[call] = start_card(self._parent, own.name, self._named(own.title), own.path)
        return self._cards[call]

    def _named(self, text: str) -> str:
        return f"{self._name}: {text}"


def start_card(agent: Agent, name: str, title: str, path: str = "") -> ToolStarted:
    """For work that is no call of the chat's own model."""
    agent.conversation.emit(card := ToolStarted(new_call_id(), name, title, path))
    return card


def end_card(agent: Agent, card: ToolStarted, ended: ToolEnded) -> None:
    agent.conversation.emit(ended)
    agent.conversation.keep(card)
    agent.conversation.keep(ended)
