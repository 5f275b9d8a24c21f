-- Lines of highlighted text: measuring, cutting and wrapping them, and filling a buffer with them.
local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("lca.chunks")

---@param line lca.Line
---@return integer cells
function M.width(line)
  local cells = 0
  for _, chunk in ipairs(line) do
    cells = cells + vim.fn.strdisplaywidth(chunk[1])
  end
  return cells
end

---Return the text as one line of at most `width` cells.
---@param text string
---@param width integer
---@return string
function M.shorten(text, width)
  text = vim.trim((text:sub(1, width * 4 + 4):gsub("%c+", " ")))
  if vim.fn.strdisplaywidth(text) <= width then
    return text
  end
  local room = math.max(width - vim.fn.strdisplaywidth("…"), 0)
  return vim.fn.printf("%." .. room .. "S", text) .. "…"
end

---Break a line between its words, since virtual lines do not wrap by themselves.
---@param line lca.Line
---@param width integer
---@return lca.Line[]
function M.wrap_words(line, width)
  local rows = {}
  local used = width
  for _, chunk in ipairs(line) do
    for word in chunk[1]:gmatch("%s*%S+%s*") do
      local cells = vim.fn.strdisplaywidth(word)
      if used + cells > width then
        table.insert(rows, {})
        used = 0
      end
      table.insert(rows[#rows], { word, chunk[2] })
      used = used + cells
    end
  end
  return rows
end

---Break a line of code where it reaches `width`, and fill its last row with `group`.
---@param line lca.Line
---@param width integer
---@param group string
---@return lca.Line[]
function M.wrap_code(line, width, group)
  local rows = { {} }
  local used = 0
  for _, chunk in ipairs(line) do
    local text = chunk[1]
    while used + vim.fn.strdisplaywidth(text, used) > width do
      local head = vim.fn.printf("%." .. width - used .. "S", text)
      -- That counts a tab as one cell.
      while head ~= "" and used + vim.fn.strdisplaywidth(head, used) > width do
        head = vim.fn.strcharpart(head, 0, vim.fn.strchars(head) - 1)
      end
      if head == "" and used == 0 then
        break
      end
      table.insert(rows[#rows], { head, chunk[2] })
      table.insert(rows, {})
      text = text:sub(#head + 1)
      used = 0
    end
    table.insert(rows[#rows], { text, chunk[2] })
    used = used + vim.fn.strdisplaywidth(text, used)
  end
  table.insert(rows[#rows], { (" "):rep(vim.o.columns), group })
  return rows
end

---Replace the text of a buffer that the user cannot change.
---@param buf integer
---@param lines lca.Line[]
function M.fill(buf, lines)
  local texts = {}
  local marks = {}
  for row, line in ipairs(lines) do
    local text = ""
    for _, chunk in ipairs(line) do
      local column = #text
      text = text .. chunk[1]:gsub("\n", " ")
      if chunk[2] then
        table.insert(marks, { row - 1, column, { end_col = #text, hl_group = chunk[2] } })
      end
    end
    texts[row] = text
  end
  vim.bo[buf].modifiable = true
  vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, texts)
  vim.bo[buf].modifiable = false
  for _, mark in ipairs(marks) do
    vim.api.nvim_buf_set_extmark(buf, NAMESPACE, mark[1], mark[2], mark[3])
  end
end

return M
