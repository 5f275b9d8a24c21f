"""@Terminal."""

import re

from lca_core.commands.references.asking import answered
from lca_core.commands.references.kind import Found, Kind
from lca_core.commands.references.scope import Scope
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import ToolEnded
from lca_core.tools.command import execute_command

_USUAL = 100
_MOST = 10_000
_CONTEXT = 200
"""More lines, by which to know a private key that begins above the last ones."""


async def _terminal(argument: str, scope: Scope) -> Found:
    if argument and not (re.fullmatch("[0-9]{1,5}", argument) and 0 < int(argument) <= _MOST):
        raise UsageError(f"It takes a number of lines, from 1 to {_MOST:,}.", "For example: @Terminal(50).")
    count = int(argument or _USUAL)
    title, text = "Terminal", await answered(scope.workspace.editor.terminal(count + _CONTEXT))
    if text is None:
        ran = (e for e in reversed(scope.shown) if isinstance(e, ToolEnded) and e.name == execute_command.name)
        if not (last := next((event for event in ran if event.detail), None)):
            raise UsageError("There is no terminal buffer, and the agent has run no command.", "Run something first.")
        title, text = f"Output of {last.title.removeprefix('Run ')}", last.detail.replace("\r", "")
    lines = _redacted(text, scope.redactor).rstrip().split("\n")[-count:]
    return Found(title, "\n".join(lines) or "(It is empty.)", keep="last")


def _redacted(text: str, redactor: Redactor) -> str:
    """Rows stay as they were on the screen, unless a secret runs from one into the next."""
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if "\r" in line:
            joined, rows = line.replace("\r", ""), line.replace("\r", "\n")
            redacted = redactor.redact(joined)
            by_row = redactor.redact(rows).replace("\n", "")
            lines[index] = rows if redacted in (joined, by_row) or "PRIVATE KEY" in line else redacted
    return redactor.redact("\n".join(lines))


TERMINAL = Kind("Terminal", "[lines]", "The last terminal's output", _terminal)
