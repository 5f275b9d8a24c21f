-- Highlights a transcript's blocks. Each is highlighted once, and only when it is in view.
local highlight = require("lca.ui.highlight")

---@class lca.Highlighter
---@field transcript? lca.Transcript
---@field private scheduled? boolean
---@field private throttled? boolean The block that is still growing was highlighted a moment ago.
local Highlighter = {}
Highlighter.__index = Highlighter

local NAMESPACE = vim.api.nvim_create_namespace("lca.chat")
local TIME_SLICE_NS = 12e6
local THROTTLE_MS = 150
local CONTEXT_LINES = 60

---@type table<integer, lca.Highlighter>
local highlighters = {}

---@param buf integer
---@return lca.Highlighter
function Highlighter.new(buf)
  highlighters[buf] = setmetatable({}, Highlighter)
  vim.api.nvim_set_decoration_provider(NAMESPACE, {
    on_win = function(_, _, shown_buf, top, bottom)
      local highlighter = highlighters[shown_buf]
      if highlighter and highlighter.transcript and #highlighter:pending_blocks(top, bottom) > 0 then
        highlighter:schedule()
      end
      return false
    end,
  })
  vim.api.nvim_create_autocmd("BufWipeout", {
    buffer = buf,
    callback = function()
      highlighters[buf] = nil
    end,
  })
  return highlighters[buf]
end

---Return the indexes of the blocks between two rows that need highlighting now.
---@param top integer
---@param bottom integer
---@return integer[]
function Highlighter:pending_blocks(top, bottom)
  local transcript = assert(self.transcript)
  local indexes = {}
  for index = transcript:index_at(top), transcript:index_at(bottom) do
    local is_throttled = self.throttled and index == #transcript.blocks and transcript:is_streaming()
    if not transcript.blocks[index].highlighted and not is_throttled then
      table.insert(indexes, index)
    end
  end
  return indexes
end

---Turn chunks into spans. Neighbours in one group share a span, so that a pasted log needs one mark, not thousands.
---@param lines lca.Line[]
---@return lca.Span[]
local function chunk_spans(lines)
  local spans = {}
  local last
  for row, line in ipairs(lines) do
    local column = 0
    for _, chunk in ipairs(line) do
      if not last or last.group ~= chunk[2] then
        last = chunk[2] and { row - 1, column, group = chunk[2] }
        spans[#spans + 1] = last
      end
      column = column + #chunk[1]
      if last then
        last[3] = row - 1
        last[4] = column
      end
    end
  end
  return spans
end

---@param buf integer
---@param block lca.Block
---@param stop_row integer
---@return lca.Span[] spans
---@return integer origin The buffer row that the spans' rows count from.
local function block_spans(buf, block, stop_row)
  local height = stop_row - block.row
  if block.group then
    return { { 0, 0, height, 0, group = block.group } }, block.row
  elseif block.lines then
    return chunk_spans(block.lines), block.row
  end
  local fence = block.fence
  local before = 0
  local after = 0
  if fence then
    before = math.min(assert(block.offset), CONTEXT_LINES)
    after = math.max(math.min(fence.length - block.offset - height, CONTEXT_LINES), 0)
  end
  local lines = vim.api.nvim_buf_get_lines(buf, block.row - before, stop_row + after, false)
  local is_plain_text = not fence and not table.concat(lines, "\n"):find("[*_`#>|~%[=+-]")
  if is_plain_text then
    return {}, block.row
  end
  return highlight.spans(fence and fence.filetype or "markdown", lines, before, before + height), block.row - before
end

---@private
---@param index integer
function Highlighter:highlight_block(index)
  local transcript = assert(self.transcript)
  local buf = transcript.buf
  local block = transcript.blocks[index]
  local stop_row = transcript:end_row(index)
  block.highlighted = true
  local spans, origin = block_spans(buf, block, stop_row)
  vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, block.row, stop_row)
  local last_width = #vim.api.nvim_buf_get_lines(buf, stop_row - 1, stop_row, true)[1]
  for _, span in ipairs(spans) do
    -- Clip the span to the block, so that clearing one block never removes the marks of another.
    local row = span[1] + origin
    local end_row = span[3] + origin
    if row < stop_row and end_row >= block.row then
      vim.api.nvim_buf_set_extmark(buf, NAMESPACE, math.max(row, block.row), row < block.row and 0 or span[2], {
        end_row = math.min(end_row, stop_row - 1),
        end_col = end_row >= stop_row and last_width or span[4],
        hl_group = span.group,
        conceal = span.conceal and "" or nil,
        strict = false,
      })
    end
  end
  if index == #transcript.blocks and transcript:is_streaming() then
    self.throttled = true
    vim.defer_fn(function()
      self.throttled = false
      self:schedule()
    end, THROTTLE_MS)
  end
end

---@private
function Highlighter:highlight_visible()
  local transcript = self.transcript
  if not transcript or not vim.api.nvim_buf_is_loaded(transcript.buf) then
    return
  end
  local deadline = vim.uv.hrtime() + TIME_SLICE_NS
  for _, win in ipairs(vim.fn.win_findbuf(transcript.buf)) do
    local top = vim.fn.line("w0", win) - 1
    for _, index in ipairs(self:pending_blocks(top, top + vim.api.nvim_win_get_height(win))) do
      if vim.uv.hrtime() > deadline then
        self.scheduled = true
        vim.defer_fn(function()
          self.scheduled = false
          self:highlight_visible()
        end, 2)
        return
      end
      self:highlight_block(index)
    end
  end
end

---Highlight before the next redraw.
function Highlighter:schedule()
  if not self.scheduled then
    self.scheduled = true
    vim.schedule(function()
      self.scheduled = false
      self:highlight_visible()
    end)
  end
end

return Highlighter
