"""Approvals at a terminal."""

import asyncio
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from lca_core.editor import Approval, Decision, Editor
from lca_core.frontends.cli.terminal import Style, Terminal
from lca_core.workspace.diffs import unified

_DIFF_STYLES: dict[str, Style] = {"+": "green", "-": "red", "@": "cyan"}


class TerminalEditor(Editor):
    def __init__(self, terminal: Terminal, quiet: Callable[[], AbstractContextManager[None]] = nullcontext) -> None:
        """`quiet` keeps other agents from writing over a question."""
        self._quiet = quiet
        self._terminal = terminal
        self.interactive = bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())

    async def approve(self, approval: Approval) -> Decision:
        if not self.interactive:
            if approval.danger:
                self._terminal.line(f"  Only a person can approve this. {approval.danger}", "red")
            return Decision(False, "there is no terminal to ask on", by="nobody to ask")
        if diff := approval.diff:
            self._terminal.line(f"{diff.path}{' (new file)' if diff.before is None else ''}", "bold")
            for line in unified(diff.before or "", diff.after).split("\n"):
                self._terminal.line(line, _DIFF_STYLES.get(line[:1], ""))
        for text in filter(None, (approval.detail, *approval.notes)):
            self._terminal.line(text, "bold")
        if approval.danger:
            self._terminal.line(f" {approval.danger} ", "banner")
        always = f"[a]lways for {approval.always}, " if approval.always else ""
        answer = await self._prompt(f"Approve? [y]es, {always}[n]o, or type why not: ")
        if answer.lower() in ("y", "yes"):
            return Decision(True)
        if answer.lower() in ("a", "always") and approval.always:
            return Decision(True, always=True)
        return Decision(False, "" if answer.lower() in ("n", "no") else answer)

    async def answer(self) -> str | None:
        return (await self._prompt("Your answer, or none to pause: ") or None) if self.interactive else None

    async def _prompt(self, text: str) -> str:
        _discard_typed_ahead()
        self._terminal.write(text, "yellow")
        with self._quiet():
            answer = (await _read_line()).strip()
            self._terminal.line_was_ended()
        return answer


def _discard_typed_ahead() -> None:
    """A stray "y" must not approve what had not been shown yet."""
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


async def _read_line() -> str:
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:
        try:
            line = sys.stdin.buffer.readline()
        except OSError:
            line = b""
        loop.call_soon_threadsafe(lines.put_nowait, line)

    threading.Thread(target=read, daemon=True).start()
    return (await lines.get()).decode(errors="replace")
