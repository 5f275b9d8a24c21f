-- Finds the words of a hunk that differ.
local hunks = require("lca.review.hunks")

local M = {}

local MAX_BYTES = 8000

---If more than this share of a text is removed, it was rewritten, and the words that stay do so by chance.
local MAX_CHANGED_SHARE = 0.7

---@alias lca.Spans table<integer, integer[][]> For each line from 0, the start and end bytes of its changed words.

---@param text string
---@return string[] words
---@return integer[][] positions The line, start and end of each word.
local function split_words(text)
  local words = {}
  local positions = {}
  local row = 0
  for line in text:gmatch("(.-)\n") do
    local column = 1
    while column <= #line do
      local word = line:match("^[%w_\128-\255]+", column) or line:match("^%s+", column) or line:sub(column, column)
      table.insert(words, word)
      table.insert(positions, { row, column - 1, column - 1 + #word })
      column = column + #word
    end
    row = row + 1
  end
  return words, positions
end

---@param spans lca.Spans
---@param positions integer[][]
---@param from integer
---@param to integer
local function add_spans(spans, positions, from, to)
  for index = from + 1, to do
    local row, start, stop = unpack(positions[index])
    spans[row] = spans[row] or {}
    table.insert(spans[row], { start, stop })
  end
end

---@param old string
---@param new string
---@return lca.Spans removed
---@return lca.Spans added
function M.changed(old, new)
  local removed = {}
  local added = {}
  if old ~= "" and new ~= "" and #old + #new <= MAX_BYTES then
    local old_words, old_positions = split_words(old)
    local new_words, new_positions = split_words(new)
    local removed_bytes = 0
    for _, hunk in ipairs(hunks.between(old_words, new_words)) do
      removed_bytes = removed_bytes + #table.concat(old_words, "", hunk.from + 1, hunk.to):gsub("%s", "")
      add_spans(removed, old_positions, hunk.from, hunk.to)
      add_spans(added, new_positions, hunk.new_from, hunk.new_to)
    end
    if old:find("\n.") and removed_bytes > MAX_CHANGED_SHARE * #old:gsub("%s", "") then
      return {}, {}
    end
  end
  return removed, added
end

return M
