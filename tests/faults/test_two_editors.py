"""Two Neovims on one project."""

import threading
from contextlib import closing

import pytest

from tests.faults.fronts import LONG, Neovim, files, opened
from tests.support.chat import shown, transcript
from tests.support.model_server import Turn, call, say
from tests.support.rig import until


@pytest.fixture
def both(rig):
    with opened(Neovim, rig) as one, closing(Neovim(rig)) as two:
        yield one, two


def test_they_edit_one_file_and_search_at_once(rig, both):
    count, start = 30, threading.Barrier(2)
    old = rig.write(
        "a.txt", "".join(f"{who} {n} old\n\n" for who in ("left", "right") for n in range(count))
    ).read_text()
    rig.configure(maxAgentSteps=100)

    def reply(request):
        who = "left" if "Do the left" in request.text else "right"
        if request.results:
            return say("Done.") if "a.txt:" in request.results[-1] else call("codebase_search", query=f"{who} new")
        start.wait(60)
        edits = ({"path": "a.txt", "search": f"{who} {n} old", "replace": f"{who} {n} new"} for n in range(count))
        return Turn(calls=tuple(("replace_in_file", edit) for edit in edits))

    rig.model.default = reply
    begun = [chat.begin(f"Do the {who}") for chat, who in zip(both, ("left", "right"), strict=True)]
    for chat, before in zip(both, begun, strict=True):
        told = chat.ended(before)
        assert "Task Completed" in told and "✗" not in told
    assert files(rig.root) == {"a.txt": old.replace("old", "new")}
    both[0].undo()
    assert files(rig.root)["a.txt"].count("new") == count
    both[1].undo()
    assert files(rig.root) == {"a.txt": old}
    rig.lca("audit", "verify")


if LONG:  # It waits 3 seconds for the lock, as a test of `lca run` in tests/e2e does already.

    def test_they_share_a_session_and_fork_it_when_both_are_in_a_turn(rig, both):
        one, two = both
        one.send("About apples")
        session = one.editor.lua("return require('lca.chat').get().state.session")
        two.editor.lua("local chat = require('lca.chat').get(); chat:begin(...); chat:show()", session)
        shown(two.editor, "About apples")
        two.send("About pears")
        go = threading.Event()
        rig.model.script(lambda _: go.wait(60) and say("Plums last."))
        before = one.begin("About plums")
        until(lambda: not rig.model.unplayed, "the first is in its turn")
        assert "this is now a copy" in two.send("About figs")
        go.set()
        one.ended(before)
        assert "About pears" in transcript(one.editor) and "Plums last." in transcript(one.editor)
        stored = [path.read_text() for path in rig.setup.parent.glob("sessions/*")]
        assert sorted(("figs" in text, "Plums last." in text) for text in stored) == [(False, True), (True, False)]
        assert all("pears" in text for text in stored)
