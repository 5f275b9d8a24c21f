-- `gf` in the chat: a path, with its line and column, from the chat's root.
local M = {}

local WORD = "[^%s`'\"()<>%[%]{},;*|]+"
-- Between these a path may hold spaces and brackets.
local ENCLOSED = { "`[^`]+`", '"[^"]+"', "'[^']+'", "%b()" }
local MOST_TRIED = 40

---What may be a path, likeliest first: around the cursor, then further along the line.
---@param line string
---@param column integer From 1.
---@return { text: string, rest: string }[]
local function candidates(line, column)
  local found = {}
  for _, pattern in ipairs(ENCLOSED) do
    for start, text, stop in line:gmatch("()(" .. pattern .. ")()") do
      found[#found + 1] = start <= column and column < stop and { text = text:sub(2, -2), rest = line:sub(stop) } or nil
    end
  end
  for text, stop in line:gmatch("(" .. WORD .. ")()") do
    found[#found + 1] = column < stop and #found < MOST_TRIED and { text = text, rest = line:sub(stop, stop + 20) }
      or nil
  end
  return found
end

---@param root string
---@param name string
---@return string?
local function file(root, name)
  -- As it stands, as a reference, and as a diff names it.
  for _, spelling in ipairs({ name, name:match("^@(.+)") or name:match("^[ab]/(.+)") }) do
    local path = vim.fs.normalize(spelling, { expand_env = false })
    path = vim.fn.isabsolutepath(path) == 1 and path or vim.fs.joinpath(root, path)
    -- On Windows, even looking at //host/share would contact that host.
    if not vim.startswith(path, "//") and (vim.uv.fs_stat(path) or {}).type == "file" then
      return path
    end
  end
end

---@param chat lca.Chat
function M.follow(chat)
  for _, candidate in ipairs(candidates(vim.api.nvim_get_current_line(), vim.fn.col("."))) do
    local name, row, column = candidate.text:match("^(.-)[:#]L?(%d+):?(%d*)")
    local path = file(chat.state.root, name or candidate.text:match("^(.-)[.:!?]*$"))
    if path then
      -- A Python traceback, or prose, has the line after the path.
      row = row or candidate.rest:match("^[`\"']?,? lines? (%d+)") or candidate.rest:match("^[`\"']?:(%d+)")
      chat.windows:leave()
      return require("lca.editor.files").visit(path, tonumber(row or ""), tonumber(column or ""))
    end
  end
  require("lca.ui.notify").info(("Nothing here names a file in %s."):format(vim.fn.fnamemodify(chat.state.root, ":~")))
end

return M
