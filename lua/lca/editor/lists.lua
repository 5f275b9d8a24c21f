-- Reads the editor's own lists for @Quickfix, @Buffers and @Messages.
local M = {}

---@class lca.lists.Entry
---@field path string Empty for a line of output that names no file.
---@field line integer
---@field column integer
---@field severity string
---@field text string

---@class lca.lists.Quickfix
---@field title string
---@field entries lca.lists.Entry[]
---@field size integer
---@field is_location_list boolean

local MAX_ENTRIES = 2000
local MAX_MESSAGE_BYTES = 200000
local SEVERITIES = { E = "error", W = "warning", I = "info", N = "note" }

---@return lca.lists.Quickfix
function M.quickfix()
  local list = vim.fn.getqflist({ title = true, items = true })
  local entries = {}
  for index, item in ipairs(vim.list_slice(list.items, 1, MAX_ENTRIES)) do
    entries[index] = {
      path = item.bufnr > 0 and vim.api.nvim_buf_get_name(item.bufnr) or "",
      line = item.lnum,
      column = item.col,
      severity = SEVERITIES[item.type:upper()] or "",
      text = item.text,
    }
  end
  return { title = list.title, entries = entries, size = #list.items, is_location_list = false }
end

---@return string[]
function M.listed_paths()
  local buffers = vim.fn.getbufinfo({ buflisted = 1 })
  table.sort(buffers, function(a, b)
    return a.lastused > b.lastused
  end)
  return vim.tbl_map(function(info)
    return info.name
  end, buffers)
end

---@return string
function M.messages()
  return vim.fn.execute("messages"):sub(-MAX_MESSAGE_BYTES)
end

return M
