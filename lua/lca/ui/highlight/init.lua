-- Highlights for a few lines of any language.
local M = {}

local MAX_BYTES = 40000
local ALIASES =
  { bash = "sh", shell = "sh", console = "sh", ["c++"] = "cpp", ["c#"] = "cs", csharp = "cs", golang = "go" }

---@type table<string, string>
local filetypes = {}

---@param label string
---@return string
local function detect_filetype(label)
  if ALIASES[label] then
    return ALIASES[label]
  elseif #vim.api.nvim_get_runtime_file("syntax/" .. label .. ".vim", false) > 0 then
    return label
  end
  local ok, detected = pcall(vim.filetype.match, { filename = "file." .. label, contents = { "" } })
  return ok and detected or label
end

---Return the filetype that a code fence's label stands for, or an empty string.
---@param label string
---@return string
function M.filetype(label)
  label = label:lower():match("^[%s{.]*([%w_+#]*)"):sub(1, 30)
  if not filetypes[label] then
    filetypes[label] = detect_filetype(label):match("^[%w_]*")
  end
  return filetypes[label]
end

---@param filetype string
---@param lines string[]
---@param first integer The rows wanted, from 0. The other lines are context.
---@param stop integer
---@return lca.Span[]
function M.spans(filetype, lines, first, stop)
  if filetype == "" or #table.concat(lines) > MAX_BYTES then
    return {}
  end
  -- A parser fails with queries of another version. The syntax file is the fallback.
  local ok, spans = pcall(require("lca.ui.highlight.treesitter").spans, filetype, lines, first, stop)
  return ok and spans or require("lca.ui.highlight.syntax").spans(filetype, lines, first, stop)
end

return M
