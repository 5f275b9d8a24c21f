-- Bringing a question before the user without taking their keys, their window or their tab page.
local notify = require("lca.ui.notify")
local typing = require("lca.review.typing")

local M = {}

local RETRY_MS = 200

---@param review lca.Review
---@return boolean
local function is_at_home(review)
  local in_changes = vim.iter(require("lca.review.changes").open()):any(function(changes)
    return changes.view ~= nil and changes.view:has_cursor()
  end)
  return require("lca.chat").existing() == review.chat and not in_changes
end

---@param review lca.Review
---@param is_time fun(): boolean
---@param action fun()
local function when(review, is_time, action)
  if review.over or review.view then
    return
  elseif not is_time() then
    vim.defer_fn(function()
      when(review, is_time, action)
    end, RETRY_MS)
    return
  end
  local ok, problem = pcall(action)
  if not ok then
    notify.warn(("%s awaits your approval, but could not be shown: %s"):format(review.file.approval.title, problem))
  end
end

---@param review lca.Review
local function announce(review)
  local where = is_at_home(review) and "" or " in another tab page"
  local what = #review.files > 1 and ("%d edits await"):format(#review.files) or review.file.approval.title .. " awaits"
  notify.info(("%s your review%s: :Lca review"):format(what, where))
end

---A diff opens behind the user's back. An overlay changes a buffer and its keys, so it waits for a pause in that file.
---@param review lca.Review
local function open_quietly(review)
  when(review, function()
    if not is_at_home(review) or typing.is_fragile() then
      return false
    end
    return not review.inline
      or not typing.is_busy() and require("lca.editor.buffers").find(review:path()) == vim.api.nvim_get_current_buf()
  end, function()
    if review.inline then
      typing.note_question()
    end
    review:open()
  end)
end

---@param review lca.Review
local function show_edit(review)
  if vim.api.nvim_get_mode().mode == "i" and vim.api.nvim_get_current_buf() == review.chat.input.buf then
    review:open()
    local diff = review:diff()
    if diff then
      diff:enter_typing()
    end
  elseif typing.is_busy() or typing.is_fragile() then
    announce(review)
    open_quietly(review)
  else
    review:enter()
    typing.note_question()
  end
end

---@param chat lca.Chat
local function show_card(chat)
  if not chat.windows:is_in_view() then
    chat:show()
  elseif vim.api.nvim_get_current_win() ~= chat.windows.transcript then
    chat.view.transcript:follow(chat.windows.transcript)
  end
end

---@param review lca.Review
function M.present(review)
  local away = not is_at_home(review)
  if away and not review.over then
    announce(review)
  end
  when(review, function()
    return is_at_home(review) and vim.fn.getcmdwintype() == ""
  end, function()
    if not review.file.approval.diff then
      show_card(review.chat)
    elseif away then
      open_quietly(review)
    else
      show_edit(review)
    end
  end)
end

return M
