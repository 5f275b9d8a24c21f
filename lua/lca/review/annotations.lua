-- Marks the lines that have a comment, and those that have changed since the last round.
-- They take no rows of their own, which would let the sides of a diff drift.
local chunks = require("lca.ui.chunks")
local comments = require("lca.review.comments")
local rounds = require("lca.review.rounds")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("lca.review.annotations")
local MAX_COMMENT_WIDTH = 100
local MAX_MARKED_HUNKS = 200
-- Above the sign of a hunk.
local SIGN_PRIORITY = 5000
-- Before the keys at the end of a hunk's line.
local TEXT_PRIORITY = 100

---@param buf integer?
function M.clear(buf)
  if buf and vim.api.nvim_buf_is_valid(buf) then
    vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
  end
end

---@param buf integer
---@param line integer From 1.
---@param sign string
---@param label { [1]: string, [2]: string } Its text and its group.
---@param last integer? The last line that gets the sign.
local function mark(buf, line, sign, label, last)
  local count = vim.api.nvim_buf_line_count(buf)
  vim.api.nvim_buf_set_extmark(buf, NAMESPACE, math.min(line, count) - 1, 0, {
    end_row = math.min(math.max(last or line, line), count) - 1,
    sign_text = sign,
    sign_hl_group = label[2],
    priority = SIGN_PRIORITY,
  })
  local text = { virt_text = { label }, hl_mode = "combine", priority = TEXT_PRIORITY }
  vim.api.nvim_buf_set_extmark(buf, NAMESPACE, math.min(line, count) - 1, 0, text)
end

---@param review lca.Review
---@param old_buf integer? The buffer of the old side, if that is shown.
function M.draw(review, old_buf)
  local draft = review:draft()
  local buf = draft.buf
  M.clear(old_buf)
  M.clear(buf)
  if not buf or not vim.api.nvim_buf_is_loaded(buf) then
    return
  end
  local round = rounds.previous(review, review.file)
  local changes = round and select(2, rounds.compare(round, draft)) or {}
  for _, hunk in ipairs(vim.list_slice(changes, 1, MAX_MARKED_HUNKS)) do
    mark(buf, hunk.new_from + 1, "*", { " new", "LcaInfo" }, hunk.new_to)
  end
  for _, comment in ipairs(review.comments) do
    local side = not comment.is_on_old_side and buf or old_buf
    if comment.file == review.file and side then
      local line = comments.line_in(comment, comment.is_on_old_side and draft.base or draft.lines)
      local label = { " » " .. chunks.shorten(comment.text, MAX_COMMENT_WIDTH) .. " ", "LcaComment" }
      mark(side, line, "»", label, line + comment.last - comment.first)
    end
  end
end

return M
