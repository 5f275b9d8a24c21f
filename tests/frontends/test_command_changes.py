"""The terminal, ACP, HTTP and Python: questions about a command's changes, and approvals for the project."""

import subprocess

import pytest

import lca_core
from lca_core.session import session
from lca_core.storage import grants
from tests.support import change_questions, http
from tests.support.acp import Client, choose
from tests.support.change_questions import COMMAND, JOINED, OUTPUT, TITLE, asking, decisions, file
from tests.support.model_server import call
from tests.support.terminal import Console

DELETED = file("old.txt", "stale\n", None)
MKDIR = call("execute_command", command="mkdir a")


@pytest.fixture(autouse=True)
def _with_the_tool(rig, monkeypatch):
    rig.configure(commands={"mode": "ask"})
    change_questions.install(rig)
    monkeypatch.setattr(session, "build_chat", change_questions.build_chat)
    monkeypatch.setenv("HOME", str(rig.home))
    monkeypatch.delenv("LCA_HOME", raising=False)


@pytest.fixture
def client(rig):
    made = Client(rig)
    made.new()
    yield made
    made.close()


@pytest.mark.parametrize("subcommand", ["run", "chat"])
def test_the_terminal(rig, subcommand):
    rig.model.script(asking(DELETED), asking(JOINED), MKDIR)
    heading = rf"wrote 3 files\n{TITLE}: {COMMAND}\n"
    with Console(rig, *rig.command, subcommand, *(["Go"] if subcommand == "run" else []), columns=120) as console:
        if subcommand == "chat":
            console.shows("scripted")
            console.type("Go\r")
        console.shows(heading + r"old.txt \(deleted\)\n@@.*\n-stale\n+Approve\?")
        console.type("y\r")
        console.shows(heading + r"a.txt\n@@.*\n-old\n\+new\n\nnode_modules.*\ncommit.*\n+Approve\?")
        console.type("too much\r")
        console.shows(r"\[a\]lways for `mkdir` commands, the same for the \[p\]roject")
        assert decisions(rig)[0]["reason"] == "too much"
        console.type("p\r")
        console.shows("All done")
    assert grants.read(rig.root).prefixes == ["mkdir"]


def test_acp_keeps_the_command_and_its_output_above_the_diff(rig, client):
    client.turn(asking(DELETED), asking(JOINED))
    single, joined = (each["toolCall"] for each in client.asked())
    assert (single["title"], single["status"]) == (f"{TITLE}: {COMMAND}", "pending")
    *texts, diff = single["content"]
    above = [f"```sh\n{COMMAND}\n```", f"```\n{OUTPUT}```"]
    assert [each["content"]["text"] for each in texts] == [*above, "old.txt is deleted."]
    assert (diff["oldText"], diff["newText"]) == ("stale\n", "")
    assert [each["content"]["text"] for each in joined["content"]] == [*above, f"```diff\n{JOINED['detail']}\n```"]
    assert [(card["title"], card["status"]) for card in client.cards()] == [(f"Run {COMMAND}", "completed")] * 2


def test_acp_offers_the_chat_before_the_project(rig, client):
    client.permit = choose("allow_always")
    client.turn(MKDIR)
    assert [each["name"] for each in client.asked()[0]["options"] if each["kind"] == "allow_always"] == [
        "Approve `mkdir` commands for this chat",
        "Approve `mkdir` commands for this project",
    ]
    assert grants.read(rig.root).prefixes == []
    client.permit = lambda _: {"outcome": {"outcome": "selected", "optionId": "project"}}
    client.turn(call("execute_command", command="mkdir b"), call("execute_command", command="touch c"))
    assert len(client.asked()) == 1
    assert grants.read(rig.root).prefixes == ["touch"]


def test_http(rig):
    rig.model.script(asking(DELETED), asking(JOINED), MKDIR)
    asked = []
    started = []
    command = [*rig.command, "serve"]
    with subprocess.Popen(command, cwd=rig.root, env=rig.env, stdout=subprocess.PIPE, text=True) as server:
        try:
            with (
                http.client(rig, server.stdout.readline()) as api,
                api.stream("POST", "/chat", json={"message": "Go", "stream": True}) as stream,
            ):
                for event in http.events(stream):
                    if event["type"] == "tool_started":
                        started.append(event["id"])
                    elif event["type"] == "approval":
                        (listed,) = api.get("/approvals").json()
                        assert listed | {"type": "approval"} == event
                        asked.append(listed)
                        api.post(f"/approvals/{event['id']}", json={"approved": True, "forProject": True})
        finally:
            server.terminate()
    single, joined, before_running = asked
    assert [each["changesOf"] for each in asked] == [*started[:2], ""]
    assert (single["diff"]["deleted"], single["output"]) == (True, OUTPUT)
    assert (joined["detailIsDiff"], joined["command"], joined["output"]) == (True, COMMAND, OUTPUT)
    assert (before_running["always"], before_running["forProject"]) == ("`mkdir` commands", True)
    assert grants.read(rig.root).prefixes == ["mkdir"]


async def test_python(rig):
    rig.model.script(asking(DELETED), asking(JOINED, output="x" * 9_000 + "end"), MKDIR)
    asked = []
    async with lca_core.open_session(rig.root) as chat:
        async for event in chat.send("Go"):
            if isinstance(event, lca_core.ApprovalRequest):
                asked.append(event)
                event.approve(for_project=event.for_project)
    single, joined, before_running = asked
    assert (single.changes_of, single.diff.deleted, single.output) == (single.id, True, OUTPUT)
    assert (joined.detail_is_diff, joined.command, joined.output) == (True, COMMAND, "x" * 7_997 + "end")
    assert (before_running.changes_of, before_running.always) == ("", "`mkdir` commands")
    assert grants.read(rig.root).prefixes == ["mkdir"]
