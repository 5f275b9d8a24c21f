"""@Diagnostics, @Buffers, @Terminal and @Messages, which ask the editor."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, get_args

from lca_core.commands.references import files, privacy, sources
from lca_core.commands.references.kind import ReferenceContent, ReferenceKind
from lca_core.commands.references.scope import ReferenceScope
from lca_core.environment.files.paths import PathGuard
from lca_core.guards.secrets import Redactor
from lca_core.protocol.editor import Diagnostic, Severity
from lca_core.protocol.errors import LcaError, ToolError, UsageError
from lca_core.protocol.events import Event, ToolEnded
from lca_core.protocol.text import counted, fix_surrogates
from lca_core.tools.command import TITLE_PREFIX, execute_command

T = TypeVar("T")

_EDITOR_TIMEOUT_SECONDS = 10
_MAX_DIAGNOSTICS = 500
_MAX_CODE_LINE_LENGTH = 200
_DEFAULT_LINES = 100
_MAX_LINES = 10_000
_EXTRA_TERMINAL_LINES = 200
"""Read but not attached, so that the redactor recognises a private key that begins above the attached lines."""
_MAX_MESSAGE_LENGTH = 2000
_QUICKFIX_MESSAGE = re.compile(r"\(\d+ ?[^\s\d]{1,8} ?\d+\)[^:]*: ")
"""How Neovim begins to show an entry that it jumps to, such as "(1 of 3): ", in any language."""


async def wait_for_editor(request: Awaitable[T]) -> T:
    """Wait for the editor's answer for a limited time, so that a message cannot hang. Raises LcaError."""
    try:
        return await asyncio.wait_for(request, _EDITOR_TIMEOUT_SECONDS)
    except TimeoutError:
        message = f"The editor did not answer in {_EDITOR_TIMEOUT_SECONDS} s."
        raise UsageError(message, "Send the message again.") from None


def only_in_neovim(subject: str) -> UsageError:
    return UsageError(f"{subject} can be read only in Neovim.", "Paste the text, or name files with @Files(path).")


async def _load_diagnostics(argument: str, scope: ReferenceScope) -> ReferenceContent:
    guard = scope.workspace.guard
    top = guard.resolve(argument or ".")
    if not top.exists():
        raise UsageError(f"{argument} does not exist.", "Paths are relative to the project's root.")
    reported = await wait_for_editor(scope.workspace.editor.diagnostics())
    if reported is None:
        raise UsageError(
            "Diagnostics come from an editor's language servers, and none is running.",
            "Open the file in an editor that has one, or have the agent run the linter.",
        )
    names = _relative_names({diagnostic.path for diagnostic in reported}, top, guard)
    diagnostics = [diagnostic for diagnostic in reported if diagnostic.path in names]
    diagnostics.sort(key=lambda diagnostic: _sort_key(diagnostic, scope.focus.path))
    lines = await _format_diagnostics(diagnostics[:_MAX_DIAGNOSTICS], names, scope)
    counts = Counter(diagnostic.severity for diagnostic in diagnostics)
    summary = ", ".join(counted(count, severity) for severity, count in counts.items())
    if len(diagnostics) > _MAX_DIAGNOSTICS:
        lines.append(f"[Cut to the first {_MAX_DIAGNOSTICS} of {len(diagnostics):,}.]")
        summary += f", cut to {_MAX_DIAGNOSTICS}"
    title = f"Diagnostics of {argument}" if argument else "Diagnostics"
    return ReferenceContent(title, "\n".join(lines) or "The editor reports none.", summary or "none")


def _relative_names(paths: set[str], top: Path, guard: PathGuard) -> dict[str, str]:
    """Map each path that is under `top`, and may be read, to its name relative to the project's root."""
    names = {}
    for path in paths:
        with suppress(ToolError):
            resolved = guard.resolve(path)
            if resolved.is_relative_to(top):
                names[path] = guard.relative(resolved)
    return names


def _sort_key(diagnostic: Diagnostic, current_path: str) -> tuple[bool, int, str, int]:
    """Put the current file first, and then the most severe."""
    severity_rank = get_args(Severity).index(diagnostic.severity)
    return diagnostic.path != current_path, severity_rank, diagnostic.path, diagnostic.line


async def _format_diagnostics(diagnostics: list[Diagnostic], names: dict[str, str], scope: ReferenceScope) -> list[str]:
    """Return a line for each diagnostic, followed by its line of code if that can be read."""
    code: dict[str, list[str]] = {diagnostic.path: [] for diagnostic in diagnostics}
    for path in code:
        with suppress(LcaError):
            source = await sources.read(path, scope)
            code[path] = source.lines
    lines = []
    for diagnostic in diagnostics:
        origin = f" [{diagnostic.source}]" if diagnostic.source else ""
        lines.append(f"{names[diagnostic.path]}:{diagnostic.line}: {diagnostic.severity}: {diagnostic.message}{origin}")
        # The slice is empty if the file has no such line.
        for code_line in code[diagnostic.path][diagnostic.line - 1 : diagnostic.line]:
            lines.append(f"    {code_line.strip()[:_MAX_CODE_LINE_LENGTH]}")
    return lines


async def _load_buffers(_: str, scope: ReferenceScope) -> ReferenceContent:
    paths = await wait_for_editor(scope.workspace.editor.listed_paths())
    if paths is None:
        raise only_in_neovim("The buffer list")
    names, withheld_count = await asyncio.to_thread(_shareable_names, paths, scope.workspace.guard)
    blocks, unreadable_count = await files.read_file_blocks(names, scope)
    lines = list(names) or ["No file of the project is open."]
    if withheld_count:
        withheld = counted(withheld_count, "buffer")
        lines.insert(0, f"[Left out: {withheld} of files that are hidden, secret or outside the project.]")
    return ReferenceContent(
        title="Open buffers",
        text="\n".join(lines),
        summary=f"no files, {withheld_count:,} left out" if withheld_count else "no files",
        language="markdown",
        file_blocks=tuple(blocks),
        file_count=len(names) - unreadable_count,
        withheld_count=withheld_count,
    )


def _shareable_names(paths: list[Path], guard: PathGuard) -> tuple[list[str], int]:
    """Return the names of the files that may be shown, in order, and how many may not."""
    names = [privacy.shareable_name(guard, str(path)) for path in paths if not os.path.isdir(path)]
    return [name for name in dict.fromkeys(names) if name], names.count(None)


async def _load_messages(argument: str, scope: ReferenceScope) -> ReferenceContent:
    count = _parse_line_count(argument, "@Messages")
    text = await wait_for_editor(scope.workspace.editor.messages())
    if text is None:
        raise only_in_neovim("The message history")
    guard = scope.workspace.guard
    redacted = await asyncio.to_thread(scope.redactor.redact, fix_surrogates(text))
    last_lines = redacted.strip("\n").split("\n")[-count:]
    lines = await asyncio.to_thread(lambda: [_screen_message(line, guard) for line in last_lines])
    # Reading a quoted file applies its routing rule, and teaches the redactor its secrets.
    quoted = await asyncio.to_thread(lambda: {path for line in lines for path in privacy.quoted_files(guard, line)})
    for path in quoted:
        with suppress(LcaError):
            await sources.read(str(path), scope)
    shown = [scope.redactor.redact(line)[:_MAX_MESSAGE_LENGTH] for line in lines]
    return ReferenceContent("Messages", "\n".join(shown) or "(There are none.)", keep="last")


def _screen_message(line: str, guard: PathGuard) -> str:
    """Take out of a message what may be the text of a hidden or a secret file."""
    jump = _QUICKFIX_MESSAGE.match(line)
    if jump:
        return f"{jump[0]}[The quickfix entry's text is left out.]"
    if privacy.names_confidential_file(guard, line):
        return "[Left out: a message about a hidden or secret file.]"
    return line


async def _load_terminal(argument: str, scope: ReferenceScope) -> ReferenceContent:
    count = _parse_line_count(argument, "@Terminal")
    title = "Terminal"
    text = await wait_for_editor(scope.workspace.editor.terminal(count + _EXTRA_TERMINAL_LINES))
    if text is None:
        command = _last_command(scope.events)
        title = f"Output of {command.title.removeprefix(TITLE_PREFIX)}"
        text = command.detail.replace("\r", "")
    lines = _redact_terminal(text, scope.redactor).rstrip().split("\n")[-count:]
    return ReferenceContent(title, "\n".join(lines) or "(It is empty.)", keep="last")


def _parse_line_count(argument: str, reference: str) -> int:
    if not argument:
        return _DEFAULT_LINES
    if re.fullmatch("[0-9]{1,5}", argument) and 0 < int(argument) <= _MAX_LINES:
        return int(argument)
    raise UsageError(f"It takes a number of lines, from 1 to {_MAX_LINES:,}.", f"For example: {reference}(50).")


def _last_command(events: Sequence[Event]) -> ToolEnded:
    """Return the agent's last command that has output. Raises UsageError."""
    for event in reversed(events):
        if isinstance(event, ToolEnded) and event.name == execute_command.name and event.detail:
            return event
    raise UsageError("There is no terminal buffer, and the agent has run no command.", "Run something first.")


def _redact_terminal(text: str, redactor: Redactor) -> str:
    """Redact a terminal's text, in which a carriage return marks where a long line wraps into the next row.

    Rows stay as they were on the screen, unless a secret runs from one into the next.
    """
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if "\r" not in line:
            continue
        joined = line.replace("\r", "")
        rows = line.replace("\r", "\n")
        redacted_joined = redactor.redact(joined)
        redacted_by_row = redactor.redact(rows).replace("\n", "")
        can_keep_rows = redacted_joined in (joined, redacted_by_row) or "PRIVATE KEY" in line
        lines[index] = rows if can_keep_rows else redacted_joined
    return redactor.redact("\n".join(lines))


DIAGNOSTICS = ReferenceKind(
    name="Diagnostics",
    argument="[path]",
    description="The editor's errors and warnings",
    load=_load_diagnostics,
    completes="files",
)
TERMINAL = ReferenceKind(
    name="Terminal", argument="[lines]", description="The last terminal's output", load=_load_terminal
)
BUFFERS = ReferenceKind(name="Buffers", argument="", description="The open files, as many as fit", load=_load_buffers)
MESSAGES = ReferenceKind(name="Messages", argument="[lines]", description="The end of :messages", load=_load_messages)
