-- While Composer's unreviewed edits are on disk for a command, buffers go on as if the files were unchanged.
local timestamps = require("lca.editor.timestamps")

local M = {}

---@class lca.Held
---@field group integer
---@field status? uv.fs_stat.result Of the file as it was. None if there was no file.
---@field copy string Of the same.
---@field buffers table<integer, { restore: fun(), from_copy: boolean? }>

---@type table<string, lca.Held> By real path.
local files = {}

---Neovim has made its other checks by now. Only the one of the file's time is skipped.
---@param group integer
---@param buf integer
local function write_unasked(group, buf)
  vim.api.nvim_create_autocmd("BufWriteCmd", {
    group = group,
    buffer = buf,
    nested = true,
    callback = function(event)
      vim.api.nvim_del_autocmd(event.id)
      local ok, problem =
        pcall(vim.api.nvim_command, ("write!%s %s"):format(vim.v.cmdarg, vim.fn.fnameescape(event.match)))
      write_unasked(group, buf)
      if not ok then
        require("lca.ui.notify").failure({ message = tostring(problem) })
      end
    end,
  })
end

---@param copy string
local function read(copy)
  local exists, levels = vim.uv.fs_stat(copy) ~= nil, vim.bo.undolevels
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
local function take(path, buf)
  local file = files[path]
  if vim.fn.resolve(vim.api.nvim_buf_get_name(buf)) ~= path or vim.bo[buf].buftype ~= "" then
    return
  elseif vim.api.nvim_buf_is_loaded(buf) then
    timestamps.sync(buf)
  end
  local taken = { restore = timestamps.ignore(buf) }
  file.buffers[buf] = taken
  write_unasked(file.group, buf)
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
      taken.from_copy = true
      read(file.copy)
    end,
  })
end

---@param path string
function M.hold(path)
  if files[path] then
    return
  end
  local copy = vim.fn.tempname()
  local group = vim.api.nvim_create_augroup("lca.held." .. copy, {})
  files[path] = { group = group, status = vim.uv.fs_stat(path), copy = copy, buffers = {} }
  vim.uv.fs_copyfile(path, copy)
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    take(path, buf)
  end
  vim.api.nvim_create_autocmd("BufNew", {
    group = group,
    callback = function(event)
      take(path, event.buf)
    end,
  })
end

---@param path string
function M.release(path)
  local file = files[path]
  if not file then
    return
  end
  files[path] = nil
  vim.api.nvim_del_augroup_by_id(file.group)
  os.remove(file.copy)
  local as_it_was = vim.deep_equal((vim.uv.fs_stat(path) or {}).mtime, (file.status or {}).mtime)
  for buf, taken in pairs(file.buffers) do
    if as_it_was and vim.api.nvim_buf_is_loaded(buf) then
      -- If Neovim has seen the file change, it must see it change back.
      vim.cmd("silent! checktime " .. buf)
    end
    taken.restore()
    if taken.from_copy and vim.api.nvim_buf_is_loaded(buf) and not vim.bo[buf].modified then
      vim.api.nvim_buf_call(buf, function()
        vim.cmd("silent! edit")
      end)
    end
  end
end

function M.release_all()
  vim.tbl_map(M.release, vim.tbl_keys(files))
end

return M
