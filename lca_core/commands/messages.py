"""From what the user typed to a message: a skill or an MCP prompt is filled in, and references are attached."""

import os
import re
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lca_core.agent.conversation import QueuedMessage
from lca_core.agent.modes import MODES
from lca_core.agent.toolset import Restriction
from lca_core.commands import prompts, references
from lca_core.commands.command import CommandContext, Invocation
from lca_core.commands.paths import is_existing_file, split_leading_path
from lca_core.commands.skills import Skill, listing, loading
from lca_core.commands.skills.skill import VARIABLE, spell_out_numbered
from lca_core.config.unicode_form import form_on_disk
from lca_core.environment.environment import Environment
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Attachment, UserMessage

_LIKE_A_PATH = re.compile(r"/|\.(py|[jt]sx?|lua|go|rs|c|h|cpp|java|rb|md|txt)$")
_ARGUMENT_VARIABLES = ("userinput", "arguments")


class PlainMessage(QueuedMessage):
    def __init__(self, context: CommandContext, invocation: Invocation) -> None:
        super().__init__(invocation.typed)
        self._context = context
        self._invocation = invocation
        self._has_passed_hooks = False

    async def message(self) -> UserMessage:
        if not self._has_passed_hooks:
            await self._context.runtime.user_hooks.submit_prompt(self.typed)
            self._has_passed_hooks = True
        return await super().message()

    async def add_notes(self) -> None:
        await self._context.add_location_note(self._invocation.focus, await self.message())

    async def _build(self) -> UserMessage:
        attachments = await resolve_attachments(self._context, self._invocation)
        return UserMessage(self.typed, images=self._invocation.images, attachments=attachments)


class McpPromptMessage(PlainMessage):
    async def _build(self) -> UserMessage:
        text = await prompts.fetch_text(self.typed, self._context.runtime.mcp)
        return replace(await super()._build(), text=text, typed=self.typed)


class SkillMessage(PlainMessage):
    is_skill = True

    def __init__(self, context: CommandContext, invocation: Invocation, skill: Skill) -> None:
        """Raise UsageError if the skill is broken."""
        if skill.problem:
            raise UsageError(f"The skill /{skill.name} cannot be used: {skill.problem}.")
        super().__init__(context, invocation)
        self._skill = skill

    async def _build(self) -> UserMessage:
        skill = self._skill
        # Only the user's own words can hold references: a project's skill must not make LCA fetch anything.
        attachments = await resolve_attachments(self._context, self._invocation)
        needs_subject = skill.name == "explain" or (skill.source == "built-in" and skill.name != "commit")
        if needs_subject and not attachments:
            attachments = await _attach_subject(self._context, self._invocation)
        runtime = self._context.runtime
        text = await _fill_template(skill, self._context, self._invocation)
        remarks = [listing.describe_files(skill, runtime.environment.root), listing.describe_inline_commands(skill)]
        if any(remarks):
            text = f"[This is the skill {skill.name}. {' '.join(filter(None, remarks))}]\n\n{text}"
        runtime.permissions.turn_restrictions.append(Restriction(mode=MODES.get(skill.mode)))
        await loading.load_for_user(runtime, skill)
        return UserMessage(text, self.typed, self._invocation.images, attachments=attachments)


async def resolve_attachments(context: CommandContext, invocation: Invocation) -> tuple[Attachment, ...]:
    """Fetch the references in the arguments, and fit them beside what the front end has supplied."""
    if "@" not in invocation.arguments and not invocation.supplied:
        return ()
    scope = await context.scope(invocation.focus)
    return tuple(await references.resolve(invocation.arguments, scope, invocation.supplied))


async def _attach_subject(context: CommandContext, invocation: Invocation) -> tuple[Attachment, ...]:
    """Attach the file that is named. Without arguments: the selection that the cursor is in, else the current file."""
    focus = invocation.focus
    is_in_selection = focus.selection and focus.selection.first <= focus.line <= focus.selection.last
    if is_in_selection and not invocation.arguments:
        return await _attach_selection(context, invocation)
    path = _subject_path(context.workspace.guard, invocation)
    if not path:
        return ()
    return (await references.attach_file(path, await context.scope(focus)),)


async def _attach_selection(context: CommandContext, invocation: Invocation) -> tuple[Attachment, ...]:
    return await resolve_attachments(context, replace(invocation, arguments="@Code"))


def _subject_path(guard: PathGuard, invocation: Invocation) -> str:
    if not invocation.arguments:
        return invocation.focus.path
    path, rest = split_leading_path(guard, invocation.arguments, lines=True)
    # A lone word with a slash or a known ending was meant as a path, so it is an error if there is none.
    is_meant_as_path = not rest and _LIKE_A_PATH.search(path) and not os.path.isdir(form_on_disk(guard.root / path))
    return path if is_meant_as_path or is_existing_file(guard, path, lines=True) else ""


async def _fill_template(skill: Skill, context: CommandContext, invocation: Invocation) -> str:
    """Fill it in one pass, so that no value is read as a variable. An unknown one stays: it may belong to code."""
    focus = invocation.focus
    root = context.workspace.root
    words = _split_words(invocation.arguments)
    template = spell_out_numbered(skill.text, len(words))
    variables = list(VARIABLE.finditer(template))
    used = {_variable_name(found) for found in variables if not found[3]}
    used_words = {int(found[3]) for found in variables if found[3]}
    values = dict.fromkeys(_ARGUMENT_VARIABLES, invocation.arguments) | {
        "currentfile": _relative_path(root, focus.path),
        "language": focus.language,
        "cursorline": str(focus.line or ""),
        "workspaceroot": str(root),
        "date": time.strftime("%Y-%m-%d"),
        "selection": "",
    }
    if skill.folder:
        values["claude_skill_dir"] = listing.shown_folder(skill, root)
    if "branch" in used:
        values["branch"] = await _current_branch(context.runtime.environment)
    if "selection" in used and focus.selection:
        values["selection"] = (await _attach_selection(context, invocation))[0].text

    def fill(found: re.Match[str]) -> str:
        if found[3]:
            index = int(found[3])
            return words[index] if index < len(words) else ""
        return values.get(_variable_name(found), found[0])

    text = VARIABLE.sub(fill, template)
    if used.isdisjoint(_ARGUMENT_VARIABLES) and not used_words.issuperset(range(len(words))):
        text += f"\n\n{invocation.arguments}"
    return text.strip() or invocation.typed


def _variable_name(found: re.Match[str]) -> str:
    return (found[1] or found[2] or found[4]).lower()


def _split_words(arguments: str) -> list[str]:
    """Split the arguments at spaces. Double quotes hold several words together."""
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', arguments)]


def _relative_path(root: Path, path: str) -> str:
    real = Path(os.path.realpath(path))
    return real.relative_to(root).as_posix() if path and real.is_relative_to(root) else ""


async def _current_branch(environment: Environment) -> str:
    from lca_core.commands.references.git import run_git

    with suppress(UsageError):
        printed = await run_git(environment.root, "symbolic-ref", "--short", "HEAD", variables=environment.variables)
        return printed.strip()
    return ""
