"""The named points of the loop."""

import pytest

from lca_core.agent.hooks import Hook, NextStep
from lca_core.protocol.errors import ToolError
from lca_core.session import builder
from tests.support.model_server import say
from tests.support.rig import BUGGY, FIX

POINTS = [name for name in vars(Hook) if not name.startswith("_")]


@pytest.fixture
def hook(monkeypatch):
    """A hook of the chat's, which notes the points that it is called at. Request it before `chat`."""
    made = Hook()
    made.seen = []

    def noting(name):
        async def point(*arguments):
            made.seen.append(name)
            return await getattr(Hook, name)(made, *arguments)

        return point

    for name in POINTS:
        setattr(made, name, noting(name))
    monkeypatch.setattr(builder, "ProjectContext", lambda: made)
    return made


async def test_the_points_come_in_the_loops_order(hook, rig, chat):
    rig.write("calc.py", BUGGY)
    await chat.turn(FIX)
    assert hook.seen == [
        *("on_message", "on_new_task"),
        *("before_request", "after_reply", "before_tool_call", "after_tool_call", "after_tool_calls"),
        *("before_request", "after_reply", "on_stop", "on_end"),
    ]


async def test_a_hook_can_refuse_an_approved_call(hook, rig, chat):
    async def refuse(runtime, call):
        raise ToolError("Not today.")

    calc = rig.write("calc.py", BUGGY)
    hook.before_tool_call = refuse
    request = await chat.turn(FIX)
    assert request.results == ["Not today."]
    assert calc.read_text() == BUGGY


async def test_a_hook_can_keep_the_model_from_stopping(hook, chat):
    async def ask_for_more(runtime, reply):
        if reply.message.text == "Whole.":
            return NextStep.STOP
        runtime.conversation.add_note("Go on.")
        return NextStep.ASK_AGAIN

    hook.on_stop = ask_for_more
    request = await chat.turn(say("Half."), say("Whole."))
    assert "[Go on.]" in request.text


async def test_a_hook_is_called_before_compaction(hook, chat):
    await chat.turn(say("A long answer. " * 200))
    hook.seen.clear()
    await chat.turn(say("The notes."), text="/compact")
    assert hook.seen == ["before_compaction"]
