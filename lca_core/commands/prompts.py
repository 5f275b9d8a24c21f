"""The prompts of MCP servers, sent by `/server:prompt arguments`."""

import re

from lca_core.commands.skills import MAX_DESCRIPTION_LENGTH, Skill
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.tools.mcp.hub import McpHub

_COMMAND = re.compile(r"\s*/([^\s/]+)\s*(.*)", re.DOTALL)
_VALUE = r'(?:"(?P<quoted>[^"]*)"(?!\S)|(?P<bare>\S+))\s*'


def list_as_skills(mcp: McpHub) -> list[Skill]:
    """Return the prompts as skills, so that they can be listed beside the skills."""
    return [_as_skill(server, prompt) for server, prompt in mcp.prompts()]


def _as_skill(server: str, prompt: Json) -> Skill:
    description = prompt.get("description", "")
    lines = [_usage(server, prompt), "", description, ""]
    for parameter in prompt.get("arguments", ()):
        lines.append(f"- {parameter['name']}: {parameter.get('description', '')}")
    return Skill(
        name=fix_surrogates(_command_name(server, prompt["name"])),
        description=fix_surrogates(" ".join(description.split())[:MAX_DESCRIPTION_LENGTH]),
        text=fix_surrogates("\n".join(lines).strip()),
        source="mcp",
    )


def is_prompt(name: str, mcp: McpHub) -> bool:
    """Check whether `name` starts with a server's name. The server may still be connecting, with no prompts known."""
    return any(name.casefold().startswith(_command_name(server, "").casefold()) for server in mcp.states)


async def fetch_text(typed: str, mcp: McpHub) -> str:
    """Fetch the text of the prompt that the command line `typed` names. Raises UsageError."""
    await mcp.wait_until_idle()
    command = _COMMAND.fullmatch(typed)
    assert command
    name, argument_text = command.groups()
    server, prompt = _find_prompt(name, mcp)
    parameters = prompt.get("arguments", [])
    arguments, rest = _parse_arguments(argument_text, [parameter["name"] for parameter in parameters])
    required = [parameter["name"] for parameter in parameters if parameter.get("required")]
    missing = [parameter for parameter in required if parameter not in arguments]
    if missing:
        raise UsageError(f"/{name} needs {', '.join(missing)}, so nothing was sent.", _usage(server, prompt))
    text = await mcp.get_prompt(server, prompt["name"], arguments)
    if not text.strip():
        raise UsageError(f"The prompt /{name} is empty, so nothing was sent.")
    return f"{text}\n\n{rest}".strip()


def _find_prompt(name: str, mcp: McpHub) -> tuple[str, Json]:
    """Return the server's name and the prompt. The exact letter case wins over any other. Raises UsageError."""
    prompts = {_command_name(server, prompt["name"]): (server, prompt) for server, prompt in mcp.prompts()}
    if name in prompts:
        return prompts[name]
    for known_name in prompts:
        if known_name.casefold() == name.casefold():
            return prompts[known_name]
    hint = "See :Lca mcp, or `lca mcp`, for each server's state and prompts."
    raise UsageError(f"There is no prompt /{name}, so nothing was sent.", hint)


def _parse_arguments(text: str, names: list[str]) -> tuple[dict[str, str], str]:
    """Return the arguments by name, and the text that is left over.

    `name=value` may stand anywhere. The other arguments go in order, and the last takes all the remaining text.
    """
    arguments = {}
    for name in names:
        match = re.search(rf"(?<!\S){re.escape(name)}={_VALUE}", text)
        if match:
            arguments[name] = match["bare"] or match["quoted"]
            text = text[: match.start()] + text[match.end() :]
    positional = [name for name in names if name not in arguments]
    for name in positional:
        text = text.strip()
        match = re.match(_VALUE, text)
        if not match:
            break
        if name == positional[-1] and match.end() < len(text):
            arguments[name] = text
            return arguments, ""
        arguments[name] = match["bare"] or match["quoted"]
        text = text[match.end() :]
    return arguments, text.strip()


def _command_name(server: str, prompt_name: str) -> str:
    return re.sub(r"[\s/]+", "-", f"{server}:{prompt_name}")


def _usage(server: str, prompt: Json) -> str:
    words = [f"/{_command_name(server, prompt['name'])}"]
    for parameter in prompt.get("arguments", ()):
        words.append(parameter["name"] if parameter.get("required") else f"[{parameter['name']}]")
    return " ".join(words)
