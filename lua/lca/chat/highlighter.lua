-- Highlights the code in a transcript. Each block is highlighted once, and only when it is in view.
local highlight = require("lca.ui.highlight")

---@class lca.Highlighter
---@field private transcript lca.Transcript
---@field private on_ready fun() Called when code that had to wait may be highlighted.
---@field private throttled? boolean The code that is still growing was highlighted a moment ago.
local Highlighter = {}
Highlighter.__index = Highlighter

local NAMESPACE = vim.api.nvim_create_namespace("lca.chat")
local THROTTLE_MS = 150
local CONTEXT_LINES = 60

---@param transcript lca.Transcript
---@param on_ready fun()
---@return lca.Highlighter
function Highlighter.new(transcript, on_ready)
  return setmetatable({ transcript = transcript, on_ready = on_ready }, Highlighter)
end

---@param block lca.Block
---@return boolean
function Highlighter:is_due(block)
  local fence = block.fence
  return fence ~= nil and not block.highlighted and not (self.throttled and fence.growing)
end

---Return a block's code with some lines around it.
---@param block lca.Block
---@return string[] lines
---@return integer before How many come before the block's own.
local function code_in_context(block)
  local code = block.fence.code
  local lines = vim.list_slice(code, math.max(block.offset - CONTEXT_LINES, 0) + 1, block.offset)
  local before = #lines
  for _, line in ipairs(block.lines) do
    table.insert(lines, line[#line][1])
  end
  local stop = block.offset + #block.lines
  return vim.list_extend(lines, code, stop + 1, math.min(stop + CONTEXT_LINES, #code)), before
end

---@param line lca.Line
---@return integer
local function code_column(line)
  local column = 0
  for index = 1, #line - 1 do
    column = column + #line[index][1]
  end
  return column
end

---@param block lca.Block
function Highlighter:highlight(block)
  local buf = self.transcript.buf
  local lines, before = code_in_context(block)
  local stop = before + #block.lines
  local margin = code_column(block.lines[1])
  block.highlighted = true
  local spans = highlight.spans(block.fence.filetype, lines, before, stop)
  vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, block.row, block.row + #block.lines)
  for _, span in ipairs(spans) do
    -- One mark for each line, so that none covers a margin or reaches into another block.
    for row = math.max(span[1], before), math.min(span[3], stop - 1) do
      local first = row == span[1] and span[2] or 0
      local last = row == span[3] and span[4] or #lines[row + 1]
      local mark = { end_col = margin + last, hl_group = span.group, strict = false }
      vim.api.nvim_buf_set_extmark(buf, NAMESPACE, block.row + row - before, margin + first, mark)
    end
  end
end

---Let the code that is still growing wait for a moment.
function Highlighter:throttle()
  self.throttled = true
  vim.defer_fn(function()
    self.throttled = false
    self.on_ready()
  end, THROTTLE_MS)
end

return Highlighter
