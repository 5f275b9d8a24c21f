-- Where a suggestion was made, and what is left of it as the user types along.
local M = {}

---@class lca.ghost.Place
---@field buf integer
---@field row integer From 0.
---@field head string The line up to the cursor.
---@field tail string The rest of it.
---@field count integer Of the buffer's lines.
---@field tick integer

local LONGEST_LINE = 1000

---@return lca.ghost.Place? place None on a line too long to be written by hand.
function M.here()
  local row, col = unpack(vim.api.nvim_win_get_cursor(0))
  if vim.fn.col("$") > LONGEST_LINE then
    return nil
  end
  local buf, line = vim.api.nvim_get_current_buf(), vim.api.nvim_get_current_line()
  return {
    buf = buf,
    row = row - 1,
    head = line:sub(1, col),
    tail = line:sub(col + 1),
    count = vim.api.nvim_buf_line_count(buf),
    tick = vim.api.nvim_buf_get_changedtick(buf),
  }
end

---@param a lca.ghost.Place?
---@param b lca.ghost.Place?
---@return boolean
function M.same(a, b)
  return a ~= nil and b ~= nil and a.buf == b.buf and a.tick == b.tick and a.row == b.row and a.head == b.head
end

---@param text string
---@param from lca.ghost.Place Where it was suggested.
---@param now lca.ghost.Place?
---@return string? rest None if it is used up, or something else has been typed.
function M.rest(text, from, now)
  if not now or now.buf ~= from.buf or now.tail ~= from.tail then
    return nil
  end
  local added = now.row - from.row
  if added < 0 or added > #text or added ~= now.count - from.count then
    return nil
  end
  local lines = vim.api.nvim_buf_get_lines(now.buf, from.row, now.row, false)
  table.insert(lines, now.head)
  local typed, whole = table.concat(lines, "\n"), from.head .. text
  return #typed >= #from.head and #typed < #whole and whole:sub(1, #typed) == typed and whole:sub(#typed + 1) or nil
end

---@param text string
---@param unit "all"|"line"|"word"
---@return string
function M.start_of(text, unit)
  if unit == "line" then
    return text:match("^%s*[^\n]*")
  elseif unit == "word" then
    return vim.fn.matchstr(text, [=[^[[:space:]]*\%(\k\+\|\%(\k\@![^[:space:]]\)\+\)\=]=])
  end
  return text
end

return M
