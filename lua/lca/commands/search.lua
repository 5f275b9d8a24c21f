-- :Lca search.
local host = require("lca.rpc.host")

local M = {}

local PREVIEW_LINES = 120
local MAX_BYTES = 1024 * 1024

---@class lca.Hit
---@field path string Relative to the project's root.
---@field file string The absolute path.
---@field first integer
---@field last integer
---@field symbol string

---@param text string
---@param hit lca.Hit
---@return string[]
local function preview_lines(text, hit)
  local offset = 1
  for _ = 2, hit.first do
    offset = (text:find("\n", offset, true) or #text) + 1
  end
  local lines = {}
  for line in vim.gsplit(text:sub(offset), "\r?\n") do
    if #lines == PREVIEW_LINES then
      break
    end
    table.insert(lines, line)
  end
  return lines
end

---Show the lines of the file on disk, not of its buffer, since those are what the index knows.
---@type fun(item: lca.picker.Item, show: lca.picker.Show)
local function preview(item, show)
  local hit = item.value
  local filetype = vim.filetype.match({ filename = hit.file })
  vim.uv.fs_open(hit.file, "r", 0, function(_, descriptor)
    if not descriptor then
      return show({ "The file is gone." })
    end
    vim.uv.fs_read(descriptor, MAX_BYTES, 0, function(_, text)
      vim.uv.fs_close(descriptor)
      show(preview_lines(text or "", hit), filetype)
    end)
  end)
end

---@param hit lca.Hit
local function open(hit)
  local chat = require("lca.chat").existing()
  if chat then
    chat.windows:go_to_file_window()
  end
  require("lca.editor.files").open_at(hit.file, hit.first)
end

---@param hit lca.Hit
local function add_to_draft(hit)
  local chat = require("lca.chat").get()
  chat:show()
  local reference = ('@Files("%s:%d-%d") '):format(hit.path, hit.first, hit.last)
  chat.input:set((chat.input:text():gsub("(%S)$", "%1 ")) .. reference)
  chat:focus()
end

---@param query string
---@param items lca.picker.Item[]
local function to_quickfix(query, items)
  local entries = vim.tbl_map(function(item)
    local hit = item.value
    return { filename = hit.file, lnum = hit.first, end_lnum = hit.last, text = hit.symbol }
  end, items)
  vim.fn.setqflist({}, " ", { title = "LCA search: " .. query, items = entries })
  vim.cmd("botright copen")
end

---@param result { root: string, hits: lca.Hit[] }
---@return lca.picker.Item[]
local function result_items(result)
  return vim.tbl_map(function(hit)
    hit.file = vim.fs.joinpath(result.root, hit.path)
    return { text = ("%s:%d"):format(hit.path, hit.first), detail = hit.symbol, value = hit }
  end, result.hits)
end

---@param initial string
function M.pick(initial)
  local context = host.with_context()
  local latest_query = ""
  local shown_items = {}

  ---Search, and search again for a better answer if the index was still being built.
  ---@param query string
  ---@param show lca.picker.Answer
  ---@param wait_for_index boolean?
  local function search(query, show, wait_for_index)
    latest_query = query
    local params = vim.tbl_extend("force", context, { query = query, wait = wait_for_index })
    host.call("search", params, function(result, failure)
      if query ~= latest_query then
        return
      end
      if failure then
        shown_items = {}
        return show(shown_items, vim.trim(failure.message .. " " .. (failure.hint or "")))
      end
      shown_items = result_items(result)
      show(shown_items, result.notes[1])
      if result.early and not wait_for_index then
        search(query, show, true)
      end
    end)
  end

  -- An empty search starts the indexing while the user types.
  host.call("search", vim.tbl_extend("force", context, { query = "" }), function() end)
  require("lca.picker").pick({
    title = "Search the codebase",
    items = {},
    empty = "Type what the code does, a name or an error message.",
    query = initial ~= "" and initial or nil,
    search = search,
    preview = preview,
    nowrap = true,
    on_choice = function(item)
      open(item.value)
    end,
    actions = {
      {
        key = "<C-a>",
        label = "add to chat",
        run = function(item)
          add_to_draft(assert(item).value)
        end,
      },
      {
        key = "<C-q>",
        label = "quickfix",
        run = function()
          to_quickfix(latest_query, shown_items)
        end,
      },
    },
  })
end

return M
