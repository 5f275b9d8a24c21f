-- Keeps buffers in step with their files on disk, without any of Neovim's blocking prompts.
local M = {}

---Tell whether the buffer was opened on a file that did not exist. Neovim shows this only in :file.
---@param buf integer
---@return boolean
function M.is_new(buf)
  return vim.api.nvim_buf_call(buf, function()
    local after_name = vim.fn.execute("file"):match('.*"(.*)') or ""
    return after_name:find(vim.fn.gettext("[New]"), 1, true) ~= nil
  end)
end

---Answer for the user whenever Neovim notices that the buffer's file has changed.
---@param buf integer
---@param choose fun(reason: string): string Returns a value for v:fcs_choice.
---@return integer autocmd
function M.intercept(buf, choose)
  return vim.api.nvim_create_autocmd("FileChangedShell", {
    buffer = buf,
    callback = function()
      vim.v.fcs_choice = choose(vim.v.fcs_reason)
    end,
  })
end

---@param buf integer
---@param choose fun(reason: string): string
local function checktime(buf, choose)
  local autocmd = M.intercept(buf, choose)
  pcall(vim.cmd.checktime, { tostring(buf), mods = { silent = true } })
  pcall(vim.api.nvim_del_autocmd, autocmd)
end

---@param buf integer
---@return fun() restore
local function disable_autoread(buf)
  local previous = vim.api.nvim_buf_call(buf, function()
    return vim.fn.execute("setlocal autoread?")
  end)
  vim.bo[buf].autoread = false
  return function()
    vim.api.nvim_buf_call(buf, function()
      vim.cmd(previous:find("%-%-") and "set autoread<" or "setlocal " .. vim.trim(previous))
    end)
  end
end

---@param buf integer
local function mark_conflict(buf)
  if not vim.b[buf].lca_conflicted then
    vim.b[buf].lca_conflicted = true
    vim.api.nvim_create_autocmd({ "BufWritePost", "BufReadPost" }, {
      buffer = buf,
      once = true,
      callback = function()
        vim.b[buf].lca_conflicted = nil
      end,
    })
  end
end

---@param buf integer
local function reload(buf)
  vim.api.nvim_buf_call(buf, function()
    vim.cmd("silent! edit")
  end)
end

---Reload the buffer if its file has changed and 'autoread' allows it. If the file is gone, the buffer keeps its text.
---@param buf integer
---@return boolean conflicted It has unsaved changes, and its file has changed too.
function M.sync(buf)
  local modified = vim.bo[buf].modified
  if M.is_new(buf) then
    local appeared = vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf)) ~= nil
    if appeared and not modified then
      reload(buf)
    end
    return appeared and modified
  end
  local autoread = vim.api.nvim_buf_call(buf, function()
    return vim.o.autoread
  end)
  -- In a working directory that has been deleted, a reload fails and leaves blank lines in the buffer.
  if modified or (autoread and vim.fn.getcwd() ~= "") then
    checktime(buf, function(reason)
      if reason == "conflict" then
        mark_conflict(buf)
      end
      return ""
    end)
  end
  return modified and vim.b[buf].lca_conflicted == true
end

---Make Neovim accept the file on disk as this buffer's last save, without a reload, which would add an undo step.
---
---A first check records the file's size, and a second finds that only its time has changed. That is the only case in
---which Neovim also updates the time that :write compares. If the contents differ, the buffer is reloaded.
---@param buf integer
---@param path string
function M.mark_file_as_saved(buf, path)
  local stat = assert(vim.uv.fs_stat(path))
  local mtime = stat.mtime.sec + stat.mtime.nsec / 1e9
  local restore = disable_autoread(buf)
  vim.bo[buf].modified = false
  vim.uv.fs_utime(path, stat.atime.sec, mtime - 10)
  checktime(buf, function()
    return ""
  end)
  vim.uv.fs_utime(path, stat.atime.sec, mtime)
  checktime(buf, function(reason)
    return reason == "time" and "ask" or "edit"
  end)
  restore()
end

return M
