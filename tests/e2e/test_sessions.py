"""Saved sessions, through the `lca` command."""

import json
import signal

import pytest

from tests.support.model_server import (
    call,
)
from tests.support.projects import is_paused, pause, resume
from tests.support.rig import until


@pytest.mark.usefixtures("either_provider")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["interrupt", "kill"])
def test_a_turn_stopped_during_a_tool_goes_on_with_nothing_lost(rig, how):
    rig.write("a.txt", "the contents")
    rig.model.script(call("read_file", path="a.txt"), call("execute_command", command=pause(rig)))
    process = rig.start("run", "--yes", "Remember the word quince.")
    until(lambda: is_paused(rig), "the command runs")
    process.send_signal(how)
    assert process.wait(timeout=5) == (130 if how == signal.SIGINT else -how)
    rig.turn(flags=("--continue",))
    assert "quince" in rig.model.requests[-1].text and "the contents" in rig.model.requests[-1].results[0]


def test_sessions_are_listed_newest_first_and_reopen(rig):
    rig.lca("run", "About apples")
    rig.lca("run", "About pears")
    newest, oldest = json.loads(rig.lca("sessions", "--json").stdout)
    assert "pears" in newest["title"] and "apples" in oldest["title"]
    rig.turn(flags=("--session", oldest["id"]))
    assert "apples" in rig.model.requests[-1].text and "pears" not in rig.model.requests[-1].text


def test_a_session_saved_by_the_vs_code_extension_opens(rig):
    made = {"id": "call_1", "type": "function", "function": {"name": "read_file", "arguments": '{"path": "a.txt"}'}}
    history = [
        {"role": "system", "content": "An old system prompt."},
        {"role": "user", "content": "What is in a.txt?"},
        {"role": "assistant", "content": None, "tool_calls": [made]},
        {"role": "tool", "tool_call_id": "call_1", "name": "read_file", "content": "plums"},
        {"role": "assistant", "content": "It lists fruit."},
    ]
    saved = {"id": "m1abc2de3fgh45", "title": "Fruit", "createdAt": 1790000000000, "updatedAt": 1790000000000}
    path = rig.home / ".lca/sessions/m1abc2de3fgh45.json"
    path.parent.mkdir()
    path.write_text(original := json.dumps({**saved, "history": history}, indent=2))
    rig.turn(flags=("--session", saved["id"]))
    assert rig.model.requests[-1].results == ["plums"] and "An old system prompt." not in rig.model.requests[-1].text
    assert path.read_text() == original
    rig.turn(flags=("--session", saved["id"]))
    assert rig.model.requests[-1].text.count("Do the task.") == 2
    assert json.loads(rig.lca("sessions", "--json").stdout) == [{"id": saved["id"], "title": "Fruit"}]


def test_two_processes_never_mix_their_turns_in_one_session(rig):
    rig.turn()
    rig.model.script(call("execute_command", command=pause(rig)))
    first = rig.start("run", "--yes", "--continue", "The first")
    until(lambda: is_paused(rig), "the first is in its turn")
    assert "a copy" in rig.lca("run", "--continue", "The second").stderr
    resume(rig)
    assert first.wait(timeout=20) == 0
    told = []
    for session in json.loads(rig.lca("sessions", "--json").stdout):
        rig.turn(flags=("--session", session["id"]))
        told.append("The second" in rig.model.requests[-1].text)
    assert sorted(told) == [False, True]


def test_continue_takes_this_projects_chat_only(rig):
    rig.turn()
    rig.root = rig.outside
    assert "no earlier chat" in rig.turn(flags=("--continue",), status=2)
    assert "no session" in rig.turn(flags=("--session", "../setup"), status=2)
