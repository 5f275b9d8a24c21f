-- Where the user is working: the file, the line and the selection that go with a message.
local M = {}

---@class lca.Selection
---@field path string Empty if the buffer has no file.
---@field text string
---@field first integer
---@field last integer

---@class lca.Focus
---@field path? string
---@field language? string
---@field line? integer
---@field selection? lca.Selection

local MOST_LINES = 20000

---@param buf integer
---@return boolean
local function holds_code(buf)
  -- An overlay changes the type of its buffer.
  return vim.bo[buf].buftype == "" or require("lca.editor.buffers").lent[buf] ~= nil
end

---The window that the user is working in: the current one, else the last one in this tab page that holds a file.
---@return integer?
function M.window()
  local previous = vim.fn.win_getid(vim.fn.winnr("#"))
  local last = vim.t.lca_file_window or 0
  for _, win in ipairs({ vim.api.nvim_get_current_win(), previous, last, unpack(vim.api.nvim_tabpage_list_wins(0)) }) do
    if win ~= 0 and vim.fn.win_gettype(win) == "" and holds_code(vim.api.nvim_win_get_buf(win)) then
      return win
    end
  end
end

---@param buf integer
---@param first integer
---@param last integer
---@return lca.Selection
function M.lines(buf, first, last)
  last = math.min(last, first + MOST_LINES, vim.api.nvim_buf_line_count(buf))
  local text = table.concat(vim.api.nvim_buf_get_lines(buf, first - 1, last, false), "\n")
  return { path = holds_code(buf) and vim.api.nvim_buf_get_name(buf) or "", text = text, first = first, last = last }
end

---The whole lines of the buffer's selection, or of its last one.
---@param buf integer
---@return lca.Selection?
local function selection(buf)
  local first, last = vim.api.nvim_buf_get_mark(buf, "<")[1], vim.api.nvim_buf_get_mark(buf, ">")[1]
  if buf == vim.api.nvim_get_current_buf() and vim.fn.mode():find("^[vV\22]") then
    first, last = vim.fn.line("v"), vim.fn.line(".")
  end
  first, last = math.min(first, last), math.max(first, last)
  return first > 0 and first <= vim.api.nvim_buf_line_count(buf) and M.lines(buf, first, last) or nil
end

---@return lca.Focus
function M.current()
  local win = M.window()
  if not win then
    return {}
  end
  local buf = vim.api.nvim_win_get_buf(win)
  return {
    path = vim.api.nvim_buf_get_name(buf),
    language = vim.bo[buf].filetype,
    line = vim.api.nvim_win_get_cursor(win)[1],
    selection = selection(buf),
  }
end

return M
