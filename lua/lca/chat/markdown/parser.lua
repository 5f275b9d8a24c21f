-- Turns a reply's Markdown into the transcript's blocks while it arrives. Each complete line is read once. Only the
-- line that is still arriving is read again, as a preview.
local Table = require("lca.chat.markdown.table")
local containers = require("lca.chat.markdown.containers")
local highlight = require("lca.ui.highlight")
local inline = require("lca.chat.markdown.inline")

---A line, with the markers of its quotes and list items read.
---@class lca.SourceLine
---@field containers lca.Container[]
---@field continued integer How many of them began on an earlier line.
---@field text string

---@class lca.MarkdownParser
---@field private blocks lca.Block[] Those that `take` has yet to return. The last one may still grow.
---@field private partial string The line that is arriving.
---@field private containers lca.Container[] Those of the last line.
---@field private wants_gap boolean A blank line goes before the next line.
---@field private fence? lca.Fence
---@field private fence_marker string The backticks or tildes that opened it.
---@field private fence_indent integer
---@field private table? lca.Table
---@field private header? lca.SourceLine A line with a pipe. The next line shows whether it begins a table.
local Parser = {}
Parser.__index = Parser

local MAX_BLOCK_LINES = 20
local CODE_INDENT = 4
local HEADING_GROUPS = { "LcaHeading", "LcaHeading", "LcaSubheading" }
local CODE_TOP = { "▄", "LcaCodeEdge" }
local CODE_PADDING = require("lca.chat.card_text").CODE_PADDING
local CODE_BOTTOM = { "▀", "LcaCodeEdge" }
local ONLY_SIGNS = "^[%s#*_=`~|-]*$"

---@return lca.MarkdownParser
function Parser.new()
  return setmetatable({ blocks = {}, partial = "", containers = {}, wants_gap = true }, Parser)
end

---@param text string
---@return string? marker
---@return string label
local function read_fence(text)
  local marker, label = text:match("^%s*(```+)([^`]*)$")
  if not marker then
    marker, label = text:match("^%s*(~~~+)([^~]*)$")
  end
  return marker, vim.trim(label or "")
end

---@param source lca.SourceLine
---@return lca.Line
local function margin_of(source)
  return containers.margin(source.containers, source.continued)
end

---@param source lca.SourceLine
---@return boolean
local function is_indented_code(source)
  return #source.containers == 0 and containers.indent_of(source.text) >= CODE_INDENT
end

---@param source lca.SourceLine
---@return boolean
local function begins_item(source)
  return source.continued < #source.containers and not source.containers[#source.containers].is_quote
end

---@param source lca.SourceLine
---@return boolean
local function is_quoted(source)
  for _, container in ipairs(source.containers) do
    if container.is_quote then
      return true
    end
  end
  return false
end

---Draw a line that is neither in a code block nor in a table. It may open a code block.
---@param source lca.SourceLine
---@param is_partial boolean?
---@return lca.Line
local function draw_line(source, is_partial)
  local line = margin_of(source)
  local text = source.text
  local marker, label = read_fence(text)
  local level, title = text:match("^ ? ? ?(#+) +(%S.*)")
  if marker then
    line.rule = CODE_TOP
    line.lead = label ~= "" and CODE_PADDING or CODE_TOP
    table.insert(line, { label ~= "" and label .. " " or "", { "LcaCode", "LcaCodeLabel" } })
  elseif is_indented_code(source) then
    table.insert(line, { text })
  elseif containers.is_rule(text) then
    line.rule = { "─", "LcaBorder" }
  elseif level and #level <= 6 and not begins_item(source) then
    local group = HEADING_GROUPS[#level] or "LcaBold"
    vim.list_extend(line, inline.add_group(inline.parse(title:gsub(" #+$", ""), is_partial), group))
    line.rule = #level <= 2 and { #level == 1 and "━" or "─", "LcaBorder", gap = 1 } or nil
  else
    local chunks = inline.parse(text, is_partial)
    vim.list_extend(line, is_quoted(source) and inline.add_group(chunks, "LcaQuote") or chunks)
  end
  return line
end

---@private
---@param text string
---@return lca.SourceLine
function Parser:locate(text)
  local kept, rest = containers.continue(self.containers, text)
  local source = { containers = kept, continued = #kept, text = rest }
  if not is_indented_code(source) then
    source.containers, source.text = containers.open(kept, rest)
  end
  return source
end

---@private
---@param source lca.SourceLine
---@return boolean
function Parser:stays_in_containers(source)
  return source.continued == #self.containers and source.continued == #source.containers
end

---@private
---@param line lca.Line
function Parser:add_line(line)
  local last = self.blocks[#self.blocks]
  if not last or last.table or last.opens_fence or last.fence ~= self.fence or #last.lines >= MAX_BLOCK_LINES then
    last = { lines = {}, fence = self.fence, offset = self.fence and #self.fence.code }
    table.insert(self.blocks, last)
    if self.fence then
      table.insert(self.fence.blocks, last)
    end
  end
  table.insert(last.lines, line)
end

---@private
function Parser:add_gap()
  if self.wants_gap then
    self.wants_gap = false
    self:add_line({})
  end
end

---@private
---@param text string
---@return string? code Nil if the line is outside the quote that holds the code block.
function Parser:code_of(text)
  local kept, rest = containers.continue(self.containers, text, true)
  return #kept == #self.containers and containers.dedent(rest, self.fence_indent) or nil
end

---@private
---@param code string
---@return lca.Line
function Parser:draw_code(code)
  local line = containers.margin(self.containers)
  table.insert(line, { code, "LcaCode", fills = true })
  line.lead = CODE_PADDING
  return line
end

---@private
---@return lca.Line
function Parser:draw_code_end()
  local line = containers.margin(self.containers)
  table.insert(line, { "" })
  line.rule = CODE_BOTTOM
  line.lead = CODE_BOTTOM
  return line
end

---@private
---@param source lca.SourceLine
---@param marker string
---@param label string
function Parser:open_fence(source, marker, label)
  self.fence = { filetype = highlight.filetype(label), blocks = {}, code = {}, growing = true }
  self.fence_marker = marker
  self.fence_indent = containers.indent_of(source.text)
  table.insert(self.blocks, { lines = { draw_line(source) }, opens_fence = self.fence })
end

---@private
function Parser:end_fence()
  if self.fence then
    -- A string or comment that spans two blocks can only now be highlighted correctly.
    for _, block in ipairs(self.fence.blocks) do
      block.highlighted = false
    end
    self.fence.growing = false
    self.fence = nil
    self:add_line(self:draw_code_end())
  end
end

---@private
---@param code string
function Parser:add_code(code)
  local fence = assert(self.fence)
  local marker, label = read_fence(code)
  -- A fence that is indented further is part of the code, such as an example in a docstring.
  local is_level = containers.indent_of(code) < CODE_INDENT
  if marker and label == "" and is_level and vim.startswith(marker, self.fence_marker) then
    fence.closed = true
    self:end_fence()
  else
    self:add_line(self:draw_code(code))
    table.insert(fence.code, code)
  end
end

---@private
---@param text string
function Parser:add_row(text)
  local last = self.blocks[#self.blocks]
  if last.table ~= self.table or #last.rows >= MAX_BLOCK_LINES then
    last = { lines = {}, table = self.table, rows = {} }
    table.insert(self.blocks, last)
  end
  table.insert(last.rows, self.table:add_row(text))
end

---@private
---@param delimiter string
function Parser:open_table(delimiter)
  self:add_gap()
  self.table = Table.new(self.header.text, delimiter, containers.margin(self.containers))
  self.header = nil
  table.insert(self.blocks, { lines = {}, table = self.table, rows = { self.table.header } })
end

---End the table, or show the line that turned out to begin none.
---@private
function Parser:end_table()
  if self.table then
    self.table:finish()
    table.insert(self.blocks, { lines = {}, table = self.table, rows = {}, ends_table = true })
    self.table = nil
  elseif self.header then
    self:add_gap()
    self:add_line(draw_line(self.header))
    self.header = nil
  end
end

---@param source lca.SourceLine
---@return boolean
local function could_be_row(source)
  return source.text:find("|", 1, true) ~= nil and not begins_item(source) and not read_fence(source.text)
end

---@param source lca.SourceLine
---@return boolean
local function is_blank(source)
  return not source.text:find("%S") and not begins_item(source) and not is_quoted(source)
end

---@private
---@param text string A complete line.
function Parser:read_line(text)
  local code = self.fence and self:code_of(text)
  if code then
    return self:add_code(code)
  end
  self:end_fence()
  local source = self:locate(text)
  if self:stays_in_containers(source) and could_be_row(source) then
    if self.table then
      return self:add_row(source.text)
    elseif self.header and Table.is_delimiter(source.text) then
      return self:open_table(source.text)
    end
  end
  self:end_table()
  self.containers = source.containers
  local marker, label = read_fence(source.text)
  if is_blank(source) then
    self.wants_gap = true
  elseif could_be_row(source) then
    self.header = source
  elseif marker then
    self:add_gap()
    self:open_fence(source, marker, label)
  else
    self:add_gap()
    self:add_line(draw_line(source))
  end
end

---@param text string
function Parser:feed(text)
  text = text:gsub("\r", "")
  local start = 1
  local stop = text:find("\n", 1, true)
  while stop do
    self:read_line(self.partial .. text:sub(start, stop - 1))
    self.partial = ""
    start = stop + 1
    stop = text:find("\n", start, true)
  end
  self.partial = self.partial .. text:sub(start)
end

---Treat the last line as complete, and end what is open.
function Parser:finish()
  if self.partial:find("%S") then
    self:feed("\n")
  end
  self.partial = ""
  self:end_fence()
  self:end_table()
end

---@private
---@return lca.Block[]
function Parser:preview_code()
  local code = self:code_of(self.partial) or ""
  local ending = { lines = { self:draw_code_end() } }
  if code:find("^[%s`~]*$") then
    return { ending }
  end
  return { { lines = { self:draw_code(code) }, fence = self.fence, offset = #self.fence.code }, ending }
end

---@private
---@return lca.Block[]
function Parser:preview_row()
  local source = self:locate(self.partial)
  local is_row = self:stays_in_containers(source) and could_be_row(source)
  local row = self.table:preview_row(is_row and source.text or nil)
  local blocks = { { lines = {}, table = self.table, rows = { row }, ends_table = true } }
  if not is_row and not source.text:find(ONLY_SIGNS) then
    table.insert(blocks, { lines = { draw_line(source, true) } })
  end
  return blocks
end

---@private
---@return lca.Block[]
function Parser:preview_text()
  local source = self:locate(self.partial)
  local is_undecided = source.text:find(ONLY_SIGNS) ~= nil
  local lines = self.wants_gap and { {} } or {}
  local header = self.header or source
  local may_follow = header == source or source.text:find("^[%s|:-]*$")
  if may_follow and header.text:find("^%s*|%s*%S") then
    local draft = Table.new(header.text, "", margin_of(header))
    local block = { lines = {}, table = draft, rows = { draft.header }, ends_table = true }
    return #lines > 0 and { { lines = lines }, block } or { block }
  end
  if self.header then
    table.insert(lines, draw_line(self.header))
  end
  if not is_undecided then
    table.insert(lines, draw_line(source, true))
  end
  return (self.header or not is_undecided) and { { lines = lines } } or {}
end

---Return the blocks that are new or have changed. They replace the open ones of the last call.
---@return lca.Block[] blocks
---@return integer open How many at their end may still change.
function Parser:take()
  local blocks = self.blocks
  self.blocks = { blocks[#blocks] }
  local preview
  if self.fence then
    preview = self:preview_code()
  elseif self.table then
    preview = self:preview_row()
  else
    preview = self:preview_text()
  end
  return vim.list_extend(blocks, preview), #self.blocks + #preview
end

return Parser
