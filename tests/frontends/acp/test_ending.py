import json
import signal
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.model_server import Raw, call, delta
from tests.support.rig import BUGGY, FIX, alive, until

SERVER = str(Path(__file__).parents[2] / "tools" / "mcp" / "server.py")


def start_command(client):
    marker = uuid.uuid4().hex
    turn = client.start_turn(call("execute_command", command=f"echo up-$((6*7)); sh -c 'sleep 100; : {marker}'"))
    until(lambda: "up-42" in json.dumps(client.cards()) and alive(marker), "the command runs, and its output shows")
    return turn, marker


def test_cancelling_a_stream_a_command_and_a_permission_request(rig, client):
    def cancelled(turn):
        return client.response(turn)["result"]["stopReason"] == "cancelled"

    turn = client.start_turn(Raw([delta(content="Once upon a time there was\n"), 60.0]))
    until(lambda: "Once" in client.said(), "text streams")
    waiting = client.start_turn(prompt="Never sent")
    client.cancel()
    assert cancelled(turn) and cancelled(waiting) and len(rig.model.requests) == 1

    turn, marker = start_command(client)
    client.cancel()
    assert cancelled(turn) and client.cards()[0]["status"] == "failed"
    until(lambda: not alive(marker), "the command ends")

    path, client.permit = rig.write("calc.py", BUGGY), lambda _: None
    turn = client.start_turn(FIX)
    until(client.asked, "permission is asked")
    (asking,) = (message["id"] for message in client.seen if "id" in message)
    client.cancel()
    assert cancelled(turn)
    until(lambda: client.asked("$/cancel_request") == [{"requestId": asking}], "the request is withdrawn")
    client.send(id=asking, result={"outcome": {"outcome": "selected", "optionId": "once"}})

    turn = client.start_turn(FIX)
    until(client.asked, "permission is asked")
    client.send(method="$/cancel_request", params={"requestId": turn})
    assert client.response(turn)["error"]["code"] == -32800

    client.permit, earlier = lambda _: {"outcome": {"outcome": "cancelled"}}, len(rig.model.requests)
    assert cancelled(client.start_turn(FIX)) and len(rig.model.requests) == earlier + 1
    assert client.turn()["stopReason"] == "end_turn" and client.said() == "All done." and path.read_text() == BUGGY

    client.permit = lambda _: None
    turn = client.start_turn(FIX)
    until(client.asked, "permission is asked")
    client.ask("session/close", sessionId=client.session)
    assert cancelled(turn)


@pytest.mark.parametrize("how", ["closed", signal.SIGTERM, signal.SIGKILL], ids=["closed", "ended", "killed"])
@pytest.mark.real_start
def test_nothing_outlives_the_client(connect, how):
    client, name = connect(), uuid.uuid4().hex
    arguments = [SERVER, json.dumps({"stubborn": name})]
    client.new(servers=[{"name": "s", "command": sys.executable, "args": arguments, "env": []}])
    until(lambda: len(alive(name)) >= 2, "the server runs")
    _, marker = start_command(client)
    client.process.stdin.close() if how == "closed" else client.process.send_signal(how)
    assert client.process.wait(10) == (-how if how == signal.SIGKILL else 0)
    until(lambda: not alive(marker) and not alive(name), "the command and the server end")
