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

local MAX_LINES = 20000

---@param buf integer
---@return boolean
local function is_file_buffer(buf)
  -- An overlay changes the type of its buffer.
  return vim.bo[buf].buftype == "" or require("lca.editor.buffers").overlays[buf] ~= nil
end

---Return the window that the user is working in: the current one, or else this tab page's last one with a file.
---@return integer?
function M.window()
  local previous = vim.fn.win_getid(vim.fn.winnr("#"))
  local remembered = vim.t.lca_file_window or 0
  local candidates = { vim.api.nvim_get_current_win(), previous, remembered }
  for _, win in ipairs(vim.list_extend(candidates, vim.api.nvim_tabpage_list_wins(0))) do
    if win ~= 0 and vim.fn.win_gettype(win) == "" and is_file_buffer(vim.api.nvim_win_get_buf(win)) then
      return win
    end
  end
end

---Return these lines of the buffer as a selection.
---@param buf integer
---@param first integer
---@param last integer
---@return lca.Selection
function M.range(buf, first, last)
  last = math.min(last, first + MAX_LINES, vim.api.nvim_buf_line_count(buf))
  local text = table.concat(vim.api.nvim_buf_get_lines(buf, first - 1, last, false), "\n")
  return { path = is_file_buffer(buf) and vim.api.nvim_buf_get_name(buf) or "", text = text, first = first, last = last }
end

---Return the whole lines of the buffer's current or last selection.
---@param buf integer
---@return lca.Selection?
local function visual_selection(buf)
  local first = vim.api.nvim_buf_get_mark(buf, "<")[1]
  local last = vim.api.nvim_buf_get_mark(buf, ">")[1]
  if buf == vim.api.nvim_get_current_buf() and vim.fn.mode():find("^[vV\22]") then
    first = vim.fn.line("v")
    last = vim.fn.line(".")
  end
  local top = math.min(first, last)
  if top > 0 and top <= vim.api.nvim_buf_line_count(buf) then
    return M.range(buf, top, math.max(first, last))
  end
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
    selection = visual_selection(buf),
  }
end

return M
