-- The course of a chat's turn: what has been sent, what the host has taken, and how the server is doing.
local hooks = require("lca.chat.autocmds")
local status = require("lca.chat.bars")

local M = {}

local FROM_THE_MODEL = { text = true, reasoning = true, tool_started = true, usage = true }

---@param chat lca.Chat
local function work(chat)
  if not chat.activity then
    chat.activity = { since = vim.uv.now() }
    chat.timer:start(
      1000,
      1000,
      vim.schedule_wrap(function()
        chat:show_status()
      end)
    )
  end
end

---@param chat lca.Chat
---@param ended { reason: string, files: table[]? }
local function finish(chat, ended)
  if chat.activity and chat.activity.stored then
    hooks.fire(chat, "LcaTurnEnd", { reason = ended.reason, files = ended.files or {} })
  end
  chat.activity = nil
  chat.timer:stop()
end

---Goes idle, and gives back what the host never stored.
---@param chat lca.Chat
---@param reason "stopped"|"failed"
function M.rest(chat, reason)
  finish(chat, { reason = reason })
  if #chat.queued > 0 then
    chat.input:restore(table.concat(chat.queued, "\n"))
    chat.queued = {}
  end
end

---@param chat lca.Chat
---@param text string
---@return string? queued
local function dequeue(chat, text)
  -- The host mends invalid UTF-8, so its copy may differ. It takes them in order.
  local index = 1
  for position, queued in ipairs(chat.queued) do
    if queued == text then
      index = position
      break
    end
  end
  chat.drafts:touch()
  return table.remove(chat.queued, index)
end

---@param chat lca.Chat
---@param text string
local function take_back(chat, text)
  if dequeue(chat, text) then
    chat.input:restore(text)
  end
  if #chat.queued == 0 and chat.activity and not chat.activity.stored then
    M.rest(chat, "stopped")
  end
  chat:show_status()
end

---@param chat lca.Chat
---@param text string
---@param focus lca.Focus
function M.send(chat, text, focus)
  table.insert(chat.queued, text)
  chat.drafts:touch()
  chat.sent_from[text] = focus
  work(chat)
  chat:show_status()
  chat:call("send", { text = text, focus = focus }, function(_, failure)
    if not failure then
      chat.unconfigured = false
      return
    end
    take_back(chat, text)
    if failure.unconfigured then
      require("lca.setup.wizard").start(chat, text)
    else
      chat:fail(failure)
    end
  end)
end

---What a live event means besides its place in the transcript.
---@param chat lca.Chat
---@param event table
function M.track(chat, event)
  local waited, connection = chat.activity and chat.activity.waiting, chat.connection
  if chat.activity then
    chat.activity.waiting = event.type == "waiting" and status.waiting(event) or nil
  end
  if FROM_THE_MODEL[event.type] then
    chat.connection = "ok"
    if not waited and connection == "ok" then
      return
    end
  elseif event.type == "state" then
    chat.connection = event.model == chat.state.model and connection or "untried"
    chat.state = event
  elseif event.type == "meter" then
    chat.meter = event.text
  elseif event.type == "user" then
    table.insert(chat.taken, { text = event.text, focus = chat.sent_from[dequeue(chat, event.text) or ""] })
    work(chat)
    if not chat.activity.stored then
      chat.activity.stored = true
      hooks.fire(chat, "LcaTurnStart")
    end
  elseif event.type == "unsent" then
    take_back(chat, event.text)
  elseif event.type == "notice" and event.level == "error" then
    chat.connection = event.server and "failed" or connection
    require("lca.ui.notify").failure({ message = event.text, hint = event.hint }, chat.windows:is_in_view())
  elseif event.type == "turn_ended" then
    finish(chat, event)
    if event.reason == "stopped" and not chat.windows:is_in_view() then
      require("lca.ui.notify").info("Stopped.")
    end
    if #chat.queued > 0 then
      work(chat)
    end
  end
  chat:show_status()
end

return M
