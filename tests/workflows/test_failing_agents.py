"""The ways in which an agent of a team can fail to deliver."""

import pytest

from lca_core.protocol.editor import Decision
from tests.support.model_server import call
from tests.support.teams import play, saved, states, team


@pytest.mark.parametrize(
    ("member", "replies", "told"),
    [
        ({"outputFormat": "json"}, ["Only words."] * 9, "Its reply is not JSON"),
        ({"tools": ["list_files"]}, [call("list_files")] * 9, "ran out of steps"),
        ({"tools": ["execute_command"], "command": "touch ran"}, [], "What its command changed was denied"),
    ],
)
async def test_it_fails_with_the_reason_and_strands_what_follows(rig, chat, member, replies, told):
    rig.configure(maxAgentSteps=2)
    chat.decisions = [Decision(False)] * 9
    team(rig, {"id": "a", **member}, {"id": "b", "dependsOn": ["a"]})
    play(rig, a=replies)
    await chat.response("/team t The task")
    assert states(rig) == {"a": "failed", "b": "stranded"} and told in str(saved(rig))
    assert not (rig.root / "ran").exists()
