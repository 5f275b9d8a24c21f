"""What has been typed and not sent outlasts a crash."""

import os
import signal
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.support.chat import draft, idle, see, told
from tests.support.editor import Editor
from tests.support.model_server import Raw, delta, say
from tests.support.rig import until

SAMPLE = Path(__file__).parents[1] / "samples" / "draft-v1.txt"


def files(rig):
    return sorted(rig.setup.parent.glob("drafts/*"))


def stored(rig, *texts):
    def read():
        try:
            return [path.read_text() for path in files(rig) if path.suffix != ".part"]
        except FileNotFoundError:
            return None

    until(lambda: read() == [f"LCA draft 1\n{text}" for text in texts], f"the drafts are {texts}")


@contextmanager
def killed(rig, program):
    editor = Editor(rig, program=program)
    try:
        yield editor
    finally:
        editor.process.kill()
        editor.process.wait()


@pytest.mark.each_neovim
def test_a_crash_loses_neither_the_draft_nor_a_queued_message(rig, nvim, nvim_program):
    rig.model.script(Raw([delta(content="Thinking"), 60.0]))
    with killed(rig, nvim_program) as first:
        first.type(":LcaChat<CR>Begin<CR>")
        until(lambda: first.shows("Thinking"), "the turn runs")
        first.type("queued<CR>naïve<C-j>draft")
        stored(rig, "queued\nnaïve\ndraft")
        assert files(rig)[0].stat().st_mode & 0o077 == 0
        # Another chat leaves it alone, in this Neovim and in any other.
        for other, command in (first, "tabnew | LcaChat"), (nvim, "LcaChat"):
            other.command(command)
            assert other.lua("return require('lca.chat').get().input:text()") == ""
    nvim.command("tabnew | tabonly | LcaChat")
    until(lambda: draft(nvim) == "queued\nnaïve\ndraft", "the draft is back")
    stored(rig, "queued\nnaïve\ndraft")
    nvim.type("<CR>")
    stored(rig)
    idle(nvim)


def test_the_sample_is_read_even_if_its_process_number_has_been_reused_since_a_restart(rig, nvim_program):
    project = sum(byte * 257**place for place, byte in enumerate(reversed(bytes(rig.root)))) % (2**44 - 17)
    left = rig.write(f"../.lca/drafts/{project}-1000000000-000000-{os.getpid()}.live", SAMPLE.read_bytes())
    left.with_suffix(".live.part").write_text("LCA dr")
    with closing(Editor(rig, program=nvim_program)) as nvim:
        nvim.command("LcaChat")
        assert draft(nvim) == "Why is @calc.py slow?\n\nIt was naïve before, too."
    assert [path.read_bytes() for path in files(rig)] == [SAMPLE.read_bytes()]


def test_a_draft_that_cannot_be_saved_is_reported_and_stays(rig, nvim):
    rig.write("../.lca/drafts", "a file is in the way")
    nvim.type(":LcaChat<CR>words")
    told(nvim, "The draft cannot be saved, so a crash would lose it: Cannot create directory")
    assert draft(nvim) == "words"


@pytest.mark.parametrize(("name", "folder"), [(".state", "project/.state"), ("", ".lca"), ("~/moved", "moved")])
def test_lua_and_the_host_mean_the_same_folder(rig, nvim_program, name, folder):
    home = rig.setup.parent.rename(rig.home / folder)
    rig.env["LCA_HOME"] = name
    rig.model.script(say("Found."))
    with closing(Editor(rig, program=nvim_program)) as nvim:
        nvim.type(":LcaChat<CR>Go<CR>")
        see(nvim, "Found.")
        nvim.command("cd /")
        nvim.type("words")
        until(lambda: "words" in draft(nvim), "it is typed")
    assert [path.read_text() for path in home.glob("drafts/*")] == ["LCA draft 1\nwords"]


@pytest.mark.parametrize("how", [signal.SIGHUP, signal.SIGTERM, "the UI goes"])
def test_a_draft_outlasts_a_closed_terminal_or_a_shutdown(rig, nvim_program, how):
    with killed(rig, nvim_program) as nvim:
        nvim.type(":LcaChat<CR>words")
        stored(rig, "words")
        nvim.process.stdin.close() if how == "the UI goes" else nvim.process.send_signal(how)
        nvim.process.wait(timeout=20)
    stored(rig, "words")
