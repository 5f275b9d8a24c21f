"""Background jobs and questions about connections, in `lca chat` and `lca run` on a pseudo-terminal."""

import json
import threading

import pytest

from tests.frontends.test_cli_chat import CTRL_C, chatting, held
from tests.support.jobs import FETCH, HOST, PORT, after, fetch, job, server, signal
from tests.support.model_server import delta, say
from tests.support.network import user_proxy
from tests.support.projects import shell
from tests.support.rig import LCA, until
from tests.support.terminal import Console


@pytest.fixture
def proxy(rig):
    with user_proxy(rig) as made:
        yield made


def test_the_footer_shows_a_server_which_is_opened_read_and_stopped_during_a_turn(rig):
    release = threading.Event()
    rig.write("page.txt", "hello")
    rig.model.script(server(), held("It runs", release))
    with chatting(rig, "--yes") as console:
        console.type("Go\r")
        console.shows(rf"(?s)It runs.*\nact · 1 job :{PORT} · scripted")
        console.type("/jobs open 1 1\r")
        console.shows("does not listen on port 1")
        console.type("/jobs open 1\r")
        assert fetch(console.shows(r"job 1 is at (\S+)")[1] + "page.txt") == "hello"
        console.type("/jobs 1\r")
        console.shows("GET /page.txt")
        console.type("/jobs stop 1\r")
        console.shows(r"(?s)Job 1 was stopped\..*Ctrl-C stops\nact · scripted")
        release.set()


def test_a_job_that_exits_during_a_reply_is_mentioned_after_it(rig):
    release = threading.Event()
    rig.model.script(job(f"{after('end')}; exit 3"), held("One", release, delta(content=" sentence.")))
    with chatting(rig, "--yes") as console:
        console.type("Go\r")
        console.shows(r"(?s)One.*1 job")
        signal(rig, "end")
        console.shows(r"\nact · scripted")
        release.set()
        console.shows(r"One sentence\.\n+Job 1 exited with status 3\.")


def test_a_job_asks_between_turns_and_the_draft_is_kept(rig, proxy):
    other = "curl -s http://other.example.invalid/"
    rig.model.script(job(f"{after('go')}; {other}; {FETCH}; sleep 600"), say("It runs."))
    with chatting(rig, "--yes") as console:
        console.type("Go\r")
        console.shows(r"(?s)It runs\..*\n>\nact")
        console.type("y")
        signal(rig, "go")
        console.shows(r"(?s)Job 1: Connect to other\.example\.invalid.*NETWORK.*Approve\?\n\[y\]es for this job")
        console.type(CTRL_C)
        console.shows(rf"(?s)Approve\? n\n.*Connect to {HOST}.*Approve\?\n")
        console.type("y\r")
        console.shows(r"\n> y\nact · 1 job")
        until(lambda: proxy.targets, "the host is reached")
    assert proxy.targets == [f"http://{HOST}/a"]


def test_a_question_is_withdrawn_with_its_job_and_half_an_answer_is_kept(rig, proxy):
    rig.model.script(job(f"{after('go')}; {FETCH} & {after('end')}; kill $!"), say("It runs."))
    with chatting(rig, "--yes") as console:
        console.type("Go\r")
        console.shows(r"It runs\.")
        signal(rig, "go")
        console.shows(r"Approve\?\n")
        console.type("why")
        console.shows(r"Approve\? why")
        signal(rig, "end")
        console.shows(r"(?s)needs no answer any more.*Job 1 exited.*\n> why\nact · scripted")
    assert proxy.targets == []


def test_output_waits_while_lca_run_asks_and_a_withdrawn_question_takes_no_answer(rig, proxy):
    rig.model.script(
        job(f"curl -s http://other.example.invalid/ & {after('end')}; kill $!"),
        shell(f"{FETCH} & for n in 1 2 3 4 5 6; do sleep 0.1; echo tick-$n; done; wait"),
        say("Done."),
    )
    with Console(rig, LCA, "run", "--yes", "Go") as console:
        console.shows(r"(?s)Job 1: Connect to other.*Approve\?")
        signal(rig, "end")
        console.shows(rf"(?s)needs no answer.*\nConnect to {HOST}, for:\ncurl .*NETWORK.*\[y\]es for this command.*:\Z")
        console.type("y\r")
        assert console.ended() == 0
        assert "why not: y\n" in console.text
        assert "tick-6" in console.text
    assert proxy.targets == [f"http://{HOST}/a"]


def test_json_lists_the_jobs_and_still_ends_with_the_turn(rig):
    rig.model.script(job("sleep 600"), say("It runs."))
    done = rig.lca("run", "--yes", "--json", "Go")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    running = {"id": 1, "command": "sleep 600", "state": "running", "status": None, "ports": []}
    assert [event["jobs"] for event in events if event["type"] == "jobs"] == [[running]]
    assert events[-1]["type"] == "turn_ended"
    assert "jobs end with this run" in done.stderr
