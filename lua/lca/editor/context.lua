-- The host's questions for @ references and for errors after edits.
-- Each function answers the one of its name, now or later.
local M = {}

local SEVERITIES = { "error", "warning", "note", "hint" }
local MOST_DIAGNOSTICS = 5000

---@param params { query: string, seconds: number }
---@param reply fun(symbols: table[])
function M.symbols(params, reply)
  require("lca.editor.lsp.symbols").find(params.query, params.seconds, reply)
end

---Gives nothing, not an empty list, if there is no one to report any.
---@param reply fun(diagnostics: table[]?)
function M.diagnostics(_, reply)
  local found = {}
  for severity, name in ipairs(SEVERITIES) do
    for _, each in ipairs(#found < MOST_DIAGNOSTICS and vim.diagnostic.get(nil, { severity = severity }) or {}) do
      local buf = each.bufnr or -1
      local path = vim.api.nvim_buf_is_valid(buf) and vim.bo[buf].buftype == "" and vim.api.nvim_buf_get_name(buf)
      if path and path ~= "" then
        local source = type(each.source) == "string" and each.source or ""
        found[#found + 1] =
          { path = path, line = each.lnum + 1, severity = name, message = each.message, source = source }
      end
    end
  end
  reply((#found > 0 or #require("lca.editor.lsp.servers").list() > 0) and found or nil)
end

---Gives the errors in the present text of each file that a language server covers.
---@param params { paths: string[], seconds: number }
---@param reply fun(entries: lca.diagnose.Entry[]?, problem: string?)
function M.diagnose(params, reply)
  require("lca.editor.lsp.diagnose").run(params.paths, params.seconds, reply)
end

---@param reply fun()
function M.release_diagnosed(_, reply)
  require("lca.editor.lsp.diagnose").release()
  reply()
end

---@param params { lines: integer }
---@param reply fun(text: string?)
function M.terminal(params, reply)
  reply(require("lca.editor.terminal").tail(params.lines))
end

---@param reply fun(paths: string[])
function M.help_indexes(_, reply)
  reply(vim.api.nvim_get_runtime_file("doc/tags", true))
end

return M
