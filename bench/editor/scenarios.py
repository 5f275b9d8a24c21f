"""What a person does in a working day. Each scenario plays one turn, checks it, and leaves the chat idle."""

from collections.abc import Callable

from bench.agent.stream import WITH_PYTHON
from tests.support.model_server import DONE, Raw, Reply, Turn, call, delta, error, say
from tests.support.rig import until

from .timed_editor import TimedEditor

Scenario = Callable[[TimedEditor, int], None]
"""It is given the number of the turn, so that no two turns have the same text."""

SCENARIOS: list[Scenario] = []


def _scenario(play: Scenario) -> Scenario:
    SCENARIOS.append(play)
    return play


def _answer(number: int) -> Turn:
    """Return an answer so long that a chat which is never freed shows in memory."""
    return say(WITH_PYTHON.replace("heading", f"heading of turn {number}") * 60)


def _turn(nvim: TimedEditor, number: int, *replies: Reply, decision: str = "") -> None:
    nvim.send(*replies, _answer(number), text=f"Task {number}")
    if decision:
        nvim.wait("require('lca.review').is_pending()")
        nvim.command("Lca review")
        nvim.command(decision)
    nvim.wait_for_turn_end()


def _edit(nvim: TimedEditor, number: int, decision: str) -> bool:
    """Have the model propose an edit, answer with the command `decision`, and return whether it was written."""
    path = nvim.rig.root / "calc.py"
    last = path.read_text().splitlines()[-1]
    edit = call("replace_in_file", path="calc.py", search=last, replace=f"limit = {number} + 1")
    _turn(nvim, number, call("read_file", path="calc.py"), edit, decision=decision)
    return f"limit = {number} + 1" in path.read_text()


@_scenario
def typed_message(nvim: TimedEditor, number: int) -> None:
    nvim.rig.model.script(_answer(number))
    nvim.press(f"<Cmd>LcaChat<CR>Question {number} on @cal")
    nvim.wait("vim.fn.pumvisible() == 1")
    nvim.press("c.py <CR>")
    nvim.wait_for_turn_end()
    nvim.press("<Up>")
    nvim.wait("chat.input:text() ~= ''")
    nvim.press("<C-e><Down><Esc><Tab>gg<C-f>G")


@_scenario
def reasoning(nvim: TimedEditor, number: int) -> None:
    nvim.send(Raw([delta(reasoning_content=f"Hm, {number}. " * 500), delta(content="Yes."), delta("stop"), DONE]))
    nvim.wait_for_turn_end()


@_scenario
def reads(nvim: TimedEditor, number: int) -> None:
    _turn(nvim, number, call("list_files", path="."), call("grep", pattern="limit"), call("read_file", path="calc.py"))
    assert "limit" in nvim.rig.model.requests[-1].results[-1]


@_scenario
def approved_edit(nvim: TimedEditor, number: int) -> None:
    assert _edit(nvim, number, "LcaApprove")
    nvim.command("Lca changes")
    until(nvim.diff, "the changes show", nvim.timeout_seconds)
    nvim.press("q")


@_scenario
def edit_in_the_overlay(nvim: TimedEditor, number: int) -> None:
    nvim.configure(review="overlay")
    assert _edit(nvim, number, "LcaApprove")
    nvim.configure(review="diff")


@_scenario
def denied_edits(nvim: TimedEditor, number: int) -> None:
    writes = tuple(("write_file", {"path": f"{name}_{number}.py", "content": "a = 1\n"}) for name in "ab")
    nvim.send(Turn(calls=writes), _answer(number))
    nvim.wait_for_text(f"b_{number}.py")
    for _ in writes:
        nvim.wait("require('lca.review').is_pending()")
        nvim.command("LcaDeny not those")
    nvim.wait_for_turn_end()
    assert not list(nvim.rig.root.glob("?_*.py"))


@_scenario
def undone_edit(nvim: TimedEditor, number: int) -> None:
    path = nvim.rig.root / "calc.py"
    before = path.read_text()
    assert _edit(nvim, number, "LcaApprove")
    nvim.command("Lca undo")
    until(lambda: path.read_text() == before, "it is undone", nvim.timeout_seconds)
    nvim.wait_for_text("Undid")


@_scenario
def command(nvim: TimedEditor, number: int) -> None:
    counting = call("execute_command", command=f"seq {number} {number + 300} | tee counted.txt")
    _turn(nvim, number, counting, decision="LcaApprove")
    assert str(number + 300) in nvim.rig.model.requests[-1].results[-1]


@_scenario
def denied_command(nvim: TimedEditor, number: int) -> None:
    _turn(nvim, number, call("execute_command", command="touch denied"), decision="LcaDeny")
    assert not (nvim.rig.root / "denied").exists()


@_scenario
def stopped_command(nvim: TimedEditor, number: int) -> None:
    nvim.send(call("execute_command", command=f"printf 'at %s\\n' {number}; sleep 600"))
    nvim.wait_for_text(f"at {number}")
    nvim.command("LcaStop")
    nvim.wait_for_turn_end()


@_scenario
def stopped_answer(nvim: TimedEditor, number: int) -> None:
    nvim.send(Raw([delta(content=f"Half of {number}"), 60.0]))
    nvim.wait_for_text(f"Half of {number}")
    nvim.command("LcaStop")
    nvim.wait_for_turn_end()


@_scenario
def refusal(nvim: TimedEditor, number: int) -> None:
    nvim.send(error(400, f"Request {number} is refused."))
    nvim.wait_for_turn_end()
    nvim.wait_for_text(f"Request {number} is refused.")


@_scenario
def new_chat(nvim: TimedEditor, number: int) -> None:
    nvim.press("<Cmd>Lca new<CR><Esc>q")
    _turn(nvim, number)


@_scenario
def closed_tab_page(nvim: TimedEditor, number: int) -> None:
    nvim.command("tab split calc.py")
    nvim.send(call("write_file", path=f"never_{number}.py", content="a = 1\n"))
    nvim.wait("require('lca.review').is_pending()")
    nvim.command("tabfirst | tabonly")
    nvim.wait("not require('lca.review').is_pending() and vim.fn.tabpagenr('$') == 1")


@_scenario
def saved_session(nvim: TimedEditor, number: int) -> None:
    _turn(nvim, number)
    nvim.press("<Cmd>Lca new<CR><Cmd>LcaSessions<CR>")
    nvim.wait_for_text("Sessions: this project")
    nvim.press("<Down><Up><CR>")
    nvim.wait("chat.state.title and chat.state.title ~= ''")
    nvim.wait_for_text(f"heading of turn {number}")


@_scenario
def pickers(nvim: TimedEditor, number: int) -> None:
    for opening, shown in (
        ("LcaSkills", "Skills"),
        ("Lca models", "Model for this chat"),
        ("Lca search limit", "calc.py:5"),
    ):
        nvim.command(opening)
        nvim.wait_for_text(shown)
        nvim.press("<Down><Esc>")
        nvim.wait("vim.fn.win_gettype() == ''")
    _turn(nvim, number)
