"""The context window: knowing it, staying inside it, and keeping the server's cache."""

import itertools
import json

import pytest

from tests.support.model_server import call, error, say
from tests.support.servers import as_llamacpp, as_ollama, counted, entry


def long_task(rig, steps=30, refuse_over=0, summary="The notes.", chatter=""):
    unread = [rig.write(f"{n}.txt", f"line of file {n}\n" * 150).name for n in range(steps)]

    def reply(request):
        if refuse_over and request.size > refuse_over * 4:
            return error(400, f"request exceeds the available context size ({refuse_over} tokens)")
        if not request.tools:
            return say(summary) if isinstance(summary, str) else summary
        step = call("read_file", path=unread.pop()) if unread else say("All read.")
        step.text += chatter
        return step

    rig.model.default = reply


@pytest.mark.usefixtures("either_provider")
def test_old_output_is_dropped_before_anything_is_summarised(rig):
    rig.configure(contextWindow=16384, maxTokens=1024)
    long_task(rig)
    assert "old tool output was dropped" in rig.turn()
    assert all(request.tools and request.size < 16384 * 4 for request in rig.model.requests)
    assert all(any(f"line of file {n}\n" in request.text for request in rig.model.requests) for n in range(30))
    (session,) = rig.setup.with_name("sessions").iterdir()
    assert all(f"line of file {n}" in session.read_text() for n in range(30))


@pytest.mark.parametrize("summary", ["The notes.", "", error(400, "no")])
def test_a_summary_keeps_the_task_the_plan_and_the_recent_steps(rig, summary):
    as_llamacpp(rig.model, 4096)
    long_task(rig, 14, summary=summary, chatter="Hm. " * 200)
    assert "summarised" in rig.turn(call("update_plan", steps=[{"text": "Read the quinces", "status": "pending"}]))
    last = rig.model.requests[-1].text
    assert "Do the task." in last and "[ ] Read the quinces" in last and "line of file 0" in last
    assert ("The notes." if summary == "The notes." else "Call: read_file") in last
    assert all(request.size / 4 + request.body["max_tokens"] < 4096 for request in rig.model.requests)


def test_the_window_is_learned_from_an_overflow(rig):
    long_task(rig, 20, refuse_over=6000)
    assert "All read." in rig.turn()
    long_task(rig, 20, refuse_over=6000)
    assert "of 6k" in rig.turn()
    assert sum(request.size > 6000 * 4 for request in rig.model.requests) == 1


def test_one_huge_result_is_cut_to_a_small_window(rig):
    rig.configure(contextWindow=4096)
    rig.write("big.txt", "".join(f"line {n}\n" for n in range(2500)))
    result = rig.tool("read_file", path="big.txt")
    assert 'read_file(path="big.txt", start_line=' in result and rig.model.requests[-1].size < 4096 * 3


def test_compact_on_request_lasts_across_a_restart(rig):
    assert "nothing to compact" in rig.lca("run", "/compact").stderr
    long_task(rig, 6)
    rig.turn()
    assert "summarised" in rig.lca("run", "--continue", "/compact the numbers").stderr
    assert "the numbers" in rig.model.requests[-1].text
    rig.lca("run", "--continue", "Next")
    last = rig.model.requests[-1].text
    assert "The notes." in last and "Do the task." in last and "line of file 5" not in last and "/compact" not in last


@pytest.mark.usefixtures("either_provider")
def test_each_request_begins_with_the_last_even_after_a_restart(rig):
    rig.turn(call("list_files"), call("write_file", path="new.txt", content="x"))
    rig.turn(call("read_file", path="new.txt"), flags=("--continue",))
    bodies = [request.body for request in rig.model.requests]
    assert len(bodies) == 5
    for earlier, later in itertools.pairwise(bodies):
        cut_back = later | {"messages": later["messages"][: len(earlier["messages"])]}
        assert json.dumps(cut_back) == json.dumps(earlier)


def test_anthropics_cache_points_are_marked_as_far_as_the_server_lets(rig):
    rig.use("anthropic")
    rig.turn(*[error(400, "cache_control: Extra inputs are not permitted")] * 2)
    first, second, third = (request.body for request in rig.model.requests)
    assert first["cache_control"] == first["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert "cache_control" in second["messages"][-1]["content"][-1] and "cache_control" not in json.dumps(third)


def test_the_share_the_tokens_and_the_cost_are_shown(rig):
    options = entry(rig.model, contextWindow=10_000, prices={"input": 100, "output": 1000, "cached": 10})
    rig.yaml(providers={"vllm": options})
    assert "20% of 10k · 950 in + 1k cached, 50 out · $0.15" in rig.turn(counted("Hi.", 1950, 1000))
    assert "1.9k in + 2k cached, 100 out · $0.31" in rig.turn(counted("Hi.", 1950, 1000), flags=("--continue",))


def test_ollamas_small_window_is_pointed_out_and_raised_in_one_step(rig):
    shown = as_ollama(rig.model)
    assert "only 4,096 tokens" in rig.turn()
    assert "32,768" in rig.lca("context").stdout
    assert "of 32.8k" in rig.turn() and rig.model.requests[-1].body["model"] == "scripted:latest-lca32768"
    del shown["scripted:latest-lca32768"]
    assert "only 4,096 tokens" in rig.turn()
    assert "at most 131,072" in rig.lca("context", "999999", status=2).stderr


def test_ollama_is_sent_nothing_that_it_would_cut(rig):
    as_ollama(rig.model)
    rig.configure(contextWindow=100_000)
    assert "was not sent" in rig.lca("run", "word " * 5000, status=1).stderr and not rig.model.requests
    rig.lca("run", "--continue", "A short one.")


def test_a_reply_to_a_request_that_ollama_cut_does_not_count(rig):
    as_ollama(rig.model, 8192)
    rig.write("a.txt", "7 " * 4000)
    rig.turn(call("read_file", path="a.txt"), counted("From half a prompt.", 8192), say("From all of it."))
    cut, again = rig.model.requests[1:]
    assert again.size < cut.size
    rig.turn(flags=("--continue",))
    assert "From half" not in rig.model.requests[-1].text


@pytest.mark.parametrize("fault", ["another case", "unlisted", "no /api/ps"])
def test_ollama_is_assumed_to_cut_where_it_does_not_tell(rig, fault):
    as_ollama(rig.model)
    rig.configure(model={"another case": "Scripted", "unlisted": "other"}.get(fault, "scripted"))
    if fault == "no /api/ps":
        del rig.model.routes["/api/ps"]
    assert "was not sent" in rig.lca("run", "word " * 5000, status=1).stderr


def test_a_compaction_on_request_that_fails_changes_nothing(rig):
    long_task(rig, 4, summary=error(401, "bad key"))
    rig.turn()
    assert "bad key" in rig.lca("run", "--continue", "/compact", status=1).stderr
    rig.lca("run", "--continue", "Next")
    assert "line of file 3" in rig.model.requests[-1].text


def test_a_long_task_keeps_all_its_words(rig):
    rig.configure(contextWindow=8192)
    long_task(rig, 14, chatter="Hm. " * 400)
    task = "".join(f"Requirement {n}: do it well, and do it in good time, please.\n" for n in range(100))
    assert "summarised" in rig.lca("run", task).stderr and task.strip() in rig.model.requests[-1].text
