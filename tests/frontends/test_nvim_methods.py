"""The table of the methods that Lua can call."""

import asyncio
import re
from pathlib import Path

from lca_core.frontends.nvim.channel import Channel
from lca_core.frontends.nvim.methods import MethodTable

LUA_ALIAS = Path(__file__).parents[2] / "lua/lca/rpc/methods.lua"


async def test_lua_lists_the_same_methods_as_the_host():
    table = MethodTable(Channel(asyncio.get_running_loop(), lambda _: None))
    await table.close()
    assert re.findall(r'^---\| "(\w+)"', LUA_ALIAS.read_text(), re.MULTILINE) == list(table.handlers)
