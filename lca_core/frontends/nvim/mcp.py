"""What Lua asks about a chat's MCP servers."""

from lca_core.protocol.messages import Json
from lca_core.tools.mcp.hub import McpHub


async def status(servers: McpHub, restart: str | None, patient: bool) -> Json:
    """`restart` is a server's name, or empty for all. A patient request is answered when none is connecting."""
    if restart is not None:
        servers.restart(restart)
    if patient:
        await servers.settle(float("inf"))
    return {"lines": servers.report(), "connecting": bool({"connecting", "restarting"} & {*servers.states.values()})}
