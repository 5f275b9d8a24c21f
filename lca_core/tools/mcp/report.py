"""The state of the servers, for a person to read."""

from collections.abc import Iterable

from lca_core.protocol.messages import Json
from lca_core.tools.mcp.server import Server

_WIDTH = 120


def lines_of(servers: Iterable[Server]) -> list[str]:
    lines = [line for server in servers for line in ("", *_of_server(server))]
    return lines[1:] or ['No MCP server is set up. They go in the setting "mcpServers".']


def _of_server(server: Server) -> list[str]:
    catalog = server.catalog
    lines = [f"{server.name}: {server.state}" + (f" ({server.entry.label})" if server.entry else "")]
    lines += [f"  Last error: {server.error}"] * bool(server.error)
    for heading, items, key in (
        ("Tools", catalog.tools, "name"),
        ("Resources", catalog.resources, "uri"),
        ("Prompts", catalog.prompts, "name"),
    ):
        lines += [f"  {heading} ({len(items)})"] * bool(items) + [_row(item, key) for item in items]
    return ["".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines]


def _row(item: Json, key: str) -> str:
    row = f"    {item[key]}  {' '.join(item.get('description', '').split())}".rstrip()
    return row if len(row) <= max(_WIDTH, len(item[key]) + 4) else f"{row[: max(_WIDTH, len(item[key]) + 6)]}…"
