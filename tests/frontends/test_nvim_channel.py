"""How the host's messages are batched for Neovim."""

import asyncio

from lca_core.frontends.nvim import channel
from lca_core.protocol.events import Notice, Text


async def test_a_token_on_the_heels_of_others_waits_but_is_neither_lost_nor_overtaken(monkeypatch):
    monkeypatch.setattr(channel, "_FAST_STREAM_SECONDS", 0.2)
    batches = asyncio.Queue()
    line = channel.Channel(asyncio.get_running_loop(), batches.put_nowait)

    async def delivered():
        return [message["event"]["text"] for message in await asyncio.wait_for(batches.get(), 10)]

    line.post_event(1, Text("a"))
    assert await delivered() == ["a"]
    line.post_event(1, Text("b"))
    await asyncio.sleep(0)
    line.post_event(1, Text("c"))
    line.post_event(1, Notice("info", "d"))
    assert await delivered() == ["bc", "d"]
    for last in "ef":
        line.post_event(1, Text(last))
        assert await delivered() == [last]
