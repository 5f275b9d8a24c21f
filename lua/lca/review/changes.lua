-- :Lca changes: shows what the last turn or the whole chat changed, and reverts it by hunk.
local hunks = require("lca.review.hunks")
local notify = require("lca.ui.notify")

local M = {}

local MAX_NAMES_BYTES = 500

---@type table<lca.Chat, lca.Review>
local reviews = {}

---@return lca.Review[]
function M.list()
  return vim.tbl_values(reviews)
end

---@param chat lca.Chat
function M.close(chat)
  if reviews[chat] then
    reviews[chat].finished = true
    reviews[chat]:hide()
    reviews[chat] = nil
  end
end

---@param review lca.Review
---@param whole_chat boolean
---@return fun(hunk: lca.Hunk?)
local function make_revert(review, whole_chat)
  local chat = review.chat
  local id = review.chat.id
  local busy = false
  return function(hunk)
    local file = review.file
    local draft = review:draft()
    if chat.id ~= id then
      return notify.warn("These changes are from a chat that has been left. :Lca undo still takes them back.")
    elseif busy or file.verdict then
      return
    end
    busy = true
    -- An empty file that was created or deleted has no hunk.
    local reverted = hunk and hunks.without(draft.base, draft.lines, hunk) or draft.base
    local params = {
      whole = whole_chat,
      path = file.approval.diff.path,
      shown = hunks.text(draft.lines),
      wanted = hunks.text(reverted),
    }
    chat:call("revert", params, function(lines, failure)
      busy = false
      if failure then
        return notify.failure(failure)
      end
      chat.view:notice("info", lines[1], ":Lca undo takes that back.")
      notify.info("Reverted. :Lca undo takes that back.")
      draft:set(reverted)
      file.verdict = #draft:hunks() == 0 and "reverted" or nil
      if file.verdict and file == review.file and not review:go_to_undecided(1) then
        M.close(chat)
      elseif review.view then
        if vim.api.nvim_get_current_buf() == draft.buf then
          require("lca.review.cursor").jump(draft, draft:hunks(), 0)
        end
        review.view:redraw()
      end
    end)
  end
end

---@param scope string "chat" for the whole chat, or empty for its last turn that changed a file.
function M.show(scope)
  local chat = require("lca.chat").existing()
  local whole_chat = scope == "chat"
  if scope ~= "" and not whole_chat then
    return notify.failure({ message = "Say :Lca changes, or :Lca changes chat." })
  elseif not chat then
    return notify.info("No chat has changed anything here.")
  end
  chat:call("changes", { whole = whole_chat }, function(changes, failure)
    if failure then
      return notify.failure(failure)
    elseif #changes.left_out > 0 then
      notify.warn(
        "Not shown, being no text or too many: " .. table.concat(changes.left_out, ", "):sub(1, MAX_NAMES_BYTES)
      )
    elseif #changes.diffs == 0 then
      notify.info(whole_chat and "Nothing of this chat's is changed." or "Nothing of the last turn's is changed.")
    end
    M.close(chat)
    local title = whole_chat and "The chat's changes" or "The last changes"
    local files = vim.tbl_map(function(diff)
      return { approval = { title = title, diff = diff, notes = { changes.notes[diff.path] }, danger = "" } }
    end, changes.diffs)
    if #files > 0 then
      local review = require("lca.review.review").new(chat, files, false)
      review.revert = make_revert(review, whole_chat)
      reviews[chat] = review
      review:enter()
    end
  end)
end

return M
