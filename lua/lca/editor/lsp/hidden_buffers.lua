-- Buffers that are loaded only for a language server to look at, until the user opens one.
local buffers = require("lca.editor.buffers")

local M = {}

local WINDOW_EVENTS = ",BufEnter,BufLeave,BufWinEnter,BufWinLeave"

---@class lca.hidden.Buffer
---@field known boolean It existed before, unloaded.
---@field listed boolean
---@field swapfile boolean
---@field modeline boolean
---@field autocmd? integer

---@type table<integer, lca.hidden.Buffer>
local ours = {}

---@param buf integer
---@return boolean
function M.owns(buf)
  return ours[buf] ~= nil
end

---@param buf integer
local function disown(buf)
  local before = ours[buf]
  ours[buf] = nil
  pcall(vim.api.nvim_del_autocmd, before.autocmd)
  if vim.api.nvim_buf_is_valid(buf) then
    vim.bo[buf].modeline = before.modeline
    vim.api.nvim_buf_call(buf, function()
      vim.cmd("set autoread<")
    end)
    -- It fails if the user declines at the question about another editor's swap file.
    pcall(vim.api.nvim_set_option_value, "swapfile", before.swapfile, { buf = buf })
  end
end

---Emptying the buffer of a deleted file lists it too.
---@param buf integer
---@return boolean
local function was_listed_by_user(buf)
  return vim.bo[buf].buflisted and not ours[buf].listed and vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf)) ~= nil
end

---A window that shows a proposal in it was not opened by the user.
---@param buf integer
---@return boolean
local function is_taken(buf)
  return vim.api.nvim_buf_is_loaded(buf)
    and not buffers.lent[buf]
    and (was_listed_by_user(buf) or #vim.fn.win_findbuf(buf) > 0)
end

---@param buf integer
local function hand_over(buf)
  disown(buf)
  vim.bo[buf].buflisted = true
  -- Its modelines were skipped, and what its ftplugin set for a window went to none of the user's.
  vim.api.nvim_buf_call(buf, function()
    local view = vim.fn.winsaveview()
    vim.cmd("silent! keepjumps doautocmd BufRead")
    vim.fn.winrestview(view)
  end)
end

---@param path string
---@return integer? buf
function M.load(path)
  local known = vim.fn.bufexists(path) == 1
  local buf = vim.fn.bufadd(path)
  if vim.api.nvim_buf_is_loaded(buf) then
    return nil -- The name belongs to a buffer that is not a file's, such as a help page.
  end
  local options, ignored = vim.bo[buf], vim.o.eventignore
  ours[buf] = ours[buf]
    or { known = known, listed = options.buflisted, swapfile = options.swapfile, modeline = options.modeline }
  options.swapfile, options.modeline, options.autoread = false, false, true
  vim.o.eventignore = (ignored .. WINDOW_EVENTS):gsub("^,", "")
  pcall(vim.api.nvim_command, ("silent! keepalt keepjumps call bufload(%d)"):format(buf))
  vim.o.eventignore = ignored
  if not vim.api.nvim_buf_is_loaded(buf) then
    M.release(buf)
    return nil
  end
  options.buflisted = ours[buf].listed
  ours[buf].autocmd = ours[buf].autocmd
    or vim.api.nvim_create_autocmd({ "BufWinEnter", "BufEnter", "BufAdd" }, {
      buffer = buf,
      callback = vim.schedule_wrap(function()
        if ours[buf] and is_taken(buf) then
          hand_over(buf)
        end
      end),
    })
  return buf
end

---Marks and jumps from the ShaDa file attach to a buffer when it is made, and would be wiped with it.
---@param buf integer
---@return boolean
local function is_marked(buf)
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

---Leaves the buffer as it was before `load`, unless the user has opened or changed it.
---@param buf integer
function M.release(buf)
  if not ours[buf] or buffers.lent[buf] then
    return
  elseif not vim.api.nvim_buf_is_valid(buf) then
    disown(buf)
  elseif is_taken(buf) or vim.bo[buf].modified then
    hand_over(buf)
  else
    local command = (ours[buf].known or was_listed_by_user(buf) or is_marked(buf)) and "bunload" or "bwipeout"
    vim.cmd(("silent! %s %d"):format(command, buf))
    -- The command-line window allows neither. The next release tries again.
    if not vim.api.nvim_buf_is_loaded(buf) then
      disown(buf)
    end
  end
end

---@return integer[]
function M.list()
  return vim.tbl_keys(ours)
end

return M
