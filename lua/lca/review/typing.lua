-- Tells whether the user is in the middle of something, so that a diff does not take their keys.
local M = {}

local QUIET_MS = 700

---A key this soon after a question appears was meant for something else.
local TOO_SOON_MS = 400

local last_key = -QUIET_MS
local last_question = -TOO_SOON_MS
---@type integer? When the command line that is open, or whose command runs, was opened. By `uv.hrtime`.
local command_line_opened

local group = vim.api.nvim_create_augroup("lca.typing", {})
vim.api.nvim_create_autocmd("CmdlineEnter", {
  group = group,
  pattern = ":",
  callback = function()
    command_line_opened = vim.uv.hrtime()
  end,
})
vim.api.nvim_create_autocmd("CmdlineLeave", {
  group = group,
  pattern = ":",
  callback = vim.schedule_wrap(function()
    if vim.fn.getcmdtype() ~= ":" then
      command_line_opened = nil
    end
  end),
})

vim.on_key(function(_, typed)
  if typed ~= "" then
    last_key = vim.uv.now()
  end
end, vim.api.nvim_create_namespace("lca.typing"))

---Forget the keys so far, which were meant for LCA.
function M.reset()
  last_key = -QUIET_MS
end

function M.record_question()
  vim.uv.update_time()
  last_question = vim.uv.now()
end

---@return boolean
function M.is_too_soon()
  return vim.uv.now() - last_question < TOO_SOON_MS
end

---Tell whether the user began to type the present command before this time. Nothing has been drawn since then.
---@param time integer By `uv.hrtime`.
---@return boolean
function M.is_command_line_older(time)
  return command_line_opened ~= nil and command_line_opened < time
end

---Run `action` now, or after the command-line window closes. Neovim allows no change of window while that is open.
---@param action fun()
function M.run_outside_cmdwin(action)
  if vim.fn.getcmdwintype() == "" then
    action()
  else
    vim.api.nvim_create_autocmd("CmdwinLeave", { once = true, callback = vim.schedule_wrap(action) })
  end
end

---Tell whether opening a tab page, even in the background, would end a picker, a selection or a menu.
---@return boolean
function M.is_in_transient_state()
  local mode = vim.api.nvim_get_mode().mode
  return not (mode == "n" or mode == "i" or mode == "nt" or mode == "t")
    or (vim.fn.win_gettype() ~= "" and vim.bo.filetype ~= "lca" and vim.bo.filetype ~= "lca_input")
    or vim.fn.pumvisible() == 1
end

---@return boolean
function M.is_busy()
  return vim.uv.now() - last_key < QUIET_MS or vim.api.nvim_get_mode().mode ~= "n" or vim.fn.reg_recording() ~= ""
end

return M
