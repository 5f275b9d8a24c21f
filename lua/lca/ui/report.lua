-- A read-only window for text that LCA made.
local panel = require("lca.ui.panel")

local M = {}

local MIN_HEIGHT = 5

---Return the height for the window's text and for a winbar, which some callers add, up to half of the screen.
---@param win integer
---@return integer
local function fitting_height(win)
  local max_height = math.max(math.floor(vim.o.lines / 2), MIN_HEIGHT)
  local last_row = math.min(vim.fn.line("$", win), max_height) - 1
  local rows = vim.api.nvim_win_text_height(win, { end_row = last_row }).all + 1
  return math.max(math.min(rows, max_height), MIN_HEIGHT)
end

---Show the lines in a new split. They are never read as modelines.
---@param name string The buffer is called "LCA" and this.
---@param lines string[]
---@return integer buf
function M.open(name, lines)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].modeline = false
  vim.bo[buf].bufhidden = "wipe"
  require("lca.ui.buffer_name").set(buf, "LCA " .. name)
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, vim.split(table.concat(lines, "\n"), "\n", { trimempty = true }))
  vim.bo[buf].modifiable = false
  vim.cmd.stopinsert()
  local origin = vim.api.nvim_get_current_win()
  local win, space = panel.open(buf, { split = "below", win = -1, height = MIN_HEIGHT })
  panel.set_options(win, { wrap = true, list = false })
  space:resize({ width = {}, height = { [win] = fitting_height(win) } })
  vim.api.nvim_set_current_win(win)
  vim.keymap.set("n", "q", function()
    vim.api.nvim_buf_delete(buf, { force = true })
    if vim.api.nvim_win_is_valid(origin) then
      vim.api.nvim_set_current_win(origin)
    end
  end, { buffer = buf, nowait = true })
  return buf
end

return M
