-- Pins buffers to the current text of their files. While Composer has unreviewed edits on disk for a command to use,
-- the buffers behave as if those files were unchanged.
local timestamps = require("lca.editor.timestamps")

local M = {}

---@class lca.PinnedFile
---@field group integer The autocommand group.
---@field stat? uv.fs_stat.result The file's state when it was pinned. Nil if it did not exist.
---@field copy string The path of a copy, made at the same time.
---@field buffers table<integer, { restore: fun(), read_from_copy: boolean? }>

---@type table<string, lca.PinnedFile> By real path.
local files = {}

---Make :write skip the check of the file's time. Neovim makes its other checks before BufWriteCmd.
---@param group integer
---@param buf integer
local function write_without_prompt(group, buf)
  vim.api.nvim_create_autocmd("BufWriteCmd", {
    group = group,
    buffer = buf,
    nested = true,
    callback = function(event)
      vim.api.nvim_del_autocmd(event.id)
      local command = ("write!%s %s"):format(vim.v.cmdarg, vim.fn.fnameescape(event.match))
      local ok, problem = pcall(vim.api.nvim_command, command)
      write_without_prompt(group, buf)
      if not ok then
        require("lca.ui.notify").failure({ message = tostring(problem) })
      end
    end,
  })
end

---Load the current buffer from the copy, as :edit would load it from the file.
---@param copy string
local function read_copy(copy)
  local exists = vim.uv.fs_stat(copy) ~= nil
  local levels = vim.bo.undolevels
  if exists then
    vim.bo.undolevels = -1
    vim.cmd(("silent noautocmd keepalt read ++edit%s %s"):format(vim.v.cmdarg, vim.fn.fnameescape(copy)))
    vim.cmd("silent 1delete _")
    vim.bo.undolevels = levels
  end
  vim.cmd.doautocmd(exists and "BufReadPost" or "BufNewFile")
end

---@param path string
---@param buf integer
local function pin_buffer(path, buf)
  local file = files[path]
  if vim.fn.resolve(vim.api.nvim_buf_get_name(buf)) ~= path or vim.bo[buf].buftype ~= "" then
    return
  elseif vim.api.nvim_buf_is_loaded(buf) then
    timestamps.sync(buf)
  end
  local pinned = { restore = timestamps.ignore(buf) }
  file.buffers[buf] = pinned
  write_without_prompt(file.group, buf)
  vim.api.nvim_create_autocmd("BufWritePost", {
    group = file.group,
    buffer = buf,
    callback = function(event)
      if vim.fn.resolve(event.match) == path then
        vim.uv.fs_copyfile(path, file.copy)
      end
    end,
  })
  vim.api.nvim_create_autocmd("BufReadCmd", {
    group = file.group,
    buffer = buf,
    nested = true,
    callback = function()
      pinned.read_from_copy = true
      read_copy(file.copy)
    end,
  })
end

---@param path string
function M.pin(path)
  if files[path] then
    return
  end
  local copy = vim.fn.tempname()
  local group = vim.api.nvim_create_augroup("lca.pinned." .. copy, {})
  files[path] = { group = group, stat = vim.uv.fs_stat(path), copy = copy, buffers = {} }
  vim.uv.fs_copyfile(path, copy)
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    pin_buffer(path, buf)
  end
  vim.api.nvim_create_autocmd("BufNew", {
    group = group,
    callback = function(event)
      pin_buffer(path, event.buf)
    end,
  })
end

---@param path string
function M.unpin(path)
  local file = files[path]
  if not file then
    return
  end
  files[path] = nil
  vim.api.nvim_del_augroup_by_id(file.group)
  os.remove(file.copy)
  local mtime = (vim.uv.fs_stat(path) or {}).mtime
  local is_restored = vim.deep_equal(mtime, (file.stat or {}).mtime)
  for buf, pinned in pairs(file.buffers) do
    if is_restored and vim.api.nvim_buf_is_loaded(buf) then
      -- If Neovim has seen the file change, it must see it change back.
      vim.cmd("silent! checktime " .. buf)
    end
    pinned.restore()
    if mtime and pinned.read_from_copy and vim.api.nvim_buf_is_loaded(buf) and not vim.bo[buf].modified then
      vim.api.nvim_buf_call(buf, function()
        vim.cmd("silent! edit")
      end)
    end
  end
end

function M.unpin_all()
  for _, path in ipairs(vim.tbl_keys(files)) do
    M.unpin(path)
  end
end

return M
