-- :Lca add: puts a reference in the draft.
local M = {}

---@param root string
---@param file string
---@param range lca.Range?
---@return string
local function file_reference(root, file, range)
  local real = vim.uv.fs_realpath(file) or file
  local path = real ~= "" and vim.fs.relpath(root, real)
  if not path then
    return "@Code "
  end
  local lines = range and (":%d-%d"):format(range.first, range.last) or ""
  local has_unbalanced_parenthesis = path:gsub("%b()", ""):find("[()]")
  local quote = has_unbalanced_parenthesis and '"' or ""
  return ("@Files(%s) "):format(quote .. path .. lines .. quote)
end

---Put a reference to the lines, or to the whole file, in the draft.
---@param _ string
---@param range lca.Range?
function M.run(_, range)
  local target = require("lca.commands.selection").focus_on(range)
  if target then
    local chat = require("lca.chat").get()
    local reference = file_reference(chat.state.root, target.path or "", range)
    chat:show()
    chat.input:set((chat.input:text():gsub("%S$", "%0 ")) .. reference)
    chat:focus()
  end
end

return M
