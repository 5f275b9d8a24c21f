"""What a line that the user sent stands for. A new slash command is one definition, and one line in COMMANDS."""

import re
from dataclasses import replace
from difflib import get_close_matches

from lca_core.agent.conversation import Incoming
from lca_core.agent.ledger import Ledger
from lca_core.commands import chat, files, git, messages, prompts, references, skills, workflows
from lca_core.commands.desk import Command, Desk, Order
from lca_core.commands.skills import Skill
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import Text

# Not a path such as /usr/bin, nor a comment such as /* or //.
_COMMAND = re.compile(r"\s*/(\w[^\s/]*)(?:\s+(.*))?", re.DOTALL)


async def _help(desk: Desk, order: Order, _: Ledger) -> None:
    lines = ["**Commands**", "", *(f"- `{f'/{c.name} {c.usage}'.strip()}`: {c.about}" for c in COMMANDS.values())]
    lines += ["", "**Skills**", ""]
    lines += [f"- `/{s.name}`: {s.problem or s.description}" for s in listing(desk)[len(COMMANDS) :]]
    lines += ["", "**References**", "", *(f"- `{usage}`: {about}" for usage, about in references.usages())]
    desk.conversation.echo(order.typed)
    desk.conversation.emit(Text("\n".join(lines) + "\n"))


COMMANDS = {
    command.name: command
    for command in (
        *(files.read, files.write, files.suggest_write, files.edit),
        *(git.commit_message, git.review),
        *workflows.COMMANDS,
        *(chat.compact, chat.new, chat.mode, chat.model, chat.undo),
        Command("help", "", "List all this", _help, needs_model=False),
    )
}


def listing(desk: Desk) -> list[Skill]:
    """All that can follow a slash: the commands, then the skills and the prompts of MCP servers."""
    own = [
        Skill(c.name, c.about, f"/{c.name} {c.usage}\n\n{c.about}.", source="command", usage=c.usage, needs=c.needs)
        for c in COMMANDS.values()
    ]
    saved = (skill for skill in skills.available(desk.workspace.guard) if skill.name.casefold() not in COMMANDS)
    return [*own, *saved, *prompts.available(desk.mcp)]


def understand(desk: Desk, sent: Order) -> tuple[Command, Order] | Incoming:
    """Raises UsageError for a name that is unknown."""
    if not (line := _COMMAND.fullmatch(sent.typed)):
        return messages.plain(desk, sent)
    name, order = line[1].casefold(), replace(sent, words=(line[2] or "").strip())
    if name in COMMANDS:
        if order.supplied and not COMMANDS[name].attaches:
            raise UsageError(f"/{name} cannot use {order.supplied[0].title}, so nothing was done.", "Send it alone.")
        return COMMANDS[name], order
    if prompts.is_prompt(name, desk.mcp):
        return messages.of_prompt(desk, order)
    known = {skill.name.casefold(): skill for skill in listing(desk)}
    if name in known:
        return messages.of_skill(desk, order, known[name])
    near = [known[key].name for key in get_close_matches(name[:80], known, 1)]
    hint = f"Did you mean /{near[0]}?" if near else "/help lists them."
    raise UsageError(
        f"There is no command or skill /{line[1]}, so nothing was sent.",
        f"{hint} To send it as text, put it in `backticks`.",
    )
