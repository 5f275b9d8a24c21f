-- Draws a draft's hunks in its buffer. Only those near the screen are drawn, so their number does not matter.
local hunks = require("lca.review.hunks")

---@class lca.HunkMarks
---@field private draft lca.EditDraft
---@field private buf integer
---@field private inline boolean The removed lines are drawn too, since no other window shows them.
---@field private hint fun(hunk: lca.Hunk, index: integer): lca.Chunk[][] Returns lines. A diff uses only the first.
---@field private group integer
---@field private timer uv.uv_timer_t
local Marks = {}
Marks.__index = Marks

local NAMESPACE = vim.api.nvim_create_namespace("lca.review")
local MIN_NEIGHBOURS = 30
local MAX_LINE_BYTES = 2000
local MIN_TEXT_WIDTH = 10
local LARGE_FILE_LINES = 5000
local DRAW_DELAY_MS = 10
local LARGE_FILE_DRAW_DELAY_MS = 300

Marks.MAX_REMOVED_LINES = 200

---Return how many cells of text a row has in the narrowest window on the buffer.
---@param buf integer
---@return integer
function Marks.text_width(buf)
  local width = vim.o.columns
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    local info = vim.fn.getwininfo(win)[1]
    -- The sign column may be about to open.
    width = math.min(width, info.width - info.textoff - (vim.wo[win].signcolumn == "auto" and 2 or 0))
  end
  return math.max(width, MIN_TEXT_WIDTH)
end

---@param draft lca.EditDraft
---@param inline boolean
---@param hint fun(hunk: lca.Hunk, index: integer): lca.Chunk[][]
---@return lca.HunkMarks
function Marks.new(draft, inline, hint)
  local buf = assert(draft.buf)
  local group = vim.api.nvim_create_augroup("lca.marks." .. buf, {})
  local self = { draft = draft, buf = buf, inline = inline, hint = hint, group = group, timer = vim.uv.new_timer() }
  setmetatable(self, Marks)
  local function schedule_draw(event)
    -- Comparing a large file takes noticeably long, so it waits for a pause in the typing.
    local is_slow = #draft.lines > LARGE_FILE_LINES and (event.event:find("^Text") or vim.fn.mode() ~= "n")
    self.timer:start(is_slow and LARGE_FILE_DRAW_DELAY_MS or DRAW_DELAY_MS, 0, function()
      vim.schedule(function()
        self:draw()
      end)
    end)
  end
  local events = { "TextChanged", "TextChangedI", "BufWinEnter" }
  vim.api.nvim_create_autocmd(events, { group = group, buffer = buf, callback = schedule_draw })
  vim.api.nvim_create_autocmd({ "WinScrolled", "WinResized" }, { group = group, callback = schedule_draw })
  self:draw()
  return self
end

---@param line string
---@param spans integer[][]
---@param width integer
---@return lca.Line[]
local function removed_rows(line, spans, width)
  local chunks = {}
  local copied_to = 0
  local is_cut = #line > MAX_LINE_BYTES
  line = line:sub(1, MAX_LINE_BYTES):gsub("[%z\1-\8\10-\31]", "?")
  for _, span in ipairs(spans) do
    table.insert(chunks, { line:sub(copied_to + 1, span[1]), "LcaRemoved" })
    table.insert(chunks, { line:sub(span[1] + 1, span[2]), "LcaRemovedWord" })
    copied_to = span[2]
  end
  table.insert(chunks, { line:sub(copied_to + 1) .. (is_cut and " …" or ""), "LcaRemoved" })
  return require("lca.ui.chunks").wrap_code(chunks, width, "LcaRemoved")
end

---@param hunk lca.Hunk
---@param accepted boolean
---@param last_row integer
---@return string text
---@return string group
local function sign_for(hunk, accepted, last_row)
  if accepted then
    return "✓", "LcaOk"
  elseif hunk.new_to == hunk.new_from then
    return hunk.new_from > last_row and "_" or "‾", "Removed"
  elseif hunk.from == hunk.to then
    return "+", "Added"
  end
  return "~", "Changed"
end

---@private
---@param row integer
---@param col integer
---@param options vim.api.keyset.set_extmark
function Marks:set_mark(row, col, options)
  vim.api.nvim_buf_set_extmark(self.buf, NAMESPACE, row, col, options)
end

---Highlight the lines that a hunk adds, and append those that it removes to `virtual_lines`.
---@private
---@param hunk lca.Hunk
---@param row integer
---@param virtual_lines lca.Chunk[][]
function Marks:draw_changes(hunk, row, virtual_lines)
  local draft = self.draft
  local removed, added = require("lca.review.word_diff").changed(
    hunks.text(draft.base, hunk.from, hunk.to),
    hunks.text(draft.lines, hunk.new_from, hunk.new_to)
  )
  local count = hunk.to - hunk.from
  local width = Marks.text_width(self.buf)
  for index = 1, math.min(count, Marks.MAX_REMOVED_LINES) do
    vim.list_extend(virtual_lines, removed_rows(draft.base[hunk.from + index], removed[index - 1] or {}, width))
  end
  if count > Marks.MAX_REMOVED_LINES then
    local more = ("%d more lines are removed. A diff with two sides shows them."):format(
      count - Marks.MAX_REMOVED_LINES
    )
    table.insert(virtual_lines, { { more, "LcaWarning" } })
  end
  if hunk.new_to > hunk.new_from then
    self:set_mark(
      row,
      0,
      { end_row = hunk.new_to, hl_group = "LcaAdded", hl_eol = true, priority = 90, strict = false }
    )
  end
  for offset, spans in pairs(added) do
    for _, span in ipairs(spans) do
      self:set_mark(row + offset, span[1], { end_col = span[2], hl_group = "LcaAddedWord", priority = 200 })
    end
  end
end

---Scroll to the virtual lines above the first line. Neovim does not show them by itself.
---@private
---@param hunk lca.Hunk
---@param count integer
function Marks:reveal_top(hunk, count)
  for _, win in ipairs(vim.fn.win_findbuf(self.buf)) do
    vim.api.nvim_win_call(win, function()
      if vim.fn.line(".") <= math.max(hunk.new_to, 1) and vim.fn.line("w0") == 1 then
        vim.fn.winrestview({ topfill = math.min(count, vim.fn.winheight(0) - vim.fn.line(".") - 1) })
      end
    end)
  end
end

---@private
---@param hunk lca.Hunk
---@param number integer
function Marks:draw_hunk(hunk, number)
  local last_row = vim.api.nvim_buf_line_count(self.buf) - 1
  local row = math.min(hunk.new_from, last_row)
  local accepted = self.draft:is_accepted(hunk)
  local lines = self.hint(hunk, number)
  local sign, sign_group = sign_for(hunk, accepted, last_row)
  self:set_mark(row, 0, { end_row = math.max(hunk.new_to - 1, row), sign_text = sign, sign_hl_group = sign_group })
  if not self.inline then
    return self:set_mark(row, 0, { virt_text = lines[1], virt_text_pos = "eol_right_align", hl_mode = "combine" })
  end
  if not accepted then
    self:draw_changes(hunk, row, lines)
  end
  local above = hunk.new_from <= last_row
  self:set_mark(row, 0, { virt_lines = lines, virt_lines_above = above })
  if hunk.new_from == 0 then
    self:reveal_top(hunk, #lines)
  end
end

function Marks:draw()
  if self.timer:is_closing() or self.draft.buf ~= self.buf or not vim.api.nvim_buf_is_loaded(self.buf) then
    return
  end
  local all = self.draft:hunks()
  local rows = vim.tbl_map(function(win)
    return vim.api.nvim_win_get_cursor(win)[1]
  end, vim.fn.win_findbuf(self.buf))
  vim.api.nvim_buf_clear_namespace(self.buf, NAMESPACE, 0, -1)
  -- Folds put distant hunks on one screen, so a few on either side are drawn wherever they are.
  local drawn = {}
  local reach = math.max(MIN_NEIGHBOURS, math.ceil(vim.o.lines / 2))
  for _, row in ipairs(rows) do
    local nearest = self:index_at(row) or 0
    for index = math.max(nearest - reach, 1), math.min(nearest + reach, #all) do
      if not drawn[index] then
        drawn[index] = true
        self:draw_hunk(all[index], index)
      end
    end
  end
end

---@private
---@param row integer From 1.
---@return integer? index The first hunk that does not end above that line, or else the last hunk.
function Marks:index_at(row)
  local all = self.draft:hunks()
  for index, hunk in ipairs(all) do
    if math.max(hunk.new_to, hunk.new_from + 1) >= row then
      return index
    end
  end
  return #all > 0 and #all or nil
end

function Marks:close()
  if not self.timer:is_closing() then
    self.timer:close()
    vim.api.nvim_del_augroup_by_id(self.group)
    pcall(vim.api.nvim_buf_clear_namespace, self.buf, NAMESPACE, 0, -1)
  end
end

return Marks
