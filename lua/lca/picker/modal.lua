-- The life cycle of a picker or a prompt: one is open at a time, and it ends in exactly one callback.

local normal_mode = require("lca.picker.normal_mode")

local M = {}

local HIGHLIGHTS = { LcaPickerSelection = "Visual", LcaPickerMatch = "Special", LcaPickerDetail = "Comment" }

---@class lca.picker.Modal
---@field closing boolean
---@field package origin integer
---@field package group integer
---@field package cleanups fun()[]
---@field package on_cancel? fun()
---@field package focus? integer
local Modal = {}
Modal.__index = Modal

---@type lca.picker.Modal?
local active

---Undo the cursor's step to the left, which happens when Insert mode ends in the earlier window after a loss of focus.
---@param before integer[]
local function undo_step_left(before)
  local row, col = unpack(vim.api.nvim_win_get_cursor(0))
  if row == before[1] and vim.fn.strchars(vim.api.nvim_get_current_line():sub(col + 1, before[2]), 1) == 1 then
    vim.api.nvim_win_set_cursor(0, before)
  end
end

---Add a cleanup. Cleanups run in Normal mode, the latest first.
---@param cleanup fun()
function Modal:on_close(cleanup)
  table.insert(self.cleanups, 1, cleanup)
end

---Create an autocommand that lasts until the modal starts to close.
---@param events string|string[]
---@param filter { buffer?: integer, pattern?: string }
---@param callback fun()
function Modal:on(events, filter, callback)
  vim.api.nvim_create_autocmd(events, {
    group = self.group,
    buffer = filter.buffer,
    pattern = filter.pattern,
    callback = function()
      if not self.closing then
        callback()
      end
    end,
  })
end

---Make the current window the one that takes the keys. Leaving it cancels the modal.
function Modal:hold_focus()
  self.focus = vim.api.nvim_get_current_win()
  self:on({ "WinLeave", "BufLeave", "BufWipeout" }, { buffer = vim.api.nvim_get_current_buf() }, function()
    self:cancel()
  end)
end

---Close the modal, then call `callback` with `item`. Only the first call has an effect.
---@param callback? fun(item: lca.picker.Item?)
---@param item? lca.picker.Item
function Modal:finish(callback, item)
  if self.closing then
    return
  end
  self.closing = true
  local cursor = vim.api.nvim_win_is_valid(self.origin) and vim.api.nvim_win_get_cursor(self.origin)
  normal_mode.schedule(function()
    local current = vim.api.nvim_get_current_win()
    local target = current == self.focus and self.origin or current
    active = nil
    vim.api.nvim_del_augroup_by_id(self.group)
    for _, cleanup in ipairs(self.cleanups) do
      cleanup()
    end
    if vim.api.nvim_win_is_valid(target) then
      vim.api.nvim_set_current_win(target)
    end
    if cursor and current == self.origin then
      undo_step_left(cursor)
    end
    if callback then
      callback(item)
    end
  end)
end

function Modal:cancel()
  self:finish(self.on_cancel)
end

---Close the modal and run the action, unless it needs an item and there is none.
---@param action lca.picker.Action
---@param item? lca.picker.Item
function Modal:act(action, item)
  if item or action.global then
    self:finish(action.run, item)
  end
end

---@param start fun(modal: lca.picker.Modal) Opens the windows; called in Normal mode.
---@param on_cancel? fun()
function M.open(start, on_cancel)
  normal_mode.run(function()
    if active then
      active:cancel()
      return M.open(start, on_cancel)
    end
    for group, link in pairs(HIGHLIGHTS) do
      vim.api.nvim_set_hl(0, group, { link = link, default = true })
    end
    local modal = setmetatable({
      closing = false,
      origin = vim.api.nvim_get_current_win(),
      group = vim.api.nvim_create_augroup("lca.picker", {}),
      cleanups = {},
      on_cancel = on_cancel,
    }, Modal)
    active = modal
    if vim.fn.getcmdwintype() ~= "" then
      vim.notify("lca: close the command-line window first", vim.log.levels.WARN)
      return modal:cancel()
    end
    local started, failure = pcall(start, modal)
    if not started then
      modal:cancel()
      error(failure, 0)
    end
  end)
end

return M
