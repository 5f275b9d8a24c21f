"""A server's state and what it offers, in lines for a person to read."""

from lca_core.protocol.messages import Json
from lca_core.tools.mcp.server import McpServer

_REPORT_WIDTH = 120


def describe_server(server: McpServer) -> list[str]:
    heading = f"{server.name}: {server.state}"
    if server.config:
        heading += f" ({server.config.label})"
    lines = [heading]
    if server.last_error:
        lines.append(f"  Last error: {server.last_error}")
    lines += _describe_items("Tools", server.catalog.tools, "name")
    lines += _describe_items("Resources", server.catalog.resources, "uri")
    lines += _describe_items("Prompts", server.catalog.prompts, "name")
    return [_escape_unprintable(line) for line in lines]


def _describe_items(heading: str, items: tuple[Json, ...], name_key: str) -> list[str]:
    if not items:
        return []
    lines = [f"  {heading} ({len(items)})"]
    for item in items:
        # A long description is cut, but never the name.
        name = f"    {item[name_key]}"
        description = " ".join(item.get("description", "").split())
        line = f"{name}  {description}".rstrip()
        if len(line) > max(_REPORT_WIDTH, len(name)):
            line = line[: max(_REPORT_WIDTH, len(f"{name}  "))] + "…"
        lines.append(line)
    return lines


def _escape_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
