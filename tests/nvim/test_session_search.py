"""The sessions picker searches what was said. The opt-in tests run `search_rename_and_open` in the real pickers."""

import json

from tests.support.chat import options, see, shown
from tests.support.rig import until


def save_chats(rig):
    folder = rig.home / ".lca" / "sessions"
    folder.mkdir(exist_ok=True)
    for title, root, said in (
        ("Quince paste", rig.root, "Boil it."),
        ("Orchard", rig.root, "Plant a quince tree."),
        ("Weather", rig.root, "Rain."),
        ("Abroad", rig.outside, "No quince here."),
    ):
        chat = [
            {"type": "session", "version": 1, "root": str(root)},
            {"type": "title", "title": title},
            {"type": "user", "text": f"About {title.lower()}"},
            {"type": "assistant", "text": said},
        ]
        lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in chat)
        (folder / f"{title.split()[0]}.jsonl").write_text("".join(lines))


def search_rename_and_open(rig, nvim):
    def takes_keys():
        until(lambda: nvim.call("nvim_get_mode")["mode"] in "it", "it takes keys")

    save_chats(rig)
    nvim.command("set notimeout")
    nvim.command("Lca sessions")
    see(nvim, "Weather")
    takes_keys()
    nvim.type("quince")
    see(nvim, "Plant a quince tree. · just now")
    until(lambda: "Weather" not in nvim.screen(), "the others are gone")
    see(nvim, "About quince paste")
    nvim.type("<C-a>")
    see(nvim, "No quince here. · elsewhere")
    takes_keys()
    nvim.type(" tree")
    see(nvim, "> Plant a quince tree.")
    until(lambda: "Abroad" not in nvim.screen(), "the list is narrowed")
    nvim.type("<C-r>")
    see(nvim, "Name")
    nvim.type(" plans<CR>")
    see(nvim, "> Plant a quince tree.")
    see(nvim, "Orchard plans")
    takes_keys()
    nvim.type("<CR>")
    shown(nvim, "▌ About orchard")


def test_in_the_built_in_picker(rig, nvim):
    search_rename_and_open(rig, nvim)


def test_erasing_the_query_lists_all_again(rig, nvim):
    save_chats(rig)
    nvim.command("Lca sessions")
    see(nvim, "Weather")
    nvim.type("zq")
    see(nvim, "No matches")
    nvim.type("<BS><BS>")
    see(nvim, "Weather")


def test_through_vim_ui_select(rig, nvim):
    def offered():
        return nvim.lua("return _G.labels")

    save_chats(rig)
    options(nvim, picker="select")
    nvim.lua(
        """
        vim.ui.input = function(_, answer) answer('quince') end
        vim.ui.select = function(items, options, answer)
          _G.labels = vim.tbl_map(options.format_item, items)
          _G.choose = function(label) answer(items[vim.fn.index(labels, label) + 1]) end
        end
        """
    )
    nvim.command("Lca sessions")
    assert "Weather  (just now)" in until(offered, "the chats are listed")
    nvim.lua("choose('[search]')")
    expected = ["Quince paste  (just now)", "Orchard  (Plant a quince tree. · just now)", "[search]", "[all projects]"]
    until(lambda: offered() == expected, "the matches are listed")
