"""What a person does in a working day. Each scene plays one turn, checks it, and leaves the chat idle."""

from collections.abc import Callable

from bench.agent.stream import WITH_PYTHON
from tests.support.model_server import DONE, Raw, Reply, Turn, call, delta, error, say
from tests.support.rig import until

from .stage import Stage

Scene = Callable[[Stage, int], None]
"""It is given the number of the turn, so that no two turns have the same text."""

SCENES: list[Scene] = []


def _scene(play: Scene) -> Scene:
    SCENES.append(play)
    return play


def _answer(number: int) -> Turn:
    """Long enough that a chat which is never freed shows in memory."""
    return say(WITH_PYTHON.replace("heading", f"heading of turn {number}") * 60)


def _turn(nvim: Stage, number: int, *replies: Reply, decision: str = "") -> None:
    nvim.send(*replies, _answer(number), text=f"Task {number}")
    if decision:
        nvim.wait("require('lca.review').is_pending()")
        nvim.command("Lca review")
        nvim.command(decision)
    nvim.finish()


def _edit(nvim: Stage, number: int, decision: str) -> bool:
    """Says whether it was written."""
    path = nvim.rig.root / "calc.py"
    last = path.read_text().splitlines()[-1]
    edit = call("replace_in_file", path="calc.py", search=last, replace=f"limit = {number} + 1")
    _turn(nvim, number, call("read_file", path="calc.py"), edit, decision=decision)
    return f"limit = {number} + 1" in path.read_text()


@_scene
def typed_message(nvim: Stage, number: int) -> None:
    nvim.rig.model.script(_answer(number))
    nvim.press(f"<Cmd>LcaChat<CR>Question {number} on @cal")
    nvim.wait("vim.fn.pumvisible() == 1")
    nvim.press("c.py <CR>")
    nvim.finish()
    nvim.press("<Up>")
    nvim.wait("chat.input:text() ~= ''")
    nvim.press("<C-e><Down><Esc><Tab>gg<C-f>G")


@_scene
def reasoning(nvim: Stage, number: int) -> None:
    nvim.send(Raw([delta(reasoning_content=f"Hm, {number}. " * 500), delta(content="Yes."), delta("stop"), DONE]))
    nvim.finish()


@_scene
def reads(nvim: Stage, number: int) -> None:
    _turn(nvim, number, call("list_files", path="."), call("grep", pattern="limit"), call("read_file", path="calc.py"))
    assert "limit" in nvim.rig.model.requests[-1].results[-1]


@_scene
def approved_edit(nvim: Stage, number: int) -> None:
    assert _edit(nvim, number, "LcaApprove")
    nvim.command("Lca changes")
    until(nvim.diff, "the changes show", nvim.patience)
    nvim.press("q")


@_scene
def edit_in_the_overlay(nvim: Stage, number: int) -> None:
    nvim.configure(review="overlay")
    assert _edit(nvim, number, "LcaApprove")
    nvim.configure(review="diff")


@_scene
def denied_edits(nvim: Stage, number: int) -> None:
    writes = tuple(("write_file", {"path": f"{name}_{number}.py", "content": "a = 1\n"}) for name in "ab")
    nvim.send(Turn(calls=writes), _answer(number))
    nvim.see(f"b_{number}.py")
    for _ in writes:
        nvim.wait("require('lca.review').is_pending()")
        nvim.command("LcaDeny not those")
    nvim.finish()
    assert not list(nvim.rig.root.glob("?_*.py"))


@_scene
def undone_edit(nvim: Stage, number: int) -> None:
    before = (path := nvim.rig.root / "calc.py").read_text()
    assert _edit(nvim, number, "LcaApprove")
    nvim.command("Lca undo")
    until(lambda: path.read_text() == before, "it is undone", nvim.patience)
    nvim.see("Undid")


@_scene
def command(nvim: Stage, number: int) -> None:
    _turn(nvim, number, call("execute_command", command=f"seq {number} {number + 300}"), decision="LcaApprove")
    assert str(number + 300) in nvim.rig.model.requests[-1].results[-1]


@_scene
def denied_command(nvim: Stage, number: int) -> None:
    _turn(nvim, number, call("execute_command", command="touch denied"), decision="LcaDeny")
    assert not (nvim.rig.root / "denied").exists()


@_scene
def stopped_command(nvim: Stage, number: int) -> None:
    nvim.send(call("execute_command", command=f"printf 'at %s\\n' {number}; sleep 600"))
    nvim.wait("require('lca.review').is_pending()")
    nvim.command("LcaApprove")
    nvim.see(f"at {number}")
    nvim.command("LcaStop")
    nvim.finish()


@_scene
def stopped_answer(nvim: Stage, number: int) -> None:
    nvim.send(Raw([delta(content=f"Half of {number}"), 60.0]))
    nvim.see(f"Half of {number}")
    nvim.command("LcaStop")
    nvim.finish()


@_scene
def refusal(nvim: Stage, number: int) -> None:
    nvim.send(error(400, f"Request {number} is refused."))
    nvim.finish()
    nvim.see(f"Request {number} is refused.")


@_scene
def new_chat(nvim: Stage, number: int) -> None:
    nvim.press("<Cmd>Lca new<CR><Esc>q")
    _turn(nvim, number)


@_scene
def closed_tab_page(nvim: Stage, number: int) -> None:
    nvim.command("tab split calc.py")
    nvim.send(call("write_file", path=f"never_{number}.py", content="a = 1\n"))
    nvim.wait("require('lca.review').is_pending()")
    nvim.command("tabfirst | tabonly")
    nvim.wait("not require('lca.review').is_pending() and vim.fn.tabpagenr('$') == 1")


@_scene
def saved_session(nvim: Stage, number: int) -> None:
    _turn(nvim, number)
    nvim.press("<Cmd>Lca new<CR><Cmd>LcaSessions<CR>")
    nvim.see("Sessions: this project")
    nvim.press("<Down><Up><CR>")
    nvim.wait("chat.state.title and chat.state.title ~= ''")
    nvim.see(f"heading of turn {number}")


@_scene
def pickers(nvim: Stage, number: int) -> None:
    for opening, shown in (
        ("LcaSkills", "Skills"),
        ("Lca models", "Model for this chat"),
        ("Lca search limit", "calc.py:5"),
    ):
        nvim.command(opening)
        nvim.see(shown)
        nvim.press("<Down><Esc>")
        nvim.wait("vim.fn.win_gettype() == ''")
    _turn(nvim, number)
