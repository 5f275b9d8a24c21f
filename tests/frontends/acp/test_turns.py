import json

import pytest

from tests.support.acp import REFUSE, choose
from tests.support.model_server import DONE, MODEL, Raw, Turn, call, delta, event, say
from tests.support.rig import BUGGY, FIX, until
from tests.support.teams import play, team


@pytest.mark.real_start
def test_text_reasoning_the_plan_and_usage(rig, connect):
    rig.configure(contextWindow=50_000)
    client = connect()
    client.new()
    usage = event({"choices": [], "usage": {"prompt_tokens": 900, "completion_tokens": 7}})
    done = client.turn(
        Raw([delta(reasoning_content="Hm."), delta(content="Grü"), delta("stop", content="ß"), usage, DONE])
    )
    assert (client.said("agent_thought_chunk"), client.said()) == ("Hm.", "Grüß")
    assert done["stopReason"] == "end_turn" and done["usage"]["totalTokens"] == 907
    meter = client.updates("usage_update")[-1]
    assert meter["size"] == 50_000 and meter["used"] >= 900

    steps = [{"text": "Look", "status": "done"}, {"text": "Mend", "status": "in_progress"}]
    client.turn(Turn("First.", (("update_plan", {"steps": steps}),)), say("Second."))
    entries = client.updates("plan")[-1]["entries"]
    assert [(each["content"], each["status"]) for each in entries] == [("Look", "completed"), ("Mend", "in_progress")]
    assert client.said().startswith("First.\n\nSecond.") and not client.cards()

    rig.configure(maxAgentSteps=1)
    assert client.turn(call("list_files"), call("grep", pattern="a"))["stopReason"] == "max_turn_requests"
    rig.configure(maxAgentSteps=9)

    made = {"index": 0, "id": "call_0", "type": "function", "function": {"name": "list_files", "arguments": "{}"}}
    same_id = Raw([delta("tool_calls", tool_calls=[made]), DONE])
    client.turn(same_id, same_id)
    assert [card["status"] for card in client.cards()] == ["completed"] * 2


def test_an_incomplete_turn_says_so(client):
    done = client.turn(FIX)
    assert done["_meta"]["lca"] == {"reason": "incomplete", "title": "Incomplete: the last edit failed"}
    assert "**Incomplete: the last edit failed.**" in client.said()


def test_permission_once_always_and_reject(rig, client):
    head = "# note\n" * 20
    path = rig.write("calc.py", head + BUGGY)
    for answer in (
        choose("reject_once"),
        lambda _: REFUSE,
        lambda _: {"outcome": {"outcome": "selected", "optionId": "x"}},
        lambda _: {},
    ):
        client.permit = answer
        assert client.turn(FIX)["stopReason"] == "end_turn"
        assert path.read_text() == head + BUGGY and client.cards()[0]["status"] == "failed"

    client.permit = choose("allow_once")
    client.turn(call("read_file", path="calc.py"), FIX)
    ((asked,), (read, edit)) = client.asked(), client.cards()
    assert [each["kind"] for each in asked["options"]] == ["allow_once", "allow_always", "reject_once"]
    assert asked["toolCall"]["content"] == [
        {"type": "diff", "path": str(path), "oldText": head + BUGGY, "newText": path.read_text()}
    ]
    assert (read["kind"], read["locations"]) == ("read", [{"path": str(path)}])
    assert (edit["kind"], edit["locations"]) == ("edit", [{"path": str(path), "line": 19}])
    assert "a - b" in edit["content"][0]["oldText"] and "a + b" in edit["content"][0]["newText"]
    assert [each["status"] for each in client.updates("tool_call_update")][-2:] == ["in_progress", "completed"]

    client.permit = choose("allow_always")
    client.turn(*(call("write_file", path=name, content=content) for name, content in (("a", "1\n"), ("b", ""))))
    assert len(client.asked()) == 1 and (rig.root / "b").exists()
    assert client.cards()[0]["content"] == [{"type": "diff", "path": str(rig.root / "a"), "newText": "1\n"}]
    assert client.cards()[1]["content"]

    client.permit = choose("reject_once")
    rig.configure(commands={"mode": "ask"})
    client.turn(
        call("write_file", path=".lca/config.yaml", content="x"),
        call("execute_command", command="echo \u202ea"),
    )
    assert "allow_always" not in json.dumps(client.asked()[0])
    assert "echo \\u202ea" in client.asked()[-1]["toolCall"]["title"]

    client.permit = choose("allow_once")
    client.turn(call("execute_command", command="cat; echo up-$((6*7)); echo x > ../elsewhere/out"))
    (card,) = client.cards()
    assert card["kind"] == "execute" and "up-42" in json.dumps(card["content"]) and not (rig.outside / "out").exists()


def test_modes_and_models_are_config_options(rig, connect):
    rig.model.routes["/v1/models"] = {"data": [{"id": MODEL}, {"id": "bigger"}]}
    client = connect()

    def now(holder):
        return {option["category"]: option["currentValue"] for option in holder["configOptions"]}

    def choose_option(name, value):
        return now(client.ask("session/set_config_option", sessionId=client.session, configId=name, value=value))

    assert now(client.new()) == {"mode": "act", "model": f"openai-compatible/{MODEL}"}
    (offered,) = until(lambda: client.updates("config_option_update"), "the server's models are listed")
    assert [each["value"] for each in offered["configOptions"][1]["options"]] == [
        "openai-compatible/bigger",
        f"openai-compatible/{MODEL}",
    ]
    choose_option("model", "openai-compatible/bigger")
    assert choose_option("mode", "plan") == {"mode": "plan", "model": "openai-compatible/bigger"} and not client.said()
    client.turn(call("list_files"))
    assert rig.model.requests[-1].body["model"] == "bigger" and "write_file" not in rig.model.requests[-1].tools
    assert "switch to Act mode" in client.said()

    client.turn(prompt="/mode manual")
    assert client.updates("current_mode_update")[-1]["currentModeId"] == "manual"
    assert now(client.updates("config_option_update")[-1])["mode"] == "manual"
    client.turn(call("update_plan", steps=[{"text": "Look", "status": "pending"}]))
    assert client.asked() and [card["status"] for card in client.cards()] == ["completed"]

    client.permit = lambda _: None
    turn = client.start_turn(call("list_files"))
    until(client.asked, "permission is asked")
    assert choose_option("mode", "ask")["mode"] == "ask"
    client.cancel()
    client.response(turn)


def test_composer_and_teams_ask_through_the_client(rig, client):
    path = rig.write("calc.py", BUGGY)
    play(rig, programmer=[FIX, call("write_file", path="b.py", content="b = 1\n")], reviewer="APPROVED")
    client.ask("session/set_mode", sessionId=client.session, modeId="composer")
    client.turn()
    assert "a + b" in path.read_text() and "b = 1" in json.dumps(client.asked())
    assert {card["status"] for card in client.cards()} == {"completed"}

    client.ask("session/set_mode", sessionId=client.session, modeId="act")
    team(rig, {"id": "writer", "tools": ["write_file"]})
    play(rig, writer=call("write_file", path="c.py", content="c = 1\n"))
    client.turn(prompt="/team t Write it")
    assert "writer" in client.asked()[-1]["toolCall"]["title"] and (rig.root / "c.py").exists()
    assert {card["status"] for card in client.cards()} == {"completed"}


def test_a_turn_that_ends_on_a_cut_off_reply_says_so(rig, client):
    rig.configure(maxTokens=1000)

    def cut(text):
        return Raw([delta(content=text), delta("length"), DONE])

    assert client.turn(call("list_files"), cut("The files ar"))["stopReason"] == "max_tokens"
    assert "Incomplete: the last reply was cut off" in client.said()
    assert client.turn(cut(""), say("In short: none."))["stopReason"] == "end_turn"


def test_a_patch_in_a_command_is_shown_as_an_edit(rig, client):
    path = rig.write("a.py", "x = 1\n")
    client.permit = choose("allow_once")
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-x = 1\n+x = 2\n*** End Patch"
    client.turn(call("execute_command", command=f"apply_patch <<'END'\n{patch}\nEND"))
    (card,) = client.cards()
    assert (card["kind"], card["locations"]) == ("edit", [{"path": str(path), "line": 1}])
    assert "x = 2" in card["content"][0]["newText"]
