-- The chat buffer, as a list of small blocks. It is only a view: nothing is ever parsed back out of it.
local highlight = require("lca.ui.highlight")

---@alias lca.Chunk { [1]: string, [2]: string? } Text without a newline, and its highlight group.
---@alias lca.Line lca.Chunk[]

---A fenced code block. A long one is split over several blocks.
---@class lca.Fence
---@field filetype string
---@field marker string The backticks or tildes that opened it.
---@field length integer The number of lines so far.
---@field blocks lca.Block[]
---@field code? string[] Its lines without the fence's indent. Set only in a reply.
---@field indent? integer
---@field closed? boolean

---Lines that are highlighted together. A block reaches from its row to the row of the next block.
---With neither `lines`, `fence` nor `group`, it is Markdown.
---@class lca.Block
---@field row integer From 0.
---@field lines? lca.Line[] Text that LCA made, with its highlights.
---@field fence? lca.Fence The code block that it is part of.
---@field opens_fence? lca.Fence The code block that it is the opening line of.
---@field offset? integer The position of its first line in the fence.
---@field group? string One highlight group for all of it.
---@field card? lca.Card
---@field highlighted? boolean

---@class lca.Transcript
---@field buf integer
---@field blocks lca.Block[]
---@field on_change fun()
---@field private footer lca.Line[] Lines that stay below the last block.
---@field private footer_height integer How many of them are in the buffer. None are while the blocks change.
---@field private streaming? { line: string, fence: lca.Fence? }
local Transcript = {}
Transcript.__index = Transcript

local FOOTER_NAMESPACE = vim.api.nvim_create_namespace("lca.chat.footer")
local MAX_CODE_BLOCK_LINES = 20
local MAX_PROSE_BLOCK_LINES = 40

---@param buf integer
---@param heading lca.Line[]
---@param on_change fun()
---@return lca.Transcript
function Transcript.new(buf, heading, on_change)
  local self = setmetatable({ buf = buf, blocks = { { row = 0 } }, on_change = on_change }, Transcript)
  self.footer = {}
  self.footer_height = 0
  self:edit(function()
    vim.api.nvim_buf_clear_namespace(buf, FOOTER_NAMESPACE, 0, -1)
    vim.api.nvim_buf_set_lines(buf, 0, -1, false, {})
  end)
  self:update(self.blocks[1], heading)
  return self
end

---Return the index of the block that holds a row.
---@param row integer
---@return integer
function Transcript:index_at(row)
  local low = 1
  local high = #self.blocks
  while low < high do
    local middle = math.ceil((low + high) / 2)
    if self.blocks[middle].row <= row then
      low = middle
    else
      high = middle - 1
    end
  end
  return low
end

---Return the row after a block's last one.
---@param index integer
---@return integer
function Transcript:end_row(index)
  local after = self.blocks[index + 1]
  return after and after.row or vim.api.nvim_buf_line_count(self.buf) - self.footer_height
end

---@param win integer
function Transcript:scroll_to_end(win)
  local count = vim.api.nvim_buf_line_count(self.buf)
  local last = vim.api.nvim_buf_get_lines(self.buf, -2, -1, false)[1]
  vim.api.nvim_win_set_cursor(win, { count, #last > vim.api.nvim_win_get_width(win) and #last or 0 })
end

---Keep a resized window at the end, if it was there. Neovim keeps the cursor in view only in the current window.
---@param win integer
function Transcript:keep_at_end(win)
  local at_end = vim.api.nvim_win_get_cursor(win)[1] == vim.api.nvim_buf_line_count(self.buf)
  if at_end and win ~= vim.api.nvim_get_current_win() and vim.api.nvim_win_get_buf(win) == self.buf then
    self:scroll_to_end(win)
  end
end

---@param lines lca.Line[]
---@return string[]
local function line_texts(lines)
  return vim.tbl_map(function(line)
    local parts = {}
    for index, chunk in ipairs(line) do
      chunk[1] = chunk[1]:gsub("\n", " ")
      parts[index] = chunk[1]
    end
    return table.concat(parts)
  end, lines)
end

---@private
function Transcript:remove_footer()
  if self.footer_height > 0 then
    vim.api.nvim_buf_clear_namespace(self.buf, FOOTER_NAMESPACE, 0, -1)
    vim.api.nvim_buf_set_lines(self.buf, -self.footer_height - 1, -1, false, {})
    self.footer_height = 0
  end
end

---@private
function Transcript:draw_footer()
  if #self.footer == 0 then
    return
  end
  local start = vim.api.nvim_buf_line_count(self.buf)
  vim.api.nvim_buf_set_lines(self.buf, start, start, false, line_texts(self.footer))
  self.footer_height = #self.footer
  for index, line in ipairs(self.footer) do
    local column = 0
    for _, chunk in ipairs(line) do
      local mark = { end_col = column + #chunk[1], hl_group = chunk[2] }
      vim.api.nvim_buf_set_extmark(self.buf, FOOTER_NAMESPACE, start + index - 1, column, mark)
      column = mark.end_col
    end
  end
end

---Change the text. A window scrolls to the end only if its cursor was on the last line.
---@private
---@param change fun()
function Transcript:edit(change)
  if not vim.api.nvim_buf_is_loaded(self.buf) then
    return
  end
  local count = vim.api.nvim_buf_line_count(self.buf)
  local windows_at_end = vim.tbl_filter(function(win)
    return vim.api.nvim_win_get_cursor(win)[1] == count
  end, vim.fn.win_findbuf(self.buf))
  vim.bo[self.buf].modifiable = true
  self:remove_footer()
  change()
  self:draw_footer()
  vim.bo[self.buf].modifiable = false
  local shrunk = vim.api.nvim_buf_line_count(self.buf) < count
  for _, win in ipairs(windows_at_end) do
    if shrunk then
      -- Otherwise the window would stay partly empty, with text above it.
      vim.api.nvim_win_call(win, function()
        vim.fn.winrestview({ topline = 1, skipcol = 0 })
      end)
    end
    self:scroll_to_end(win)
  end
  self.on_change()
end

---Replace `count` blocks at `index` with `blocks`. A block's offset, if it has one, is its position in `texts`.
---@private
---@param index integer
---@param count integer
---@param blocks lca.Block[]
---@param texts string[]
function Transcript:splice(index, count, blocks, texts)
  self:edit(function()
    local start = self:end_row(index - 1)
    local stop = self:end_row(index + count - 1)
    vim.api.nvim_buf_clear_namespace(self.buf, -1, start, stop)
    vim.api.nvim_buf_set_lines(self.buf, start, stop, false, texts)
    local following_blocks = vim.list_slice(self.blocks, index + count)
    for position = #self.blocks, index, -1 do
      self.blocks[position] = nil
    end
    for _, block in ipairs(blocks) do
      block.row = start + (block.offset or 0)
      block.highlighted = false
    end
    for _, block in ipairs(following_blocks) do
      block.row = block.row + #texts - (stop - start)
    end
    vim.list_extend(vim.list_extend(self.blocks, blocks), following_blocks)
  end)
end

---@param lines lca.Line[]
function Transcript:set_footer(lines)
  self:edit(function()
    self.footer = lines
  end)
end

---@param lines lca.Line[] At least one.
---@return lca.Block
function Transcript:add(lines)
  self:end_stream()
  local block = { row = 0, lines = lines }
  self:splice(#self.blocks + 1, 0, { block }, line_texts(lines))
  return block
end

---@param block lca.Block
---@param lines lca.Line[] An empty list removes the block.
function Transcript:update(block, lines)
  local index = self:index_at(block.row)
  if self.blocks[index] == block then
    block.lines = lines
    self:splice(index, 1, #lines > 0 and { block } or {}, line_texts(lines))
  end
end

---@param block lca.Block
function Transcript:remove_after(block)
  local index = self:index_at(block.row)
  self.streaming = nil
  if self.blocks[index] == block then
    self:splice(index + 1, #self.blocks - index, {}, {})
  end
end

---Replace the text under a card's first block.
---@param head lca.Block
---@param texts string[]
---@param filetype string? Without one the text is dimmed.
function Transcript:set_body(head, texts, filetype)
  local index = self:index_at(head.row) + 1
  local count = 0
  local blocks = {}
  while self.blocks[index + count] and self.blocks[index + count].card == head.card do
    count = count + 1
  end
  local fence = filetype and { filetype = filetype, marker = "", length = #texts, blocks = blocks }
  local group = not fence and "LcaDim" or nil
  for row = 0, #texts - 1, MAX_CODE_BLOCK_LINES do
    table.insert(blocks, { row = row, offset = row, fence = fence, group = group, card = head.card })
  end
  if count + #blocks > 0 then
    self:splice(index, count, blocks, texts)
  end
end

---Start a block at a row of the streamed text.
---@private
---@param row integer
---@param block table
function Transcript:start_block(row, block)
  local last = self.blocks[#self.blocks]
  block.row = row
  last.highlighted = false
  if last.row == row then
    self.blocks[#self.blocks] = block
  else
    table.insert(self.blocks, block)
  end
  if block.fence then
    block.offset = block.fence.length
    table.insert(block.fence.blocks, block)
  end
end

---Decide where the blocks end, now that a streamed line is complete.
---@private
---@param row integer
---@param line string
function Transcript:parse_line(row, line)
  local state = assert(self.streaming)
  local fence = state.fence
  local height = row + 1 - self.blocks[#self.blocks].row
  local marker, label = line:match("^%s*(```+)([^`]*)$")
  if not marker then
    marker, label = line:match("^%s*(~~~+)(.*)$")
  end
  if fence and marker and vim.startswith(marker, fence.marker) and not label:find("%S") then
    -- A string or comment that spans two blocks can only now be highlighted correctly.
    for _, block in ipairs(fence.blocks) do
      block.highlighted = false
    end
    state.fence = nil
    fence.closed = true
    self:start_block(row, { group = "LcaDim" })
    self:start_block(row + 1, {})
  elseif fence then
    fence.length = fence.length + 1
    fence.code[fence.length] = line:sub(math.min(#line:match("^%s*"), fence.indent) + 1)
    if height >= MAX_CODE_BLOCK_LINES then
      self:start_block(row + 1, { fence = fence })
    end
  elseif marker then
    local indent = #line:match("^%s*")
    state.fence =
      { filetype = highlight.filetype(label), marker = marker, length = 0, blocks = {}, code = {}, indent = indent }
    self:start_block(row, { group = "LcaDim", opens_fence = state.fence })
    self:start_block(row + 1, { fence = state.fence })
  elseif height >= MAX_PROSE_BLOCK_LINES or not line:find("%S") then
    self:start_block(row + 1, {})
  end
end

---Append Markdown. The work depends only on the size of `text`.
---@param text string
function Transcript:stream(text)
  if not self.streaming then
    text = text:gsub("^%s*\n", "")
    if not text:find("%S") then
      return
    end
    self:splice(#self.blocks + 1, 0, { { row = 0 } }, { "", "" })
    self.streaming = { line = "" }
  end
  local state = assert(self.streaming)
  local lines = vim.split(text:gsub("\r", ""), "\n", { plain = true })
  self:edit(function()
    local row = vim.api.nvim_buf_line_count(self.buf) - 1
    self.blocks[#self.blocks].highlighted = false
    vim.api.nvim_buf_set_text(self.buf, row, #state.line, row, #state.line, lines)
    lines[1] = state.line .. lines[1]
    for index = 1, #lines - 1 do
      self:parse_line(row + index - 1, lines[index])
    end
    state.line = lines[#lines]
  end)
end

---@return boolean
function Transcript:is_streaming()
  return self.streaming ~= nil
end

---Treat the last line as complete, and remove the blank lines after it.
function Transcript:end_stream()
  if not self.streaming then
    return
  end
  self:edit(function()
    local count = vim.api.nvim_buf_line_count(self.buf)
    self:parse_line(count - 1, self.streaming.line)
    while not vim.api.nvim_buf_get_lines(self.buf, count - 1, count, true)[1]:find("%S") do
      count = count - 1
    end
    vim.api.nvim_buf_set_lines(self.buf, count, -1, false, {})
    while self.blocks[#self.blocks].row >= count do
      table.remove(self.blocks)
    end
    self.blocks[#self.blocks].highlighted = false
  end)
  self.streaming = nil
end

return Transcript
