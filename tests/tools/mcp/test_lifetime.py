"""Servers that are late, broken, changed, hung or dead."""

import asyncio
import json
import os
import sys

import pytest

from lca_core.config.schema import from_flat
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox.sandbox import Sandbox
from lca_core.environment.sandbox.shell import find_shell
from lca_core.guards.secrets import Redactor
from lca_core.tools.mcp.hub import McpHub
from tests.support.mcp import local
from tests.support.model_server import call
from tests.support.rig import alive
from tests.support.session import eventually, stored


async def test_each_wrong_entry_is_reported_and_blocks_nothing(chat):
    wrong = {
        "should be an object with": "npx server",
        "either": {},
        '"args" should be a list': {"command": "x", "args": "-y"},
        '"env" should be an object': {"command": "x", "env": ["A=b"]},
        '"type"': {"command": "x", "type": "http"},
        '"url" should be': {"url": "ftp://localhost"},
        '"headers"': {"url": "http://localhost", "headers": {"A": "b\r\nC: d"}},
        '"timeout"': {"command": "x", "timeout": "soon"},
        '"sandbox"': {"url": "http://localhost", "sandbox": True},
        '"cwd"': local({"cwd": "gone"}),
        'the rest goes in "args"': {"command": "no-such-program -y x"},
        "relative to nothing": {"command": "./server"},
        "status 1, after printing: no token": {"command": sys.executable, "args": ["-c", "exit('no token')"]},
    }
    servers = {f"bad{number}": entry for number, entry in enumerate(wrong.values())}
    chat.serve(good=local({"transport": "stdio", "autoApprove": []}), off=local({"disabled": True}), **servers)
    request = await chat.turn()
    assert {name.partition("__")[0] for name in request.tools if "__" in name} == {"good"}
    await chat.turn()
    for name, why in zip(servers, wrong, strict=True):
        [notice] = [line for line in chat.notices.splitlines() if f'"{name}"' in line]
        assert why in notice
    assert "off: disabled" in chat.report


async def test_a_late_server_joins_at_the_next_message(chat):
    gate = chat.rig.outside / "gate"
    chat.serve(s=local(gate=str(gate)))

    def open_gate(_):
        gate.touch()
        return call("execute_command", command="sleep 0.5")

    assert "s__echo" not in (await chat.turn(open_gate)).tools
    assert "still starting" in chat.notices
    await eventually(lambda: "s: connected" in chat.report, "it connects")
    assert "s__echo" in (await chat.turn()).tools


async def test_a_changed_list_waits_for_the_next_message(chat):
    chat.serve(s=local())
    assert "s__grown" not in (await chat.turn(call("s__grow"), call("s__echo"))).tools
    assert "s__grown" in (await chat.turn()).tools


async def test_a_server_that_announces_a_change_at_every_listing_settles(chat):
    chat.serve(s=local(restless=True))
    await asyncio.wait_for(chat.session.mcp().wait_until_idle(float("inf")), 30)
    assert "calm" in await chat.tool("s__echo", text="calm")


async def test_changed_settings_are_picked_up(chat):
    marker = str(chat.rig.root)
    chat.serve(a=local(marker=marker), b=local())
    await chat.turn()
    chat.serve(b=local({"env": {"LEVEL": 3}}), c=local())
    request = await chat.turn(call("b__world"))
    assert "a__echo" not in request.tools
    assert "c__echo" in request.tools
    assert '"LEVEL": "3"' in request.results[-1]
    await eventually(lambda: not alive(marker), "the removed server ends")


async def test_a_dead_server_restarts_a_few_times_and_no_call_is_replayed(chat):
    record = chat.rig.outside / "record"
    chat.serve(s=local(record=str(record)))
    request = await chat.turn(call("s__die"), call("s__echo", text="back"))
    assert "not sent again" in request.results[0]
    assert "back" in request.results[1]
    assert record.read_text().count("tools/call die") == 1
    assert "out of cheese" in chat.notices
    request = await chat.turn(*[call("s__die")] * 3, call("s__echo"))
    assert "not running" in request.results[-1]
    assert "s: failed" in chat.report
    assert len({json.dumps(request.body["tools"]) for request in chat.rig.model.requests}) == 1
    assert "s__echo" not in (await chat.turn()).tools
    chat.session.mcp().restart("s")
    assert "again" in await chat.tool("s__echo", text="again")


@pytest.mark.parametrize(("tool", "starts"), [("s__stall", 1), ("s__freeze", 2)])
async def test_a_call_times_out_and_only_a_hung_server_is_restarted(chat, tool, starts):
    record = chat.rig.outside / "record"
    chat.serve(s=local({"timeout": 3}, record=str(record)))
    assert "no answer in 3 s" in await chat.tool(tool)
    assert "alive" in await chat.tool("s__echo", text="alive")
    assert record.read_text().count("initialize \n") == starts


async def test_a_server_that_never_answers_is_given_up(chat):
    marker = str(chat.rig.outside / "never")
    chat.serve(s=local({"timeout": 0.5}, gate=marker))
    await chat.turn()
    assert "no answer in 0.5 s" in chat.notices
    assert not alive(marker)


async def test_a_call_can_be_stopped(chat):
    record = chat.rig.outside / "record"
    record.touch()
    chat.serve(s=local(record=str(record)))
    chat.rig.model.script(call("s__stall"))
    turn = chat.session.send("Go").result()
    await eventually(lambda: "stall" in record.read_text(), "the call arrives")
    chat.session.stop()
    assert (await asyncio.wait_for(turn, 5)).ended.reason == "stopped"
    await eventually(lambda: "notifications/cancelled" in record.read_text(), "the server is told")
    assert "still here" in await chat.tool("s__echo", text="still here")


async def test_a_server_without_the_handshake_works(chat):
    chat.serve(s=local(modern=True))
    assert "new" in await chat.tool("s__echo", text="new")


async def test_a_front_end_can_bring_its_own_servers(chat):
    chat.session.mcp().frontend_servers = {"guest": local()}
    assert "guest__echo" in (await chat.turn()).tools


@pytest.mark.parametrize("sandbox", [False, True])
async def test_a_server_gets_nothing_of_the_editor_the_keys_or_the_project(chat, monkeypatch, sandbox):
    root = chat.rig.root
    chat.rig.write("json.py", "exit('the project ran')")
    chat.rig.write("bin/python", "#!/bin/sh\nexit 9").chmod(0o755)
    path = os.pathsep.join([str(root / "bin"), ".", os.path.dirname(sys.executable), os.environ["PATH"]])
    given = {"NVIM": str(root / "socket"), "OPENAI_API_KEY": "k", "PYTHONPATH": str(root), "PATH": path}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    chat.serve(s=local({"command": "python", "sandbox": sandbox, "env": {"HERE": "${workspaceFolder}"}}))
    world = json.loads(await chat.tool("s__world"))
    assert world["env"].keys() & given.keys() == {"PATH"}
    assert world["env"]["HERE"] == str(root)
    assert str(root) not in world["cwd"] + world["env"]["PATH"]


async def test_a_server_is_started_with_the_variables_that_the_hub_was_given(rig, monkeypatch):
    monkeypatch.setenv("LCA_HOME", str(rig.setup.parent))
    monkeypatch.setenv("TZ", "of-this-process")
    program = rig.outside / "bin/only-here"
    program.parent.mkdir()
    program.write_text('#!/bin/sh\necho "$TZ in $(pwd)" >&2')
    program.chmod(0o755)
    variables = {"PATH": str(program.parent), "HOME": str(rig.outside), "TZ": "given"}
    guard = PathGuard(rig.root)
    redactor = Redactor()
    hub = McpHub(
        guard,
        Sandbox(guard, find_shell(variables=os.environ), redactor, variables=os.environ),
        redactor,
        lambda _: None,
        variables,
    )
    try:
        hub.configure(from_flat({"mcpServers": {"s": {"command": "only-here", "cwd": "~/bin"}}}))
        await hub.wait_until_idle(30)
        assert f"after printing: given in {program.parent}" in "\n".join(hub.report())
    finally:
        await hub.close()


async def test_what_a_server_prints_goes_to_the_log_without_its_variables(chat):
    chat.serve(s=local({"env": {"TOKEN": "mcp-private-value", "WORD": "swordfish"}}))
    await chat.tool("s__shout")
    await eventually(lambda: "noise on stderr" in stored(chat.rig), "it is logged")
    assert "noise on stdout" in stored(chat.rig)
    assert "mcp-private-value" not in stored(chat.rig)
    assert "swordfish" not in stored(chat.rig)


async def test_a_server_in_the_sandbox_writes_only_in_the_project(chat):
    rig = chat.rig
    rig.git("init")
    chat.serve(s=local({"sandbox": True}, marker=str(rig.root)))
    rig.configure(sandbox={"mode": "off"})
    paths = [rig.root / "in.txt", rig.outside / "out.txt", rig.root / ".git/hooks/pre-commit"]
    await chat.turn(*(call("s__write", path=str(path), text="x") for path in paths))
    assert [path.exists() for path in paths] == [True, False, False]
    await chat.tool("s__echo")
    users_own = rig.write(".envrc", "export A=b")
    await chat.manager.close()
    assert users_own.exists()
    assert not (rig.root / ".git/commondir").exists()
    assert not alive(f'"{rig.root}"')
