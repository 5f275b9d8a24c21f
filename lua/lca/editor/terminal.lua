-- Reads the end of the terminal buffer that was used last.
local M = {}

local MAX_BLANK_ROWS = 500

---@return table? info In the form of |getbufinfo()|.
local function last_used()
  local terminals = vim.tbl_filter(function(info)
    return vim.bo[info.bufnr].buftype == "terminal"
  end, vim.fn.getbufinfo({ bufloaded = 1 }))
  table.sort(terminals, function(a, b)
    return a.lastused > b.lastused or (a.lastused == b.lastused and a.bufnr > b.bufnr)
  end)
  return terminals[1]
end

---@param count integer
---@return string? text A row that may continue in the next one ends in a carriage return. Nil without a terminal.
function M.tail(count)
  local info = last_used()
  if not info then
    return nil
  end
  local rows = vim.api.nvim_buf_get_lines(info.bufnr, -count - MAX_BLANK_ROWS - 1, -1, false)
  -- A terminal breaks a long line into rows, and half of a secret would not be recognised. Neovim does not give the
  -- terminal's width, which may also have changed. So a row counts as full at the width of a window or of the widest row.
  local widths = vim.tbl_map(vim.api.nvim_strwidth, rows)
  local is_full_width = {}
  local widest = 0
  for _, width in ipairs(widths) do
    widest = math.max(widest, width)
  end
  for _, win in ipairs(info.windows) do
    is_full_width[vim.api.nvim_win_get_width(win) - vim.fn.getwininfo(win)[1].textoff] = true
  end
  is_full_width[widest] = true
  local parts = {}
  for index, row in ipairs(rows) do
    parts[index] = row .. (is_full_width[widths[index]] and "\r" or "\n")
  end
  return table.concat(parts)
end

return M
