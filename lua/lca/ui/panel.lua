-- The options of a window that shows LCA's text. A split would otherwise inherit those of the user's file.
local M = {}

local DEFAULTS = {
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

---Set the options for as long as the window shows its current buffer.
---@param win integer
---@param options table<string, any> Added to the defaults.
function M.set_options(win, options)
  for name, value in pairs(vim.tbl_extend("force", DEFAULTS, options)) do
    vim.wo[win][0][name] = value
  end
end

return M
