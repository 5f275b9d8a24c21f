-- The position at which a suggestion was made, and what is left of it as the user types along.
local M = {}

---@class lca.ghost.Position
---@field buf integer
---@field row integer From 0.
---@field head string The line up to the cursor.
---@field tail string The rest of it.
---@field line_count integer The number of lines in the buffer.
---@field tick integer

local MAX_LINE_LENGTH = 1000

---@return lca.ghost.Position? position Nil on a line that is too long to have been written by hand.
function M.current()
  local row, col = unpack(vim.api.nvim_win_get_cursor(0))
  if vim.fn.col("$") > MAX_LINE_LENGTH then
    return nil
  end
  local buf = vim.api.nvim_get_current_buf()
  local line = vim.api.nvim_get_current_line()
  return {
    buf = buf,
    row = row - 1,
    head = line:sub(1, col),
    tail = line:sub(col + 1),
    line_count = vim.api.nvim_buf_line_count(buf),
    tick = vim.api.nvim_buf_get_changedtick(buf),
  }
end

---@param a lca.ghost.Position?
---@param b lca.ghost.Position?
---@return boolean
function M.equal(a, b)
  return a ~= nil and b ~= nil and a.buf == b.buf and a.tick == b.tick and a.row == b.row and a.head == b.head
end

---@param text string
---@param origin lca.ghost.Position Where it was suggested.
---@param cursor lca.ghost.Position?
---@return string? text Nil if all of it has been typed, or something else has.
function M.remaining_text(text, origin, cursor)
  if not cursor or cursor.buf ~= origin.buf or cursor.tail ~= origin.tail then
    return nil
  end
  local added = cursor.row - origin.row
  if added < 0 or added > #text or added ~= cursor.line_count - origin.line_count then
    return nil
  end
  local lines = vim.api.nvim_buf_get_lines(cursor.buf, origin.row, cursor.row, false)
  table.insert(lines, cursor.head)
  local typed = table.concat(lines, "\n")
  local completed = origin.head .. text
  if #typed >= #origin.head and #typed < #completed and completed:sub(1, #typed) == typed then
    return completed:sub(#typed + 1)
  end
end

---@param text string
---@param unit "all"|"line"|"word"
---@return string
function M.first_unit(text, unit)
  if unit == "line" then
    return text:match("^%s*[^\n]*")
  elseif unit == "word" then
    return vim.fn.matchstr(text, [=[^[[:space:]]*\%(\k\+\|\%(\k\@![^[:space:]]\)\+\)\=]=])
  end
  return text
end

return M
