-- Highlights a transcript's blocks, each once, and only those in view.
local highlight = require("lca.ui.highlight")

---@class lca.Painter
---@field transcript? lca.Transcript
---@field private scheduled? boolean
---@field private waiting? boolean The block that is still growing was painted a moment ago.
local Painter = {}
Painter.__index = Painter

local NAMESPACE = vim.api.nvim_create_namespace("lca.chat")
local SLICE_NS = 12e6
local TAIL_MS = 150
local CONTEXT_LINES = 60

---@type table<integer, lca.Painter>
local painters = {}

---@param buf integer
---@return lca.Painter
function Painter.new(buf)
  painters[buf] = setmetatable({}, Painter)
  vim.api.nvim_set_decoration_provider(NAMESPACE, {
    on_win = function(_, _, shown, top, bottom)
      local painter = painters[shown]
      if painter and painter.transcript and #painter:unpainted(top, bottom) > 0 then
        painter:schedule()
      end
      return false
    end,
  })
  vim.api.nvim_create_autocmd("BufWipeout", {
    buffer = buf,
    callback = function()
      painters[buf] = nil
    end,
  })
  return painters[buf]
end

---The indexes of the blocks between two rows that are due.
---@param top integer
---@param bottom integer
---@return integer[]
function Painter:unpainted(top, bottom)
  local transcript, found = assert(self.transcript), {}
  for index = transcript:index_at(top), transcript:index_at(bottom) do
    local resting = self.waiting and index == #transcript.blocks and transcript:is_streaming()
    if not transcript.blocks[index].painted and not resting then
      table.insert(found, index)
    end
  end
  return found
end

---Neighbours with one group share a span, so that a pasted log needs one mark and not thousands.
---@param lines lca.Line[]
---@return lca.Span[]
local function given_spans(lines)
  local spans, last = {}, nil
  for row, line in ipairs(lines) do
    local column = 0
    for _, chunk in ipairs(line) do
      if not last or last.group ~= chunk[2] then
        last = chunk[2] and { row - 1, column, group = chunk[2] }
        spans[#spans + 1] = last
      end
      column = column + #chunk[1]
      if last then
        last[3], last[4] = row - 1, column
      end
    end
  end
  return spans
end

---@param buf integer
---@param block lca.Block
---@param stop integer
---@return lca.Span[] spans
---@return integer origin The row that theirs count from.
local function spans_of(buf, block, stop)
  local height = stop - block.row
  if block.group then
    return { { 0, 0, height, 0, group = block.group } }, block.row
  elseif block.lines then
    return given_spans(block.lines), block.row
  end
  local fence = block.fence
  local before = fence and math.min(block.offset, CONTEXT_LINES) or 0
  local after = fence and math.max(math.min(fence.length - block.offset - height, CONTEXT_LINES), 0) or 0
  local lines = vim.api.nvim_buf_get_lines(buf, block.row - before, stop + after, false)
  if not fence and not table.concat(lines, "\n"):find("[*_`#>|~%[=+-]") then
    return {}, block.row
  end
  return highlight.spans(fence and fence.filetype or "markdown", lines, before, before + height), block.row - before
end

---@private
---@param index integer
function Painter:paint_block(index)
  local transcript = assert(self.transcript)
  local buf, block, stop = transcript.buf, transcript.blocks[index], transcript:stop(index)
  block.painted = true
  local spans, origin = spans_of(buf, block, stop)
  vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, block.row, stop)
  local last_width = #vim.api.nvim_buf_get_lines(buf, stop - 1, stop, true)[1]
  for _, span in ipairs(spans) do
    -- Cut to the block, so that clearing one block never takes another's marks.
    local row, end_row = span[1] + origin, span[3] + origin
    if row < stop and end_row >= block.row then
      vim.api.nvim_buf_set_extmark(buf, NAMESPACE, math.max(row, block.row), row < block.row and 0 or span[2], {
        end_row = math.min(end_row, stop - 1),
        end_col = end_row >= stop and last_width or span[4],
        hl_group = span.group,
        conceal = span.conceal and "" or nil,
        strict = false,
      })
    end
  end
  if index == #transcript.blocks and transcript:is_streaming() then
    self.waiting = true
    vim.defer_fn(function()
      self.waiting = false
      self:schedule()
    end, TAIL_MS)
  end
end

---@private
function Painter:paint()
  local transcript = self.transcript
  if not transcript or not vim.api.nvim_buf_is_loaded(transcript.buf) then
    return
  end
  local deadline = vim.uv.hrtime() + SLICE_NS
  for _, win in ipairs(vim.fn.win_findbuf(transcript.buf)) do
    local top = vim.fn.line("w0", win) - 1
    for _, index in ipairs(self:unpainted(top, top + vim.api.nvim_win_get_height(win))) do
      if vim.uv.hrtime() > deadline then
        self.scheduled = true
        vim.defer_fn(function()
          self.scheduled = false
          self:paint()
        end, 2)
        return
      end
      self:paint_block(index)
    end
  end
end

---Paints before the next redraw.
function Painter:schedule()
  if not self.scheduled then
    self.scheduled = true
    vim.schedule(function()
      self.scheduled = false
      self:paint()
    end)
  end
end

return Painter
