-- Drawing a draft's hunks in its buffer. Only those near the screen are drawn, so their number does not matter.
local hunks = require("lca.review.hunks")

---@class lca.Marks
---@field private draft lca.Draft
---@field private buf integer
---@field private inline boolean The old lines are drawn too, since no other window shows them.
---@field private hint fun(hunk: lca.Hunk, index: integer): lca.Chunk[][] Lines. Only the first is used in a diff.
---@field private group integer
---@field private timer uv.uv_timer_t
local Marks = {}
Marks.__index = Marks

local NAMESPACE = vim.api.nvim_create_namespace("lca.review")
local NEIGHBOURS, MOST_OLD_LINES, LARGE_FILE = 30, 200, 5000

---@param draft lca.Draft
---@param inline boolean
---@param hint fun(hunk: lca.Hunk, index: integer): lca.Chunk[][]
---@return lca.Marks
function Marks.new(draft, inline, hint)
  local buf = assert(draft.buf)
  local group = vim.api.nvim_create_augroup("lca.marks." .. buf, {})
  local self = { draft = draft, buf = buf, inline = inline, hint = hint, group = group, timer = vim.uv.new_timer() }
  setmetatable(self, Marks)
  local function soon(event)
    -- Comparing a large file takes long enough to feel, so it waits for a pause in the typing.
    local slow = #draft.lines > LARGE_FILE and (event.event:find("^Text") or vim.fn.mode() ~= "n")
    self.timer:start(slow and 300 or 10, 0, function()
      vim.schedule(function()
        self:draw()
      end)
    end)
  end
  local events = { "TextChanged", "TextChangedI", "BufWinEnter" }
  vim.api.nvim_create_autocmd(events, { group = group, buffer = buf, callback = soon })
  vim.api.nvim_create_autocmd("WinScrolled", { group = group, callback = soon })
  self:draw()
  return self
end

---@param line string
---@param spans integer[][]
---@return lca.Chunk[]
local function old_line(line, spans)
  local chunks, done = {}, 0
  line = line:sub(1, 2000):gsub("[%z\1-\8\10-\31]", "?")
  for _, span in ipairs(spans) do
    table.insert(chunks, { line:sub(done + 1, span[1]), "LcaRemoved" })
    table.insert(chunks, { line:sub(span[1] + 1, span[2]), { "LcaRemoved", "LcaRemovedWord" } })
    done = span[2]
  end
  table.insert(chunks, { line:sub(done + 1) .. (" "):rep(vim.o.columns), "LcaRemoved" })
  return chunks
end

---@private
---@param hunk lca.Hunk
---@param number integer
function Marks:draw_hunk(hunk, number)
  local draft, last = self.draft, vim.api.nvim_buf_line_count(self.buf) - 1
  local row, adds, accepted = math.min(hunk.new_from, last), hunk.new_to > hunk.new_from, draft:is_accepted(hunk)
  local function mark(at, col, options)
    vim.api.nvim_buf_set_extmark(self.buf, NAMESPACE, at, col, options)
  end
  local lines = self.hint(hunk, number)
  local sign = accepted and { "✓", "LcaOk" }
    or not adds and { hunk.new_from > last and "_" or "‾", "Removed" }
    or hunk.from == hunk.to and { "+", "Added" }
    or { "~", "Changed" }
  mark(row, 0, { end_row = math.max(hunk.new_to - 1, row), sign_text = sign[1], sign_hl_group = sign[2] })
  if not self.inline then
    return mark(row, 0, { virt_text = lines[1], virt_text_pos = "eol_right_align", hl_mode = "combine" })
  end
  if not accepted then
    local removed, added = require("lca.review.word_diff").changed(
      hunks.text(draft.base, hunk.from, hunk.to),
      hunks.text(draft.lines, hunk.new_from, hunk.new_to)
    )
    local count = hunk.to - hunk.from
    for index = 1, math.min(count, MOST_OLD_LINES) do
      table.insert(lines, old_line(draft.base[hunk.from + index], removed[index - 1] or {}))
    end
    if count > MOST_OLD_LINES then
      local more = ("%d more lines are removed. go shows them all."):format(count - MOST_OLD_LINES)
      table.insert(lines, { { more, "LcaWarning" } })
    end
    if adds then
      mark(row, 0, { end_row = hunk.new_to, hl_group = "LcaAdded", hl_eol = true, priority = 90, strict = false })
    end
    for offset, spans in pairs(added) do
      for _, span in ipairs(spans) do
        mark(row + offset, span[1], { end_col = span[2], hl_group = "LcaAddedWord", priority = 200 })
      end
    end
  end
  mark(row, 0, { virt_lines = lines, virt_lines_above = hunk.new_from <= last, virt_lines_overflow = "scroll" })
  for _, win in ipairs(row == 0 and hunk.new_from == 0 and vim.fn.win_findbuf(self.buf) or {}) do
    -- Neovim does not by itself show what is above the first line.
    vim.api.nvim_win_call(win, function()
      if vim.fn.line(".") <= math.max(hunk.new_to, 1) and vim.fn.line("w0") == 1 then
        vim.fn.winrestview({ topfill = math.min(#lines, vim.fn.winheight(0) - vim.fn.line(".") - 1) })
      end
    end)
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
  local drawn, reach = {}, math.max(NEIGHBOURS, math.ceil(vim.o.lines / 2))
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
---@return integer? index Of the first hunk that does not end above that line, else of the last.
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
