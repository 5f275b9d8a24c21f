-- Opens files for the user, among them LCA's settings, the project's notes and the log.
local host = require("lca.rpc.host")

local M = {}

local MAX_COLUMN = 1e6

---Show a buffer in the current window, or in a split if that window has 'winfixbuf'.
---@param buf integer
function M.show_buffer(buf)
  vim.bo[buf].buflisted = true
  local command = vim.wo.winfixbuf and "sbuffer" or "buffer"
  vim.cmd[command]({ tostring(buf), mods = { hide = true } })
end

---Show a file in a window that is not the chat's.
---@param path string
---@return integer buf
local function edit(path)
  local chat = require("lca.chat").existing()
  if chat then
    chat.windows:go_to_file_window()
  end
  vim.cmd.stopinsert()
  local buf = vim.fn.bufadd(path)
  M.show_buffer(buf)
  return buf
end

function M.settings()
  host.request("settings_file", {}, edit)
end

---Open the project's notes. A missing file starts from a template, and is created only when the user writes it.
function M.memory()
  local chat = require("lca.chat").get()
  chat:request("memory_file", {}, function(memory)
    local buf = edit(memory.path)
    if not vim.uv.fs_stat(memory.path) and not vim.bo[buf].modified then
      vim.api.nvim_buf_set_lines(buf, 0, -1, false, vim.split(memory.template, "\n", { plain = true }))
    end
  end)
end

function M.log()
  host.request("log_file", {}, function(path)
    if not vim.uv.fs_stat(path) then
      return require("lca.ui.notify").info("The log is empty.")
    end
    require("lca.ui.report").open("log", { vim.fn.readblob(path) })
    vim.cmd([[setlocal nowrap | syntax match Title /^\S.*/]])
    vim.cmd("normal! G")
  end)
end

---Show a file in a window that has it already, or else in the current one.
---@param path string
---@param row integer? From 1.
---@param column integer? From 1.
function M.open_at(path, row, column)
  local buf = vim.fn.bufadd(path)
  if vim.api.nvim_get_current_buf() ~= buf and vim.fn.bufwinid(buf) ~= -1 then
    vim.api.nvim_set_current_win(vim.fn.bufwinid(buf))
  end
  vim.cmd("normal! m'")
  if vim.api.nvim_get_current_buf() ~= buf then
    M.show_buffer(buf)
  end
  if row then
    local cursor_row = math.max(math.min(row, vim.fn.line("$")), 1)
    local cursor_column = math.max(math.min(column or 1, MAX_COLUMN) - 1, 0)
    vim.api.nvim_win_set_cursor(0, { cursor_row, cursor_column })
    vim.cmd(column and "normal! zvzz" or "normal! ^zvzz")
  end
end

return M
