"""A server's questions to the user, and the roots that it asks for."""

import asyncio
import json
from contextlib import closing

import pytest

from lca_core.protocol.events import Question
from lca_core.tools.mcp.form_fields import FormField
from lca_core.tools.mcp.pending_requests import PendingRequests
from lca_core.tools.mcp.server_config import McpServerConfig
from tests.support.acp import Client
from tests.support.chat import idle, see
from tests.support.model_server import call, say
from tests.support.rig import LCA
from tests.support.session import eventually
from tests.support.terminal import Console

COLOURS = {"type": "string", "oneOf": [{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]}
SEVERAL = {"type": "array", "items": {"type": "string", "enum": ["a", "b", "c"]}, "maxItems": 2}
COUNT = {"type": "integer", "minimum": 1, "maximum": 5}


@pytest.fixture
def server(rig, sdk_server):
    started = sdk_server()
    rig.configure(mcpServers={"s": started.entry})
    return started


def answer_with(chat, *answers):
    waiting = list(answers)

    async def ask_for_text(question=None):
        return waiting.pop(0)

    chat.is_attended = True
    chat.ask_for_text = ask_for_text


def questions(chat):
    return [event for event in chat.events if isinstance(event, Question)]


def form(required=(), **fields):
    return call("s__form", wanted={"type": "object", "properties": fields, "required": list(required)})


async def sent(chat, request):
    return json.loads((await chat.turn(request)).results[-1].partition("\n")[0])


@pytest.mark.parametrize(
    ("transport", "version"),
    [("http", "2025-11-25"), ("sse", "2025-11-25"), ("stateless", "2026-07-28"), ("json", "2026-07-28")],
)
async def test_questions_and_roots_work_in_both_forms_of_the_protocol(sdk_server, chat, transport, version):
    chat.serve(s=sdk_server(transport=transport).entry)
    answer_with(chat, "2")
    assert await chat.tool("s__book") == f"Booked 2 over {version}."
    assert questions(chat)[0].text.startswith('The MCP server "s" asks: How many?\nSeats: a whole number')
    assert await chat.tool("s__roots") == chat.rig.root.as_uri()


@pytest.mark.parametrize(("folders", "takes_roots"), [((), True), (("/notes",), False)])
def test_the_filesystem_server_keeps_the_folders_of_its_entry(folders, takes_roots):
    config = McpServerConfig("stdio", "npx", ("-y", "@modelcontextprotocol/server-filesystem", *folders))
    assert config.takes_roots is takes_roots


async def test_an_entry_can_ask_for_the_protocol_without_a_handshake(server, chat):
    chat.serve(s=server.entry | {"handshake": False})
    answer_with(chat, "2")
    assert await chat.tool("s__book") == "Booked 2 over 2026-07-28."


async def test_a_form_is_checked_reviewed_and_changed(server, chat):
    fields = {
        "name": {"type": "string", "default": "Ann"},
        "count": COUNT,
        "note": {"type": "string"},
        "colour": COLOURS,
        "several": SEVERAL,
        "sure": {"type": "boolean"},
    }
    first = ["default", "9", "1", "skip", "2", "1, c", "3"]
    second = ['"skip"', "default", "", "default", "default", "no"]
    answer_with(chat, *first, "what?", "2", *second, "send")
    values = {"name": "skip", "count": 1, "colour": "g", "several": ["a", "c"], "sure": False}
    assert await sent(chat, form(["count"], **fields)) == ["accept", values]
    asked = questions(chat)
    assert "again, as the answer should be a whole number, from 1 to 5" in asked[2].text
    assert asked[4].choices == ["Red", "Green", "Skip", "Decline"]
    assert "  colour: Green\n  several: a, c\n  sure: (left out)" in asked[7].text


@pytest.mark.parametrize(
    ("fields", "answer", "wanted"),
    [
        ({"a": COUNT}, "decline", ["decline", None]),
        ({"a": COUNT}, "Cancel", ["cancel", None]),
        ({"a": COUNT}, None, ["cancel", None]),
        ({"a": COLOURS}, "3", ["decline", None]),
        ({"a": {"type": "string", "enum": ["keep", "cancel"]}}, "cancel", ["accept", {"a": "cancel"}]),
        ({}, "1", ["accept", {}]),
        ({}, "2", ["decline", None]),
    ],
)
async def test_one_answer_settles_a_short_request(server, chat, fields, answer, wanted):
    answer_with(chat, answer)
    assert await sent(chat, form(fields, **fields)) == wanted


@pytest.mark.parametrize(
    ("schema", "typed", "value", "wrong"),
    [
        (COUNT, "5", 5, ["0", "6", "1.5", "x"]),
        ({"type": "number", "minimum": 0.5}, "1.5", 1.5, ["0.4", "nan", "inf"]),
        ({"type": "string", "minLength": 2, "maxLength": 3}, "ab", "ab", ["a", "abcd"]),
        ({"type": "string", "format": "email"}, "a@b.example", "a@b.example", ["a", "a b@c"]),
        ({"type": "string", "format": "uri"}, "urn:a:b", "urn:a:b", ["just words"]),
        ({"type": "string", "format": "date"}, "20301231", "2030-12-31", ["2030-02-30", "1/2/2030"]),
        ({"type": "string", "format": "date-time"}, "2030-12-31 18:30Z", "2030-12-31T18:30:00+00:00", ["soon"]),
        ({"type": "boolean"}, "Y", True, ["maybe", "3"]),
        (COLOURS, "green", "g", ["blue", "0"]),
        ({"type": "string", "enum": ["x", "y"], "enumNames": ["Ex", "Why"]}, "Why", "y", ["z"]),
        ({"type": "string", "enum": ["2", "1"]}, "1", "1", ["3"]),
        (SEVERAL, "3 1", ["c", "a"], ["a, b, c", "d"]),
        ({"type": "array", "items": {"anyOf": COLOURS["oneOf"]}, "minItems": 1}, "Red", ["r"], ["none"]),
    ],
)
def test_each_type_of_field(schema, typed, value, wrong):
    field = FormField("a", schema, is_required=True)
    assert field.parse(typed) == value
    for text in wrong:
        with pytest.raises(ValueError, match="."):
            field.parse(text)


async def test_a_page_is_opened_only_with_consent(server, browser, chat):
    answer_with(chat, "3", "2", "1", "1", "1")
    assert (await chat.tool("s__visit", url=f"{server.origin}/a")).startswith("decline")
    assert f"Its page is at 127.0.0.1:\n{server.origin}/a" in questions(chat)[0].text
    assert await chat.tool("s__visit", url=f"{server.origin}/b") == "accept"
    assert "no HTTP or HTTPS address" in await chat.tool("s__visit", url="file:///c")
    assert await chat.tool("s__locked", url=f"{server.origin}/d") == "Unlocked."
    await eventually(lambda: ("/d", "") in server.requests, "the browser has opened the page")
    assert browser.read_text() == f"{server.origin}/d\n"


async def test_a_call_is_not_sent_again_if_its_page_is_declined(server, chat):
    answer_with(chat, "decline")
    assert "was declined: Unlock it." in await chat.tool("s__locked", url=server.origin)


def test_it_is_declined_at_once_where_nobody_is_there(rig, server):
    shown = rig.turn(form(a=COUNT))
    assert 'The MCP server "s" asks: Fill this in.' in shown
    assert rig.model.requests[-1].results[-1].startswith('["decline", null]\n[')
    assert "as nobody can be asked" in rig.model.requests[-1].results[-1]


async def test_the_time_limit_stands_still_while_a_person_answers(monkeypatch):
    loop = asyncio.get_running_loop()
    pending = PendingRequests()

    async def pass_an_hour():
        later = loop.time() + 3600
        monkeypatch.setattr(loop, "time", lambda: later)
        timers_have_run = asyncio.Event()
        loop.call_at(later, timers_have_run.set)
        await timers_have_run.wait()

    async def answer_slowly(_):
        await pass_an_hour()
        return {"action": "accept"}

    answers = []

    async def call_that_asks_and_then_hangs():
        async with pending.track(60, answer_slowly):
            answers.append(await pending.elicit({}))
            await pass_an_hour()

    with pytest.raises(TimeoutError):
        await call_that_asks_and_then_hangs()
    assert answers == [{"action": "accept"}]
    assert await pending.elicit({}) == {"action": "decline"}


async def test_a_teams_agent_passes_the_question_on(server, chat):
    team = {"agents": [{"id": "clerk", "role": "Book.", "tools": ["s__book"]}]}
    chat.rig.write(".lca/teams/desk.yaml", json.dumps(team))
    chat.is_attended = True
    chat.takes_messages = True
    chat.rig.model.script(call("s__book"), say("Booked."))
    turn = chat.session.send("/team desk Book it")
    await eventually(lambda: questions(chat), "the question is shown")
    chat.session.send("4")
    await turn.result()
    assert questions(chat)[0].text.startswith('clerk: The MCP server "s" asks')
    assert "Booked 4" in chat.rig.model.requests[1].results[-1]


@pytest.mark.parametrize("command", ["run", "chat"])
def test_the_terminal_asks(rig, server, command):
    rig.model.script(call("s__book"), say("Settled."))
    with Console(rig, LCA, command, *(["Go"] if command == "run" else [])) as console:
        if command == "chat":
            console.shows("scripted")
            console.type("Go\r")
        console.shows(r"(?s)outside the sandbox.*Approve\?")
        console.type("y\r")
        console.shows(r'(?s)The MCP server "s" asks: How many\?.*Your (own words|answer):')
        console.type("3\r")
        console.shows("Settled.")
    assert "Booked 3" in rig.model.requests[-1].results[-1]


def test_neovim_asks_and_a_stop_withdraws_the_question(rig, server, nvim):
    rig.configure(autoApprove=True)
    rig.model.script(call("s__book"), form(a=COLOURS))
    nvim.command("LcaChat Go")
    see(nvim, "Seats: a whole number")
    see(nvim, "Waiting for your answer")
    nvim.command("LcaChat 3")
    see(nvim, "2. Green")
    nvim.command("LcaStop")
    idle(nvim)
    nvim.command("LcaChat Never mind")
    idle(nvim)
    assert "Booked 3" in rig.model.requests[-1].results[0]
    assert rig.model.requests[-1].prompts[-1] == "Never mind"


def test_an_acp_editor_asks_for_choices_and_for_text(rig, server):
    with closing(Client(rig, elicitation={"form": {}})) as client:
        client.fill_in = lambda _: {"action": "accept", "content": {"answer": "4"}}
        client.new()
        client.turn(form(count=COUNT, colour=COLOURS))
        assert "outside the sandbox" in json.dumps(client.asked()[0])
        assert 'The MCP server "s" asks' in client.asked("elicitation/create")[0]["message"]
    assert json.loads(rig.model.requests[-1].results[-1]) == ["accept", {"count": 4, "colour": "r"}]


def test_an_acp_editor_without_forms_is_told_why_a_request_was_cancelled(rig, server):
    with closing(Client(rig)) as client:
        client.new()
        client.turn(form(["count"], count=COUNT))
        assert "no answer came for count" in client.said()
