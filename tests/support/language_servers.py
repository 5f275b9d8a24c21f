"""Language servers for a real Neovim: pyright, lua-language-server, and one whose answers a test writes."""

import json
import os

from tests.support.chat import ask
from tests.support.model_server import Turn
from tests.support.rig import until

# `script[method]` answers a request, and `on[method]` takes a notification. Other requests are never answered.
SCRIPTED = """
local capabilities = vim.tbl_extend('keep', ..., { textDocumentSync = { openClose = true, change = 1, save = true } })
_G.heard, _G.script, _G.on = {}, {}, {}
function script.initialize() return { capabilities = capabilities } end
function script.shutdown() end
local function serve(dispatchers)
  local last_id, is_closed = 0, false
  function _G.publish(uri, diagnostics)
    vim.schedule(function()
      dispatchers.notification('textDocument/publishDiagnostics', { uri = uri, diagnostics = diagnostics })
    end)
  end
  local function close()
    is_closed = true
    dispatchers.on_exit(0, 0)
  end
  on.exit = close
  return {
    request = function(method, params, callback, on_reply)
      last_id = last_id + 1
      local id = last_id
      table.insert(heard, { method, params })
      if script[method] then
        vim.schedule(function()
          local result, problem = script[method](params, id)
          local _ = on_reply and on_reply(id)
          callback(problem, result)
        end)
      end
      return true, id
    end,
    notify = function(method, params)
      table.insert(heard, { method, params })
      local _ = on[method] and on[method](params)
      return true
    end,
    is_closing = function() return is_closed end,
    terminate = close,
  }
end
vim.lsp.config('scripted', { cmd = serve, filetypes = { 'python' }, root_dir = vim.fn.getcwd() })
vim.lsp.enable('scripted')
"""


def _open_first_file(nvim, name):
    nvim.command(f"edit {name}")
    until(lambda: nvim.lua("return #vim.lsp.get_clients({ _uninitialized = true }) > 0"), "the server starts")


def _enable(nvim, command, filetype):
    config = {"cmd": command, "filetypes": [filetype]}
    nvim.lua("vim.lsp.config('real', vim.tbl_extend('keep', ..., { root_dir = vim.fn.getcwd() }))", config)
    nvim.lua("vim.lsp.enable('real')")
    nvim.command("autocmd ExitPre * lua for _, client in ipairs(vim.lsp.get_clients()) do client:stop(true) end")


def start_pyright(nvim, first_file):
    _enable(nvim, json.loads(os.environ["LCA_TEST_PYRIGHT"]), "python")
    _open_first_file(nvim, first_file)


def start_lua_server(rig, nvim, first_file):
    program = os.environ["LCA_TEST_LANGUAGE_SERVER"]
    _enable(nvim, [program, f"--logpath={rig.home}/log", f"--metapath={rig.home}/meta"], "lua")
    _open_first_file(nvim, first_file)


def start_scripted(nvim, first_file, script="", **capabilities):
    nvim.lua(SCRIPTED + script, capabilities or {"experimental": True})
    _open_first_file(nvim, first_file)


def heard(nvim, method):
    """The parameters of each message with this method that the scripted server has had."""
    return [message[1] for message in nvim.lua("return heard") if message[0] == method]


def lookup(operation, path="", symbol="", **arguments):
    return "language_server", {"operation": operation, "path": path, "symbol": symbol, **arguments}


def results_of(rig, nvim, *calls):
    """Play a turn with one reply that has these calls."""
    ask(rig, nvim, Turn(calls=calls))
    return rig.model.requests[-1].results[-len(calls) :]
