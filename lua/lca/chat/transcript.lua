-- The chat buffer, as a list of small blocks. It is only a view: nothing is ever parsed back out of it.
local highlight = require("lca.ui.highlight")

---@alias lca.Chunk { [1]: string, [2]: string? } Text without a newline, and its highlight group.
---@alias lca.Line lca.Chunk[]

---@class lca.Fence
---@field filetype string
---@field marker string
---@field length integer Lines so far.
---@field blocks lca.Block[]
---@field code? string[] In a reply: its lines, without the fence's own indent.
---@field indent? integer
---@field closed? boolean

---A block reaches from its row to the next block's.
---@class lca.Block
---@field row integer From 0.
---@field lines? lca.Line[] If LCA made the text, with its highlights.
---@field fence? lca.Fence If it is code. With neither, it is Markdown.
---@field opens? lca.Fence If it is the line that opens one.
---@field offset? integer Its first line's place in the fence.
---@field group? string One highlight for all of it.
---@field card? lca.Card
---@field painted? boolean

---@class lca.Transcript
---@field buf integer
---@field blocks lca.Block[]
---@field on_change fun()
---@field private streaming? { line: string, fence: lca.Fence? }
local Transcript = {}
Transcript.__index = Transcript

local CODE_LINES, PROSE_LINES = 20, 40

---@param buf integer
---@param heading lca.Line[]
---@param on_change fun()
---@return lca.Transcript
function Transcript.new(buf, heading, on_change)
  local self = setmetatable({ buf = buf, blocks = { { row = 0 } }, on_change = on_change }, Transcript)
  self:edit(function()
    vim.api.nvim_buf_set_lines(buf, 0, -1, false, {})
  end)
  self:update(self.blocks[1], heading)
  return self
end

---The index of the block that holds a row.
---@param row integer
---@return integer
function Transcript:index_at(row)
  local low, high = 1, #self.blocks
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

---The row after a block's last.
---@param index integer
---@return integer
function Transcript:stop(index)
  local after = self.blocks[index + 1]
  return after and after.row or vim.api.nvim_buf_line_count(self.buf)
end

---@param win integer
function Transcript:follow(win)
  local count = vim.api.nvim_buf_line_count(self.buf)
  local last = vim.api.nvim_buf_get_lines(self.buf, -2, -1, false)[1]
  vim.api.nvim_win_set_cursor(win, { count, #last > vim.api.nvim_win_get_width(win) and #last or 0 })
end

---After a change of size. Neovim keeps the cursor in view only in the current window.
---@param win integer
function Transcript:keep_following(win)
  local at_end = vim.api.nvim_win_get_cursor(win)[1] == vim.api.nvim_buf_line_count(self.buf)
  if at_end and win ~= vim.api.nvim_get_current_win() and vim.api.nvim_win_get_buf(win) == self.buf then
    self:follow(win)
  end
end

---Changes the text. A window follows only if its cursor was on the last line.
---@private
---@param change fun()
function Transcript:edit(change)
  if not vim.api.nvim_buf_is_loaded(self.buf) then
    return
  end
  local count = vim.api.nvim_buf_line_count(self.buf)
  local following = vim.tbl_filter(function(win)
    return vim.api.nvim_win_get_cursor(win)[1] == count
  end, vim.fn.win_findbuf(self.buf))
  vim.bo[self.buf].modifiable = true
  change()
  vim.bo[self.buf].modifiable = false
  local shrunk = vim.api.nvim_buf_line_count(self.buf) < count
  for _, win in ipairs(following) do
    if shrunk then
      -- Or the window would be left partly empty, with text above it.
      vim.api.nvim_win_call(win, function()
        vim.fn.winrestview({ topline = 1, skipcol = 0 })
      end)
    end
    self:follow(win)
  end
  self.on_change()
end

---Puts `blocks` in place of `count` blocks at `index`. A block's offset, if it has one, is its place in `texts`.
---@private
---@param index integer
---@param count integer
---@param blocks lca.Block[]
---@param texts string[]
function Transcript:splice(index, count, blocks, texts)
  self:edit(function()
    local start, stop = self:stop(index - 1), self:stop(index + count - 1)
    vim.api.nvim_buf_clear_namespace(self.buf, -1, start, stop)
    vim.api.nvim_buf_set_lines(self.buf, start, stop, false, texts)
    local later = vim.list_slice(self.blocks, index + count)
    for position = #self.blocks, index, -1 do
      self.blocks[position] = nil
    end
    for _, block in ipairs(blocks) do
      block.row, block.painted = start + (block.offset or 0), false
    end
    for _, block in ipairs(later) do
      block.row = block.row + #texts - (stop - start)
    end
    vim.list_extend(vim.list_extend(self.blocks, blocks), later)
  end)
end

---@param lines lca.Line[]
---@return string[]
local function texts_of(lines)
  return vim.tbl_map(function(line)
    local parts = {}
    for index, chunk in ipairs(line) do
      chunk[1] = chunk[1]:gsub("\n", " ")
      parts[index] = chunk[1]
    end
    return table.concat(parts)
  end, lines)
end

---@param lines lca.Line[] At least one.
---@return lca.Block
function Transcript:add(lines)
  self:end_stream()
  local block = { row = 0, lines = lines }
  self:splice(#self.blocks + 1, 0, { block }, texts_of(lines))
  return block
end

---@param block lca.Block
---@param lines lca.Line[] None removes the block.
function Transcript:update(block, lines)
  local index = self:index_at(block.row)
  if self.blocks[index] == block then
    block.lines = lines
    self:splice(index, 1, { #lines > 0 and block or nil }, texts_of(lines))
  end
end

---@param block lca.Block
function Transcript:drop_after(block)
  local index = self:index_at(block.row)
  self.streaming = nil
  if self.blocks[index] == block then
    self:splice(index + 1, #self.blocks - index, {}, {})
  end
end

---Puts text under a card's block, in place of what was there.
---@param head lca.Block
---@param texts string[]
---@param filetype string? Without one the text is dimmed.
function Transcript:set_body(head, texts, filetype)
  local index, count, blocks = self:index_at(head.row) + 1, 0, {}
  while self.blocks[index + count] and self.blocks[index + count].card == head.card do
    count = count + 1
  end
  local fence = filetype and { filetype = filetype, marker = "", length = #texts, blocks = blocks }
  for row = 0, #texts - 1, CODE_LINES do
    table.insert(
      blocks,
      { row = row, offset = row, fence = fence, group = not fence and "LcaDim" or nil, card = head.card }
    )
  end
  if count + #blocks > 0 then
    self:splice(index, count, blocks, texts)
  end
end

---Begins a block at a row of the streamed text.
---@private
---@param row integer
---@param block table
function Transcript:cut(row, block)
  local last = self.blocks[#self.blocks]
  block.row, last.painted = row, false
  self.blocks[#self.blocks + (last.row == row and 0 or 1)] = block
  if block.fence then
    block.offset = block.fence.length
    table.insert(block.fence.blocks, block)
  end
end

---Decides where the blocks end, now that a streamed line is whole.
---@private
---@param row integer
---@param line string
function Transcript:scan(row, line)
  local state = assert(self.streaming)
  local fence, height = state.fence, row + 1 - self.blocks[#self.blocks].row
  local marker, label = line:match("^%s*(```+)([^`]*)$")
  if not marker then
    marker, label = line:match("^%s*(~~~+)(.*)$")
  end
  if fence and marker and vim.startswith(marker, fence.marker) and not label:find("%S") then
    -- A string or comment that spans a cut can only now be seen whole.
    for _, block in ipairs(fence.blocks) do
      block.painted = false
    end
    state.fence, fence.closed = nil, true
    self:cut(row, { group = "LcaDim" })
    self:cut(row + 1, {})
  elseif fence then
    fence.length = fence.length + 1
    fence.code[fence.length] = line:sub(math.min(#line:match("^%s*"), fence.indent) + 1)
    if height >= CODE_LINES then
      self:cut(row + 1, { fence = fence })
    end
  elseif marker then
    state.fence = { filetype = highlight.filetype(label), marker = marker, length = 0, blocks = {} }
    state.fence.code, state.fence.indent = {}, #line:match("^%s*")
    self:cut(row, { group = "LcaDim", opens = state.fence })
    self:cut(row + 1, { fence = state.fence })
  elseif height >= PROSE_LINES or not line:find("%S") then
    self:cut(row + 1, {})
  end
end

---Appends Markdown. The work depends only on the size of `text`.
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
  local state, lines = assert(self.streaming), vim.split(text:gsub("\r", ""), "\n", { plain = true })
  self:edit(function()
    local row = vim.api.nvim_buf_line_count(self.buf) - 1
    self.blocks[#self.blocks].painted = false
    vim.api.nvim_buf_set_text(self.buf, row, #state.line, row, #state.line, lines)
    lines[1] = state.line .. lines[1]
    for index = 1, #lines - 1 do
      self:scan(row + index - 1, lines[index])
    end
    state.line = lines[#lines]
  end)
end

---@return boolean
function Transcript:is_streaming()
  return self.streaming ~= nil
end

---Takes the last line as whole, and drops blank lines after it.
function Transcript:end_stream()
  if not self.streaming then
    return
  end
  self:edit(function()
    local count = vim.api.nvim_buf_line_count(self.buf)
    self:scan(count - 1, self.streaming.line)
    while not vim.api.nvim_buf_get_lines(self.buf, count - 1, count, true)[1]:find("%S") do
      count = count - 1
    end
    vim.api.nvim_buf_set_lines(self.buf, count, -1, false, {})
    while self.blocks[#self.blocks].row >= count do
      table.remove(self.blocks)
    end
    self.blocks[#self.blocks].painted = false
  end)
  self.streaming = nil
end

return Transcript
