-- The names of LCA's buffers. Status lines and tab lines show them, so they are plain words.
local M = {}

---Name a buffer that has no file. If another buffer has the name, a number is added.
---@param buf integer
---@param label string
function M.set(buf, label)
  -- A tab line would shorten all before a slash.
  label = label:gsub("[%c/\\]", " ")
  local name = label
  local number = 1
  while vim.fn.bufexists(name) == 1 and vim.fn.bufname(buf) ~= name do
    number = number + 1
    name = ("%s (%d)"):format(label, number)
  end
  vim.api.nvim_buf_set_name(buf, name)
end

return M
