-- :Lca search.
local host = require("lca.rpc.host")
local settings = require("lca.setup.settings")

local M = {}

local PREVIEW_LINES, MOST_BYTES = 120, 1024 * 1024

---@class lca.Hit
---@field path string From the root.
---@field file string
---@field first integer
---@field last integer
---@field symbol string

---@param text string
---@param hit lca.Hit
---@return string[]
local function lines_at(text, hit)
  local at = 1
  for _ = 2, hit.first do
    at = (text:find("\n", at, true) or #text) + 1
  end
  local lines = {}
  for line in vim.gsplit(text:sub(at), "\r?\n") do
    if #lines == PREVIEW_LINES then
      break
    end
    table.insert(lines, line)
  end
  return lines
end

---The lines are those of the file on disk, which is what the index knows.
---@type fun(item: lca.picker.Item, show: lca.picker.Show)
local function preview(item, show)
  local hit = item.value
  local filetype = vim.filetype.match({ filename = hit.file })
  vim.uv.fs_open(hit.file, "r", 0, function(_, descriptor)
    if not descriptor then
      return show({ "The file is gone." })
    end
    vim.uv.fs_read(descriptor, MOST_BYTES, 0, function(_, text)
      vim.uv.fs_close(descriptor)
      show(lines_at(text or "", hit), filetype)
    end)
  end)
end

---@param hit lca.Hit
local function open(hit)
  local chat = require("lca.chat").existing()
  if chat then
    chat.windows:leave()
  end
  require("lca.editor.files").visit(hit.file, hit.first)
end

---@param hit lca.Hit
local function attach(hit)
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

---@param found { root: string, hits: lca.Hit[] }
---@return lca.picker.Item[]
local function items_of(found)
  return vim.tbl_map(function(hit)
    hit.file = vim.fs.joinpath(found.root, hit.path)
    return { text = ("%s:%d"):format(hit.path, hit.first), detail = hit.symbol, value = hit }
  end, found.hits)
end

---@param initial string
function M.pick(initial)
  local where = settings.with_context()
  local latest, shown = "", {}

  ---An answer from an index that was still at work is followed by a better one.
  ---@param query string
  ---@param show lca.picker.Answer
  ---@param patient boolean?
  local function search(query, show, patient)
    latest = query
    host.call("search", vim.tbl_extend("force", where, { query = query, patient = patient }), function(found, failure)
      if query ~= latest then
        return
      end
      shown = failure and {} or items_of(found)
      show(shown, failure and vim.trim(failure.message .. " " .. (failure.hint or "")) or found.notes[1])
      if not failure and found.early and not patient then
        search(query, show, true)
      end
    end)
  end

  -- So that the index is under way while the user types.
  host.call("search", vim.tbl_extend("force", where, { query = "" }), function() end)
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
          attach(assert(item).value)
        end,
      },
      {
        key = "<C-q>",
        label = "quickfix",
        run = function()
          to_quickfix(latest, shown)
        end,
      },
    },
  })
end

return M
