"""/fork, /resume, /clear, /diff, /effort and /context."""

import json
import re
import subprocess

import pytest

from lca_core.protocol.events import ChatList
from lca_core.storage import sessions
from tests.support import mcp
from tests.support.model_server import MODEL, call, error, say
from tests.support.projects import repository
from tests.support.rig import BUGGY, FIX


async def output(chat, line):
    return (await chat.session.send(line).result()).reply


async def switch(chat, line):
    result = await chat.session.send(line).result()
    chat.session = await chat.manager.switch(chat.session, result.switch)


async def begin_chats(chat, *titles):
    ids = []
    for title in titles:
        await chat.turn(text=title)
        ids.append(chat.session.id)
        await switch(chat, "/new")
    return ids


async def offered(chat, line):
    chat.session.reload_settings()
    return [candidate.text for candidate in (await chat.session.completer.complete(line)).candidates]


async def test_a_fork_goes_on_from_the_same_request_and_leaves_the_original(rig, chat):
    before = await chat.turn(text="Apples")
    original = chat.session.id
    await chat.send("/fork")
    assert chat.session.id != original
    after = await chat.turn(text="Pears")
    assert after.body["messages"][:2] == before.body["messages"]
    assert [summary.title for summary in sessions.list_summaries()] == ["Fork of Apples", "Apples"]
    await switch(chat, "/resume apples")
    assert chat.session.id == original
    assert "Pears" not in (await chat.turn()).text


async def test_a_fork_has_the_changes_from_before_it_and_not_the_originals_later_ones(rig, chat):
    await chat.tool("write_file", path="shared.txt", content="x\n")
    original = chat.session.id
    await chat.send("/fork Second try")
    await chat.send("/fork Third try")
    await switch(chat, f"/resume {original}")
    await chat.tool("write_file", path="later.txt", content="x\n")
    await switch(chat, "/resume third")
    assert re.findall(r"\+\+\+ b/(.*)", await output(chat, "/diff")) == ["shared.txt"]
    await chat.session.timeline.rewind_files(chat.session.id, 1)
    assert [path.name for path in rig.root.iterdir()] == ["later.txt"]
    assert "The user ran rewind" in (await chat.turn()).text


async def test_clear_keeps_the_mode_the_model_and_the_effort_and_nothing_else(rig, chat):
    await chat.turn(text="Apples")
    for line in ("/mode ask", "/model other-model", "/effort low"):
        await chat.send(line)
    await switch(chat, "/clear")
    assert [summary.title for summary in sessions.list_summaries()] == ["Apples"]
    request = await chat.turn(text="Pears")
    assert "Apples" not in request.text
    assert "write_file" not in request.tools
    assert (request.body["model"], request.body["reasoning_effort"]) == ("other-model", "low")


async def test_resume_lists_and_finds_the_projects_other_chats(rig, chat):
    red, green, pears = await begin_chats(chat, "Red apples", "Green apples", "Pears")
    assert re.findall(r"(?m)^(\S+)  .{16}  ", await output(chat, "/resume")) == [pears, green, red]
    assert [event.total for event in chat.events if isinstance(event, ChatList)] == [3]
    for words, wanted in (("APPLES red", red), (green, green), (pears[-6:], pears)):
        assert (await chat.session.send(f"/resume {words}").result()).switch.session == wanted
    assert f"/resume {red}  Red apples" in await chat.response("/resume apples")
    assert await offered(chat, "/resume appl") == [green, red]


async def test_resume_opens_no_chat_of_another_project(rig, chat):
    elsewhere = chat.manager.open(rig.outside)
    await elsewhere.send("Apples").result()
    assert "No other chat" in await chat.response(f"/resume {elsewhere.id}")


def test_lca_run_continues_the_chat_that_a_command_led_to(rig):
    def continued():
        rig.turn(flags=("--continue",))
        return re.findall("Apples|Pears", rig.model.requests[-1].text)

    rig.lca("run", "Apples")
    rig.lca("run", "--continue", "/fork Copy")
    rig.lca("run", "--continue", "Pears")
    rig.lca("run", "--continue", "/clear")
    assert continued() == []
    assert "Copy" in rig.lca("run", "/resume").stdout
    rig.lca("run", "--continue", "/resume Apples")
    assert continued() == ["Apples"]


async def test_diff_is_the_net_change_without_the_users_own_edits(rig, chat):
    calc = rig.write("calc.py", BUGGY + "\n" * 9)
    rig.write("old.txt", "old\n")
    assert "No file has changes" in await chat.response("/diff")
    await chat.turn(FIX, call("write_file", path="scratch.txt", content="x\n"))
    await chat.tool("execute_command", command=r"rm scratch.txt old.txt; echo new > new.txt; printf '\0' > data.bin")
    calc.write_text(calc.read_text() + "# Mine\n")
    text = await output(chat, "/diff")
    assert [line for line in text.split("\n") if line[:1] in ("+", "-")] == [
        *("--- a/calc.py", "+++ b/calc.py", "-    return a - b", "+    return a + b"),
        *("--- /dev/null", "+++ b/new.txt", "+new"),
        *("--- a/old.txt", "+++ /dev/null", "-old"),
    ]
    assert "data.bin" in chat.notices
    assert "calc.py" not in await output(chat, "/diff last")
    assert "+new" not in (await chat.turn()).text


async def test_diff_replaces_secrets(rig, chat):
    rig.write(".env", "API_TOKEN=plum-Tiger-4471-quince\n")
    await chat.tool("execute_command", command="echo DEBUG=1 >> .env")
    text = await output(chat, "/diff")
    assert "+DEBUG=1" in text
    assert "Tiger" not in text


def test_a_redirected_diff_is_a_patch(rig):
    calc = rig.write("calc.py", BUGGY)
    rig.turn(FIX, call("write_file", path="new.txt", content="x\n"))
    patch = rig.lca("run", "--continue", "/diff").stdout
    subprocess.run(["git", "apply", "--reverse"], input=patch, text=True, cwd=rig.root, env=rig.env, check=True)
    assert calc.read_text() == BUGGY
    assert not (rig.root / "new.txt").exists()


@pytest.mark.parametrize(
    ("provider", "level", "fields"),
    [
        ("openai", "HIGH", {"reasoning_effort": "high"}),
        ("openai", "off", {"reasoning_effort": "none"}),
        ("openai", "auto", {}),
        (
            "anthropic",
            "max",
            {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "max"}},
        ),
        ("anthropic", "off", {"thinking": {"type": "disabled"}}),
    ],
)
async def test_effort_outranks_the_setting_for_this_chat_and_its_agents(rig, chat, provider, level, fields):
    rig.use(provider)
    rig.configure(reasoningEffort="low")
    assert "effort is low" in await chat.response("/effort")
    await chat.send(f"/effort {level}")
    await chat.turn(call("delegate_task", task="Look"), say("Seen."))
    assert len(rig.model.requests) == 3
    for request in rig.model.requests:
        assert {name: request.body[name] for name in request.body.keys() & {"reasoning_effort", *fields}} == fields
    await switch(chat, "/new")
    assert "effort is low" in await chat.response("/effort")


def test_effort_is_stored_with_the_chat(rig):
    rig.lca("run", "/effort high")
    rig.turn(flags=("--continue",))
    assert rig.model.requests[-1].body["reasoning_effort"] == "high"


async def test_a_level_that_was_refused_does_not_block_the_next(chat):
    await chat.send("/effort max")
    assert (await chat.turn(error(400, "reasoning_effort does not support 'max'"))).body["reasoning_effort"] == "high"
    await chat.send("/effort xhigh")
    assert (await chat.turn()).body["reasoning_effort"] == "xhigh"


async def test_context_adds_up_and_asks_the_model_nothing(rig, chat):
    prices = {"input": 1000, "output": 1000}
    own = {"baseUrl": f"{rig.model.origin}/v1", "model": MODEL, "contextWindow": 50_000, "prices": prices}
    rig.yaml(provider="vllm", providers={"vllm": own}, repoMap=False, mcpServers={"small": mcp.local()})
    rig.write("AGENTS.md", "Be brief. " * 330)
    rig.write("long.txt", "some words\n" * 600)

    async def table():
        text = await output(chat, "/context")
        return text, {
            name: int(count.replace(",", "")) for name, count in re.findall(r"(?m)^([A-Za-z ]+?)  +([\d,]+) ", text)
        }

    _, empty = await table()
    assert not rig.model.requests
    assert 990 < empty["Instructions"] < 1100
    assert min(empty["System prompt"], empty["Tools"], empty["MCP tools"]) > 0
    assert empty["Messages"] == empty["Tool results"] == 0
    await chat.turn(call("read_file", path="long.txt"), text="See @long.txt")
    text, rows = await table()
    *parts, used, free, window = rows.values()
    assert (sum(parts), used + free, window) == (used, 50_000, 50_000)
    assert min(rows["Tool results"], rows["Attachments"]) > 1400 > rows["Messages"] > 0
    spent = sum(event.input + event.output for event in chat.events if event.type == "usage")
    assert f"Cost so far: ${spent / 1000:,.2f}" in text


def test_context_says_what_is_not_known(rig):
    rig.turn()
    printed = rig.lca("run", "--continue", "/context").stdout
    assert "window is not known" in printed
    assert "Cost so far: unknown" in printed


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("/fork", "nothing to copy"),
        ("/clear all", "takes no words"),
        ("/resume plums", "No other chat"),
        ("/diff HEAD", "/diff last"),
        ("/effort huge", "The levels are auto, off"),
        ("/context 8000", "lca context"),
    ],
)
async def test_wrong_use_is_explained(chat, line, said):
    assert said in await chat.response(line)


async def test_arguments_are_completed(chat):
    assert await offered(chat, "/effort m") == ["minimal", "medium", "max"]
    assert await offered(chat, "/mode a") == ["act", "ask"]
    assert await offered(chat, "/mode act") == []
    assert await offered(chat, "/model scr") == [f"openai-compatible/{MODEL}"]


async def test_a_skill_keeps_its_name_and_the_command_gets_a_prefix(rig, chat):
    rig.write(".lca/skills/diff.md", "Explain the difference.")
    rig.write(".lca/skills/undo.md", "Never sent.")
    assert "Explain the difference." in (await chat.turn(text="/diff")).text
    assert "/lca:diff" in chat.notices
    assert "No file has changes" in await chat.response("/lca:diff")
    listed = await chat.response("/help")
    assert all(part in listed for part in ("`/lca:diff [last]`", "`/diff`: Explain", "`/undo`: Take", "`!COMMAND`"))
    assert "Never sent" not in json.dumps([request.body for request in rig.model.requests]) + listed


async def test_hooks_hear_of_a_cleared_chat_and_run_once_in_it(rig, chat):
    log = rig.outside / "log"
    hooks = [{"type": "command", "command": f"(cat; echo) >> {log}"}]
    rig.configure(hooks={event: [{"hooks": hooks}] for event in ("SessionStart", "Notification")})
    await chat.turn()
    await switch(chat, "/clear")
    await chat.turn()
    await chat.manager.close_sessions()
    heard = [json.loads(line) for line in log.read_text().split("\n") if line]
    assert [each.get("source", "idle") for each in heard] == ["startup", "idle", "clear", "idle"]


async def test_diff_shows_gits_changes_where_the_chat_has_none(rig, chat):
    repository(rig, {"a.txt": "a\n", "b.txt": "b\n"})
    rig.write("a.txt", "staged\n")
    rig.git("add", "a.txt")
    rig.write("b.txt", "saved\n")
    reply = (await chat.session.send("/diff").result()).reply
    assert re.findall(r"(?m)^\+(\w+)$", reply) == ["staged", "saved"]
    assert "No file has changes of this chat" in chat.notices
