-- Buffers that are loaded only for a language server to look at, until the user opens one.
local buffers = require("lca.editor.buffers")

local M = {}

-- BufNewFile would put the user's template in the buffer.
local IGNORED_EVENTS = ",BufEnter,BufLeave,BufWinEnter,BufWinLeave,BufNewFile"

---A buffer's state before LCA loaded it.
---@class lca.hidden.Buffer
---@field existed boolean It existed, unloaded.
---@field listed boolean
---@field swapfile boolean
---@field modeline boolean
---@field autocmd? integer

---@type table<integer, lca.hidden.Buffer>
local owned = {}

---@param buf integer
---@return boolean
function M.owns(buf)
  return owned[buf] ~= nil
end

---@param buf integer
local function restore_options(buf)
  local original = owned[buf]
  owned[buf] = nil
  pcall(vim.api.nvim_del_autocmd, original.autocmd)
  if vim.api.nvim_buf_is_valid(buf) then
    vim.bo[buf].modeline = original.modeline
    vim.api.nvim_buf_call(buf, function()
      vim.cmd("set autoread<")
    end)
    -- This fails if the user declines at the prompt about another editor's swap file.
    pcall(vim.api.nvim_set_option_value, "swapfile", original.swapfile, { buf = buf })
  end
end

---Tell whether the user has listed the buffer. Emptying the buffer of a deleted file lists it too, and does not count.
---@param buf integer
---@return boolean
local function was_listed_by_user(buf)
  return vim.bo[buf].buflisted and not owned[buf].listed and vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf)) ~= nil
end

---Tell whether the user has opened the buffer. A window that shows an overlay in it does not count.
---@param buf integer
---@return boolean
local function is_used_by_user(buf)
  return vim.api.nvim_buf_is_loaded(buf)
    and not buffers.overlays[buf]
    and (was_listed_by_user(buf) or #vim.fn.win_findbuf(buf) > 0)
end

---@param buf integer
local function give_to_user(buf)
  restore_options(buf)
  vim.bo[buf].buflisted = true
  -- Its modelines were skipped, and its ftplugin's window options did not reach any of the user's windows.
  vim.api.nvim_buf_call(buf, function()
    local view = vim.fn.winsaveview()
    vim.cmd("silent! keepjumps doautocmd BufRead")
    vim.fn.winrestview(view)
  end)
end

---@param path string
---@return integer? buf
function M.load(path)
  local existed = vim.fn.bufexists(path) == 1
  local buf = vim.fn.bufadd(path)
  if vim.api.nvim_buf_is_loaded(buf) then
    return nil -- The name belongs to a buffer that is not a file's, such as a help page.
  end
  local options = vim.bo[buf]
  local eventignore = vim.o.eventignore
  owned[buf] = owned[buf]
    or { existed = existed, listed = options.buflisted, swapfile = options.swapfile, modeline = options.modeline }
  options.swapfile = false
  options.modeline = false
  options.autoread = true
  vim.o.eventignore = (eventignore .. IGNORED_EVENTS):gsub("^,", "")
  pcall(vim.api.nvim_command, ("silent! keepalt keepjumps call bufload(%d)"):format(buf))
  if vim.api.nvim_buf_is_loaded(buf) and not vim.uv.fs_stat(path) then
    pcall(vim.api.nvim_buf_call, buf, function()
      vim.cmd("silent! setlocal filetype=" .. (vim.filetype.match({ filename = path }) or ""))
      vim.cmd("silent! doautocmd <nomodeline> nvim.editorconfig BufRead")
    end)
  end
  vim.o.eventignore = eventignore
  if not vim.api.nvim_buf_is_loaded(buf) then
    M.release(buf)
    return nil
  end
  options.buflisted = owned[buf].listed
  owned[buf].autocmd = owned[buf].autocmd
    or vim.api.nvim_create_autocmd({ "BufWinEnter", "BufEnter", "BufAdd" }, {
      buffer = buf,
      callback = vim.schedule_wrap(function()
        if owned[buf] and is_used_by_user(buf) then
          give_to_user(buf)
        end
      end),
    })
  return buf
end

---Tell whether a mark or a jump points to the buffer. Those from the ShaDa file would be wiped with it.
---@param buf integer
---@return boolean
local function has_marks(buf)
  for _, mark in ipairs(vim.fn.getmarklist()) do
    if mark.pos[1] == buf and mark.mark:find("%u") then
      return true
    end
  end
  return vim.iter(vim.fn.getwininfo()):any(function(win)
    return vim.iter(vim.fn.getjumplist(win.winnr, win.tabnr)[1] or {}):any(function(jump)
      return jump.bufnr == buf
    end)
  end)
end

---Return the buffer to its state before `load`, unless the user has opened or changed it.
---@param buf integer
function M.release(buf)
  if not owned[buf] or buffers.overlays[buf] then
    return
  elseif not vim.api.nvim_buf_is_valid(buf) then
    restore_options(buf)
  elseif is_used_by_user(buf) or vim.bo[buf].modified then
    give_to_user(buf)
  else
    local command = (owned[buf].existed or was_listed_by_user(buf) or has_marks(buf)) and "bunload" or "bwipeout"
    vim.cmd(("silent! %s %d"):format(command, buf))
    -- The command-line window allows neither. The next release tries again.
    if not vim.api.nvim_buf_is_loaded(buf) then
      restore_options(buf)
    end
  end
end

---@return integer[]
function M.list()
  return vim.tbl_keys(owned)
end

return M
