"""From what the user typed to a message: a skill or an MCP prompt is filled in, and references are attached."""

import os
import re
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from lca_core.agent.conversation import Incoming
from lca_core.agent.modes import MODES, narrowed
from lca_core.agent.toolbox import Toolbox
from lca_core.commands import prompts, references
from lca_core.commands.desk import Desk, Order
from lca_core.commands.paths import leading_path, names_file
from lca_core.commands.skills import Skill
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Attachment, UserMessage

_VARIABLE = re.compile(r"\{\{ *(\w+) *\}\}|\$(ARGUMENTS)\b")
_LIKE_A_PATH = re.compile(r"/|\.(py|[jt]sx?|lua|go|rs|c|h|cpp|java|rb|md|txt)$")
_WORDS = ("userinput", "arguments")


def plain(desk: Desk, order: Order) -> Incoming:
    async def prepare() -> UserMessage:
        return UserMessage(order.typed, images=order.images, attachments=await attached(desk, order))

    return Incoming(order.typed, prepare)


def of_prompt(desk: Desk, order: Order) -> Incoming:
    async def prepare() -> UserMessage:
        text = await prompts.text_of(order.typed, desk.mcp)
        return UserMessage(text, order.typed, order.images, attachments=await attached(desk, order))

    return Incoming(order.typed, prepare)


def of_skill(desk: Desk, order: Order, skill: Skill) -> Incoming:
    """Raises UsageError for one that is broken."""
    if skill.problem:
        raise UsageError(f"The skill /{skill.name} cannot be used: {skill.problem}.")

    async def prepare() -> UserMessage:
        # Only the user's own words can hold references: a project's skill must not make LCA fetch anything.
        attachments = await attached(desk, order)
        if not attachments and (skill.name == "explain" or (skill.source == "built-in" and skill.name != "commit")):
            attachments = await _subject(desk, order)
        text = await _filled(skill.text, desk, order)
        desk.narrowings.append(partial(_narrowed, skill))
        return UserMessage(text, order.typed, order.images, attachments=attachments)

    return Incoming(order.typed, prepare)


async def attached(desk: Desk, order: Order) -> tuple[Attachment, ...]:
    if "@" not in order.words and not order.supplied:
        return ()
    return tuple(await references.resolve(order.words, await desk.scope(order.focus), order.supplied))


async def _subject(desk: Desk, order: Order) -> tuple[Attachment, ...]:
    """The file that the words name. Without words: the selection that the cursor is in, else the current file."""
    focus = order.focus
    if not order.words and (chosen := focus.selection) and chosen.first <= focus.line <= chosen.last:
        return await attached(desk, replace(order, words="@Code"))
    if not (path := _file_meant(desk.workspace.guard, order)):
        return ()
    return (await references.file(path, await desk.scope(focus)),)


def _file_meant(guard: PathGuard, order: Order) -> str:
    if not order.words:
        return order.focus.path
    path, rest = leading_path(guard, order.words, lines=True)
    # A lone word with a slash or a known ending was meant as a path, so it is an error if there is none.
    meant = not rest and _LIKE_A_PATH.search(path) and not os.path.isdir(guard.root / path)
    return path if meant or names_file(guard, path, lines=True) else ""


def _relative(root: Path, path: str) -> str:
    real = Path(os.path.realpath(path))
    return real.relative_to(root).as_posix() if path and real.is_relative_to(root) else ""


async def _filled(template: str, desk: Desk, order: Order) -> str:
    """In one pass, so that no value is read as a variable. An unknown one stays, as in a template of other code."""
    focus, root = order.focus, desk.workspace.root
    used = {(found[1] or found[2]).lower() for found in _VARIABLE.finditer(template)}
    values = dict.fromkeys(_WORDS, order.words) | {
        "currentfile": _relative(root, focus.path),
        "language": focus.language,
        "cursorline": str(focus.line or ""),
        "workspaceroot": str(root),
        "date": time.strftime("%Y-%m-%d"),
        "selection": "",
        "branch": await _branch(root) if "branch" in used else "",
    }
    if "selection" in used and focus.selection:
        values["selection"] = (await attached(desk, replace(order, words="@Code")))[0].text
    text = _VARIABLE.sub(lambda found: values.get((found[1] or found[2]).lower(), found[0]), template)
    return (text if used.intersection(_WORDS) else f"{text}\n\n{order.words}").strip() or order.typed


async def _branch(root: Path) -> str:
    from lca_core.commands.references.git import run_git

    with suppress(UsageError):
        return (await run_git(root, "symbolic-ref", "--short", "HEAD")).strip()
    return ""


def _narrowed(skill: Skill, toolbox: Toolbox) -> Toolbox:
    allowed = toolbox.allowed
    if skill.tools is not None:
        allowed = frozenset(skill.tools) if allowed is None else allowed.intersection(skill.tools)
    return replace(toolbox, allowed=allowed, mode=narrowed(toolbox.mode, MODES.get(skill.mode, toolbox.mode)))
