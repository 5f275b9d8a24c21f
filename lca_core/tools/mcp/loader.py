"""load_mcp_tools, which the model gets in place of schemas that would take too much of its window."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field

from lca_core.protocol.errors import ToolError
from lca_core.protocol.messages import ToolSpec
from lca_core.protocol.text import counted
from lca_core.tools.aliases import MCP_PREFIX
from lca_core.tools.tool import Arguments, Tool, ToolContext, ToolOutcome, quote_names

NAME = "load_mcp_tools"
_DESCRIPTION = "Load MCP tools by name, so that you can call them. Other words search their descriptions."
_MAX_MATCHES = 10
_MAX_SUMMARY_LENGTH = 160


def _as_list(names: Any) -> Any:
    """Accept one text with several names in it."""
    return re.findall(r"[\w.-]+", names) if isinstance(names, str) else names


class LoadTools(Arguments):
    names: Annotated[tuple[str, ...], BeforeValidator(_as_list), Field(min_length=1)] = Field(
        validation_alias=AliasChoices("names", "name", "tools", "tool", "query")
    )


def build_loader(server_tools: Sequence[Tool[Any]]) -> Tool[LoadTools]:
    async def prepare(arguments: LoadTools, context: ToolContext) -> ToolOutcome:
        tools = [tool for tool in server_tools if tool.name in context.tool_names]
        return _load(arguments.names, tools, max_size=context.output_limit // 2)

    return Tool(
        name=NAME,
        description=_DESCRIPTION,
        effect="read",
        arguments=LoadTools,
        title=lambda arguments: f"Load {', '.join(arguments.names)}",
        prepare=prepare,
        is_unlisted=True,
    )


def spec_with_names(loader: Tool[Any], names: Sequence[str], max_length: int) -> ToolSpec:
    """Describe the loader with as many of the tools' names as fit in `max_length` characters."""
    listed = []
    length = 0
    for name in names:
        length += len(f"{name}, ")
        if length > max_length:
            break
        listed.append(name)
    if len(listed) < len(names):
        listed.append(f"and {len(names) - len(listed)} more, which a search finds")
    return ToolSpec(NAME, f"{loader.description} The tools: {', '.join(listed)}", loader.spec.parameters)


def _load(names: Sequence[str], tools: Sequence[Tool[Any]], max_size: int) -> ToolOutcome:
    """Load the named tools while their schemas fit in `max_size` bytes, and search for the other words."""
    found = {name: _find(name, tools) for name in names}
    sizes = {tool.name: tool.spec.size for tool in found.values() if tool}
    count = max(sum(total <= max_size for total in accumulate(sizes.values())), 1)
    loaded = tuple(sizes)[:count]
    left_out = tuple(sizes)[count:]
    unknown = [name for name, tool in found.items() if not tool]
    matches = _search(" ".join(unknown), tools)
    lines = []
    if loaded:
        lines.append(f"Loaded, and now among your tools: {', '.join(loaded)}.")
    if left_out:
        lines.append(f"Too many at once. Load these when you need them: {', '.join(left_out)}.")
    if matches:
        lines.append(f"These match {quote_names(unknown)}. Load those that you need by name:")
        lines += [f"{tool.name}: {' '.join(tool.description.split())[:_MAX_SUMMARY_LENGTH]}" for tool in matches]
    elif unknown:
        lines.append(f"No MCP tool matches {quote_names(unknown)}.")
    if not loaded and not matches:
        raise ToolError(f"{lines[0]} Give a name from the description of {NAME}.")
    summary = counted(len(loaded), "tool") if loaded else counted(len(matches), "match", "matches")
    return ToolOutcome("\n".join(lines), summary, loaded_tools=loaded)


def _find(name: str, tools: Sequence[Tool[Any]]) -> Tool[Any] | None:
    """Find a tool by its name, by another agent's name for it, or without its server if only one has it."""
    name = name.strip()
    exact = [tool for tool in tools if name in (tool.name, MCP_PREFIX + tool.name)]
    candidates = exact or [tool for tool in tools if tool.name.endswith(f"__{name}")]
    return candidates[0] if len(candidates) == 1 else None


def _search(query: str, tools: Sequence[Tool[Any]]) -> list[Tool[Any]]:
    words = set(re.findall(r"[^\W_]{2,}", query.casefold()))

    def score(tool: Tool[Any]) -> int:
        name = tool.name.casefold()
        description = tool.description.casefold()
        return 2 * sum(word in name for word in words) + sum(word in description for word in words)

    return sorted(filter(score, tools), key=score, reverse=True)[:_MAX_MATCHES]
