"""An answer that is too large or too deep fails its call at once."""

import json

from tests.support import mcp

DEEP = '{"content": [], "structuredContent": {"a": json.loads("[" * 250 + "]" * 250)}}'


async def test_a_deep_answer_does_not_leave_the_call_waiting(chat, monkeypatch):
    monkeypatch.setattr(mcp, "SOURCE", mcp.SOURCE.replace('arguments["result"]', DEEP))
    chat.serve(s=mcp.local())
    assert "nested deeper than 200 levels" in await chat.tool("s__give", result={})
    assert json.loads(await chat.tool("s__echo", text="a")) == {"text": "a"}


async def test_a_plain_http_body_has_the_limit_of_any_message(chat, http):
    chat.serve(s={"url": f"{http.origin}/mcp"})
    http.mcp.tools_call = lambda _: {"content": [{"type": "text", "text": "a" * 2**25}]}
    assert "a message of over 32 MiB" in await chat.tool("s__echo")
