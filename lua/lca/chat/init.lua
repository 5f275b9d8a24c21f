-- The chats, one for each tab page that has asked for one, connected to the host.
local Chat = require("lca.chat.chat")
local host = require("lca.rpc.host")

local M = {}

local RESTART_PAUSE_MS = 5000

---@type table<integer, lca.Chat> By tab page.
local chats = {}
local last_death = -RESTART_PAUSE_MS
---@type { transcript: lca.Transcript, block: lca.Block }?
local progress

---@param id integer?
---@return lca.Chat?
local function with_id(id)
  for _, chat in pairs(chats) do
    if chat.id == id then
      return chat
    end
  end
end

---@type lca.host.Listener
local listener = {
  event = function(id, event)
    local chat = with_id(id)
    if chat then
      chat:on_event(event)
    end
  end,
  approve = function(params, answer)
    local chat = with_id(params.chat)
    if chat then
      return require("lca.review").ask(chat, params.approval, answer)
    end
    return function() end -- Its chat is closing, which withdraws the question.
  end,
  building = function(line, first)
    local chat = M.existing() or select(2, next(chats))
    if chat and first then
      chat.view:notice("info", line)
      progress = { transcript = chat.view.transcript, block = chat.view.transcript:add({ {} }) }
    elseif progress then
      progress.transcript:update(progress.block, { { { "  " .. line, "LcaDim" } } })
    end
  end,
  died = function(failure)
    for _, chat in pairs(chats) do
      chat:on_host_death(failure)
      -- A host that keeps dying is left until the user's next action.
      if vim.uv.now() - last_death >= RESTART_PAUSE_MS then
        chat:warm_up()
      end
    end
    last_death = vim.uv.now()
  end,
}

local function close_orphans()
  for tab, chat in pairs(chats) do
    if not vim.api.nvim_tabpage_is_valid(tab) then
      chats[tab] = nil
      chat:close()
    end
  end
end

local function connect()
  host.listener = listener
  require("lca.editor.buffers").watch_saves()
  local group = vim.api.nvim_create_augroup("lca.chats", {})
  vim.api.nvim_create_autocmd("TabClosed", { group = group, callback = vim.schedule_wrap(close_orphans) })
  vim.api.nvim_create_autocmd("VimLeavePre", {
    group = group,
    callback = function()
      for _, chat in pairs(chats) do
        chat.drafts:keep()
      end
    end,
  })
end

---The current tab page's chat. A tab page whose `t:lca_chat` is a chat's id belongs to that chat.
---@return lca.Chat?
function M.existing()
  return with_id(vim.t.lca_chat) or chats[vim.api.nvim_get_current_tabpage()]
end

---@param root string
---@return lca.Chat[]
function M.in_project(root)
  return vim.tbl_filter(function(chat)
    return chat.state.root == root
  end, chats)
end

---The current one, begun if there is none.
---@return lca.Chat
function M.get()
  local chat = M.existing()
  if not chat then
    if host.listener ~= listener then
      connect()
    end
    -- So that a tab page closed a moment ago has left its draft.
    close_orphans()
    chat = Chat.new(vim.api.nvim_get_current_tabpage())
    chats[chat.tab] = chat
  end
  return chat
end

return M
