-- Keeping Neovim's idea of a file in step with the disk, without any of its blocking questions.
local M = {}

---@type table<integer, true>
local ignored = {}

---Whether the buffer was opened on a file that did not exist. Neovim tells this only in :file.
---@param buf integer
---@return boolean
function M.is_new(buf)
  return vim.api.nvim_buf_call(buf, function()
    local after_name = vim.fn.execute("file"):match('.*"(.*)') or ""
    return after_name:find(vim.fn.gettext("[New]"), 1, true) ~= nil
  end)
end

---Answers for the user whenever Neovim notices that the buffer's file has changed.
---@param buf integer
---@param choose fun(reason: string): string Gives a value for v:fcs_choice.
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
local function check(buf, choose)
  local autocmd = M.intercept(buf, choose)
  pcall(vim.cmd.checktime, { tostring(buf), mods = { silent = true } })
  pcall(vim.api.nvim_del_autocmd, autocmd)
end

---@param buf integer
---@return fun() restore
local function without_autoread(buf)
  local had = vim.api.nvim_buf_call(buf, function()
    return vim.fn.execute("setlocal autoread?")
  end)
  vim.bo[buf].autoread = false
  return function()
    vim.api.nvim_buf_call(buf, function()
      vim.cmd(had:find("%-%-") and "set autoread<" or "setlocal " .. vim.trim(had))
    end)
  end
end

---Neovim neither reloads the buffer nor asks about it, whatever becomes of its file.
---@param buf integer
---@return fun() restore
function M.ignore(buf)
  local restore = without_autoread(buf)
  local autocmd = M.intercept(buf, function()
    return ""
  end)
  ignored[buf] = true
  return function()
    ignored[buf] = nil
    if vim.api.nvim_buf_is_valid(buf) then
      pcall(vim.api.nvim_del_autocmd, autocmd)
      restore()
    end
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

---Reloads the buffer if its file has changed and 'autoread' allows it.
---@param buf integer
---@return boolean conflicted It has unsaved changes, and its file has changed too.
function M.sync(buf)
  local modified = vim.bo[buf].modified
  if ignored[buf] then
    return modified and vim.b[buf].lca_conflicted == true
  elseif M.is_new(buf) then
    local appeared = vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf)) ~= nil
    if appeared and not modified then
      vim.api.nvim_buf_call(buf, function()
        vim.cmd("silent! edit")
      end)
    end
    return appeared and modified
  end
  local autoread = vim.api.nvim_buf_call(buf, function()
    return vim.o.autoread
  end)
  local deleted = false
  if modified or autoread then
    check(buf, function(reason)
      deleted = reason == "deleted"
      if reason == "conflict" then
        mark_conflict(buf)
      end
      return ""
    end)
  end
  if deleted and not modified then
    -- It is left as a new, empty file, and `u` brings its text back.
    vim.api.nvim_buf_call(buf, function()
      vim.cmd("silent! edit")
    end)
  end
  return modified and vim.b[buf].lca_conflicted == true
end

---Makes Neovim accept the file on disk as this buffer's last save, with no reload and so no extra undo step.
---
---A first look records the file's size, and a second finds only its time changed. That is the one case in which
---Neovim also updates the time that :write compares. If the contents do differ, the buffer is reloaded.
---@param buf integer
---@param path string
function M.adopt(buf, path)
  local status = assert(vim.uv.fs_stat(path))
  local modified = status.mtime.sec + status.mtime.nsec / 1e9
  local restore = without_autoread(buf)
  vim.bo[buf].modified = false
  vim.uv.fs_utime(path, status.atime.sec, modified - 10)
  check(buf, function()
    return ""
  end)
  vim.uv.fs_utime(path, status.atime.sec, modified)
  check(buf, function(reason)
    return reason == "time" and "ask" or "edit"
  end)
  restore()
end

return M
