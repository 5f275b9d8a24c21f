"""The real process."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.mcp import local
from tests.support.model_server import call
from tests.support.rig import alive, until
from tests.support.session import stored


@pytest.mark.usefixtures("either_provider")
def test_mcp_tools_work_beside_a_broken_server_and_not_in_plan_mode(rig):
    tools = [{"name": "docs.lookup", "description": "Look up", "inputSchema": {"type": "object"}}]
    working = local({"env": {"TOKEN": "mcp-private-value"}}, tools=tools)
    rig.configure(mcpServers={"my docs": working, "broken": {"command": "no-such-program"}})
    shown = rig.turn(lambda request: call(next(name for name in request.tools if "lookup" in name), text="found"))
    assert "found" in rig.model.requests[-1].results[0]
    assert "my docs: docs.lookup" in shown
    assert "broken" in shown
    rig.turn(flags=("--mode", "plan"))
    assert not any("lookup" in name for name in rig.model.requests[-1].tools)
    assert "mcp-private-value" not in stored(rig)


def test_the_tool_list_is_the_same_after_a_restart_and_nothing_reaches_the_terminal(rig):
    rig.configure(mcpServers={"b": local(offers=["resources"]), "a": local()})
    assert "noise" not in rig.turn(call("a__shout"))
    rig.turn(flags=("--continue",))
    assert len({json.dumps(request.body["tools"]) for request in rig.model.requests}) == 1


def test_the_sdk_is_not_loaded_without_a_server(rig):
    rig.configure(mcpServers={"off": local({"disabled": True})})
    command = [sys.executable, "-X", "importtime", "-m", "lca_core", "run", "Go"]
    shown = subprocess.run(command, cwd=rig.root, env=rig.env, capture_output=True, text=True, check=True).stderr
    assert "lca_core.session" in shown
    assert "mcp_types" not in shown


@pytest.mark.parametrize(
    ("number", "sandbox"), [(signal.SIGKILL, False), (signal.SIGKILL, True), (signal.SIGINT, False)]
)
def test_a_stubborn_server_and_its_child_end_with_lca(rig, number, sandbox):
    record = rig.root / "record"
    record.touch()
    rig.configure(mcpServers={"s": local({"sandbox": sandbox}, stubborn=True, record=str(record))})
    rig.model.script(call("s__freeze"))
    with rig.start("run", "--yes", "Go") as process:
        until(lambda: "freeze" in record.read_text(), "the call arrives", 60)
        assert len(alive(str(record))) >= 2
        os.kill(process.pid, number)
    until(lambda: not alive(str(record)), "they have ended")


def test_lca_mcp_shows_each_server_and_starts_none_of_an_untrusted_project(rig):
    rig.settings = {}
    rig.configure(mcpServers={"s": local(offers=["resources", "prompts"]), "broken": {"command": "no-such-program"}})
    rig.write(".lca/config.yaml", json.dumps({"mcpServers": {"x": {"command": "touch", "args": [f"{rig.root}/ran"]}}}))
    done = rig.lca("mcp", status=1)
    for wanted in ("s: connected", "echo  Can echo", "note://one", "review", "broken: failed", "no program"):
        assert wanted in done.stdout
    assert "lca trust" in done.stderr
    assert not (rig.root / "ran").exists()
