"""Where the user is: the note that goes with a message, and the project that the chat works in."""

import pytest

from tests.support.chat import ask, held, idle, options, see, shown, transcript
from tests.support.model_server import say
from tests.support.review import press
from tests.support.rig import BUGGY, FIX, until

WEATHER = "import os\n\n\nclass Sky:\n    def forecast(self):\n        cloud = 1\n        return 'rain'\n"
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def root(nvim):
    return nvim.lua("return require('lca').status().root")


@pytest.mark.each_neovim
def test_a_message_carries_the_place_that_the_bar_shows_until_a_key_turns_it_off(rig, nvim):
    rig.write("src/weather.py", WEATHER)
    nvim.command("edit src/weather.py")
    press(nvim, "6GVj<Esc>:LcaChat<CR>")
    see(nvim, "● weather.py:6-7 Sky.forecast")
    press(nvim, "Why?<CR>")
    shown(nvim, "All done.")
    note = "src/weather.py, on line 7, in Sky.forecast. Lines 6-7 are selected:\n```\n        cloud = 1\n"
    assert note in rig.model.requests[0].text and "cursor" not in transcript(nvim)
    idle(nvim)
    press(nvim, "<C-l>")
    see(nvim, "location off")
    ask(rig, nvim)
    assert rig.model.requests[1].text.count("The user's cursor") == 1


def test_a_selection_that_the_cursor_has_left_is_not_mentioned(rig, nvim):
    rig.write("weather.py", WEATHER)
    nvim.command("edit weather.py")
    press(nvim, "6GVj<Esc>gg")
    ask(rig, nvim)
    assert "weather.py, on line 1.]" in rig.model.requests[0].text


@pytest.mark.parametrize("name", [".env", "keys/server.pem", "notes/plan.md", "../elsewhere/far.py", "link.py"])
def test_a_private_file_is_not_even_named(rig, nvim, name):
    rig.configure(sandbox={"hidden": ["notes"]})
    if name == "link.py":
        (rig.root / name).symlink_to(rig.write("notes/plan.md", "quince\n"))
    else:
        rig.write(name, "quince\n")
    nvim.command(f"edit {name}")
    press(nvim, "V<Esc>")
    ask(rig, nvim)
    see(nvim, "is left out")
    assert "cursor" not in rig.model.requests[0].text and "quince" not in rig.model.requests[0].text


def test_a_secret_in_the_selection_is_replaced(rig, nvim):
    rig.write("a.py", f"token = '{TOKEN}'\n")
    nvim.command("edit a.py")
    press(nvim, "V<Esc>")
    ask(rig, nvim)
    assert "token = '[SECRET_" in rig.model.requests[0].text and TOKEN not in rig.model.requests[0].text


def test_the_note_follows_the_files_routing_rule(rig, nvim, other):
    private = {"baseUrl": f"{other.origin}/v1", "model": "scripted"}
    rig.configure(providers={"private": private}, routing={"rules": [{"match": "core/**", "provider": "private"}]})
    rig.write("core/weather.py", WEATHER)
    nvim.command("edit core/weather.py")
    ask(rig, nvim)
    assert "core/weather.py" in other.requests[0].text and not rig.model.requests


def test_the_option_keeps_the_place_out(rig, nvim):
    options(nvim, location=False)
    nvim.command(f"edit {rig.write('weather.py', WEATHER)}")
    ask(rig, nvim)
    assert "weather.py" not in rig.model.requests[0].text


def test_the_chat_follows_cd_and_comes_back_with_the_user(rig, nvim):
    old = rig.write("alpha/calc.py", BUGGY)
    new = rig.write("beta/calc.py", BUGGY)
    rig.configure(autoApprove=True)
    nvim.command("cd alpha")
    ask(rig, nvim, text="About quinces")
    nvim.command("cd ../beta | edit calc.py")
    see(nvim, "goes to beta")
    ask(rig, nvim, FIX, text="Mend add")
    assert old.read_text() == BUGGY and "a + b" in new.read_text()
    assert " beta/" in nvim.screen() and "quinces" not in rig.model.requests[-1].text
    nvim.command("cd ../alpha")
    ask(rig, nvim)
    assert "quinces" in rig.model.requests[-1].text and root(nvim) == str(old.parent)


def test_following_keeps_a_read_only_mode_and_waits_for_the_turn(rig, nvim):
    rig.write("alpha/calc.py", BUGGY)
    new = rig.write("beta/calc.py", BUGGY)
    rig.configure(autoApprove=True)
    gate, reply = held(say("Over."))
    rig.model.script(reply)
    nvim.command("cd alpha | Lca mode ask")
    see(nvim, "LCA  Ask")
    nvim.command("LcaChat Think")
    nvim.command("cd ../beta")
    see(nvim, "still in alpha")
    gate.set()
    idle(nvim)
    ask(rig, nvim, FIX)
    assert root(nvim) == str(new.parent) and new.read_text() == BUGGY


@pytest.mark.parametrize("move", ["set autochdir | edit src/deep/a.py", "edit src/deep/a.py | lcd %:h", "cd src"])
def test_a_folder_of_the_project_is_no_other_project(rig, nvim, move):
    rig.write("src/deep/a.py", "")
    ask(rig, nvim, text="About quinces")
    nvim.command(move)
    ask(rig, nvim)
    assert root(nvim) == str(rig.root) and "quinces" in rig.model.requests[-1].text


@pytest.mark.parametrize("repository", ["", "src"])
def test_under_autochdir_the_root_is_the_start_folder_or_a_repository_in_it(rig, nvim, repository):
    rig.write("src/deep/a.py", "")
    if repository:
        rig.git("init", repository)
    nvim.command("set autochdir | edit src/deep/a.py")
    ask(rig, nvim)
    assert root(nvim) == str(rig.root / repository) and "deep/a.py" in rig.model.requests[0].text
    nvim.command(f"edit {rig.outside}/library.py")
    ask(rig, nvim)
    until(lambda: root(nvim) == str(rig.root / repository), "the chat stays")


def test_typing_follows_only_where_a_reference_begins(rig, nvim):
    ask(rig, nvim)
    nvim.command(f"cd {rig.outside} | LcaChat")
    press(nvim, "this and/or me@home ")
    assert root(nvim) == str(rig.root)
    nvim.type("@")
    until(lambda: root(nvim) == str(rig.outside), "the menu is for the new project")
