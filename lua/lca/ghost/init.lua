-- The public functions of ghost text: `:help lca-ghost`.
local is_engine_loaded = require("lca.ghost.switch").is_engine_loaded

local M = {}

---@return boolean
function M.visible()
  return is_engine_loaded() and require("lca.ghost.engine").visible()
end

---Insert the suggestion, or its first line or word. This may be called from an expression mapping.
---@param unit? "all"|"line"|"word"
---@return boolean accepted False if none was showing.
function M.accept(unit)
  unit = unit or "all"
  if unit ~= "all" and unit ~= "line" and unit ~= "word" then
    error('lca.ghost.accept: the unit should be "all", "line" or "word"', 2)
  end
  if not M.visible() then
    return false
  end
  -- CTRL-G u begins an undo step, and keeps the insert whole for the dot command.
  local keys = ("<C-G>u<Cmd>lua require('lca.ghost.engine').insert('%s')<CR>"):format(unit)
  vim.api.nvim_feedkeys(vim.keycode(keys), "in", false)
  return true
end

---@return boolean dismissed False if none was showing.
function M.dismiss()
  local visible = M.visible()
  if is_engine_loaded() then
    require("lca.ghost.engine").clear()
  end
  return visible
end

return M
