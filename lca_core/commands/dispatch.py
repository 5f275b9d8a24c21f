"""What a line that the user sent stands for. A new slash command is one definition, and one line in COMMANDS."""

import re
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from lca_core.agent.conversation import QueuedMessage
from lca_core.agent.turn_summary import TurnSummary
from lca_core.commands import (
    approvals,
    chat,
    context_usage,
    diff,
    files,
    git,
    init,
    jobs,
    messages,
    prompts,
    references,
    shell,
    skills,
    switching,
    tasks,
    workflows,
)
from lca_core.commands.command import CommandContext, Invocation, SlashCommand
from lca_core.commands.skills import Skill
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import Notice, Text

# Not a path such as /usr/bin, nor a comment such as /* or //.
_COMMAND_LINE = re.compile(r"\s*/(\w[^\s/]*)(?:\s+(.*))?", re.DOTALL)
_OWN_PREFIX = "lca:"
"""Before a command's name, it reaches the command even if a skill has that name."""


class CommandCall(NamedTuple):
    command: SlashCommand
    invocation: Invocation


async def _help(context: CommandContext, invocation: Invocation, _: TurnSummary) -> None:
    listed = list_commands(context)
    lines = ["**Commands**", "", f"- `!{shell.COMMAND.usage}`: {shell.COMMAND.description}"]
    for command in listed[: len(COMMANDS)]:
        usage = f"/{command.name} {command.usage}".strip()
        lines.append(f"- `{usage}`: {command.description}")
    lines += ["", "**Skills**", ""]
    lines += [f"- `/{skill.name}`: {skill.problem or skill.description}" for skill in listed[len(COMMANDS) :]]
    lines += ["", "**References**", ""]
    lines += [f"- `{usage}`: {description}" for usage, description in references.list_usages()]
    context.conversation.acknowledge(invocation.typed)
    context.conversation.emit(Text("\n".join(lines) + "\n"))


COMMANDS = {
    command.name: command
    for command in (
        *files.COMMANDS,
        *git.COMMANDS,
        *init.COMMANDS,
        *workflows.COMMANDS,
        *switching.COMMANDS,
        *chat.COMMANDS,
        *diff.COMMANDS,
        *context_usage.COMMANDS,
        *approvals.COMMANDS,
        *jobs.COMMANDS,
        *tasks.COMMANDS,
        SlashCommand("help", "", "List all this", _help, needs_model=False),
    )
}


def list_commands(context: CommandContext) -> list[Skill]:
    """List all that can follow a slash: the commands, then the skills and the prompts of MCP servers."""
    others = _skills_and_prompts(context)
    taken = {skill.name.casefold() for skill in others}
    commands = [_as_skill(command, is_name_taken=name in taken) for name, command in COMMANDS.items()]
    return [*commands, *others]


def find_command(context: CommandContext, name: str) -> SlashCommand | None:
    """Look a command up by what follows the slash. Return None if the name is a skill's, or unknown."""
    name = name.casefold()
    command = COMMANDS.get(name.removeprefix(_OWN_PREFIX))
    if command and command.yields_to_skill:
        skill_names = {skill.name.casefold() for skill in _skills_and_prompts(context)}
        return None if name in skill_names else command
    return command


def parse(context: CommandContext, sent: Invocation) -> CommandCall | QueuedMessage:
    """Tell a command from a message, a skill or an MCP prompt. Raises UsageError for a name that is unknown."""
    shell_command = shell.command_in(sent.typed)
    if shell_command:
        return CommandCall(shell.COMMAND, replace(sent, arguments=shell_command))
    if shell.is_escaped(sent.typed):
        return shell.EscapedMessage(context, sent)
    line = _COMMAND_LINE.fullmatch(sent.typed)
    if not line:
        return messages.PlainMessage(context, sent)
    name = line[1].casefold()
    invocation = replace(sent, arguments=(line[2] or "").strip())
    command = find_command(context, name)
    if command:
        if invocation.supplied and not command.takes_supplied_text:
            title = invocation.supplied[0].title
            raise UsageError(f"/{name} cannot use {title}, so nothing was done.", "Send it alone.")
        return CommandCall(command, invocation)
    if name in COMMANDS:
        context.conversation.emit(
            Notice("info", f"/{name} is a skill here.", f"LCA's command is /{_OWN_PREFIX}{name}.")
        )
    if prompts.is_prompt(name, context.runtime.mcp):
        return messages.McpPromptMessage(context, invocation)
    known = {skill.name.casefold(): skill for skill in list_commands(context)}
    if name in known:
        return messages.SkillMessage(context, invocation, known[name])
    if any(skill.name.casefold() == name for skill in skills.load_skills(context.workspace.guard)):
        raise UsageError(f"Only the model can load the skill {line[1]}, since it says user-invocable: false.")
    similar = get_close_matches(name[:80], known, 1)
    hint = f"Did you mean /{known[similar[0]].name}?" if similar else "/help lists them."
    raise UsageError(
        f"There is no command or skill /{line[1]}, so nothing was sent.",
        f"{hint} To send it as text, put it in `backticks`.",
    )


def _skills_and_prompts(context: CommandContext) -> list[Skill]:
    usable = (skill for skill in skills.load_skills(context.workspace.guard) if skill.is_user_invocable)
    saved = [skill for skill in usable if _keeps_its_name(skill)]
    return [*saved, *prompts.list_as_skills(context.runtime.mcp)]


def _keeps_its_name(skill: Skill) -> bool:
    command = COMMANDS.get(skill.name.casefold())
    return not command or (command.yields_to_skill and not skill.problem)


def _as_skill(command: SlashCommand, is_name_taken: bool) -> Skill:
    name = _OWN_PREFIX + command.name if is_name_taken else command.name
    text = f"/{name} {command.usage}\n\n{command.description}."
    return Skill(name, command.description, text, source="command", usage=command.usage, needs=command.needs)
