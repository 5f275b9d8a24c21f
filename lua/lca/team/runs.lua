-- The latest state of each chat's team run.
local M = {}

---@class lca.team.Agent
---@field id string
---@field name string
---@field state "pending"|"running"|"waiting"|"done"|"failed"|"skipped"|"interrupted" Only Lua sets the last.
---@field needs string[]
---@field tokens integer
---@field seconds number
---@field runs integer
---@field note string

---@class lca.team.Run
---@field run string
---@field team string
---@field task string
---@field state "running"|"pausing"|"paused"|"finished"|"failed"|"cancelled"|"interrupted"
---@field tokens integer
---@field budget integer
---@field note string
---@field agents lca.team.Agent[] Each comes after the agents that it needs.
---@field received_at? integer When the agents' `seconds` were received, in the event loop's milliseconds.
---@field chat? lca.Chat The chat that ran it, if that was in this Neovim.
---@field activity? lca.Activity The chat's turn in which it runs.

---An approval has its own notification, and may arrive just after the event that says that its agent waits.
local APPROVAL_LAG_MS = 200

---@type table<lca.Chat, lca.team.Run>
local latest = {}
---@type table<lca.Chat, table<string, boolean>> The agents that wait, and whether the user has been told.
local waiting = {}

---@param run lca.team.Run
---@return boolean
function M.is_active(run)
  return run.state == "running" or run.state == "pausing"
end

---@param agent lca.team.Agent
---@return boolean
function M.is_agent_busy(agent)
  return agent.state == "running" or agent.state == "waiting"
end

---@param chat lca.Chat
---@return lca.team.Run?
function M.active_in_chat(chat)
  local run = latest[chat]
  if run and M.is_active(run) then
    return run
  end
end

---@param id string
---@return lca.team.Run? run If one of this Neovim's chats is running it.
function M.find_active(id)
  for _, run in pairs(latest) do
    if run.run == id and M.is_active(run) then
      return run
    end
  end
end

---@param run lca.team.Run
---@param agent lca.team.Agent
---@return number
function M.elapsed_seconds(run, agent)
  if M.is_agent_busy(agent) and M.is_active(run) and run.received_at then
    return agent.seconds + (vim.uv.now() - run.received_at) / 1000
  end
  return agent.seconds
end

---Mark a run for which no more events will come.
---@param run lca.team.Run
function M.mark_interrupted(run)
  for _, agent in ipairs(run.agents) do
    if M.is_agent_busy(agent) then
      agent.seconds = M.elapsed_seconds(run, agent)
      agent.state = "interrupted"
      agent.note = ""
    end
  end
  run.state = "interrupted"
  run.note = ""
end

---@param chat lca.Chat
local function show_blocked(chat)
  local blocked = vim.tbl_contains(waiting[chat], true) or nil
  if chat.activity and chat.activity.blocked ~= blocked then
    chat.activity.blocked = blocked
    chat:show_status()
  end
end

---@param chat lca.Chat
local function announce(chat)
  local run = M.active_in_chat(chat)
  if not run or require("lca.review").is_pending(chat) then
    return
  end
  local names = {}
  for _, agent in ipairs(run.agents) do
    if waiting[chat][agent.id] == false then
      waiting[chat][agent.id] = true
      table.insert(names, agent.name)
    end
  end
  show_blocked(chat)
  if #names > 0 and not chat.windows:is_visible() then
    local who = #names > 1 and #names .. " agents are" or require("lca.picker.text").line(names[1]) .. " is"
    local where = require("lca.chat").existing() == chat and ": :LcaChat" or " in another tab page."
    require("lca.ui.notify").info(("%s waiting for you%s"):format(who, where))
  end
end

---@param chat lca.Chat
---@param run lca.team.Run A live event.
function M.record(chat, run)
  run.received_at = vim.uv.now()
  run.chat = chat
  run.activity = chat.activity
  local previous = waiting[chat] or {}
  local current = {}
  local unannounced = false
  for _, agent in ipairs(run.agents) do
    if agent.state == "waiting" then
      current[agent.id] = previous[agent.id] or false
      unannounced = unannounced or not current[agent.id]
    end
  end
  latest[chat] = run
  waiting[chat] = current
  show_blocked(chat)
  if unannounced then
    vim.defer_fn(function()
      announce(chat)
    end, APPROVAL_LAG_MS)
  end
end

---Forget the runs whose turn is over.
---@return lca.team.Run[] interrupted Those that had no final event: the host died, or the user left the chat.
function M.remove_ended()
  local interrupted = {}
  for chat, run in pairs(latest) do
    if chat.activity ~= run.activity then
      latest[chat] = nil
      waiting[chat] = nil
      if M.is_active(run) then
        M.mark_interrupted(run)
        table.insert(interrupted, run)
      end
    end
  end
  return interrupted
end

return M
