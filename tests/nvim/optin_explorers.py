""":Lca add against the real oil and neo-tree. It runs only when named:

LCA_TEST_PLUGINS=path/to/oil.nvim:path/to/neo-tree.nvim:path/to/nui.nvim:path/to/plenary.nvim \
    pytest tests/nvim/optin_explorers.py
"""

import pytest

from tests.nvim.optin_plugins import install
from tests.nvim.test_explorers import ODD_NAMES, added, check_odd_names, point_at, write_odd_project
from tests.support.chat import draft, told


def open_oil(nvim, folder):
    install(nvim, "oil")
    nvim.lua("require('oil').setup({ columns = { 'size' }, view_options = { show_hidden = true } })")
    nvim.lua("require('oil').open(...)", str(folder))


def open_neo_tree(nvim, folder):
    for name in "neo-tree", "nui", "plenary":
        install(nvim, name)
    nvim.lua("require('neo-tree').setup({ filesystem = { bind_to_cwd = false } })")
    nvim.lua("require('neo-tree.command').execute({ dir = ... })", str(folder))


@pytest.mark.parametrize("open_explorer", [open_oil, open_neo_tree])
class TestExplorer:
    def test_the_entry_under_the_cursor_and_a_range(self, rig, nvim, open_explorer):
        write_odd_project(rig)
        open_explorer(nvim, rig.root)
        check_odd_names(nvim)
        point_at(nvim, "my src")
        everything = added(nvim, "VG<Plug>(lca-add)")
        assert everything.startswith("@Folders(my src) ")
        assert everything.count("@Files(") == len(ODD_NAMES)

    def test_an_entry_outside_the_project(self, rig, nvim, open_explorer):
        (rig.outside / "theirs.txt").touch()
        open_explorer(nvim, rig.outside)
        point_at(nvim, "theirs.txt")
        nvim.command("Lca add")
        told(nvim, "theirs.txt is outside the project")
        assert draft(nvim) == ""


def test_a_line_that_oil_has_not_saved(rig, nvim):
    rig.write("old.py", "")
    open_oil(nvim, rig.root)
    point_at(nvim, "old.py")
    nvim.type("onew.py<Esc>:Lca add<CR>")
    told(nvim, "new.py does not exist")
    assert added(nvim, "ggVG:Lca add<CR>") == "@Files(old.py)"
