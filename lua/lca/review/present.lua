-- Shows a new approval to the user without taking their keys, their window or their tab page.
local notify = require("lca.ui.notify")
local typing = require("lca.review.typing")

local M = {}

local RETRY_MS = 200

---Tell whether the user is in the tab page of the review's chat, and not looking at :Lca changes.
---@param review lca.Review
---@return boolean
local function is_in_chats_tab(review)
  local in_changes = vim.iter(require("lca.review.changes").list()):any(function(changes)
    return changes.view ~= nil and changes.view:has_cursor()
  end)
  return require("lca.chat").existing() == review.chat and not in_changes
end

---Run `action` once `is_ready` holds, unless the review has ended or is showing by then.
---@param review lca.Review
---@param is_ready fun(): boolean
---@param action fun()
local function run_when(review, is_ready, action)
  if review.finished or review.view then
    return
  elseif not is_ready() then
    vim.defer_fn(function()
      run_when(review, is_ready, action)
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
  local where = is_in_chats_tab(review) and "" or " in another tab page"
  local what = #review.files > 1 and ("%d edits await"):format(#review.files) or review.file.approval.title .. " awaits"
  notify.info(("%s your review%s: :Lca review"):format(what, where))
end

---Open the view without moving the cursor. An overlay changes a buffer and its keys, so it waits for a pause there.
---@param review lca.Review
local function open_quietly(review)
  run_when(review, function()
    if not is_in_chats_tab(review) or typing.is_in_transient_state() then
      return false
    end
    if not (review.inline and review.file.approval.diff) then
      return true
    end
    return not typing.is_busy() and require("lca.editor.buffers").find(review:path()) == vim.api.nvim_get_current_buf()
  end, function()
    if review.inline then
      typing.record_question()
    end
    review:open()
  end)
end

---@param review lca.Review
local function show_edit(review)
  if vim.api.nvim_get_mode().mode == "i" and vim.api.nvim_get_current_buf() == review.chat.input.buf then
    review:open()
    local diff = review:diff_view()
    if diff then
      diff:enter_with_input()
    end
  elseif typing.is_busy() or typing.is_in_transient_state() then
    announce(review)
    open_quietly(review)
  else
    review:enter()
    typing.record_question()
  end
end

---@param chat lca.Chat
local function show_card(chat)
  if not chat.windows:is_visible() then
    chat:show()
  elseif vim.api.nvim_get_current_win() ~= chat.windows.transcript then
    chat.view.transcript:scroll_to_end(chat.windows.transcript)
  end
end

---@param review lca.Review
function M.present(review)
  local is_elsewhere = not is_in_chats_tab(review)
  if is_elsewhere and not review.finished then
    announce(review)
  end
  run_when(review, function()
    return is_in_chats_tab(review) and vim.fn.getcmdwintype() == ""
  end, function()
    if not review:has_diff() then
      show_card(review.chat)
    elseif is_elsewhere then
      open_quietly(review)
    else
      show_edit(review)
    end
  end)
end

return M
