-- Untrusted strings, made fit for one row of the screen.

local M = {}

---Wider than any screen, and short enough for the fuzzy matchers to stay quick.
local MAX_BYTES = 1000

local GAP, DETAIL_SHARE = 2, 0.4

---One printable line of valid UTF-8, whose `nvim_strwidth` is the room that it takes.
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
  local room = width - vim.api.nvim_strwidth("…")
  if room < 0 then
    return "", 0
  end
  for count = room, 1, -1 do
    local start = vim.fn.strcharpart(line, 0, count, 1)
    if vim.api.nvim_strwidth(start) <= room then
      return start .. "…", #start
    end
  end
  return "…", 0
end

---A path loses its middle, since its end names the file.
---@param line string
---@param width integer
---@return string clipped
---@return integer kept
local function clip_item(line, width)
  local is_path = line:find("^%S+/%S*$") or line:find("/.*:%d+$")
  if not is_path or width < 2 or vim.api.nvim_strwidth(line) <= width then
    return M.clip(line, width)
  end
  local name = vim.api.nvim_strwidth(line:match("/[^/]*$"))
  local head, kept = M.clip(line, math.max(math.min(math.floor(width / 3), width - name), 1))
  local room = width - vim.api.nvim_strwidth(head)
  local tail = vim.fn.slice(line, -room)
  while vim.api.nvim_strwidth(tail) > room do
    tail = vim.fn.slice(tail, 1)
  end
  return head .. tail, kept
end

---Puts `detail` at the right edge. If both do not fit, `line` has the greater share.
---@param line string A result of `line`, as is `detail`.
---@param detail string
---@param width integer
---@return string row
---@return integer detail_start In bytes.
---@return integer kept How many bytes of `line` the row starts with.
function M.columns(line, detail, width)
  local measure = vim.api.nvim_strwidth
  detail = M.clip(detail, math.max(width - measure(line) - GAP, math.floor(width * DETAIL_SHARE)))
  local left, kept = clip_item(line, detail == "" and width or width - measure(detail) - GAP)
  if detail ~= "" then
    left = left .. (" "):rep(width - measure(left) - measure(detail))
  end
  return left .. detail, #left, kept
end

---For a front that has no other place to say that the list is empty.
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
