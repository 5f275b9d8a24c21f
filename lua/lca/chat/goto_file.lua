-- `gf` in the chat: opens a path, relative to the chat's root, at its line and column.
local M = {}

local WORD = "[^%s`'\"()<>%[%]{},;*|]+"
-- Between these a path may hold spaces and brackets.
local ENCLOSED = { "`[^`]+`", '"[^"]+"', "'[^']+'", "%b()" }
local MAX_CANDIDATES = 40
-- Enough for ", line 12345".
local MAX_SUFFIX_LENGTH = 20

---Return the texts that may be a path, likeliest first: around the cursor, then further along the line.
---@param line string
---@param column integer From 1.
---@return { text: string, rest: string }[]
local function path_candidates(line, column)
  local result = {}
  for _, pattern in ipairs(ENCLOSED) do
    for start, text, stop in line:gmatch("()(" .. pattern .. ")()") do
      if start <= column and column < stop then
        table.insert(result, { text = text:sub(2, -2), rest = line:sub(stop) })
      end
    end
  end
  for text, stop in line:gmatch("(" .. WORD .. ")()") do
    if column < stop and #result < MAX_CANDIDATES then
      table.insert(result, { text = text, rest = line:sub(stop, stop + MAX_SUFFIX_LENGTH) })
    end
  end
  return result
end

---@param root string
---@param name string
---@return string?
local function find_file(root, name)
  -- Try the name as it is, then without the @ of a reference or the a/ or b/ of a diff.
  for _, spelling in ipairs({ name, name:match("^@(.+)") or name:match("^[ab]/(.+)") }) do
    local path = vim.fs.normalize(spelling, { expand_env = false })
    if vim.fn.isabsolutepath(path) ~= 1 then
      path = vim.fs.joinpath(root, path)
    end
    -- On Windows, even looking at //host/share would contact that host.
    if not vim.startswith(path, "//") and (vim.uv.fs_stat(path) or {}).type == "file" then
      return path
    end
  end
end

---@param chat lca.Chat
---@return { text: string, rest: string }[]
local function candidates_at_cursor(chat)
  local line = vim.api.nvim_get_current_line()
  local candidates = path_candidates(line, vim.fn.col("."))
  if vim.api.nvim_get_current_buf() == chat.view.buf then
    -- Code is shown without its backticks, and a table may have broken a path over several lines.
    local chunk, stop = chat.view.transcript:chunk_at(vim.fn.line(".") - 1, vim.fn.col(".") - 1)
    if chunk and chunk.whole then
      table.insert(candidates, 1, { text = chunk.whole, rest = line:sub(stop + 1) })
    end
  end
  return candidates
end

---@param chat lca.Chat
function M.follow(chat)
  for _, candidate in ipairs(candidates_at_cursor(chat)) do
    local name, row, column = candidate.text:match("^(.-)[:#]L?(%d+):?(%d*)")
    local path = find_file(chat.state.root, name or candidate.text:match("^(.-)[.:!?]*$"))
    if path then
      -- A Python traceback, or prose, has the line after the path.
      row = row or candidate.rest:match("^[`\"']?,? lines? (%d+)") or candidate.rest:match("^[`\"']?:(%d+)")
      chat.windows:go_to_file_window()
      return require("lca.editor.files").open_at(path, tonumber(row or ""), tonumber(column or ""))
    end
  end
  require("lca.ui.notify").info(("Nothing here names a file in %s."):format(vim.fn.fnamemodify(chat.state.root, ":~")))
end

return M
