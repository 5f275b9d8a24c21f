-- :Lca mcp, and :Lca mcp restart [name].
local notify = require("lca.ui.notify")

local M = {}

---@type integer? The buffer of the report.
local buf

---@param lines string[]
local function redraw(lines)
  if buf and vim.api.nvim_buf_is_loaded(buf) then
    vim.bo[buf].modifiable = true
    vim.api.nvim_buf_set_lines(buf, 0, -1, false, lines)
    vim.bo[buf].modifiable = false
  end
end

---@param lines string[]
local function show(lines)
  local win = buf and vim.fn.bufwinid(buf) or -1
  if win ~= -1 then
    redraw(lines)
    return vim.api.nvim_set_current_win(win)
  end
  buf = require("lca.ui.report").open("mcp", lines)
  vim.cmd([[syntax match LcaTitle /^\S.*: \%(connect\%(ed\|ing\)\|restarting\|failed\|disabled\)\>/]])
  vim.cmd([[syntax match LcaWarning /^  Last error: .*/]])
  vim.cmd([[syntax match LcaDim /\%(^    \S\+\)\@200<=  .*/]])
end

---@param argument string
function M.run(argument)
  local action, name = argument:match("^(%S*)%s*(.*)$")
  if action ~= "" and action ~= "restart" then
    return notify.failure({ message = "Use :Lca mcp, or :Lca mcp restart [name]." })
  end
  local chat = require("lca.chat").get()
  chat:call("mcp_status", { restart = action == "restart" and name or nil }, function(status, failure)
    if failure then
      return notify.failure(failure)
    end
    show(status.lines)
    if status.connecting then
      chat:call("mcp_status", { wait = true }, function(connected)
        redraw(connected and connected.lines or status.lines)
      end)
    end
  end)
end

return M
