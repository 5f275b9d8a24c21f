-- Highlights for a few lines, from Vim's syntax files. This serves the many languages that have no parser installed.
local M = {}

local MAX_LINE_LENGTH = 400

---A hidden buffer with each filetype's syntax loaded; false if it has none.
---@type table<string, integer|false>
local scratch_buffers = {}

---@param filetype string
---@return integer|false
local function scratch_for(filetype)
  local buf = scratch_buffers[filetype]
  if buf == false or (buf and vim.api.nvim_buf_is_loaded(buf)) then
    return buf
  end
  local file = "syntax/" .. filetype .. ".vim"
  buf = #vim.api.nvim_get_runtime_file(file, false) > 0 and vim.api.nvim_create_buf(false, true)
  scratch_buffers[filetype] = buf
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
  local column = 1
  local last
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
  local buf = scratch_for(filetype)
  local spans = {}
  if buf then
    local clipped = vim.tbl_map(function(line)
      return line:sub(1, MAX_LINE_LENGTH)
    end, vim.list_slice(lines, 1, stop))
    vim.api.nvim_buf_set_lines(buf, 0, -1, false, clipped)
    vim.api.nvim_buf_call(buf, function()
      -- Without a redraw, Neovim would answer from the states that it cached for the earlier text.
      vim.cmd("syntax sync fromstart")
      for row = first, #clipped - 1 do
        add_line(spans, row, clipped[row + 1])
      end
    end)
  end
  return spans
end

return M
