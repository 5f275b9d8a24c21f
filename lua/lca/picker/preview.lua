-- Asks the caller for a preview, and puts the answer in a buffer unless it is out of date.

local M = {}

local MAX_LINES = 1000
local MAX_LINE_BYTES = 1000

---@param lines string[] Each may hold line breaks of its own.
---@return string[]
local function truncate(lines)
  local rows = {}
  for _, line in ipairs(lines) do
    for row in vim.gsplit(line, "\r?\n") do
      if #rows == MAX_LINES then
        table.insert(rows, "…")
        return rows
      end
      table.insert(rows, row:sub(1, MAX_LINE_BYTES))
    end
  end
  return rows
end

---Fill the buffer. Only 'syntax' is set: 'filetype' would start plugins and language servers on untrusted text.
---@param buf integer
---@param lines string[]
---@param filetype string?
local function fill(buf, lines, filetype)
  vim.bo[buf].modeline = false
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, truncate(lines))
  local syntax = filetype and filetype:match("^[%w_.-]+$") or ""
  if vim.bo[buf].syntax ~= syntax then
    vim.bo[buf].syntax = syntax
  end
end

---@param modal lca.picker.Modal
---@param provide fun(item: lca.picker.Item, show: lca.picker.Show)
---@return fun(buf: integer, item: lca.picker.Item?) request Empties `buf`, and drops the answers to earlier requests.
function M.requester(modal, provide)
  local latest_id = 0
  return function(buf, item)
    latest_id = latest_id + 1
    local request_id = latest_id

    ---@type lca.picker.Show
    local function show(lines, filetype)
      if vim.in_fast_event() then
        vim.schedule_wrap(show)(lines, filetype)
      elseif request_id == latest_id and not modal.closing and vim.api.nvim_buf_is_valid(buf) then
        fill(buf, lines, filetype)
      end
    end

    vim.api.nvim_buf_set_lines(buf, 0, -1, false, {})
    if item then
      local ok, failure = pcall(provide, item, show)
      if not ok then
        show({ "The preview failed:", tostring(failure) })
      end
    end
  end
end

return M
