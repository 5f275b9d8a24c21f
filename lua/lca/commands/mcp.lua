-- :Lca mcp, and its restart, login and logout.
local notify = require("lca.ui.notify")

local M = {}

---@type integer? The buffer of the report.
local buf
---@type string[] The servers in the last report.
local names = {}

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
  vim.cmd([[syntax match LcaTitle /^\S.*: \%(connect\%(ed\|ing\)\|restarting\|signed out\|failed\|disabled\)\>/]])
  vim.cmd([[syntax match LcaWarning /^  Last error: .*/]])
  vim.cmd([[syntax match LcaDim /\%(^    \S\+\)\@200<=  .*/]])
end

---Report on the servers, and again once they have connected.
---@param chat lca.Chat
---@param display fun(lines: string[])
---@param restart string? A server to restart first, or empty for all.
local function report(chat, display, restart)
  chat:call("mcp_status", { restart = restart }, function(status, failure)
    if failure then
      return notify.failure(failure)
    end
    names = status.names
    display(status.lines)
    if status.connecting then
      chat:call("mcp_status", { wait = true }, function(connected)
        redraw(connected and connected.lines or status.lines)
      end)
    end
  end)
end

---Make the callback for the end of a sign-in or a sign-out. The user may be anywhere by then, so no window opens.
---@param chat lca.Chat
---@return fun(message: string, failure: lca.Failure?)
local function on_finish(chat)
  return function(message, failure)
    if failure then
      notify.failure(failure)
    else
      notify.info(message)
    end
    report(chat, redraw)
  end
end

---@param chat lca.Chat
---@param name string
local function login(chat, name)
  chat:call("mcp_start_login", { name = name }, function(_, failure)
    if failure then
      return notify.failure(failure)
    end
    report(chat, function(lines)
      show(lines)
      vim.api.nvim_win_set_cursor(0, { 1, 0 })
    end)
    chat:call("mcp_finish_login", { name = name }, on_finish(chat))
  end)
end

---@param argument string
function M.run(argument)
  local action, name = argument:match("^(%S*)%s*(.*)$")
  local get_chat = require("lca.chat").get
  if action == "" then
    report(get_chat(), show)
  elseif action == "restart" then
    report(get_chat(), show, name)
  elseif action == "login" and name ~= "" then
    login(get_chat(), name)
  elseif action == "logout" and name ~= "" then
    get_chat():call("mcp_logout", { name = name }, on_finish(get_chat()))
  else
    notify.failure({ message = "Use :Lca mcp, or add restart [name], login {name} or logout {name}." })
  end
end

---@param words string[] Those before the one that is being typed.
---@return string[]
function M.complete(words)
  if #words == 0 then
    return { "restart", "login", "logout" }
  end
  return #words == 1 and names or {}
end

return M
