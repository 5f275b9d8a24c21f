"""Teams and plans in Neovim: the picker, the live view and the plan's buffer, by real keys."""

import json
import os
import re
import signal
import threading

import pytest

from tests.support.chat import ask, draft, host_pid, idle, see, told, transcript
from tests.support.model_server import Raw, say
from tests.support.rig import until
from tests.support.teams import play

SILENCE = Raw([60.0])


def team(rig, *agents, **execution):
    members = [{"name": a["id"], "role": "worker", "systemPrompt": f"You are ROLE-{a['id']}.", **a} for a in agents]
    whole = {"name": "crew", "description": "For tests", "execution": execution, "agents": members}
    rig.write(".lca/teams/crew.yaml", json.dumps(whole, indent=1))


def after(event):
    """The usual reply, once the event is set."""
    return lambda _: event.wait(30) and None


def matches(nvim, pattern):
    until(lambda: re.search(pattern, nvim.screen()), f"{pattern!r} is on the screen")


def buffers(nvim, kind):
    return [name for name in nvim.lua("return vim.tbl_map(vim.fn.bufname, vim.api.nvim_list_bufs())") if kind in name]


def line(nvim):
    return nvim.call("nvim_get_current_line")


@pytest.mark.each_neovim
def test_a_team_is_picked_watched_paused_resumed_and_read(rig, nvim):
    team(rig, {"id": "api"}, {"id": "docs"}, {"id": "join", "dependsOn": ["api", "docs"]}, totalTokenBudget=90000)
    rig.write(".lca/teams/loop.yaml", "name: loop\nagents: 7\n")
    play(rig, docs=after(docs := threading.Event()))
    assert nvim.call("nvim_call_function", "getcompletion", ["Lca team ", "cmdline"]) == ["pause", "resume"]
    nvim.type(":LcaChat<CR>my draft<Esc>:Lca team<CR>")
    matches(nvim, "loop .*unusable")
    nvim.type("crew<CR>")
    see(nvim, "Task for crew")
    nvim.type("Do 100%{x} of it<CR>")
    matches(nvim, r"crew running 1/3 · \S+ of 90.0k tokens · Do 100%\{x\} of it")
    matches(nvim, r"1 ┬ ✓ api +done .*\n 1 └ ● docs +running .* [1-9]s.*\n 2 ─ · join +pending +← docs ")
    assert nvim.lua("return vim.bo.filetype") == "lca_input" and draft(nvim) == "my draft"

    nvim.type(":Lca team<CR>jp")
    see(nvim, "crew pausing")
    docs.set()
    see(nvim, "crew paused 2/3")
    idle(nvim)
    nvim.type("r")
    matches(nvim, r"(?s)crew finished 3/3.*✓ join +done .*← api, docs")
    assert "docs" in line(nvim) and len(rig.model.requests) == 3
    nvim.type("<CR>")
    until(lambda: buffers(nvim, "LCA agent"), "the transcript opens")
    assert "result-of-docs" in "\n".join(nvim.call("nvim_buf_get_lines", 0, 0, -1, False))
    assert nvim.lua("return { vim.bo.syntax, vim.bo.filetype, vim.bo.modeline }") == ["markdown", "", False]
    nvim.type("qq")
    until(lambda: not buffers(nvim, "LCA team") + buffers(nvim, "LCA agent"), "both are wiped")

    nvim.type(":Lca team<CR>")
    matches(nvim, r"crew: Do 100.*finished")
    nvim.type("crew: Do<CR>")
    matches(nvim, r"✓ join +done")


def test_a_run_from_the_chat_asks_once_and_never_outlives_its_host(rig, nvim):
    team(rig, {"id": "asker"}, {"id": "slow", "dependsOn": ["asker"]})
    play(rig, asker="BLOCKED: Which colour?", slow=[SILENCE] * 2)
    nvim.command("LcaChat /team crew Paint it")
    nvim.command("Lca toggle")
    told(nvim, "asker is waiting for you")
    assert not buffers(nvim, "LCA team")
    nvim.command("Lca team")
    matches(nvim, r"\? asker +waiting")
    nvim.command("LcaChat Blue")
    matches(nvim, r"● slow +running")
    os.kill(host_pid(nvim), signal.SIGKILL)
    matches(nvim, r"(?s)crew interrupted.*■ slow +interrupted")
    assert sum("waiting for you" in message for message in nvim.messages) == 1
    nvim.type("q:Lca team<CR>")
    matches(nvim, r"crew: Paint it.*interrupted")
    nvim.type("crew: Paint<CR>")
    matches(nvim, r"(?s)crew interrupted.*■ slow +interrupted")

    nvim.command("Lca team resume")
    matches(nvim, r"(?s)crew running.*✓ asker.*● slow .*running")
    nvim.type("x")
    see(nvim, "crew cancelled")


def test_a_refused_team_comes_back_as_a_draft(rig, nvim):
    nvim.command("Lca team nobody Do it")
    until(lambda: draft(nvim) == "/team nobody Do it", "the line is back in the input")
    assert not rig.model.requests


def test_a_team_is_shown_as_its_command_and_gets_the_selection(rig, nvim):
    team(rig, {"id": "api"})
    play(rig)
    nvim.command(f"edit {rig.write('notes.txt', 'the selected words')}")
    nvim.type("V<Esc>:Lca team crew Explain @Code<CR>")
    see(nvim, "crew finished 1/1")
    assert "/team crew Explain @Code" in transcript(nvim)
    assert "the selected words" in rig.model.requests[0].text


def test_a_plan_is_saved_only_once_accepted_and_a_refused_one_comes_back(rig, nvim):
    steps = [{"action": "run", "command": f"echo {word}", "description": "Say it"} for word in ("one", "two", "three")]
    ask(rig, nvim, say(json.dumps({"summary": "Count", "steps": steps})), text="/plan count")
    assert "Count" in transcript(nvim)

    def edit():
        nvim.command("Lca plan")
        until(lambda: nvim.lua("return vim.bo.buftype .. vim.bo.filetype") == "acwriteyaml", "the plan opens")

    nvim.command("split | resize 10")
    before = nvim.lua("return vim.fn.winrestcmd()")
    edit()
    nvim.command("%s/echo two/echo deux/ | $s/$/\\r  - @oops/ | 1")
    for leave in ("wq", "wqall"):
        nvim.type(f"gg:{leave}<CR>")
        until(lambda: "@oops" in line(nvim), "the cursor is on the faulty line")
        assert nvim.lua("return vim.bo.modified and #vim.diagnostic.get(0) == 1")
    nvim.type("ddGo- action: dance<Esc>gg:w<CR>")  # Valid YAML, which the schema refuses.
    until(lambda: "dance" in line(nvim), "the cursor is on the faulty step")
    nvim.type("dd:w<CR>")
    told(nvim, "The plan is stored.")
    assert nvim.lua("return not vim.bo.modified and #vim.diagnostic.get(0) == 0")
    nvim.type(":%s/echo three/echo trois/<CR>:wq<CR>")
    until(lambda: not buffers(nvim, "LCA plan"), "the buffer is wiped")
    assert nvim.lua("return vim.fn.winrestcmd()") == before
    edit()
    assert all(nvim.shows(text) for text in ("echo deux", "echo trois"))


def test_the_view_of_a_hundred_agents_follows_the_work(rig, nvim):
    team(rig, *({"id": f"a{n}", "dependsOn": [f"a{n - 10}"] * (n >= 10)} for n in range(100)), maxParallel=10)
    play(rig, a95=after(last := threading.Event()))
    nvim.type(":Lca team crew Go<CR>")
    matches(nvim, r"(?s)crew running 99/100.*● a95 +running")
    last.set()
    see(nvim, "crew finished 100/100")
