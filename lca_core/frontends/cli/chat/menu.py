"""What `/` and `@` can be completed to."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from prompt_toolkit.buffer import Buffer

from lca_core.agent.modes import MODES
from lca_core.commands.skills import Skill
from lca_core.protocol.errors import LcaError
from lca_core.session.session import Session

_COMMAND = re.compile(r"/([^\s/]*)(?: +(\S*))?")
_LISTING_POLL_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class Item:
    label: str
    text: str
    about: str = ""


class Menu:
    def __init__(self, buffer: Buffer, session: Callable[[], Session], on_change: Callable[[], None]) -> None:
        self._buffer = buffer
        self._session = session
        self._on_change = on_change
        self._search: asyncio.Task[None] | None = None
        self._skills: list[Skill] = []
        self._typed = ""
        self._line: str | None = None
        """What stood before the cursor when the items were found."""
        self._items: list[Item] = []
        self._accept_when_found = False
        self._usage = ""
        self.chosen = 0
        self.moved = False
        """The user has gone to an item, so Enter is meant for it."""

    @property
    def items(self) -> list[Item]:
        return self._items if self._is_current() or self._is_searching() else []

    @property
    def usage(self) -> str:
        """Of the command that is being typed."""
        return self._usage if self._is_current() or self._is_searching() else ""

    def refresh(self) -> None:
        if self._search:
            self._search.cancel()
        self._line, self.chosen, self.moved, self._accept_when_found = None, 0, False, False
        self._search = asyncio.create_task(self._find())

    def close(self) -> None:
        if self._search:
            self._search.cancel()
        self._search, self._line, self.moved = None, None, False

    def move(self, step: int) -> None:
        self.chosen, self.moved = (self.chosen + step) % len(self._items), True

    def accept(self) -> None:
        if not self._is_current():
            self.refresh()
        if self._is_current() and self._items:
            text = self._items[self.chosen].text
            self._buffer.delete_before_cursor(len(self._typed))
            self._buffer.insert_text(text)
        else:
            self._accept_when_found = True

    def _is_current(self) -> bool:
        return self._line == self._buffer.document.text_before_cursor

    def _is_searching(self) -> bool:
        return bool(self._search and not self._search.done())

    async def _find(self) -> None:
        line, partial = self._buffer.document.text_before_cursor, True
        while partial:
            typed, items, partial = "", list[Item](), False
            with suppress(LcaError):  # Sending says what is wrong with the settings.
                typed, items, partial = await self._candidates(line)
            if not self.moved:
                self._line, self._typed, self._items = line, typed, items
            self._on_change()
            if self._accept_when_found and items and self._is_current():
                return self.accept()
            await asyncio.sleep(_LISTING_POLL_SECONDS * partial)
        return None

    async def _candidates(self, line: str) -> tuple[str, list[Item], bool]:
        """The end of `line` that they replace, the items, and whether more may come."""
        session = self._session()
        if line == "/" or (line.startswith("/") and not self._skills):
            listed = await asyncio.to_thread(session.list_commands)
            self._skills = [skill for skill in listed if skill.needs != "a selection"]
        known = (skill for skill in self._skills if line.startswith(f"/{skill.name} "))
        self._usage = next((_usage(skill) for skill in known), "")
        name, word = found.groups() if (found := _COMMAND.fullmatch(line)) else ("", "")
        if word is None:
            skills = [skill for skill in self._skills if name.casefold() in skill.name.casefold()]
            skills.sort(key=lambda skill: (skill.name != name, not skill.name.casefold().startswith(name.casefold())))
            return line, [Item(_usage(s), f"/{s.name} ", s.problem or s.description) for s in skills], False
        if name == "mode":
            modes = (mode for mode in MODES.values() if mode.name.startswith(word) and mode.name != word)
            return word, [Item(mode.name, mode.name, mode.description) for mode in modes], False
        if name == "model":
            models = await session.model_choices(ask_servers=False)
            return word, [Item(model, model) for model in models if word in model and word != model], False
        if "@" not in (last := line.rpartition("\n")[2]):
            return "", [], False
        session.reload_settings()
        done = await session.completer.complete(last)
        return done.typed, [Item(each.label, each.text, each.detail) for each in done.candidates], done.partial


def _usage(skill: Skill) -> str:
    return f"/{skill.name} {skill.usage}".strip()
