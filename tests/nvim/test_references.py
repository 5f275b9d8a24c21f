"""The references that ask the editor."""

import os

import pytest

from tests.nvim.test_completion import drafted, see
from tests.support.chat import ask, idle, shown
from tests.support.rig import until

TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF2hJ4"
SERVER = """
local function symbol(name, path)
  local range = { start = { line = 1, character = 0 }, ['end'] = { line = 3, character = 0 } }
  return { name = name, kind = 12, location = { uri = vim.uri_from_fname(path), range = range } }
end
local silent, inside, outside = ...
local answers = {
  initialize = { capabilities = { workspaceSymbolProvider = true } },
  ['workspace/symbol'] = { symbol('oddly', inside), symbol('oddly', outside), symbol('other', inside) },
}
vim.lsp.start({
  name = tostring(silent),
  cmd = function(dispatchers)
    return {
      request = function(method, _, callback)
        if not (silent and method == 'workspace/symbol') then
          vim.schedule(function() callback(nil, answers[method]) end)
        end
        return true, 1
      end,
      notify = function(method) return method == 'exit' and dispatchers.on_exit(0, 0) or true end,
      is_closing = function() return false end,
      terminate = function() end,
    }
  end,
})
"""


def attached(rig, nvim, text):
    ask(rig, nvim, text=text)
    return rig.model.requests[-1].body["messages"][-1]["content"]


def test_the_selection_unsaved_text_help_and_a_failure(rig, nvim):
    rig.write("a.py", "one\ntwo\nthree\n")
    nvim.type(":edit a.py<CR>jAfold<Esc>V<Esc>:LcaChat<CR>Why @code @Docs(:h gf) @Docs(vim.trim) please<CR>")
    until(lambda: rig.model.requests, "the message is sent")
    text = rig.model.requests[0].text
    assert "a.py:2" in text and "twofold" in text and "twofold\nthree" not in text
    assert "Edit the file whose name" in text and "Trim whitespace" in text and "*gF*" not in text
    idle(nvim)
    nvim.type("And @Diagnostics please<CR>")
    shown(nvim, "none is running")
    drafted(nvim, "And @Diagnostics please")
    assert len(rig.model.requests) == 1


@pytest.mark.each_neovim
def test_the_terminal_with_a_secret_across_its_rows(rig, nvim):
    rig.write("out", f"first\n{'. ' * 20}{TOKEN} done\nlast\n")
    nvim.command("60vnew | call jobstart(['sh', '-c', 'cat out; read x'], {'term': v:true})")
    see(nvim, "last")
    nvim.command("hide")
    text = attached(rig, nvim, "@Terminal(2)")
    assert "] done\nlast" in text and "first" not in text and TOKEN[-10:] not in text and TOKEN[4:14] not in text


@pytest.mark.each_neovim
def test_symbols_and_diagnostics_keep_to_the_project_and_wait_for_no_silent_server(rig, nvim):
    inside, outside = rig.write("a.odd", "before\n(make oddly\nof this)\nafter\n"), rig.outside / "b.odd"
    outside.write_text("private\n" * 4)
    for path in outside, inside:
        nvim.command(f"edit {path}")
        problem = {"lnum": 3, "col": 0, "message": f"Bad {path.stem}", "source": "lint"}
        nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('t'), 0, { ... })", problem)
    nvim.lua(SERVER, False, str(inside), str(outside))
    text = attached(rig, nvim, "@Symbols(oddly) @Diagnostics")
    assert "a.odd:2-3\n```odd\n(make oddly\nof this)\n```" in text and "a.odd:4: error: Bad a [lint]\n    after" in text
    assert "private" not in text and "Bad b" not in text
    nvim.lua(SERVER, True, str(inside), str(outside))
    nvim.type(":LcaChat<CR>@Symbols(od")
    see(nvim, "oddly")


def test_a_real_language_server(rig, nvim):
    rig.write("m.lua", "local M = {}\n\n---Doubles.\nfunction M.twice(n)\n  return n * missing\nend\n\nreturn M\n")
    nvim.command("edit m.lua")
    program = os.environ.get("LCA_TEST_LANGUAGE_SERVER", "lua-language-server")
    command = [program, f"--logpath={rig.home}/log", f"--metapath={rig.home}/meta"]
    nvim.lua("vim.lsp.start({ cmd = ..., root_dir = vim.fn.getcwd() })", command)
    until(lambda: nvim.lua("return #vim.diagnostic.get(0) > 0"), "the server reports", 60)
    text = attached(rig, nvim, "@Symbols(twice) @Diagnostics(m.lua)")
    assert "m.lua:3-6\n```lua\n---Doubles." in text and "text search" not in text
    assert "m.lua:5: warning: Undefined global `missing`" in text
    nvim.lua("for _, client in ipairs(vim.lsp.get_clients()) do client:stop(true) end")


@pytest.mark.each_neovim
def test_a_grep_through_a_secret_file_reaches_the_model_by_neither_list_nor_messages(rig, nvim):
    rig.write(".env", "MOTTO=quince\n")
    rig.write("a.py", "print(MOTTO)\n")
    nvim.command("vimgrep /MOTTO/ .env a.py")
    nvim.command("echomsg 'a plugin failed'")
    text = attached(rig, nvim, "@Quickfix @Messages @Buffers")
    assert "Quickfix list (:vimgrep /MOTTO/ .env a.py)" in text
    assert "a.py:1:7: print(MOTTO)" in text
    assert "a plugin failed" in text
    assert "quince" not in text


@pytest.mark.each_neovim
def test_the_list_that_is_open_wins_and_else_the_newest(rig, nvim):
    def chosen():
        return nvim.lua("return require('lca.editor.lists').quickfix().title")

    nvim.command(f"edit {rig.write('a.py', 'one two')}")
    nvim.command("vimgrep /one/j a.py")
    nvim.command("lvimgrep /two/j a.py")
    assert "Location list (:lvimgrep /two/j a.py)" in attached(rig, nvim, "@Quickfix")
    nvim.command("call win_gotoid(bufwinid('a.py')) | copen")
    assert "/one/" in chosen()
    nvim.command("call win_gotoid(bufwinid('a.py')) | lopen")
    assert "/two/" in chosen()
    nvim.command("lclose | call setqflist(map(range(1, 2500), {_, n -> {'filename': 'a.py', 'text': n}}))")
    assert nvim.lua("return require('lca.editor.lists').quickfix().entries")[-1]["text"] == "2000"


def test_buffers_are_the_listed_files_with_the_last_used_first(rig, nvim):
    for name in "abcd":
        rig.write(f"{name}.py", f"saved {name}\n")
    nvim.command("set hidden | badd d.py | edit a.py | edit b.py | edit c.py | buffer a.py | buffer b.py")
    nvim.command("call setline(1, 'typed b') | call bufload(bufadd('unlisted.py'))")
    text = attached(rig, nvim, "@Buffers")
    assert "b.py\na.py\nc.py\nd.py\n\nb.py (unsaved)\n```python\ntyped b" in text
    assert "saved d" in text
