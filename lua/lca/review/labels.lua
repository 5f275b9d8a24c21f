-- The words around a review: window bars, key hints and the list of files.
local M = {}

---@param ... string A key, then what it does, and so on.
---@return lca.Chunk[]
local function keys(...)
  local chunks = {}
  for index, text in ipairs({ ... }) do
    chunks[index] = index % 2 == 1 and { text, "LcaKey" } or { " " .. text .. " ", "LcaDim" }
  end
  return chunks
end

---@param approval lca.Approval
---@return lca.Chunk[]
local function warnings(approval)
  local chunks = approval.danger ~= "" and { { " " .. approval.danger .. " ", "LcaDanger" }, { " " } } or {}
  if #approval.notes > 0 then
    table.insert(chunks, { table.concat(approval.notes, " ") .. " ", "LcaWarning" })
  end
  return chunks
end

---@param review lca.Review
---@return lca.Chunk[] left
---@return lca.Chunk[] right
function M.bars(review)
  local approval = review.file.approval
  local diff, warned = assert(approval.diff), warnings(approval)
  local left = vim.list_extend({ { review.revert and " Before " or " Original ", "LcaTitle" } }, warned)
  local name = { { diff.before and "" or "(new file) " }, { diff.path } }
  -- What is cut in a narrow window: the start of the path, but never the start of a warning.
  table.insert(name, #warned > 0 and 3 or 2, { "<" })
  local right = review.revert and keys("gn", "revert hunk", "q", "close", "?", "keys")
    or keys("ga", "approve", "gd", "deny", "?", "keys")
  return vim.list_extend(left, name),
    vim.list_extend({ { review.revert and " Now " or " Proposed ", "LcaTitle" }, { "=" } }, right)
end

---@param review lca.Review
---@param hunk lca.Hunk
---@param narrow boolean?
---@return lca.Chunk[]
function M.beside(review, hunk, narrow)
  return review.revert and keys("gn", "revert")
    or review:draft():is_accepted(hunk) and { { "accepted ", "LcaOk" } }
    or keys("gy", narrow and "✓" or "accept", "gn", narrow and "✗" or "reject")
end

---Virtual lines do not wrap by themselves.
---@param chunks lca.Chunk[]
---@param width integer
---@return lca.Chunk[][]
local function wrapped(chunks, width)
  local lines, used = {}, width
  for _, chunk in ipairs(chunks) do
    for word in chunk[1]:gmatch("%s*%S+%s*") do
      local cells = vim.fn.strdisplaywidth(word)
      if used + cells > width then
        table.insert(lines, {})
        used = 0
      end
      table.insert(lines[#lines], { word, chunk[2] })
      used = used + cells
    end
  end
  return lines
end

---@param review lca.Review
---@param hunk lca.Hunk
---@param width integer
---@param index integer
---@return lca.Chunk[][]
function M.above(review, hunk, width, index)
  local lines, narrow = {}, width < 52
  if #review.files > 1 and index == 1 then
    local title = { { ("File %d of %d "):format(review:index(), #review.files), "LcaTitle" } }
    lines = wrapped(vim.list_extend(title, keys("]f", "next", "gY", "approve all", "go", "list")), width)
  end
  vim.list_extend(lines, wrapped(warnings(review.file.approval), width))
  local hint = { { ("%d/%d "):format(index, #review:draft():hunks()), "LcaTitle" } }
  vim.list_extend(hint, M.beside(review, hunk, narrow))
  vim.list_extend(hint, narrow and keys("g?", "keys") or keys("ga", "approve file", "g?", "keys"))
  return vim.list_extend(lines, { hint })
end

---@param review lca.Review
---@return lca.Chunk[]
function M.list_bar(review)
  local bar = { { (" %d files "):format(#review.files), "LcaTitle" }, { "=" } }
  vim.list_extend(bar, keys("]f", "next", "[f", "previous"))
  return vim.list_extend(bar, review.revert and {} or keys("gY", "approve all"))
end

local VERDICTS = { approved = { "✓ ", "LcaOk" }, denied = { "✗ ", "LcaWarning" }, reverted = { "↶ ", "LcaDim" } }

---@param review lca.Review
---@param file lca.ReviewedFile
---@return lca.Chunk[]
function M.list_line(review, file)
  local added, removed = 0, 0
  for _, hunk in ipairs(review:draft(file):hunks()) do
    added, removed = added + hunk.new_to - hunk.new_from, removed + hunk.to - hunk.from
  end
  local diff, current = assert(file.approval.diff), file == review.file
  return {
    VERDICTS[file.verdict] or { current and "▸ " or "  ", "LcaKey" },
    { (diff.path:gsub("%c", "?")), current and "LcaTitle" or nil },
    { file.approval.kind == "delete" and " (deleted)" or diff.before and "" or " (new)", "LcaDim" },
    { " +" .. added, "Added" },
    { " -" .. removed .. " ", "Removed" },
    { file.approval.danger ~= "" and not file.verdict and " needs its own decision " or "", "LcaDanger" },
  }
end

return M
