-- Remembers a proposal that was denied with a reason, so that the next one for its file can show what has changed.
local hunks = require("lca.review.hunks")

local M = {}

---@class lca.Round
---@field number integer From 1.
---@field base string[]
---@field lines string[]
---@field feedback string[] What the user said of it.

---@type table<lca.Chat|lca.InlineEdit, table<string, lca.Round>> By path.
local last_rounds = setmetatable({}, { __mode = "k" })

---@param review lca.Review
---@param file lca.ReviewedFile
---@return lca.Round?
function M.previous(review, file)
  local diff = file.approval.diff
  return diff and not review.revert and vim.tbl_get(last_rounds, review:owner(), diff.path) or nil
end

---Take note of a file that has been decided.
---@param review lca.Review
---@param file lca.ReviewedFile
---@param feedback string[] Empty unless it was denied with a reason.
function M.record(review, file, feedback)
  local diff = file.approval.diff
  if not diff then
    return
  end
  local previous = M.previous(review, file)
  local rounds = last_rounds[review:owner()] or {}
  last_rounds[review:owner()] = rounds
  rounds[diff.path] = nil
  if #feedback > 0 then
    local draft = review:draft(file)
    local number = previous and previous.number + 1 or 1
    rounds[diff.path] = { number = number, base = draft.base, lines = draft.lines, feedback = feedback }
  end
end

---@param chat lca.Chat
function M.forget(chat)
  last_rounds[chat] = nil
end

---Compare a draft with the round before it, apart from what has happened to the file itself in between.
---@param round lca.Round
---@param draft lca.EditDraft
---@return string[] earlier That round's text.
---@return lca.Hunk[] hunks From there to the draft's lines.
function M.compare(round, draft)
  draft:hunks() -- This reads the buffer.
  local earlier = hunks.merge(round.base, round.lines, draft.base) or round.lines
  return earlier, hunks.between(earlier, draft.lines)
end

return M
