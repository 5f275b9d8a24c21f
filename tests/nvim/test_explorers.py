""":Lca add in netrw. optin_explorers.py has the same for oil and neo-tree."""

import pytest

from tests.support.chat import draft, told
from tests.support.rig import until

ODD_NAMES = ["100% #1.txt", "[id] (old).ts", "a).py", "two  spaces é日.md", "$HOME.txt"]
STYLES = {"thin": 0, "long": 1, "wide": 2, "tree": 3}


def point_at(nvim, text):
    until(lambda: nvim.lua("return vim.fn.search('\\\\V' .. ..., 'cw')", text), f"{text!r} is listed")


def added(nvim, keys=":Lca add<CR>"):
    """Return what the keys put in the draft. Then empty it, and go back to the explorer."""
    explorer = nvim.lua("return vim.fn.win_getid()")
    nvim.type(keys)
    text = until(lambda: draft(nvim), "the draft has a reference")
    nvim.lua("require('lca.chat').get().input:set('')")
    nvim.type(f"<Esc><Cmd>call win_gotoid({explorer})<CR>")
    until(lambda: nvim.lua("return vim.fn.win_getid()") == explorer, "the explorer is current")
    return text.strip()


def write_odd_project(rig):
    for name in ODD_NAMES:
        rig.write(name, f"inside {name}\n")
    rig.write("my src/deep/x.py", "x = 1\n")


def check_odd_names(nvim):
    point_at(nvim, "my src")
    assert added(nvim) == "@Folders(my src)"
    for name in ODD_NAMES:
        point_at(nvim, name)
        assert added(nvim) == ('@Files("a).py")' if name == "a).py" else f"@Files({name})")


def explore(nvim, style, folder=""):
    nvim.command(f"let g:netrw_liststyle = {STYLES[style]} | Explore {folder}")


@pytest.mark.each_neovim
@pytest.mark.parametrize("style", STYLES)
def test_the_entry_under_the_cursor_and_a_range(rig, nvim, style):
    write_odd_project(rig)
    rig.write("run.sh", "").chmod(0o755)
    (rig.root / "shortcut").symlink_to("my src/deep/x.py")
    explore(nvim, style)
    check_odd_names(nvim)
    point_at(nvim, "run.sh")
    assert added(nvim, "<Plug>(lca-add)") == "@Files(run.sh)"
    point_at(nvim, "shortcut")
    assert added(nvim) == "@Files(my src/deep/x.py)"
    everything = added(nvim, "ggVG<Plug>(lca-add)")
    assert everything.count("@Files(") == len(ODD_NAMES) + 2
    assert "@Folders(my src)" in everything
    assert everything.count("@Folders(") == (2 if style == "tree" else 1)


@pytest.mark.each_neovim
def test_nested_and_marked_entries_of_a_tree_reach_the_model(rig, nvim):
    write_odd_project(rig)
    explore(nvim, "tree")
    for folder in "my src/", "deep/":
        point_at(nvim, folder)
        nvim.command("execute 'normal' \"\\<CR>\"")
    point_at(nvim, "x.py")
    assert added(nvim) == "@Files(my src/deep/x.py)"
    for name in "x.py", "a).py", "deep/":
        point_at(nvim, name)
        nvim.command("normal mf")
    nvim.type(":Lca add<CR>")
    until(lambda: draft(nvim) == '@Files(my src/deep/x.py) @Files("a).py") @Folders(my src/deep) ', "all are added")
    nvim.type("please<CR>")
    until(lambda: rig.model.requests, "the message is sent")
    assert "inside a).py" in rig.model.requests[0].text


def test_a_selection_within_a_wide_row(rig, nvim):
    for name in "abcd":
        rig.write(f"{name}.py", "")
    explore(nvim, "wide")
    for selection in "<C-v>", "Vv":
        point_at(nvim, "b.py")
        assert added(nvim, f"{selection}fc:Lca add<CR>") == "@Files(b.py) @Files(c.py)"


def test_what_cannot_be_added_is_named(rig, nvim):
    (rig.outside / "theirs.txt").touch()
    explore(nvim, "thin", rig.outside)
    nvim.command("normal! gg")
    nvim.command("Lca add")
    told(nvim, "no file or folder here")
    point_at(nvim, "theirs.txt")
    nvim.command("Lca add")
    told(nvim, "theirs.txt is outside the project ~/project")
    assert draft(nvim) == ""
