-- Finds the hunk at the cursor, and moves the cursor between hunks.
local M = {}

---Of the window's height. The rest is for the lines that replace them.
local MAX_REMOVED_SHARE = 0.7

---Return the hunk's lines in the current window, from 1. A hunk with no lines on this side gets the line below.
---@param draft lca.EditDraft
---@param hunk lca.Hunk
---@return integer first
---@return integer last
local function line_range(draft, hunk)
  local from = hunk.new_from
  local to = hunk.new_to
  if vim.api.nvim_get_current_buf() ~= draft.buf then
    from = hunk.from
    to = hunk.to
  end
  local first = math.min(from + 1, vim.fn.line("$"))
  return first, math.max(to, first)
end

---@param draft lca.EditDraft
---@return lca.Hunk?
function M.current_hunk(draft)
  local row = vim.fn.line(".")
  return vim.iter(draft:hunks()):find(function(hunk)
    local first, last = line_range(draft, hunk)
    return first <= row and row <= last
  end)
end

---Scroll the cursor's line to the middle, or lower if that shows more of the removed lines above it.
function M.center()
  vim.cmd("normal! zz")
  local row = vim.fn.line(".")
  local removed = vim.api.nvim_win_text_height(0, { start_row = row - 1, end_row = row - 1 }).fill
  if removed >= vim.fn.winline() then
    vim.fn.winrestview({
      topline = row,
      topfill = math.min(removed, math.floor(vim.fn.winheight(0) * MAX_REMOVED_SHARE)),
    })
  end
end

---Go to the nearest of these hunks below or above the cursor, and wrap around at the end of the file.
---@param draft lca.EditDraft
---@param hunks lca.Hunk[]
---@param direction 1|0|-1 With 0, the cursor's own line counts as below.
function M.jump(draft, hunks, direction)
  local row = vim.fn.line(".")
  local target_hunk = direction < 0 and hunks[#hunks] or hunks[1]
  for _, hunk in ipairs(hunks) do
    local first = line_range(draft, hunk)
    if direction >= 0 and first >= row + direction then
      target_hunk = hunk
      break
    elseif direction < 0 and first < row then
      target_hunk = hunk
    end
  end
  if target_hunk then
    local target = line_range(draft, target_hunk)
    local in_view = target > vim.fn.line("w0") + 1 and target < vim.fn.line("w$") - 3
    vim.cmd(("normal! %dG^zv"):format(target))
    if not in_view then
      M.center()
    end
  end
end

return M
