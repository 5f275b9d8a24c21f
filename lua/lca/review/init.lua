-- What each chat is waiting for. Only the user answers it.
local keys = require("lca.review.keys")
local notify = require("lca.ui.notify")
local typing = require("lca.review.typing")

local M = {}

---@class lca.Approval
---@field id string
---@field kind "read"|"write"|"delete"|"command"|"external"|"keep"|"start"
---@field danger string
---@field always string
---@field title string
---@field detail string
---@field diff? { path: string, before: string?, after: string }
---@field notes string[]
---@field inline? boolean

local SAVES_TOO = "Also saves your unsaved changes."

---A chat's questions come one at a time, but for the edits of one step. One without a diff is a review with no view.
---@type table<lca.Chat, lca.Review>
local pending = {}

---Approved edits that are not written yet, by the id of their call.
---@type table<string, fun()> Each puts what the user typed into the edit in a buffer.
local unwritten = {}

---@return lca.Review? review This tab page's, else the only one.
local function current()
  local all = vim.tbl_values(pending)
  return pending[require("lca.chat").existing() or false] or #all == 1 and all[1] or nil
end

---@return lca.Review?
local function current_or_say()
  local review = current()
  if not review then
    notify.info(
      next(pending) and "Several chats are waiting. Go to one's tab page." or "Nothing is waiting for approval."
    )
  end
  return review
end

---The user may edit a file during the review, and must know that approving saves that too.
---@param review lca.Review
---@return integer autocmd
local function watch_for_edits(review)
  local buffers = require("lca.editor.buffers")
  return vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "TabEnter" }, {
    callback = function(event)
      if event.event ~= "TabEnter" and vim.bo[event.buf].buftype ~= "" then
        return
      end
      for _, file in ipairs(review.files) do
        local approval = file.approval
        local open = approval.diff and not file.verdict and not vim.list_contains(approval.notes, SAVES_TOO)
        local buf = open and buffers.find(review:path(file))
        if buf and vim.bo[buf].modified and not buffers.lent[buf] then
          table.insert(approval.notes, SAVES_TOO)
          review.chat.view:asking(approval.id, approval)
          if review.view then
            review.view:label()
          end
        end
      end
    end,
  })
end

---@param chat lca.Chat
---@param file lca.ReviewedFile
---@return lca.Review
local function begin(chat, file)
  local inline = file.approval.inline or require("lca.config").get().review == "overlay"
  local review = require("lca.review.review").new(chat, { file }, inline)
  local watcher = watch_for_edits(review)
  review.on_settled = function(settled)
    if settled.verdict == "approved" and settled.draft then
      unwritten[settled.approval.id] = function()
        review.keep_typing(settled)
      end
    end
    if review.over then
      pending[chat] = nil
      vim.api.nvim_del_autocmd(watcher)
    end
    chat.view:asking(settled.approval.id, nil)
    chat:show_status()
  end
  -- Later, so that the step's other edits are there too.
  vim.schedule(function()
    require("lca.review.present").present(review)
  end)
  if require("lca.chat").existing() == chat then
    typing.note_question()
  end
  return review
end

---@param chat lca.Chat
---@param approval lca.Approval
---@param answer fun(decision: table)
---@return fun() withdraw
function M.ask(chat, approval, answer)
  local file, review = { approval = approval, answer = answer }, pending[chat]
  if review then
    table.insert(review.files, file)
  else
    review = begin(chat, file)
    pending[chat] = review
  end
  if review.view then
    review.view:label()
  end
  chat.view:asking(approval.id, approval)
  chat:show_status()
  return function()
    if not file.verdict then
      review:withdraw(file)
    end
  end
end

---An approved edit may still not land: in Composer, it falls with any other that is denied.
---@param event { id: string, status: string }
function M.on_tool_ended(event)
  local keep = unwritten[event.id]
  unwritten[event.id] = nil
  if keep and event.status ~= "ok" then
    keep()
  end
end

---@param chat lca.Chat? By default this tab page's, else the only one that is waiting.
---@return boolean
function M.is_pending(chat)
  return (chat and pending[chat] or not chat and current() or nil) ~= nil
end

---Of several edits, this decides the one that is showing.
---@param approved boolean
---@param reason string?
---@param always boolean? For the rest of the chat, where that is on offer.
function M.decide(approved, reason, always)
  local review = current_or_say()
  if review then
    review:decide(approved, reason, always)
  end
end

---Approves all that is waiting, except what needs a decision of its own.
function M.approve_all()
  local review = current_or_say()
  if review then
    review:approve_all()
  end
end

---Goes to what is waiting.
function M.show()
  local review = current_or_say()
  if review and review.file.approval.diff then
    review:enter()
  elseif review then
    local chat = review.chat
    if require("lca.chat").existing() == chat or not chat.windows:is_open() then
      chat:show()
    end
    vim.api.nvim_set_current_win(chat.windows.transcript)
    chat.view.transcript:follow(chat.windows.transcript)
  end
end

---@param approved boolean
---@param always boolean?
---@return fun()
local function deciding_key(approved, always)
  return keys.deciding(function()
    M.decide(approved, nil, always)
  end)
end

---The keys that answer from the chat.
---@type lca.Key[]
M.KEYS = {
  { { "ga" }, "Approve", deciding_key(true) },
  { { "gY" }, "Approve all the edits of this step", keys.deciding(M.approve_all) },
  { { "gA" }, "Approve for the rest of the chat", deciding_key(true, true) },
  { { "gd" }, "Deny", deciding_key(false) },
  { { "gD" }, "Deny with a reason", keys.ask_reason },
  {
    { "?" },
    "Show these keys",
    function()
      require("lca.chat.keys").help()
    end,
  },
}

---@param buf integer
function M.map_keys(buf)
  for _, key in ipairs(M.KEYS) do
    vim.keymap.set("n", key[1][1], key[3], { buffer = buf, nowait = true, desc = key[2] })
  end
end

return M
