-- Which words of a hunk differ.
local hunks = require("lca.review.hunks")

local M = {}

local MOST_BYTES = 8000

---Text of which more than this share goes has been rewritten, and the words that stay do so by chance.
local MOST_CHANGED = 0.7

---@alias lca.Spans table<integer, integer[][]> For each line from 0, the start and end bytes of its changed words.

---@param text string
---@return string[] words
---@return integer[][] places Line, start and end of each.
local function words_of(text)
  local words, places, row = {}, {}, 0
  for line in text:gmatch("(.-)\n") do
    local at = 1
    while at <= #line do
      local word = line:match("^[%w_\128-\255]+", at) or line:match("^%s+", at) or line:sub(at, at)
      table.insert(words, word)
      table.insert(places, { row, at - 1, at - 1 + #word })
      at = at + #word
    end
    row = row + 1
  end
  return words, places
end

---@param spans lca.Spans
---@param places integer[][]
---@param from integer
---@param to integer
local function add(spans, places, from, to)
  for index = from + 1, to do
    local row, start, stop = unpack(places[index])
    spans[row] = spans[row] or {}
    table.insert(spans[row], { start, stop })
  end
end

---@param old string
---@param new string
---@return lca.Spans removed
---@return lca.Spans added
function M.changed(old, new)
  local removed, added = {}, {}
  if old ~= "" and new ~= "" and #old + #new <= MOST_BYTES then
    local old_words, old_places = words_of(old)
    local new_words, new_places = words_of(new)
    local gone = 0
    for _, hunk in ipairs(hunks.between(old_words, new_words)) do
      gone = gone + #table.concat(old_words, "", hunk.from + 1, hunk.to):gsub("%s", "")
      add(removed, old_places, hunk.from, hunk.to)
      add(added, new_places, hunk.new_from, hunk.new_to)
    end
    if old:find("\n.") and gone > MOST_CHANGED * #old:gsub("%s", "") then
      return {}, {}
    end
  end
  return removed, added
end

return M
