-- The public functions of ghost text: `:help lca-ghost`.
local loaded = require("lca.ghost.switch").loaded

local M = {}

---@return boolean
function M.visible()
  return loaded() ~= nil and require("lca.ghost.engine").visible()
end

---Inserts the suggestion, or its start. It may be called from an expression mapping.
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
  if loaded() then
    require("lca.ghost.engine").clear()
  end
  return visible
end

return M
