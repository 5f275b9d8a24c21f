"""The core's questions, asked in the chat."""

import asyncio

from lca_core.frontends.cli.approver import describe_choices, parse_answer
from lca_core.frontends.cli.chat.entry import Entry
from lca_core.frontends.cli.chat.page import Page
from lca_core.frontends.cli.chat.transcript import Transcript
from lca_core.protocol.editor import Approval, Decision, Editor


class ChatPrompter(Editor):
    def __init__(self, entry: Entry, page: Page, transcript: Transcript) -> None:
        self._entry = entry
        self._page = page
        self._transcript = transcript
        self._prompt_lock = asyncio.Lock()

    async def approve(self, approval: Approval) -> Decision:
        async with self._prompt_lock:
            self._transcript.ask(approval)
            return parse_answer(approval, await self._ask("Approve? ", describe_choices(approval)))

    async def ask_for_text(self) -> str | None:
        async with self._prompt_lock:
            return await self._ask("Your answer: ", "Enter alone pauses the team", may_be_empty=True) or None

    async def _ask(self, prompt: str, hint: str, may_be_empty: bool = False) -> str:
        # Other agents must not push what is asked about off the screen.
        with self._transcript.held():
            answer = await self._entry.ask(prompt, hint, may_be_empty)
            self._page.line(prompt + answer, "yellow")
        return answer
