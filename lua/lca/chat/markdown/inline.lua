-- The Markdown within one line: code, emphasis and links. Where a sign could as well be part of a name, a glob or a
-- formula, it stays as it was written. So does HTML.
local M = {}

---A longer line stays plain, since it is parsed again for each piece of it that arrives.
local MAX_BYTES = 8000
local MAX_OPENERS = 4
local SPECIAL = "[`*_~%[\\]"
local ESCAPABLE = "^[`*_~]"
local BEFORE_OPENER = "^[%s(%[{\"'*_~\128-\255]?$"
local AFTER_CLOSER = "^[%s()%]}\"'*_~.,:;!?/<\128-\255-]?$"
local EMPHASIS = {
  ["*"] = { "LcaItalic" },
  ["_"] = { "LcaItalic" },
  ["**"] = { "LcaBold" },
  ["__"] = { "LcaBold" },
  ["***"] = { "LcaBold", "LcaItalic" },
  ["~~"] = { "LcaStrike" },
}

---A run of `*`, `_` or `~` that may begin an emphasis.
---@class lca.Opener
---@field signs string
---@field index integer Its chunk.
---@field stop integer The position after it.

---@class lca.InlineScan
---@field text string
---@field is_partial boolean
---@field chunks lca.Chunk[]
---@field openers lca.Opener[]

---Put a group under those that the chunks have.
---@param chunks lca.Chunk[]
---@param group string
---@param first integer? The first chunk that gets it.
---@return lca.Chunk[]
function M.add_group(chunks, group, first)
  for index = first or 1, #chunks do
    local own = chunks[index][2]
    if type(own) == "table" then
      chunks[index][2] = { group, unpack(own) }
    else
      chunks[index][2] = own and { group, own } or group
    end
  end
  return chunks
end

---Find the end of the code span that begins at `start`.
---@param text string
---@param start integer
---@return integer after_opening
---@return integer? after_closing Nil if it is not closed.
function M.code_span(text, start)
  local after_opening = text:match("^`+()", start)
  local from, to = text:find("`+", after_opening)
  while from and to do
    if to + 1 - from == after_opening - start then
      return after_opening, to + 1
    end
    from, to = text:find("`+", to + 1)
  end
  return after_opening, nil
end

---@param scan lca.InlineScan
---@param start integer
---@return integer stop
local function read_code(scan, start)
  local text = scan.text
  local first, stop = M.code_span(text, start)
  if not stop and not scan.is_partial then
    table.insert(scan.chunks, { text:sub(start, first - 1) })
    return first
  end
  local code = stop and text:sub(first, stop - 1 - (first - start)) or text:sub(first)
  code = code:find("%S") and code:match("^ (.*) $") or code
  table.insert(scan.chunks, { code, "LcaInlineCode", whole = code })
  return stop or #text + 1
end

---@param scan lca.InlineScan
---@param start integer
---@return integer stop
local function read_escape(scan, start)
  local word = scan.text:sub(1, start):match("%S*$")
  local is_in_path = word:find("^%a:\\") or word:find("^%.%.?\\")
  local is_escape = not is_in_path and scan.text:find(start == 1 and "^[`*_~#>]" or ESCAPABLE, start + 1) ~= nil
  local position = is_escape and start + 1 or start
  table.insert(scan.chunks, { scan.text:sub(position, position) })
  return position + 1
end

---Show a link as its text and then its target, where `gx` and `gf` find it.
---@param scan lca.InlineScan
---@param start integer
---@return integer stop
local function read_link(scan, start)
  local label, target, stop
  if scan.text:find("](", start, true) then
    label, target, stop = scan.text:match("^(%b[])(%b())()", start)
  end
  local is_index = scan.text:sub(start - 1, start - 1):find("[%w_%])]") -- As in handlers[name](event).
  if not label or is_index or #label == 2 or not target:find("[./#:]") then
    table.insert(scan.chunks, { "[" })
    return start + 1
  end
  label = label:sub(2, -2)
  local last = scan.chunks[#scan.chunks]
  if last and not last[2] and vim.endswith(last[1], "!") then -- An image is shown as a link to it.
    last[1] = last[1]:sub(1, -2)
  end
  vim.list_extend(scan.chunks, M.add_group(M.parse(label), "LcaLink"))
  if label:gsub("`", "") ~= target:sub(2, -2) then
    table.insert(scan.chunks, { " " })
    table.insert(scan.chunks, { target, "LcaDim", whole = target:sub(2, -2) })
  end
  return stop
end

---Emphasise all that follows the last opener, and take its signs away.
---@param scan lca.InlineScan
---@param signs string The opener's signs, or the last of them.
local function close(scan, signs)
  local opener = scan.openers[#scan.openers]
  for _, group in ipairs(EMPHASIS[signs]) do
    M.add_group(scan.chunks, group, opener.index + 1)
  end
  opener.signs = opener.signs:sub(#signs + 1)
  scan.chunks[opener.index][1] = opener.signs
  if opener.signs == "" then
    table.remove(scan.openers)
  end
end

---Tell whether signs around a text belong to it, as in `__init__` and `**/build/**`.
---@param signs string
---@param text string
---@return boolean
local function is_name_or_glob(signs, text)
  if vim.startswith(signs, "_") then
    return not text:find("%s")
  elseif signs == "*" and text:find("^%l[%w_]*[,;)] ") then -- As in `char *p, int* q`.
    return true
  end
  return vim.startswith(text, "/") and vim.endswith(text, "/")
end

---@param signs string
---@param before string The character before them.
---@param after string The two after them.
---@return boolean
local function can_close(signs, before, after)
  local is_in_glob = before == "/" and (signs == "*" or after:find("^/")) or after:find("^%.%w")
  local ends_label = signs == "**" and before == ":" -- As in **Note:**text.
  return before:find("%S") ~= nil and not is_in_glob and (ends_label or after:sub(1, 1):find(AFTER_CLOSER) ~= nil)
end

---@param signs string
---@param before string The character before them.
---@param after string The two after them.
---@return boolean
local function can_open(signs, before, after)
  if signs == "**" and before == "/" then
    return after:find("^[%w`]") ~= nil -- As in **yes**/**no**.
  end
  local is_glob = signs == "*" and after:find("^[./]")
  return not is_glob and before:find(BEFORE_OPENER) ~= nil and after:find("^[^%s,)]") ~= nil
end

---Close as many openers as a run of signs can.
---@param scan lca.InlineScan
---@param signs string
---@param start integer
---@return string rest The signs that closed nothing.
local function close_openers(scan, signs, start)
  for index = #scan.openers, 1, -1 do
    local opener = scan.openers[index]
    local used = #opener.signs < #signs and opener.signs or signs
    local fits = opener.signs == signs or (#opener.signs == 3 or #signs == 3) and opener.signs:byte() == signs:byte()
    if fits and is_name_or_glob(signs, scan.text:sub(opener.stop, start - 1)) then
      table.remove(scan.openers, index)
      break
    elseif fits then
      for later = #scan.openers, index + 1, -1 do
        scan.openers[later] = nil
      end
      close(scan, used)
      signs = signs:sub(#used + 1)
    end
    if signs == "" then
      break
    end
  end
  return signs
end

---@param scan lca.InlineScan
---@param start integer
---@return integer stop
local function read_signs(scan, start)
  local text = scan.text
  local signs, stop = text:match("^(%" .. text:sub(start, start) .. "+)()", start)
  local before = text:sub(start - 1, start - 1)
  local after = text:sub(stop, stop + 1)
  if EMPHASIS[signs] and can_close(signs, before, after) then
    signs = close_openers(scan, signs, start)
  end
  table.insert(scan.chunks, { signs })
  if EMPHASIS[signs] and can_open(signs, before, after) then
    table.insert(scan.openers, { signs = signs, index = #scan.chunks, stop = stop })
  end
  if #scan.openers > MAX_OPENERS then
    table.remove(scan.openers, 1)
  end
  return stop
end

local READERS = { ["`"] = read_code, ["\\"] = read_escape, ["["] = read_link }

---@param text string
---@param is_partial boolean? More of the line is to come, so code and bold text that are still open will be closed.
---@return lca.Chunk[]
function M.parse(text, is_partial)
  if #text > MAX_BYTES or not text:find(SPECIAL) then
    return { { text } }
  end
  if is_partial then
    text = text:gsub("%*%*?%*?$", "")
  end
  local scan = { text = text, is_partial = is_partial, chunks = {}, openers = {} }
  local position = 1
  while position <= #scan.text do
    local special = scan.text:find(SPECIAL, position) or #scan.text + 1
    if special > position then
      table.insert(scan.chunks, { scan.text:sub(position, special - 1) })
      position = special
    else
      local read = READERS[scan.text:sub(position, position)] or read_signs
      position = read(scan, position)
    end
  end
  local opener = scan.openers[#scan.openers]
  if is_partial and opener and opener.signs == "**" then
    close(scan, "**")
  end
  return scan.chunks
end

return M
