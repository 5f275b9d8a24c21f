-- Fits untrusted strings into one row of the screen.

local M = {}

---Wider than any screen, and short enough for the fuzzy matchers to stay quick.
local MAX_BYTES = 1000

local GAP = 2
local DETAIL_SHARE = 0.4
local EXCERPT_SHARE = 0.6

---Return one printable line of valid UTF-8, whose `nvim_strwidth` is its width on the screen.
---@param raw string
---@return string
function M.line(raw)
  local line = raw:sub(1, MAX_BYTES):gsub("%c", " ")
  return line:find("[\128-\255]") and vim.fn.strtrans(line) or line
end

---@param line string A result of `line`.
---@param width integer
---@return string clipped Ends in an ellipsis if anything was cut.
---@return integer kept How many bytes of `line` it starts with.
function M.clip(line, width)
  if vim.api.nvim_strwidth(line) <= width then
    return line, #line
  end
  local available = width - vim.api.nvim_strwidth("…")
  if available < 0 then
    return "", 0
  end
  for count = available, 1, -1 do
    local start = vim.fn.strcharpart(line, 0, count, 1)
    if vim.api.nvim_strwidth(start) <= available then
      return start .. "…", #start
    end
  end
  return "…", 0
end

---Clip an item's text. A path loses its middle, since its end names the file.
---@param line string
---@param width integer
---@return string clipped
---@return integer kept
local function clip_item(line, width)
  local is_path = line:find("^%S+/%S*$") or line:find("/.*:%d+$")
  if not is_path or width < 2 or vim.api.nvim_strwidth(line) <= width then
    return M.clip(line, width)
  end
  local name_width = vim.api.nvim_strwidth(line:match("/[^/]*$"))
  local head, kept = M.clip(line, math.max(math.min(math.floor(width / 3), width - name_width), 1))
  local available = width - vim.api.nvim_strwidth(head)
  local tail = vim.fn.slice(line, -available)
  while vim.api.nvim_strwidth(tail) > available do
    tail = vim.fn.slice(tail, 1)
  end
  return head .. tail, kept
end

---Put the detail at the right edge. If both do not fit, `line` gets the larger share, unless the detail is an excerpt.
---@param line string A result of `line`.
---@param item lca.picker.Item
---@param width integer
---@return string row
---@return integer detail_start In bytes.
---@return integer kept How many bytes of `line` the row starts with.
function M.columns(line, item, width)
  local width_of = vim.api.nvim_strwidth
  local share = math.floor(width * (item.is_excerpt and EXCERPT_SHARE or DETAIL_SHARE))
  local detail = M.clip(M.line(item.detail or ""), math.max(width - width_of(line) - GAP, share))
  local left, kept = clip_item(line, detail == "" and width or width - width_of(detail) - GAP)
  if detail ~= "" then
    left = left .. (" "):rep(width - width_of(left) - width_of(detail))
  end
  return left .. detail, #left, kept
end

---Return where a row has the words, in any case of ASCII letters.
---@param row string
---@param words string[]?
---@return { [1]: integer, [2]: integer }[] spans In bytes from 0, the end excluded.
function M.word_spans(row, words)
  local spans = {}
  for _, word in ipairs(words or {}) do
    for from, to in row:lower():gmatch("()" .. vim.pesc(word:lower()) .. "()") do
      table.insert(spans, { from - 1, to - 1 })
    end
  end
  return spans
end

---Return the title, for a picker that has no other place to say that the list is empty.
---@param spec lca.picker.Spec
---@return string
function M.title(spec)
  local empty = #spec.items == 0 and not spec.search and spec.empty
  return M.line(empty and ("%s: %s"):format(spec.title, empty) or spec.title)
end

---@param spec lca.picker.Spec
---@return string # What the prompt starts with, on one line.
function M.query(spec)
  return (string.gsub(spec.query or "", "%c", " "))
end

---@param actions lca.picker.Action[]?
---@return string
function M.key_hints(actions)
  local hints = vim.tbl_map(function(action)
    return action.key .. " " .. action.label
  end, actions or {})
  return M.line(table.concat(hints, "  "))
end

return M
