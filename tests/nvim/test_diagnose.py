"""Fresh language-server errors, asked of the editor as the core asks."""

import os

import pytest

from tests.support.rig import until

# The name says how it behaves. Each finds an error in a line with "bad", and a warning in every other.
SERVERS = """
_G.heard, _G.held = {}, {}
local function serve(name, dispatchers)
  local documents, last_id = {}, 0
  local function findings(uri)
    local found = {}
    for index, line in ipairs(vim.split(documents[uri].text, '\\n')) do
      local place = { line = index - 1, character = 0 }
      local range, severity = { start = place, ['end'] = place }, line:find('bad') and 1 or 2
      found[index] = { range = range, severity = severity, message = line, source = name }
    end
    return found
  end
  local function publish(uri, found, version, delay)
    vim.defer_fn(function()
      dispatchers.notification('textDocument/publishDiagnostics', { uri = uri, diagnostics = found, version = version })
    end, delay)
  end
  local function progress(kind)
    dispatchers.notification('$/progress', { token = 1, value = { kind = kind, title = 'Indexing' } })
  end
  return {
    request = function(method, params, callback, on_reply)
      last_id = last_id + 1
      local id = last_id
      local function answer()
        local _ = on_reply and on_reply(id)
        if method == 'initialize' then
          local pull = (name == 'pull' or name == 'stuck') and {} or nil
          local sync = { openClose = true, change = 1, save = true }
          callback(nil, { capabilities = { textDocumentSync = sync, diagnosticProvider = pull } })
        elseif id == 2 then
          callback({ code = vim.lsp.protocol.ErrorCodes.ContentModified, message = 'Ask again' })
        else
          callback(nil, params and { kind = 'full', items = findings(params.textDocument.uri) })
        end
      end
      if name == (method == 'initialize' and 'slow' or 'stuck') then
        table.insert(held, answer)
      else
        vim.schedule(answer)
      end
      return true, id
    end,
    notify = function(method, params)
      heard[method] = true
      if method == 'exit' then
        dispatchers.on_exit(0, 0)
      elseif method == 'textDocument/didOpen' or method == 'textDocument/didChange' then
        local uri, version = params.textDocument.uri, params.textDocument.version
        documents[uri] = params.contentChanges and params.contentChanges[1] or params.textDocument
        if name == 'twice' then
          publish(uri, {}, nil, 1)
          publish(uri, findings(uri), nil, 60)
        elseif name == 'slow' then
          progress('begin')
          table.insert(held, function() progress('end') publish(uri, findings(uri), version, 0) end)
        elseif name == 'lagging' then
          publish(uri, {}, version - 1, 1)
          table.insert(held, function() publish(uri, findings(uri), version, 0) end)
        elseif name == 'crashing' then
          vim.schedule(function() dispatchers.on_exit(0, 0) end)
        end
      end
      return true
    end,
    is_closing = function() return false end,
    terminate = function() end,
  }
end
function _G.config(name, filetypes)
  local function cmd(dispatchers) return serve(name, dispatchers) end
  return { name = name, cmd = cmd, root_dir = vim.fn.getcwd(), filetypes = filetypes }
end
for name, filetypes in pairs(...) do
  vim.lsp.config(name, config(name, filetypes))
  vim.lsp.enable(name)
end
"""
ASK = """
_G.answers = _G.answers or {}
local answer = {}
table.insert(answers, answer)
require('lca.editor.context').diagnose(..., function(entries, problem) answer.entries = entries or problem end)
return #answers
"""
LATE = """
vim.api.nvim_create_autocmd('FileType', { pattern = 'c', callback = vim.schedule_wrap(function(event)
  vim.lsp.start(config('twice'), { bufnr = event.buf })
end) })
local function root_dir(buf, found)
  if vim.fn.bufname(buf):find('b.go$') then
    vim.defer_fn(function() found(vim.fn.getcwd()) end, 100)
  end
end
vim.lsp.config('pull', vim.tbl_extend('force', config('pull', { 'go' }), { root_dir = root_dir }))
vim.lsp.enable('pull')
"""
EDIT = """
local buffers, path, lines = require('lca.editor.buffers'), ...
local version = buffers.buffer({ path = path }).version
assert(buffers.begin_write({ path = path, version = version, lines = lines, options = {} }))
vim.fn.writefile(lines, path)
buffers.end_write({ path = path, written = true })
"""
STATE = """
local fn = vim.fn
return { fn.mode(1), fn.win_getid(), fn.getcurpos(), fn.getjumplist(), fn.bufnr('#'), fn.getreg('"'),
  fn.execute('ls'), fn.pumvisible(), vim.o.eventignore }
"""


def ask(nvim, *paths, seconds=30):
    return nvim.lua(ASK, {"paths": [str(path) for path in paths], "seconds": seconds})


def answer_now(nvim, number):
    return nvim.lua("return answers[...].entries", number)


def errors(nvim, number):
    until(lambda: answer_now(nvim, number) is not None, "the editor answers", 40)
    entries = answer_now(nvim, number)
    assert isinstance(entries, list), entries
    reported = [each for each in entries if each["state"] == "reported"]
    return {os.path.basename(each["path"]): [(e["line"], e["text"]) for e in each["diagnostics"]] for each in reported}


def promptly(nvim, *paths, seconds=30):
    """The errors, which must come long before any of the editor's own limits."""
    number = ask(nvim, *paths, seconds=seconds)
    until(lambda: answer_now(nvim, number) is not None, "the editor answers promptly", 5)
    return errors(nvim, number)


def release(nvim):
    nvim.lua("require('lca.editor.context').release_files({}, function() end)")


def exists(nvim, path):
    return nvim.call("nvim_call_function", "bufexists", [str(path)]) == 1


def outlast(nvim, number, milliseconds):
    """The call is still unanswered when a timer that starts now has run out."""
    nvim.lua("_G.rang = false; vim.defer_fn(function() rang = true end, ...)", milliseconds)
    until(lambda: nvim.lua("return rang"), "the timer runs out")
    assert answer_now(nvim, number) is None


def let_go(nvim):
    until(lambda: nvim.lua("return #held > 0"), "the server holds something back")
    nvim.lua("table.remove(held, 1)()")


def test_a_real_server_and_a_file_that_is_not_open(rig, nvim):
    old, new = "local a = = 1", "local b = )"
    path = rig.write("m.lua", f"{old}\n")
    program = os.environ.get("LCA_TEST_LANGUAGE_SERVER", "lua-language-server")
    command = [program, f"--logpath={rig.home}/log", f"--metapath={rig.home}/meta"]
    nvim.lua("vim.lsp.config('ls', { cmd = ..., filetypes = { 'lua' }, root_dir = vim.fn.getcwd() })", command)
    nvim.lua("vim.lsp.enable('ls')")
    assert set(errors(nvim, ask(nvim, path))["m.lua"]) == {(1, old)}
    nvim.lua(EDIT, str(path), [old, "print(a)", new])
    assert set(errors(nvim, ask(nvim, path))["m.lua"]) == {(1, old), (3, new)}
    nvim.lua(EDIT, str(path), ["", old, "print(a)"])
    assert set(errors(nvim, ask(nvim, path))["m.lua"]) == {(2, old)}
    release(nvim)
    assert not exists(nvim, path)
    assert set(errors(nvim, ask(nvim, path))["m.lua"]) == {(2, old)}
    path.write_text("return 1\n")
    assert errors(nvim, ask(nvim, path)) == {"m.lua": []}
    nvim.lua("for _, client in ipairs(vim.lsp.get_clients()) do client:stop(true) end")


@pytest.mark.each_neovim
def test_push_and_pull_follow_edits_and_leave_someone_who_is_typing_alone(rig, nvim):
    path = rig.write("a.c", "fine\nbad\n// vim: set shiftwidth=7:\n")
    nvim.lua(SERVERS, {"twice": ["c"], "pull": ["c"]})
    nvim.command(f"set swapfile modeline updatecount=200 directory={rig.outside} | autocmd FileType c echomsg 'Loud'")
    nvim.type(":edit one<CR>:edit two<CR>iword wore<Esc>yyGo<C-n>")
    until(lambda: nvim.lua("return vim.fn.pumvisible() == 1"), "the menu shows")
    before, swaps = nvim.lua(STATE), set(rig.outside.iterdir())
    first, second = ask(nvim, path), ask(nvim, path)
    assert errors(nvim, first) == errors(nvim, second) == {"a.c": [(2, "bad")] * 2}
    assert {e["source"] for e in answer_now(nvim, first)[0]["diagnostics"]} == {"twice", "pull"}
    assert nvim.lua(STATE) == before and set(rig.outside.iterdir()) == swaps and "Loud" not in nvim.messages
    assert nvim.lua("return vim.bo[vim.fn.bufnr('a.c')].shiftwidth") != 7
    nvim.type("<Esc>")
    nvim.lua(EDIT, str(path), ["bad too", "// vim: set shiftwidth=7:"])
    assert errors(nvim, ask(nvim, path)) == {"a.c": [(1, "bad too")] * 2}
    path.write_text("bad " + "é" * 900 + "\n" + "bad\n" * 300 + "// vim: set shiftwidth=7:\n")
    found = errors(nvim, ask(nvim, path))["a.c"]
    assert len(found) == 200 and found[0] == (1, "bad " + "é" * 496)
    nvim.command("buffer a.c")
    until(lambda: nvim.lua("return vim.bo.buflisted and vim.bo.swapfile and vim.bo.shiftwidth == 7"), "it is theirs")
    release(nvim)
    assert exists(nvim, path) and not nvim.lua("return heard['textDocument/didSave']")


def test_a_server_is_awaited_while_it_starts_or_works_but_not_while_it_is_silent(rig, nvim):
    slow, clean = rig.write("a.c", "bad\n"), rig.write("b.go", "fine\n")
    nvim.lua(SERVERS, {"slow": ["c"], "silent": ["go"]})
    nvim.command("badd b.go")
    number = ask(nvim, slow, clean, seconds=0.2)
    for _ in "starting", "indexing":
        outlast(nvim, number, 300)
        let_go(nvim)
    assert errors(nvim, number) == {"a.c": [(1, "bad")]}
    release(nvim)
    assert not exists(nvim, slow)
    assert nvim.lua("return { vim.fn.buflisted('b.go'), vim.fn.bufloaded('b.go') }") == [1, 0]


def test_neither_an_old_version_nor_a_proposal_is_taken_for_the_text(rig, nvim):
    path = rig.write("a.c", "bad\n")
    nvim.lua(SERVERS, {"lagging": ["c"]})
    nvim.command("edit a.c")
    let_go(nvim)
    until(lambda: nvim.lua("return #vim.diagnostic.get(0) > 0"), "the server reports")
    nvim.lua("require('lca.editor.buffers').overlays[vim.fn.bufnr()] = {}; vim.fn.setline(1, 'bad proposal')")
    number = ask(nvim, path)
    let_go(nvim)
    assert errors(nvim, ask(nvim, path, seconds=0.1)) == {}
    outlast(nvim, number, 400)
    nvim.lua("require('lca.editor.buffers').overlays[vim.fn.bufnr()] = nil; vim.fn.setline(1, 'bad again')")
    outlast(nvim, number, 700)
    let_go(nvim)
    assert errors(nvim, number) == {"a.c": [(1, "bad again")]}
    assert answer_now(nvim, ask(nvim, path)) == answer_now(nvim, number)
    assert answer_now(nvim, number)[0]["diagnostics"][0]["message"] == "bad again"


def test_what_a_server_said_before_stands_only_until_the_text_changes(rig, nvim):
    path = rig.write("a.c", "bad\n")
    nvim.lua(SERVERS, {"lagging": ["c"]})
    nvim.command("edit a.c")
    let_go(nvim)
    until(lambda: nvim.lua("return #vim.diagnostic.get(0) > 0"), "the server reports")
    assert errors(nvim, ask(nvim, path, seconds=0.1)) == {"a.c": [(1, "bad")]}
    nvim.lua(EDIT, str(path), ["mended"])
    assert errors(nvim, ask(nvim, path, seconds=0.1)) == {}


def test_servers_that_hang_crash_or_only_complete_hold_up_the_answer_at_most_once(rig, nvim):
    stuck, crashing, completed = (rig.write(name, "bad\n") for name in ("a.c", "b.go", "c.rs"))
    nvim.lua(SERVERS, {"stuck": ["c"], "crashing": ["go"], "GitHubCopilot": ["rust"]})
    nvim.command("edit a.c")
    until(lambda: nvim.lua("return #vim.lsp.get_clients() > 0"), "the server starts")
    nvim.command("enew")
    first = ask(nvim, stuck, seconds=0.1)
    (report,) = until(lambda: answer_now(nvim, first), "the editor gives up", 40)
    assert report["state"] == "busy"
    assert promptly(nvim, stuck, seconds=0.1) == {} and nvim.lua("return heard['$/cancelRequest']")
    assert promptly(nvim, crashing, completed) == {}


def test_a_server_that_attaches_late(rig, nvim):
    scheduled, rooted, declined = (rig.write(name, "bad\n") for name in ("a.c", "b.go", "c.go"))
    nvim.lua(SERVERS, {})
    nvim.lua(LATE)
    assert errors(nvim, ask(nvim, rooted, scheduled)) == {"a.c": [(1, "bad")], "b.go": [(1, "bad")]}
    assert promptly(nvim, declined, seconds=0.1) == {}


def test_a_release_drops_deleted_files_and_those_still_awaited_but_not_what_the_user_opened(rig, nvim):
    deleted, awaited, opened = (rig.write(name, "bad\n") for name in ("a.c", "b.go", "c.c"))
    nvim.lua(SERVERS, {"pull": ["c"], "slow": ["go"]})
    errors(nvim, ask(nvim, deleted, opened))
    deleted.unlink()
    nvim.lua("require('lca.editor.buffers').files_changed()")
    nvim.command("edit c.c | enew")
    number = ask(nvim, awaited)
    release(nvim)
    let_go(nvim)
    let_go(nvim)
    assert errors(nvim, number) == {"b.go": [(1, "bad")]}
    assert not exists(nvim, deleted) and not exists(nvim, awaited) and nvim.buffer(opened) == ["bad"]


def test_files_without_a_server_are_not_waited_for(rig, nvim):
    paths = [rig.write(name, "bad\n") for name in ("open.c", "a.c", "b %|#.py", "plain")]
    nvim.command("edit open.c")
    before = nvim.lua(STATE)
    assert answer_now(nvim, ask(nvim, paths[0], rig.root, rig.root / "gone.c")) == []
    assert promptly(nvim, *paths) == {} and nvim.lua(STATE) == before
    assert not any(exists(nvim, path) for path in paths[1:]) and not nvim.lua("return package.loaded['vim.lsp'] ~= nil")


def test_a_server_started_by_hand_covers_the_files_in_its_root(rig, nvim):
    path, other, outside = rig.write("a.c", "bad\n"), rig.write("b.c", "bad\n"), rig.outside / "c.c"
    outside.write_text("bad\n")
    nvim.lua(SERVERS, {})
    nvim.command("edit b.c | lua vim.lsp.start(config('pull'))")
    nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('lint'), 0, { { lnum = 0, col = 0, message = 'x' } })")
    until(lambda: nvim.lua("return #vim.lsp.get_clients() > 0"), "the server starts")
    number = ask(nvim, path, other, outside, rig.write("big.c", "bad\n" * 300_000), rig.root / "gone.c")
    assert errors(nvim, number) == {"a.c": [(1, "bad")], "b.c": [(1, "bad")]} and not exists(nvim, outside)
    release(nvim)
    count = "return #vim.api.nvim_get_autocmds({})"
    before = nvim.lua(count)
    errors(nvim, ask(nvim, path))
    release(nvim)
    assert nvim.lua(count) == before and not exists(nvim, path)
