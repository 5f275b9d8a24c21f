-- Highlights for a few lines, from Vim's syntax files: the way for the many languages that have no parser installed.
local M = {}

local LONGEST_LINE = 400

---A hidden buffer with each filetype's syntax loaded; false if it has none.
---@type table<string, integer|false>
local scratches = {}

---@param filetype string
---@return integer|false
local function scratch_for(filetype)
  local buf = scratches[filetype]
  if buf == false or (buf and vim.api.nvim_buf_is_loaded(buf)) then
    return buf
  end
  local file = "syntax/" .. filetype .. ".vim"
  buf = #vim.api.nvim_get_runtime_file(file, false) > 0 and vim.api.nvim_create_buf(false, true)
  scratches[filetype] = buf
  if buf then
    vim.bo[buf].undolevels = -1
    vim.api.nvim_buf_call(buf, function()
      -- Not through 'syntax', which does nothing after :syntax off.
      vim.b.is_bash = 1
      vim.cmd("silent! runtime! " .. file)
      vim.cmd("syntax sync fromstart")
    end)
  end
  return buf
end

---@param spans lca.Span[]
---@param row integer
---@param line string
local function add_line(spans, row, line)
  local column, last = 1, nil
  -- One look-up for each word or sign, not for each character.
  while column <= #line do
    local _, stop = line:find("^[%w_\128-\255]+", column)
    stop = stop or select(2, line:find("^%s+", column)) or column
    local id = vim.fn.synID(row + 1, column, 1)
    if last and last.id == id then
      last[4] = stop
    elseif id ~= 0 then
      last = { row, column - 1, row, stop, group = vim.fn.synIDattr(id, "name"), id = id }
      table.insert(spans, last)
    else
      last = nil
    end
    column = stop + 1
  end
end

---@param filetype string Only letters, digits and underscores.
---@param lines string[]
---@param first integer The rows wanted, from 0. The other lines are context.
---@param stop integer
---@return lca.Span[]
function M.spans(filetype, lines, first, stop)
  local buf, spans = scratch_for(filetype), {}
  if buf then
    local kept = vim.tbl_map(function(line)
      return line:sub(1, LONGEST_LINE)
    end, vim.list_slice(lines, 1, stop))
    vim.api.nvim_buf_set_lines(buf, 0, -1, false, kept)
    vim.api.nvim_buf_call(buf, function()
      -- Without a redraw, Neovim would answer from the states that it cached for the earlier text.
      vim.cmd("syntax sync fromstart")
      for row = first, #kept - 1 do
        add_line(spans, row, kept[row + 1])
      end
    end)
  end
  return spans
end

return M
