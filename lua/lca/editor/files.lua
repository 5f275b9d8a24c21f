-- Opening LCA's own files: the settings, the project's notes and the log.
local host = require("lca.rpc.host")

local M = {}

---In the current window, or in a split if that one is tied to its buffer.
---@param buf integer
function M.show(buf)
  vim.bo[buf].buflisted = true
  vim.cmd[vim.wo.winfixbuf and "sbuffer" or "buffer"]({ tostring(buf), mods = { hide = true } })
end

---Shows a file in a window that is not the chat's.
---@param path string
---@return integer buf
local function edit(path)
  local chat = require("lca.chat").existing()
  if chat then
    chat.windows:leave()
  end
  vim.cmd.stopinsert()
  local buf = vim.fn.bufadd(path)
  M.show(buf)
  return buf
end

function M.settings()
  host.request("settings_file", {}, edit)
end

---A missing file starts from a template, and exists only once the user writes it.
function M.memory()
  local chat = require("lca.chat").get()
  chat:request("memory", {}, function(memory)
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

---Shows a file in the current window, or in one that has it already.
---@param path string
---@param row integer?
---@param column integer?
function M.visit(path, row, column)
  local buf = vim.fn.bufadd(path)
  if vim.api.nvim_get_current_buf() ~= buf and vim.fn.bufwinid(buf) ~= -1 then
    vim.api.nvim_set_current_win(vim.fn.bufwinid(buf))
  end
  vim.cmd("normal! m'")
  if vim.api.nvim_get_current_buf() ~= buf then
    M.show(buf)
  end
  if row then
    local place = { math.max(math.min(row, vim.fn.line("$")), 1), math.max(math.min(column or 1, 1e6) - 1, 0) }
    vim.api.nvim_win_set_cursor(0, place)
    vim.cmd(column and "normal! zvzz" or "normal! ^zvzz")
  end
end

return M
