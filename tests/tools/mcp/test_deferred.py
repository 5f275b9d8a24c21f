"""Schemas that would take over a tenth of the window."""

import json

import pytest

from tests.support.mcp import local
from tests.support.model_server import call, say

LOADER = "load_mcp_tools"


def tool(number):
    schema = {"type": "object", "properties": {"ticket": {"type": "integer"}}, "required": ["ticket"]}
    return {"name": f"t{number:03}", "description": f"About topic{number:03}. " + "Words. " * 80, "inputSchema": schema}


def serve(rig, window, count=30):
    rig.configure(contextWindow=window, mcpServers={"s": local(tools=[tool(number) for number in range(count)])})


def server_tools(request):
    return [each["function"]["name"] for each in request.body["tools"] if "__" in each["function"]["name"]]


@pytest.mark.parametrize(("window", "is_deferred"), [(60_000, True), (80_000, False)])
async def test_the_window_decides(chat, window, is_deferred):
    serve(chat.rig, window)
    request = await chat.turn()
    assert (LOADER in request.tools) == is_deferred
    assert ("topic029" not in request.text) == is_deferred
    assert "s__t029" in request.text


async def test_more_tools_than_a_request_may_have_are_deferred_in_any_window(chat):
    serve(chat.rig, 1_000_000, count=101)
    request = await chat.turn()
    assert LOADER in request.tools
    assert not server_tools(request)


@pytest.mark.usefixtures("either_provider")
def test_a_loaded_tool_is_callable_also_after_compaction_and_in_a_resumed_chat(rig):
    serve(rig, 16_000)
    rig.turn(call(LOADER, names=["s__t007"]), call("s__t007", ticket=5), say("Long. " * 400))
    assert rig.model.requests[-1].results[-1] == '{"ticket": 5}'
    rig.turn(flags=("--continue",))
    assert "Compacted" in rig.lca("run", "--continue", "/compact").stderr
    rig.turn(flags=("--continue",))
    assert {name for name in rig.model.requests[-1].tools if "__" in name} == {"s__t007"}


async def test_a_load_only_adds_at_the_end_of_the_tools(chat):
    serve(chat.rig, 16_000)
    await chat.turn(call(LOADER, names=["s__t009"]), call(LOADER, names=["s__t001"]), call(LOADER, names=["s__t009"]))
    first, second, third, fourth = (request.body["tools"] for request in chat.rig.model.requests)
    assert (second[:-1], third[:-1], fourth) == (first, second, third)
    assert not chat.asked


async def test_text_calls_load_and_call(chat):
    serve(chat.rig, 16_000)
    chat.rig.configure(toolCallStyle="prompt")
    load = say(f'<tool_call name="{LOADER}">{{"names": "s__t007"}}</tool_call>')
    request = await chat.turn(load, say('<tool_call name="s__t007">{"ticket": 5}</tool_call>'))
    assert "topic007" not in chat.rig.model.requests[0].text
    assert "topic007" in request.text
    assert '{"ticket": 5}\n</tool_result>' in request.prompts[-1]


async def test_a_direct_call_works_or_gets_the_schema(chat):
    serve(chat.rig, 16_000)
    request = await chat.turn(call("s__t001", ticket=1), call("s__t002", id=1))
    assert request.results[0] == '{"ticket": 1}'
    assert '"ticket": {"type": "integer"}' in request.results[1]
    assert server_tools(request) == ["s__t002"]


async def test_other_names_and_searches(chat):
    serve(chat.rig, 16_000)
    loads = call(LOADER, tools="t001, mcp__s__t002"), call(LOADER, query="topic020"), call(LOADER, names=["zebra"])
    request = await chat.turn(*loads)
    assert server_tools(request) == ["s__t001", "s__t002"]
    assert "s__t020: About topic020." in request.results[1]
    assert 'No MCP tool matches "zebra"' in request.results[2]


async def test_a_small_window_is_never_filled_by_loads(chat):
    serve(chat.rig, 6_000)
    names = [f"s__t{number:03}" for number in range(30)]
    request = await chat.turn(call(LOADER, names=names))
    assert "Too many at once" in request.results[-1]
    request = await chat.turn(*(call(LOADER, names=[name]) for name in [*names[10:20], names[0]]))
    assert server_tools(request) == [*names[15:20], names[0]]


async def test_names_that_do_not_fit_are_counted(chat):
    chat.rig.configure(contextWindow=4_096)
    chat.serve(s=local(tools=[{"name": f"a_tool_with_a_long_name_{number:03}"} for number in range(200)]))
    request = await chat.turn(call(LOADER, names=["199"]))
    assert "more, which a search finds" in request.text
    assert "s__a_tool_with_a_long_name_199" in request.results[-1]


async def test_a_read_only_mode_has_no_loader(chat):
    serve(chat.rig, 16_000)
    await chat.turn()
    chat.session.set_mode("plan")
    assert LOADER not in (await chat.turn()).tools


async def test_a_teams_agent_loads_only_its_own_tools(chat):
    serve(chat.rig, 8_000)
    team = {"agents": [{"id": "clerk", "role": "Work.", "tools": [f"s__t00{number}" for number in range(9)]}]}
    chat.rig.write(".lca/teams/desk.yaml", json.dumps(team))
    await chat.turn(call(LOADER, names=["s__t001", "s__t020"]), say("Done."), text="/team desk Go")
    assert server_tools(chat.rig.model.requests[1]) == ["s__t001"]


def test_context_counts_what_is_sent(rig):
    serve(rig, 16_000)
    shown = rig.lca("run", "/context")
    (line,) = (line for line in (shown.stdout + shown.stderr).splitlines() if "MCP tools" in line)
    assert float(line.split()[-1].rstrip("%")) < 2
