"""Any number of listeners can follow one turn, and any of them can answer."""

import asyncio
import os
import threading

import pytest

from lca_core.agent.turn_summary import TurnOutcome
from lca_core.protocol.editor import Approval, Decision
from lca_core.protocol.errors import ProviderError, ToolError
from lca_core.protocol.events import Team, Text, TurnEnded, User
from lca_core.session.bus import EventBus, PendingApproval, Subscription
from lca_core.session.manager import SessionManager
from tests.support.model_server import call, error, say
from tests.support.rig import BUGGY, FIX
from tests.support.session import eventually

QUESTION = Approval("call", "write", "Write")


async def test_a_late_listener_sees_the_whole_turn_and_its_answer_withdraws_the_first_prompt(rig, chat):
    asked = asyncio.Event()
    withdrawn = asyncio.Event()

    async def never_answer(_):
        asked.set()
        try:
            await asyncio.Event().wait()
        finally:
            withdrawn.set()

    calc = rig.write("calc.py", BUGGY)
    chat.approve = never_answer
    rig.model.script(FIX, say("Fixed."))
    turn = chat.session.send("Fix it")
    await asked.wait()
    seen = []
    async for item in Subscription(chat.session.bus).until_turn_ends():
        if isinstance(item, PendingApproval):
            item.answer(Decision(True))
        else:
            seen.append(item)
    assert "a + b" in calc.read_text()
    assert withdrawn.is_set()
    assert seen == chat.events
    assert User("Fix it") in seen
    assert (await turn.result()).reply == "Fixed."


async def test_the_first_answer_counts():
    bus = EventBus()
    bus.add_listener(lambda pending: pending.answer(Decision(False, "first")))
    bus.add_listener(lambda pending: pending.answer(Decision(True)))
    assert await bus.ask(QUESTION) == Decision(False, "first")
    assert bus.pending_approvals == []


async def test_a_prompt_that_fails_fails_the_question():
    async def broken(_):
        raise ToolError("The editor failed.")

    bus = EventBus()
    bus.add_listener(lambda pending: pending.answer_with(broken))
    with pytest.raises(ToolError):
        await bus.ask(QUESTION)


def test_only_the_running_turn_and_a_teams_latest_state_are_replayed():
    states = [Team("run", "team", "task", state, 0, 0, "", []) for state in ("running", "pausing")]
    bus = EventBus()
    for event in (Text("old"), TurnEnded("finished"), states[0], Text("new"), states[1]):
        bus.emit(event)
    assert Subscription(bus).take_events() == [states[1], Text("new")]


async def test_a_reader_that_falls_too_far_behind_is_let_go():
    bus = EventBus()
    subscription = Subscription(bus, max_unread=2)
    for _ in range(3):
        bus.emit(Text("piece"))
    assert [item async for item in subscription.until_turn_ends()] == []


async def test_a_turns_result_tells_an_error_from_work_that_went_badly(rig, chat):
    rig.model.script(error(400, "No."))
    failed = await chat.session.send("Go").result()
    assert failed.outcome is TurnOutcome.ERROR
    assert isinstance(failed.error, ProviderError)

    rig.configure(agent={"autoFix": {"maxIterations": 1}})
    red = await chat.session.send("/fix-tests false").result()
    assert red.ended.reason == "failed"
    assert red.outcome is TurnOutcome.WORKFLOW_FAILED
    assert red.error is None


async def test_commands_get_the_managers_variables_and_not_those_of_the_process(rig, chat, monkeypatch):
    monkeypatch.setenv("COLOUR", "of the process")
    variables = rig.env | {"COLOUR": "red"}
    manager = SessionManager(variables=variables)
    session = manager.open(rig.root, flags={"autoApprove": True})
    variables["COLOUR"] = "green"
    rig.model.script(call("execute_command", command="echo $COLOUR"))
    await session.send("Go").result()
    await manager.close()
    assert rig.model.requests[-1].results[-1].startswith("green")


async def test_the_manager_closes_the_idle_chats_that_were_used_longest_ago(rig, chat):
    manager = SessionManager(variables=os.environ)
    first, _, third = (manager.open(rig.root) for _ in range(3))
    assert manager.get(first.id) is first
    manager.close_idle(keep=2)
    assert list(manager) == [third, first]
    await manager.close()


async def test_a_turn_that_is_stopped_while_it_cleans_up_counts_as_stopping(chat, monkeypatch):
    cleaning = threading.Event()
    may_end = threading.Event()
    monkeypatch.setattr(chat.session.workspace.recorder, "end_turn", lambda: cleaning.set() or may_end.wait(20))
    turn = chat.session.send("Go")
    await eventually(cleaning.is_set, "the work has ended")
    turn.stop()
    is_stopping = turn.is_stopping
    may_end.set()
    assert (await turn.result()).ended.reason == "finished"
    assert is_stopping
    assert not turn.is_stopping
