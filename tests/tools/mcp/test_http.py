"""Servers reached by `url`."""

import pytest

from tests.support.model_server import call, say
from tests.support.session import stored
from tests.tools.mcp.server import Http


@pytest.fixture
def other():
    server = Http()
    yield server
    server.close()


async def test_headers_go_to_the_server_and_nowhere_else(chat, http, other, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, other.origin)
    headers = {"Authorization": "Bearer header-private-1"}
    chat.serve(s={"type": "streamable-http", "url": f"{http.origin}/mcp", "headers": headers})
    echo = {"content": [{"type": "text", "text": "you are header-private-1"}]}
    http.mcp.tools_call = lambda _: echo
    assert "you are [SECRET_" in await chat.tool("s__echo")
    assert {seen["Authorization"] for _, seen in http.seen} == {"Bearer header-private-1"}
    assert not other.seen
    assert "header-private-1" not in stored(chat.rig) + chat.report


async def test_a_redirect_to_another_origin_is_not_followed(chat, http, other):
    http.refusal = 307, {"Location": f"{other.origin}/mcp"}
    chat.serve(s={"url": http.origin})
    await chat.turn()
    assert "not followed" in chat.notices
    assert not other.seen


async def test_a_redirect_within_the_origin_is_followed(sdk_server, chat):
    chat.serve(s={"url": f"{sdk_server().url}/"})
    assert "walrus" in await chat.tool("s__names")


async def test_a_refusal_is_explained_once_and_tried_again_at_each_message(chat, http):
    http.refusal = 401, {}
    chat.serve(s={"url": http.origin})
    await chat.turn()
    await chat.turn()
    assert chat.notices.count('HTTP 401 (it wants a key in "headers"') == 1
    http.refusal = None
    assert "s__echo" in (await chat.turn()).tools


async def test_a_forgotten_session_is_opened_anew(chat, http):
    chat.serve(s={"url": http.origin})
    await chat.turn()
    http.session = "second"
    assert "between" in await chat.tool("s__echo", text="between")

    def forget(_):
        http.session = "third"
        return call("s__echo", text="lost")

    request = await chat.turn(forget, call("s__echo", text="found"), say("Done."))
    assert "not sent again" in request.results[-2]
    assert "found" in request.results[-1]
    assert [method for method, _ in http.seen].count("tools/call") == 3


async def test_a_remote_server_is_reached_through_the_proxy_whatever_else_the_variables_hold(chat, http, monkeypatch):
    monkeypatch.setenv("http_proxy", http.origin)
    monkeypatch.setenv("all_proxy", "socks://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "[::1],fd00::/8")
    chat.serve(s={"url": "http://mcp.example.invalid/"})
    assert "through" in await chat.tool("s__echo", text="through")


async def test_a_401_for_one_call_leaves_a_server_with_a_key_connected(chat, http):
    def refuse(_):
        http.refusal = (401, {})
        return call("s__echo", text="first")

    def allow(_):
        http.refusal = None
        return call("s__echo", text="second")

    chat.serve(s={"url": http.origin, "headers": {"X-API-Key": "key-1234567"}, "oauth": True})
    first, second = (await chat.turn(refuse, allow)).results
    assert "401" in first
    assert "second" in second


async def test_a_server_that_goes_away_fails_the_call_and_not_the_turn(chat, http):
    def go_away(_):
        http.close()
        return call("s__echo")

    chat.serve(s={"url": http.origin})
    request = await chat.turn(go_away, call("s__echo"))
    assert all("The server failed" in result for result in request.results)
    assert "cannot be reached" in chat.report
