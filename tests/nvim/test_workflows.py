"""Workflows as a user of Neovim meets them: questions from agents, plans, Composer and the diagnostics loop."""

import json
import os
import re

from tests.support.chat import ask, idle, see, shown, told, transcript
from tests.support.model_server import Turn, call, say
from tests.support.projects import is_paused, pause, resume
from tests.support.review import edit, press, text, write
from tests.support.rig import BUGGY, until
from tests.support.teams import last, play, roles, team

BEFORE = {"calc.py": BUGGY, "long.txt": text(), "old.txt": "gone\nsoon\n"}
AFTER = {"calc.py": BUGGY.replace("-", "+"), "long.txt": text(n2="staged"), "new.txt": "fresh\n"}
STAGED = Turn(
    calls=(
        edit("calc.py", "a - b", "a + b"),
        edit("long.txt", "line 2\n", "staged\n"),
        write("new.txt", "fresh\n"),
        ("delete_file", {"path": "old.txt"}),
    )
)


def files(rig):
    return {path.name: path.read_text() for path in rig.root.iterdir() if path.is_file()}


def lines(rig, nvim, name):
    return text(nvim.buffer(rig.root / name))


def compose(rig, nvim, **scripts):
    play(rig, programmer=STAGED, **scripts)
    nvim.type(":Lca mode composer<CR>")
    see(nvim, "Composer ·")
    nvim.type(":LcaChat Mend it<CR>")


def review(nvim):
    until(lambda: transcript(nvim).count("needs your approval") == 4, "all four files wait")
    nvim.type(":Lca review<CR>")
    see(nvim, "4 files")


def test_agents_ask_one_at_a_time_to_start_to_write_and_for_an_answer(rig, nvim):
    writers = [{"id": name, "tools": ["write_file"]} for name in ("api", "docs")]
    team(rig, *writers, {"id": "join", "dependsOn": ["api", "docs"]}, mode="safe")
    calls = {name: call("write_file", path=f"{name}.txt", content="x\n") for name in ("api", "docs")}
    play(rig, **calls, join="BLOCKED: Which colour?")
    nvim.type(":Lca team t Go<CR>:LcaChat<CR><Esc>")
    see(nvim, "Start api, docs · needs your approval")
    assert not rig.model.requests
    press(nvim, "ga")

    def asker(but=""):
        nvim.command("Lca review")
        return {*re.findall(r"(?s)Asked by the agent (\w+)\..*\(new file\) \1\.txt", nvim.screen())} - {but}

    until(lambda: len(rig.model.requests) == 2, "both have been told to write")
    (first,) = until(asker, "one agent asks")
    assert transcript(nvim).count("needs your approval") == 1
    press(nvim, "gY")
    until(lambda: asker(but=first), "the other asks")
    press(nvim, "gd")
    see(nvim, "Start join · needs your approval")
    press(nvim, "ga")
    see(nvim, "Waiting for your answer")
    assert nvim.shows("join is blocked: Which colour?")
    nvim.type("iBlue<CR>")
    see(nvim, "t finished 3/3")
    assert "The user answers: Blue" in last(rig, "join").text and files(rig) == {f"{first}.txt": "x\n"}


def test_a_supervised_team_asks_before_each_agent(rig, nvim):
    team(rig, "one", "two", mode="supervised")
    play(rig)
    nvim.type(":Lca team t Go<CR>:LcaChat<CR><Esc>")
    for name, key in (("one", "ga"), ("two", "gd")):
        see(nvim, f"Start {name} · needs your approval")
        press(nvim, key)
    see(nvim, "t paused 1/2")
    assert roles(rig) == ["one"]


def test_an_edited_plan_runs_step_by_step(rig, nvim):
    rig.write("calc.py", BUGGY)
    steps = [
        {"action": "read", "description": "Look", "path": "calc.py"},
        {"action": "suggestwrite", "description": "Mend", "path": "calc.py", "prompt": "Add them"},
        {"action": "run", "description": "Count", "command": "expr 40 + 1"},
    ]
    plan, mended = json.dumps({"summary": "Mend add", "steps": steps}), f"```python\n{AFTER['calc.py']}```"
    ask(rig, nvim, say(plan), say(mended), text="/plan mend add")
    nvim.type(":Lca plan<CR>")
    see(nvim, ":w stores it")
    nvim.type(":%s/40 + 1/40 + 2/<CR>:wq<CR>")
    told(nvim, "The plan is stored.")
    nvim.type(":LcaChat<CR>/approve<CR><Esc>")
    shown(nvim, "Write calc.py · needs your approval")
    assert "Step 2 of 3: Mend" in transcript(nvim) and files(rig) == {"calc.py": BUGGY}
    nvim.type(":LcaApprove<CR>")
    shown(nvim, "The plan is done")
    assert re.search(r"Step 3 of 3 took .*\n  42\n", transcript(nvim)) and files(rig) == {"calc.py": AFTER["calc.py"]}


def test_composer_applies_all_or_nothing_around_the_users_typing_and_is_undone_at_once(rig, nvim):
    for name, content in BEFORE.items():
        rig.write(name, content)
    nvim.type(":edit long.txt<CR>")
    compose(rig, nvim)
    review(nvim)
    press(nvim, "GA # mine<Esc>ga")
    press(nvim, "gd")
    shown(nvim, "Nothing was applied")
    told(nvim, "Your version was not written.")
    idle(nvim)
    assert files(rig) == BEFORE and not nvim.diff() and "needs your approval" not in transcript(nvim)

    compose(rig, nvim, tester=call("execute_command", command=f"{pause(rig)}; cat calc.py new.txt"))
    until(lambda: is_paused(rig), "the command runs")
    press(nvim, "Gotyped<Esc>:split calc.py<CR>:checktime<CR>")
    assert lines(rig, nvim, "calc.py") == BUGGY
    resume(rig)
    review(nvim)
    assert "a + b\nfresh" in last(rig, "tester").results[-1] and files(rig) == BEFORE
    assert lines(rig, nvim, "long.txt") == text() + "typed\n"
    press(nvim, "[f")
    assert nvim.shows("old.txt (deleted)") and re.search(r"1 gone.*\n.*2 soon", nvim.screen())
    press(nvim, "]fGA # mine<Esc>gY")
    idle(nvim)
    merged = AFTER["long.txt"] + "typed\n"
    assert files(rig) == AFTER | {"calc.py": AFTER["calc.py"].replace("+ b", "+ b # mine"), "long.txt": merged}
    assert lines(rig, nvim, "long.txt") == merged and not nvim.diff()

    nvim.type(":Lca undo<CR>")
    until(lambda: lines(rig, nvim, "long.txt") == text() + "typed\n", "the buffer is as it was")
    shown(nvim, "Undid")
    assert files(rig) == BEFORE | {"long.txt": text() + "typed\n"}


def test_only_new_errors_of_a_real_language_server_go_back_and_only_so_often(rig, nvim):
    rig.configure(autoApprove=True, agent={"autoFix": {"maxIterations": 2}})
    rig.write("m.lua", "local a = = 1\nprint(1)\n")
    program = os.environ.get("LCA_TEST_LANGUAGE_SERVER", "lua-language-server")
    command = [program, f"--logpath={rig.home}/log", f"--metapath={rig.home}/meta"]
    nvim.lua("vim.lsp.config('ls', { cmd = ..., filetypes = { 'lua' }, root_dir = vim.fn.getcwd() })", command)
    nvim.lua("vim.lsp.enable('ls')")
    ask(rig, nvim, Turn(calls=(edit("m.lua", "print(1)", "print(2)"),)))
    assert len(rig.model.requests) == 2 and "language server reports" not in transcript(nvim)

    ask(rig, nvim, Turn(calls=(edit("m.lua", "print(2)", "print(2)\nlocal b = )"),)))
    assert len(rig.model.requests) == 2 + 2 + 2
    assert set(re.findall(r"m\.lua:(\d+):", rig.model.requests[-1].text)) == {"3"}
    assert all(words in transcript(nvim) for words in ("Round 2 of 2", "still reports"))
    # The buffer may exist again: Neovim adds an unloaded one for a report that the server sends late.
    is_open = "return vim.fn.bufloaded(...) + vim.fn.buflisted(...) > 0"
    until(lambda: not nvim.lua(is_open, str(rig.root / "m.lua")), "its buffer is closed")
    nvim.lua("for _, client in ipairs(vim.lsp.get_clients()) do client:stop(true) end")


def test_a_long_review_is_shown_whole_above_composers_diff(rig, nvim):
    rig.write("calc.py", BUGGY)
    reason = "It adds now, and I have read both of its callers. Neither relied on the subtraction."
    play(rig, programmer=Turn(calls=(edit("calc.py", "a - b", "a + b"),)), reviewer=f"APPROVED. {reason}")
    nvim.type(":Lca mode composer<CR>")
    see(nvim, "Composer ·")
    nvim.type(":LcaChat Mend it<CR>")
    until(lambda: "needs your approval" in transcript(nvim), "the edit waits")
    nvim.type(":Lca review<CR>")
    see(nvim, " Note  ")
    assert reason[:60] in nvim.screen()
    assert "Original calc.py" in nvim.screen()
    press(nvim, "ga")
    idle(nvim)
    assert " Note  " not in nvim.screen()
