-- The options of a window that shows LCA's own text. A split would inherit those of the user's file.
local M = {}

local PLAIN = {
  number = false,
  relativenumber = false,
  signcolumn = "no",
  foldcolumn = "0",
  statuscolumn = "",
  colorcolumn = "",
  foldenable = false,
  spell = false,
  diff = false,
  scrollbind = false,
  cursorbind = false,
  scrolloff = 0,
  fillchars = "eob: ",
}

---They hold only while the window shows its present buffer.
---@param win integer
---@param options table<string, any> Those that differ from panel to panel.
function M.set_options(win, options)
  for name, value in pairs(vim.tbl_extend("force", PLAIN, options)) do
    vim.wo[win][0][name] = value
  end
end

return M
