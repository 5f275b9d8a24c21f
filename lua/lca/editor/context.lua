-- Answers the host's questions for @ references, and for errors after edits.
-- Each question has a function of the same name, which replies now or later. It may return a function that cancels it.
local M = {}

local SEVERITIES = { "error", "warning", "note", "hint" }
local MAX_DIAGNOSTICS = 5000

---@param params { query: string, seconds: number }
---@param reply fun(symbols: table[])
function M.symbols(params, reply)
  require("lca.editor.lsp.symbols").find(params.query, params.seconds, reply)
end

---@param diagnostic vim.Diagnostic
---@return table? entry Nil if the diagnostic is not in a file.
local function diagnostic_entry(diagnostic)
  local buf = diagnostic.bufnr or -1
  local path = vim.api.nvim_buf_is_valid(buf) and vim.bo[buf].buftype == "" and vim.api.nvim_buf_get_name(buf)
  if not path or path == "" then
    return nil
  end
  return {
    path = path,
    line = diagnostic.lnum + 1,
    severity = SEVERITIES[diagnostic.severity],
    message = diagnostic.message,
    source = type(diagnostic.source) == "string" and diagnostic.source or "",
  }
end

---Reply with the diagnostics, the most severe first. With none, and no language server, reply with nil.
---@param reply fun(diagnostics: table[]?)
function M.diagnostics(_, reply)
  local entries = {}
  for severity in ipairs(SEVERITIES) do
    if #entries >= MAX_DIAGNOSTICS then
      break
    end
    for _, diagnostic in ipairs(vim.diagnostic.get(nil, { severity = severity })) do
      entries[#entries + 1] = diagnostic_entry(diagnostic)
    end
  end
  local has_source = #entries > 0 or #require("lca.editor.lsp.servers").list() > 0
  reply(has_source and entries or nil)
end

---Reply with the errors in the current text of each file that a language server covers.
---@param params lca.diagnose.Params
---@param reply fun(entries: lca.diagnose.Entry[]?, problem: string?)
---@return fun() cancel
function M.diagnose(params, reply)
  return require("lca.editor.lsp.diagnose").run(params, reply)
end

---@param reply fun(is_running: boolean)
function M.has_language_server(_, reply)
  reply(#require("lca.editor.lsp.servers").list() > 0)
end

---@param params lca.ask.Params
---@param reply fun(answers: lca.ServerAnswer[]?, problem: string?)
---@return fun() cancel
function M.ask_language_servers(params, reply)
  return require("lca.editor.lsp.ask").run(params, reply)
end

---@param params { path: string, lines: string[], seconds: number }
---@param reply fun(result: lca.format.Result?, problem: string?)
---@return fun() cancel
function M.format(params, reply)
  return require("lca.editor.lsp.format").run(params, reply)
end

---@param reply fun()
function M.release_files(_, reply)
  if package.loaded["lca.editor.lsp.document"] then
    require("lca.editor.lsp.document").release_all()
  end
  reply()
end

---Ring the terminal's bell for a hook, which has no terminal of its own here.
---@param reply fun()
function M.ring_bell(_, reply)
  vim.api.nvim_chan_send(vim.v.stderr, "\a")
  reply()
end

---@param params { lines: integer }
---@param reply fun(text: string?)
function M.terminal(params, reply)
  reply(require("lca.editor.terminal").tail(params.lines))
end

---@param reply fun(list: lca.lists.Quickfix)
function M.quickfix(_, reply)
  reply(require("lca.editor.lists").quickfix())
end

---@param reply fun(paths: string[])
function M.listed_paths(_, reply)
  reply(require("lca.editor.lists").listed_paths())
end

---@param reply fun(text: string)
function M.messages(_, reply)
  reply(require("lca.editor.lists").messages())
end

---@param reply fun(paths: string[])
function M.help_indexes(_, reply)
  reply(vim.api.nvim_get_runtime_file("doc/tags", true))
end

return M
