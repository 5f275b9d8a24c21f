-- A read-only window for text that LCA made.
local M = {}

---Show the lines in a new split. They are never read as modelines.
---@param name string
---@param lines string[]
---@return integer buf
function M.open(name, lines)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].modeline = false
  vim.bo[buf].bufhidden = "wipe"
  vim.api.nvim_buf_set_name(buf, ("lca://%s/%d"):format(name, buf))
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, vim.split(table.concat(lines, "\n"), "\n", { trimempty = true }))
  vim.bo[buf].modifiable = false
  vim.cmd.stopinsert()
  vim.api.nvim_open_win(buf, true, { split = "below", win = -1 })
  vim.keymap.set("n", "q", "<Cmd>close<CR>", { buffer = buf, nowait = true })
  return buf
end

return M
