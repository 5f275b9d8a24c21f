"""Background jobs and questions about connections, over ACP."""

import re

import pytest

from tests.support.acp import choose
from tests.support.jobs import FETCH, HOST, fetch, job, server
from tests.support.model_server import call, say
from tests.support.network import user_proxy
from tests.support.projects import shell


@pytest.fixture(autouse=True)
def proxy(rig):
    rig.configure(autoApprove=True)
    with user_proxy(rig) as made:
        yield made


def test_a_connection_has_its_own_card_which_names_the_host_and_is_closed(client, proxy):
    client.turn(shell(FETCH), say("Done."))
    (asked,) = client.asked()
    assert asked["toolCall"]["title"].startswith(f"Connect to {HOST}, for {FETCH} (It wants the NETWORK")
    assert [option["name"] for option in asked["options"]] == [
        "Approve for this command",
        f"Approve connections to {HOST} for this chat",
        f"Approve connections to {HOST} for this project",
        "Deny",
    ]
    assert [(card["kind"], card["status"]) for card in client.cards()] == [
        ("execute", "completed"),
        ("fetch", "completed"),
    ]
    assert proxy.targets == [f"http://{HOST}/a"]


def test_a_jobs_question_ends_with_the_turn_and_is_asked_again_in_the_next(client, proxy):
    client.permit = lambda _: None
    client.turn(job(f"until {FETCH} -f; do sleep 0.2; done"), say("It runs."))
    assert client.asked()[0]["toolCall"]["title"].startswith(f"Job 1: Connect to {HOST}")
    assert [card["status"] for card in client.cards()] == ["completed", "failed"]
    assert proxy.targets == []

    client.permit = choose("allow_once")
    client.turn(call("job", id=1, timeout=20), say("Done."))
    assert sorted((card["kind"], card["status"]) for card in client.cards()) == [
        ("execute", "completed"),
        ("fetch", "completed"),
    ]
    assert proxy.targets == [f"http://{HOST}/a"]


def test_the_command_opens_reads_and_stops_a_server(rig, client):
    rig.write("page.txt", "hello")
    client.turn(server(), say("It runs."))
    client.turn(prompt="/jobs open 1")
    assert fetch(re.search(r"http://\S+", client.said())[0] + "page.txt") == "hello"
    client.turn(prompt="/jobs stop 1")
    assert "Job 1 was stopped." in client.said()
    client.turn(prompt="/jobs 1")
    assert "GET /page.txt" in client.said()
