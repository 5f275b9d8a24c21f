"""/jobs."""

import pytest

from lca_core.protocol.events import Attached
from tests.support.jobs import job
from tests.support.model_server import call


@pytest.mark.parametrize("words", ["x", "stop", "stop 0", "open 1 http", "1 2", "-1", "²", "9" * 5000])
async def test_wrong_words_get_the_usage(chat, words):
    await chat.turn(job("true"))
    assert "Say /jobs" in await chat.response(f"/jobs {words}")


async def test_it_lists_jobs_and_names_one_that_is_missing(chat):
    assert "No job has run" in await chat.response("/jobs")
    await chat.turn(job("echo one\nexit 3"), job("sleep 600"))
    assert "Job 1 exited with status 3: echo one exit 3\nJob 2 is running: sleep 600" in await chat.response("/jobs")
    assert "There is no job 3." in await chat.response("/jobs stop 3")
    assert "It has printed nothing." in await chat.response("/jobs 2")


async def test_it_shows_the_last_whole_lines_and_leaves_them_for_the_model(chat):
    await chat.turn(job("sleep 2; seq 5000"))
    await chat.session.jobs.wait_for_records(chat.session.jobs.get(1))
    await chat.response("/jobs 1")
    (card,) = (event for event in chat.events if isinstance(event, Attached))
    assert card.detail.splitlines() == ["[Earlier output is left out.]", *map(str, range(4961, 5001))]
    assert "5000" in (await chat.turn(call("job", id=1))).results[-1]
