-- Highlights for a few lines of any language.
local M = {}

local MOST_BYTES = 40000
local ALIASES =
  { bash = "sh", shell = "sh", console = "sh", ["c++"] = "cpp", ["c#"] = "cs", csharp = "cs", golang = "go" }

---@type table<string, string>
local filetypes = {}

---The filetype that a fence's label means; empty if none.
---@param label string
---@return string
function M.filetype(label)
  label = label:lower():match("^[%s{.]*([%w_+#]*)"):sub(1, 30)
  if not filetypes[label] then
    local known = ALIASES[label] or #vim.api.nvim_get_runtime_file("syntax/" .. label .. ".vim", false) > 0 and label
    local ok, detected = pcall(vim.filetype.match, { filename = "file." .. label, contents = { "" } })
    filetypes[label] = (known or ok and detected or label):match("^[%w_]*")
  end
  return filetypes[label]
end

---@param filetype string
---@param lines string[]
---@param first integer The rows wanted, from 0. The other lines are context.
---@param stop integer
---@return lca.Span[]
function M.spans(filetype, lines, first, stop)
  if filetype == "" or #table.concat(lines) > MOST_BYTES then
    return {}
  end
  -- A parser and queries of different versions fail, and the syntax file still serves.
  local ok, spans = pcall(require("lca.ui.highlight.treesitter").spans, filetype, lines, first, stop)
  return ok and spans or require("lca.ui.highlight.syntax").spans(filetype, lines, first, stop)
end

return M
