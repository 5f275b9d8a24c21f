"""What a lasting approval of a command covers."""

import asyncio

from lca_core.tools.tool import Grant, GrantScope, ToolContext


async def command_grant(command: str, context: ToolContext) -> Grant:
    """Return the grant for the prefixes of a command's parts, or for the exact command if one part has none."""
    from lca_core.environment.sandbox import policy

    deny = context.settings.commands.deny
    prefixes = await asyncio.to_thread(policy.command_prefixes, command, deny, posix=context.sandbox.shell.is_posix)
    return Grant(GrantScope.COMMAND, command, prefixes)
