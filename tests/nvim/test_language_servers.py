"""The agent and the user's language servers, in a real Neovim."""

import os
import re

import pytest

from tests.support.chat import ask, decide, idle, propose, transcript
from tests.support.language_servers import heard, lookup, results_of, start_lua_server, start_pyright, start_scripted
from tests.support.model_server import Turn, call
from tests.support.review import edit, write
from tests.support.rig import BUGGY, until

SHAPES = '''class Circle:
    def area(self) -> float:
        """How much it covers."""
        return 3.14


class Square:
    def area(self) -> float:
        return 1.0


def scale(size: int) -> int:
    return size * 2
'''
PYTHON = {
    "shapes.py": SHAPES.encode(),
    "app.py": b"from shapes import Circle, scale\n'Circle.area'\n# scale it\nprint(scale(1), Circle().area())\n",
    "windows.py": "import shapes\r\n\r\nprint('é😀', shapes.scale(2))\r\nold: int = ''\r\n".encode(),
    "latin.py": "# coding: latin-1\nfrom shapes import scale\nprint('é', scale(3))\n".encode("latin-1"),
}
LUA = {
    "calc.lua": "local M = {}\n\n---Adds.\n---@param a integer\nfunction M.add(a)\n  return a\nend\n\nreturn M\n",
    "main.lua": "local calc = require('calc')\nprint('é😀', calc.add(1))\n",
}
# It reads the disk, and only when a file is opened or saved.
CHECKS_ON_SAVE = """
local function check(params)
  local uri, at = params.textDocument.uri, { line = 1, character = 0 }
  local is_bad = vim.fn.readblob(vim.uri_to_fname(uri)):find('a - b', 1, true)
  publish(uri, is_bad and { { range = { start = at, ['end'] = at }, severity = 1, message = 'wrong sign' } } or {})
end
on['textDocument/didOpen'], on['textDocument/didSave'] = check, check
"""


def fill(rig, files):
    for name, content in files.items():
        rig.write(name, content)


def contents(rig):
    return {name: (rig.root / name).read_bytes() for name in PYTHON}


def saved_names(nvim):
    return [os.path.basename(params["textDocument"]["uri"]) for params in heard(nvim, "textDocument/didSave")]


def loaded_names(nvim):
    return sorted(map(os.path.basename, nvim.lua("return require('lca.editor.buffers').open_paths()")))


def test_pyright_answers_of_unsaved_and_unopened_files_and_a_rename_is_one_undo(rig, nvim):
    fill(rig, PYTHON)
    rig.configure(autoApprove=True)
    start_pyright(nvim, "app.py")
    nvim.command("call append('$', 'unsaved = scale(4)')")
    definition, member, hover, library, outline, ambiguous, errors = results_of(
        rig,
        nvim,
        lookup("definition", "app.py", "scale"),
        lookup("definition", "app.py", "Circle.area"),
        lookup("hover", "shapes.py", "Circle.area"),
        lookup("hover", "app.py", "print"),
        lookup("outline", "shapes.py"),
        lookup("references", "shapes.py", "area"),
        lookup("diagnostics", "windows.py"),
    )
    assert definition == "shapes.py:12: def scale(size: int) -> int:"
    assert member == "shapes.py:2: def area(self) -> float:"
    assert "How much it covers." in hover
    assert "def print(" in library
    assert outline.splitlines()[:2] == ["1-4: class Circle", "  2-4: method area"]
    assert re.findall(r"shapes.py:(\d+).*\((\S+)\)$", ambiguous, re.M) == [("2", "Circle.area"), ("8", "Square.area")]
    assert errors.startswith("windows.py:4: old: int = ''\n  error: ")

    references, symbols, wrong_class, unsupported = results_of(
        rig,
        nvim,
        lookup("references", "windows.py", "shapes.scale"),
        lookup("symbols", symbol="Squ"),
        lookup("rename", "app.py", "Square.area", new_name="size"),
        lookup("implementations", "shapes.py", "Circle"),
    )
    assert "app.py:5: unsaved = scale(4)\n" in references
    assert "windows.py:3: print('é😀', shapes.scale(2))" in references
    assert symbols == "shapes.py:7: class Square: (class Square)"
    assert "app.py has no Square.area" in wrong_class
    assert "cannot do that" in unsupported

    before = PYTHON | {"app.py": PYTHON["app.py"] + b"unsaved = scale(4)\n"}
    (result,) = results_of(rig, nvim, lookup("rename", "app.py", "scale", new_name="grow"))
    assert contents(rig) == {name: re.sub(rb"scale(?! it)", b"grow", data) for name, data in before.items()}
    assert "The word scale is still in app.py." in result
    assert "language server reports" not in transcript(nvim)
    nvim.command("Lca undo")
    until(lambda: contents(rig) == before, "all files are as they were")
    until(lambda: loaded_names(nvim) == ["app.py"], "only the user's buffer is left")


@pytest.mark.each_neovim
def test_a_broken_caller_counts_but_neither_an_old_error_nor_one_that_the_user_typed(rig, nvim):
    fill(rig, PYTHON)
    rig.configure(autoApprove=True, agent={"autoFix": {"maxIterations": 1}})
    start_pyright(nvim, "app.py")

    def type_and_finish(_):
        nvim.command("call setbufline('app.py', 3, 'mine: int = scale')")
        return Turn("Done.")

    ask(rig, nvim, Turn(calls=(edit("shapes.py", "size: int", "size: int, by: int"),)), type_and_finish)
    places = re.findall(r"(\w+\.py:\d+): ", rig.model.requests[-1].prompts[-1])
    assert places == ["app.py:4", "latin.py:3", "windows.py:3"]


def test_lua_language_server_finds_renames_formats_and_reports(rig, nvim):
    fill(rig, LUA)
    rig.configure(autoApprove=True, agent={"formatEdits": True, "autoFix": {"maxIterations": 0}})
    start_lua_server(rig, nvim, "calc.lua")
    references, hover, outline, _, formatted = results_of(
        rig,
        nvim,
        lookup("references", "calc.lua", "M.add"),
        lookup("hover", "main.lua", "calc.add"),
        lookup("outline", "calc.lua"),
        lookup("rename", "main.lua", "add", new_name="sum"),
        edit("main.lua", "local calc = require('calc')", "local calc = require('calc')\nlocal   n={1,2}"),
    )
    assert references.splitlines()[:2] == ["calc.lua:5: function M.add(a)", "main.lua:2: print('é😀', calc.add(1))"]
    assert "Adds." in hover
    assert "5-7: function M.add" in outline
    assert (rig.root / "calc.lua").read_text() == LUA["calc.lua"].replace("M.add", "M.sum")
    assert (rig.root / "main.lua").read_text().splitlines()[1:] == ["local n = { 1, 2 }", "print('é😀', calc.sum(1))"]
    assert "+local n = { 1, 2 }" in formatted
    assert "_lca_" not in nvim.lua("return vim.fn.execute('ls!')")


def test_a_server_without_outlines_that_checks_only_the_saved_file_is_asked_about_a_caller(rig, nvim):
    fill(rig, {"calc.py": "def add(a):\n    pass\n", "caller.py": "add(1)\n", "unrelated.py": "x = 1\n"})
    rig.configure(autoApprove=True, agent={"autoFix": {"maxIterations": 1}})
    script = """
    local function check(params)
      local uri, at = params.textDocument.uri, { line = 0, character = 0 }
      local is_bad = not uri:find('calc.py') and vim.fn.readblob('calc.py'):find('a, b')
      publish(uri, is_bad and { { range = { start = at, ['end'] = at }, message = 'b is missing' } } or {})
    end
    on['textDocument/didOpen'], on['textDocument/didSave'] = check, check
    """
    start_scripted(nvim, "calc.py", script)
    nvim.command("bwipeout")
    ask(rig, nvim, Turn(calls=(edit("calc.py", "(a)", "(a, b)"),)))
    assert rig.model.requests[-1].prompts[-1].endswith("each:\ncaller.py:1: b is missing]")


def test_a_server_that_checks_on_save_hears_of_an_approved_edit(rig, nvim):
    rig.write("calc.py", BUGGY)
    start_scripted(nvim, "calc.py", CHECKS_ON_SAVE)
    nvim.command("autocmd BufWritePre * let g:formatted = 1")
    until(lambda: nvim.lua("return #vim.diagnostic.get()"), "the error shows")
    propose(rig, nvim)
    decide(nvim, "LcaApprove")
    until(lambda: not nvim.lua("return #vim.diagnostic.get()"), "the fixed error goes")
    nvim.command("Lca undo")
    until(lambda: nvim.lua("return #vim.diagnostic.get()"), "the error is back")
    assert nvim.lua("return vim.g.formatted") is None


@pytest.mark.each_neovim
def test_servers_hear_of_files_that_are_not_open(rig, nvim):
    fill(rig, {"calc.py": BUGGY, "old.py": "", "other.py": "x = 1\n"})
    rig.configure(autoApprove=True, agent={"autoFix": {"maxIterations": 0}})
    start_scripted(nvim, "calc.py")
    command = call("execute_command", command="echo 'x = 2' > other.py; rm old.py; echo > notes.txt")
    ask(rig, nvim, call("write_file", path="new.py", content="y = 1\n"), command)
    until(lambda: saved_names(nvim) == ["new.py", "other.py"], "each is saved once")
    watched = [change for params in heard(nvim, "workspace/didChangeWatchedFiles") for change in params["changes"]]
    types = {os.path.basename(change["uri"]): change["type"] for change in watched}
    assert types == {"new.py": 1, "notes.txt": 1, "other.py": 2, "old.py": 3}
    until(lambda: loaded_names(nvim) == ["calc.py"], "only the user's buffer is left")


def test_the_tool_comes_with_a_server_that_is_no_completer_and_then_stays(rig, nvim):
    rig.write("calc.py", BUGGY)
    ask(rig, nvim)
    assert not nvim.lua("return package.loaded['vim.lsp'] ~= nil")
    start_scripted(nvim, "calc.py")
    nvim.lua("vim.lsp.get_clients({ _uninitialized = true })[1].name = 'copilot'")
    ask(rig, nvim)
    nvim.lua("vim.lsp.get_clients()[1].name = 'scripted'")
    ask(rig, nvim)
    nvim.lua("vim.lsp.enable('scripted', false)")
    until(lambda: nvim.lua("return #vim.lsp.get_clients() == 0"), "the server stops")
    (result,) = results_of(rig, nvim, lookup("outline", "calc.py"))
    plain, completing, *later = (request.body["tools"] for request in rig.model.requests)
    assert completing == plain
    assert all(tools[:-1] == plain and tools[-1]["function"]["name"] == "language_server" for tools in later)
    assert "No language server covers calc.py" in result


@pytest.mark.each_neovim
def test_a_server_that_retries_fails_or_hangs(rig, nvim):
    rig.write("calc.py", "s = 'é😀'; add = 1\n")
    script = """
    local problems = { { code = -32603, message = 'Out of cheese\\nat line 1' }, { code = -32801, message = 'Again' } }
    script['textDocument/definition'] = function() return nil, table.remove(problems) end
    """
    start_scripted(nvim, "calc.py", script, definitionProvider=True, referencesProvider=True, positionEncoding="utf-8")
    (failed,) = results_of(rig, nvim, lookup("definition", "calc.py", "add", line=1))
    assert "scripted failed: Out of cheese." in failed
    assert [params["position"] for params in heard(nvim, "textDocument/definition")] == [
        {"line": 0, "character": 14}
    ] * 2

    rig.model.script(Turn(calls=(lookup("references", "calc.py", "add", line=1),)))
    nvim.command("LcaChat Go")
    until(lambda: heard(nvim, "textDocument/references"), "the server is asked")
    nvim.command("Lca stop")
    idle(nvim)
    until(lambda: heard(nvim, "$/cancelRequest"), "the request is cancelled")


@pytest.mark.each_neovim
def test_the_empty_answer_to_a_cancelled_request_is_not_taken_for_a_clean_file(rig, nvim):
    rig.write("calc.py", BUGGY)
    script = """
    local at, has_cancelled = { line = 0, character = 0 }, false
    script['textDocument/diagnostic'] = function(_, id)
      local client = vim.lsp.get_clients()[1]
      if cancel_next and not has_cancelled then
        has_cancelled = true
        client:cancel_request(id)
        return { kind = 'full', items = {} }
      end
      return { kind = 'full', items = { { range = { start = at, ['end'] = at }, message = 'bad' } } }
    end
    """
    start_scripted(nvim, "calc.py", script, diagnosticProvider={"identifier": "test"})
    results_of(rig, nvim, lookup("diagnostics", "calc.py"))
    nvim.lua("_G.cancel_next = true")
    assert "error: bad" in results_of(rig, nvim, lookup("diagnostics", "calc.py"))[0]


def test_a_server_that_starts_too_slowly_or_says_nothing_is_named(rig, nvim):
    path = rig.write("calc.py", BUGGY)
    question = {"method": "textDocument/hover", "params": {}, "paths": [str(path)], "seconds": 0.05}
    send = "_G.answers = nil; require('lca.editor.context').ask_language_servers(..., function(got) answers = got end)"
    start_scripted(nvim, "calc.py", hoverProvider=True)
    until(lambda: nvim.lua("return #vim.lsp.get_clients() > 0"), "the server has started")
    nvim.lua(
        "script.initialize = nil; vim.lsp.start(vim.tbl_extend('force', vim.lsp.config.scripted, { name = 'slow' }))"
    )
    nvim.lua(send, question)
    answers = until(lambda: nvim.lua("return answers"), "the editor answers")
    assert {answer["server"]: answer["state"] for answer in answers} == {"scripted": "silent", "slow": "starting"}


def test_formatprg_formats_the_edited_lines_before_the_review_and_leaves_the_buffer_alone(rig, nvim):
    path = rig.write("calc.py", b"a=1\r\nb=2\r\n")
    rig.configure(agent={"formatEdits": True})
    nvim.lua("vim.o.formatprg = [[sed 's/=/ = /' && test -f %]]")
    nvim.command("edit calc.py")
    state = "return { vim.api.nvim_buf_get_changedtick(vim.fn.bufnr('calc.py')), vim.fn.undotree('calc.py').seq_last }"
    before = nvim.lua(state)
    rig.model.script(Turn(calls=(edit("calc.py", "b=2", "b=3"), edit("calc.py", "b=3", "b=3\nc=4"))))
    nvim.command("LcaChat Go")
    until(lambda: "needs your approval" in transcript(nvim), "the edit waits")
    assert nvim.lua(state) == before
    nvim.command("Lca review")
    until(lambda: nvim.shows("c = 4"), "the review shows the formatted text")
    nvim.command("LcaApprove")
    idle(nvim)
    assert path.read_bytes() == b"a=1\r\nb = 3\r\nc = 4\r\n"
    assert "+c = 4" in rig.model.requests[-1].results[0]


def test_conform_comes_first_also_for_a_new_file_and_a_failure_leaves_the_edit_as_it_is(rig, nvim):
    rig.configure(autoApprove=True, agent={"formatEdits": True})
    nvim.lua(
        """
        vim.o.formatprg = 'true %; echo No good >&2; exit 3'
        vim.cmd("autocmd BufNewFile * call setline(1, 'template')")
        package.loaded.conform = {
          list_formatters_to_run = function(buf)
            return vim.bo[buf].filetype == 'python' and { { name = 'upper' } } or {}
          end,
          format_lines = function(_, lines, _, done)
            vim.schedule(function() done(nil, vim.tbl_map(string.upper, lines)) end)
          end,
        }
        """
    )
    calls = write("src/a.py", "x\n"), write("b.txt", "y\n"), write("c;touch ran", "z\n")
    _, failed, unsafe = results_of(rig, nvim, *calls)
    assert [(rig.root / name).read_text() for name in ("src/a.py", "b.txt")] == ["X\n", "y\n"]
    assert "b.txt is not formatted. 'formatprg' failed: No good" in failed
    assert "is not formatted" in unsafe
    assert not (rig.root / "ran").exists()
    until(lambda: loaded_names(nvim) == [], "no buffer is left")


def test_a_formatter_that_hangs_is_ended(rig, nvim):
    nvim.lua("vim.o.formatprg = 'sleep 600 | cat'")
    params = {"path": str(rig.root / "a.txt"), "lines": ["x"], "seconds": 0.1}
    nvim.lua("require('lca.editor.context').format(..., function(result) _G.result = result end)", params)
    assert "took over" in until(lambda: nvim.lua("return result"), "the editor answers")["problem"]
    until(lambda: not nvim.lua("return vim.api.nvim_get_proc_children(vim.fn.getpid())"), "the process is gone")
