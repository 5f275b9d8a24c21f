"""Finding the patch in a call, whether that names apply_patch or runs it as a shell command."""

import posixpath
import re
import shlex
from dataclasses import replace

from lca_core.protocol.messages import ToolCall
from lca_core.protocol.text import PATCH_HEADER
from lca_core.tools.lsp.definitions import as_rename_call

NAME = "apply_patch"
ARGUMENT_NAMES = ("input", "patch", "patchText", "diff")
_PROGRAM = r"apply_?patch"
_CHANGE_FOLDER = r"""(?:cd[ \t]+(?P<folder>[\w./@+-]+|'[^'\n]+'|"[^"$`\n]+")[ \t]*&&\s*)?"""
_OPENER = r"""<<-?[ \t]*\\?(?P<quote>['"]?)(?P<delimiter>[\w.-]+)(?P=quote)"""
_HERE_DOCUMENTS = (
    rf"{_CHANGE_FOLDER}{_PROGRAM}[ \t]*{_OPENER}[ \t]*\r?\n",
    rf"{_CHANGE_FOLDER}cat[ \t]*{_OPENER}[ \t]*\|[ \t]*{_PROGRAM}[ \t]*\r?\n",
)
_AMONG_COMMANDS = rf"(?m)(?:^|[;&|(])[ \t]*{_PROGRAM}\b"
_NOT_ALONE = (
    "Nothing was run: apply_patch must be the whole command, as in apply_patch <<'END', the patch, and the line END. "
    "Send other commands in a call of their own."
)


def as_patch_call(call: ToolCall) -> ToolCall:
    """Hand a patch that comes in another tool's call to the tool that lands it: a command, or a symbol's rename."""
    if call.name != "execute_command":
        return as_rename_call(call)
    command = call.arguments.get("command")
    if isinstance(command, list):
        command = shlex.join(map(str, command))
    if not isinstance(command, str) or "*** Begin Patch" not in command:
        return call
    patch = _patch_in_command(command.strip())
    if patch is not None:
        others = {name: value for name, value in call.arguments.items() if name not in ("command", "timeout")}
        return ToolCall(call.id, NAME, {name: value for name, value in others.items() if value} | {"input": patch})
    # Text in a here-document is no command.
    commands = re.split(r"(?<=<<)(.*)\n", command, maxsplit=1)[:2]
    if re.search(_AMONG_COMMANDS, "".join(commands).partition("*** Begin Patch")[0]):
        return replace(call, name=NAME, arguments={}, problem=_NOT_ALONE)
    return call


def patch_in(call: ToolCall) -> str:
    """Return the patch of a call, or "" if it has none."""
    call = as_patch_call(call)
    values = (call.arguments.get(name) for name in ARGUMENT_NAMES if call.name == NAME)
    return next((value for value in values if isinstance(value, str)), "")


def _patch_in_command(command: str) -> str | None:
    for pattern in _HERE_DOCUMENTS:
        start = re.match(pattern, command)
        if start:
            body, *after = re.split(rf"(?m)^{re.escape(start['delimiter'])}\r?$", command[start.end() :], maxsplit=1)
            return None if "".join(after).strip() else _in_folder(start["folder"], body)
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    match words:
        case [program, patch] if re.fullmatch(_PROGRAM, program):
            return patch
        case ["bash" | "sh" | "zsh", "-c" | "-lc", script]:
            return _patch_in_command(script.strip())
    return None


def _in_folder(folder: str | None, patch: str) -> str:
    """Make the patch's paths relative to the root, where the command changed to a folder first."""
    if not folder:
        return patch
    folder = folder.strip("'\"")
    return re.sub(PATCH_HEADER, lambda header: f"*** {header['verb']}: {posixpath.join(folder, header['path'])}", patch)
