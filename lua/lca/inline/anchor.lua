-- The lines of an inline edit in the user's buffer: marks that move with the text, a sign, a label and a preview.
-- None of it changes the buffer.
local chunks = require("lca.ui.chunks")
local hunks = require("lca.review.hunks")
local visibility = require("lca.ui.visibility")

---@class lca.EditAnchor
---@field buf integer
---@field private mark integer
---@field private preview_marks integer[]
local Anchor = {}
Anchor.__index = Anchor

local NAMESPACE = vim.api.nvim_create_namespace("lca.inline")

---@param buf integer
---@param first integer From 1.
---@param last integer
---@return lca.EditAnchor
function Anchor.new(buf, first, last)
  local self = setmetatable({ buf = buf, preview_marks = {} }, Anchor)
  self:move(first, last)
  return self
end

---@param first integer
---@param last integer
---@param decoration table?
function Anchor:move(first, last, decoration)
  if not vim.api.nvim_buf_is_loaded(self.buf) then
    return
  end
  local count = vim.api.nvim_buf_line_count(self.buf)
  first = math.min(first, count)
  last = math.min(last, count)
  -- The end is in the last line, so that a line added below is not taken in.
  local place = { id = self.mark, end_row = last - 1, end_col = 0, end_right_gravity = true }
  self.mark =
    vim.api.nvim_buf_set_extmark(self.buf, NAMESPACE, first - 1, 0, vim.tbl_extend("error", place, decoration or {}))
end

---@return integer first From 1. Both are 0 if the buffer is gone.
---@return integer last
function Anchor:range()
  local is_loaded = vim.api.nvim_buf_is_loaded(self.buf)
  local mark = is_loaded and vim.api.nvim_buf_get_extmark_by_id(self.buf, NAMESPACE, self.mark, { details = true })
  if not mark or not mark[3] then
    return 0, 0
  end
  return mark[1] + 1, math.max(mark[3].end_row or 0, mark[1]) + 1
end

---@param first integer
---@param last integer
---@return boolean
function Anchor:overlaps(first, last)
  local own_first, own_last = self:range()
  return first <= own_last and own_first <= last
end

---@return boolean
function Anchor:has_cursor()
  return vim.api.nvim_get_current_buf() == self.buf and self:overlaps(vim.fn.line("."), vim.fn.line("."))
end

---@return boolean
function Anchor:is_on_screen()
  return visibility.shows_any(self.buf, self:range())
end

---@return boolean
function Anchor:is_wholly_on_screen()
  return self:is_on_screen() and visibility.shows_all(self.buf, self:range())
end

---Put a sign beside each line, and the label after the first.
---@param label lca.Line? Nil takes both away.
---@param group string?
function Anchor:set_label(label, group)
  local first, last = self:range()
  if first > 0 then
    self:move(
      first,
      last,
      label and { sign_text = "┃", sign_hl_group = group, virt_text = label, hl_mode = "combine" }
    )
  end
end

---@return string[]
function Anchor:lines()
  local first, last = self:range()
  return first > 0 and vim.api.nvim_buf_get_lines(self.buf, first - 1, last, false) or {}
end

function Anchor:clear_preview()
  for _, mark in ipairs(self.preview_marks) do
    pcall(vim.api.nvim_buf_del_extmark, self.buf, NAMESPACE, mark)
  end
  self.preview_marks = {}
end

---@private
---@param row integer
---@param options vim.api.keyset.set_extmark
function Anchor:add_preview_mark(row, options)
  table.insert(self.preview_marks, vim.api.nvim_buf_set_extmark(self.buf, NAMESPACE, row, 0, options))
end

---@private
---@param row integer The new lines go above this one, counted from 0.
---@param lines string[]
function Anchor:preview_added(row, lines)
  local width = require("lca.review.marks").text_width(self.buf)
  local rows = {}
  for _, line in ipairs(lines) do
    vim.list_extend(rows, chunks.wrap_code({ { (line:gsub("[%z\1-\8\10-\31]", "?")), "LcaAdded" } }, width, "LcaAdded"))
  end
  -- Above the first line they would be out of view.
  self:add_preview_mark(math.max(row - 1, 0), { virt_lines = rows, right_gravity = false })
end

---Colour the lines that would go, and show those that would come below them.
---@param new string[]
---@param imports string[] Lines that would be added at the top of the file. They are shown here.
function Anchor:show_preview(new, imports)
  self:clear_preview()
  local first, last = self:range()
  local import_rows = vim.tbl_map(function(line)
    return { { "also adds ", "LcaDim" }, { line, "Added" } }
  end, imports)
  self:add_preview_mark(last - 1, { virt_lines = import_rows, right_gravity = true })
  for _, hunk in ipairs(hunks.between(self:lines(), new)) do
    local from = first - 1 + hunk.from
    local to = first - 1 + hunk.to
    if from < to then
      self:add_preview_mark(
        from,
        { end_row = to, hl_group = "LcaRemoved", hl_eol = true, priority = 90, strict = false }
      )
    end
    self:preview_added(to, vim.list_slice(new, hunk.new_from + 1, hunk.new_to))
  end
end

function Anchor:close()
  self:clear_preview()
  pcall(vim.api.nvim_buf_del_extmark, self.buf, NAMESPACE, self.mark)
end

return Anchor
