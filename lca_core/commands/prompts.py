"""The prompts of MCP servers, sent by `/server:prompt arguments`."""

import re

from lca_core.commands.skills import Skill
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.tools.mcp.hub import McpHub

_COMMAND = re.compile(r"\s*/([^\s/]+)\s*(.*)", re.DOTALL)
_VALUE = r'(?:"([^"]*)"(?!\S)|(\S+))\s*'


def available(mcp: McpHub) -> list[Skill]:
    """As they are listed beside the skills."""
    found = []
    for server, prompt in mcp.prompts():
        about = [_usage(server, prompt), "", prompt.get("description", ""), ""]
        about += [f"- {each['name']}: {each.get('description', '')}" for each in prompt.get("arguments", ())]
        description = " ".join(prompt.get("description", "").split())[:200]
        name, text = _name(server, prompt["name"]), "\n".join(about).strip()
        found.append(Skill(fix_surrogates(name), fix_surrogates(description), fix_surrogates(text), source="mcp"))
    return found


def is_prompt(name: str, mcp: McpHub) -> bool:
    """By its server alone, which may still be connecting."""
    return any(name.casefold().startswith(_name(server, "").casefold()) for server in mcp.states)


async def text_of(typed: str, mcp: McpHub) -> str:
    """Raises UsageError."""
    await mcp.settle()
    command = _COMMAND.fullmatch(typed)
    assert command
    known = {_name(server, prompt["name"]): (server, prompt) for server, prompt in mcp.prompts()}
    in_any_case = (each for name, each in known.items() if name.casefold() == command[1].casefold())
    if not (found := known.get(command[1]) or next(in_any_case, None)):
        hint = "See :Lca mcp, or `lca mcp`, for each server's state and prompts."
        raise UsageError(f"There is no prompt /{command[1]}, so nothing was sent.", hint)
    server, prompt = found
    parameters = prompt.get("arguments", [])
    arguments, rest = _arguments(command[2], [parameter["name"] for parameter in parameters])
    if missing := [each["name"] for each in parameters if each.get("required") and each["name"] not in arguments]:
        raise UsageError(f"/{command[1]} needs {', '.join(missing)}, so nothing was sent.", _usage(server, prompt))
    if not (text := await mcp.get_prompt(server, prompt["name"], arguments)).strip():
        raise UsageError(f"The prompt /{command[1]} is empty, so nothing was sent.")
    return f"{text}\n\n{rest}".strip()


def _arguments(words: str, names: list[str]) -> tuple[dict[str, str], str]:
    """`name=value` anywhere, and the others in order, the last taking all that is left. Also the words left over."""
    arguments = {}
    for name in names:
        if named := re.search(rf"(?<!\S){re.escape(name)}={_VALUE}", words):
            arguments[name] = named[2] or named[1]
            words = words[: named.start()] + words[named.end() :]
    unfilled = [name for name in names if name not in arguments]
    for name in unfilled:
        if not (value := re.match(_VALUE, words := words.strip())):
            break
        if name == unfilled[-1] and value.end() < len(words):
            return arguments | {name: words}, ""
        arguments[name], words = value[2] or value[1], words[value.end() :]
    return arguments, words.strip()


def _name(server: str, prompt: str) -> str:
    return re.sub(r"[\s/]+", "-", f"{server}:{prompt}")


def _usage(server: str, prompt: Json) -> str:
    words = (each["name"] if each.get("required") else f"[{each['name']}]" for each in prompt.get("arguments", ()))
    return " ".join([f"/{_name(server, prompt['name'])}", *words])
