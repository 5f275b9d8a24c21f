-- The latest state of each chat's team run.
local M = {}

---@class lca.team.Agent
---@field id string
---@field name string
---@field state "pending"|"running"|"waiting"|"done"|"failed"|"skipped"|"interrupted" The host never sends the last.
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
---@field agents lca.team.Agent[] Each follows those that it needs.
---@field received? integer When the agents' `seconds` were true, in the event loop's milliseconds.
---@field chat? lca.Chat The chat that ran it, if that was in this Neovim.
---@field turn? lca.Activity The turn that it is.

---An approval announces itself, and may arrive just after the event that says that its agent waits.
local APPROVAL_LAG_MS = 200

---@type table<lca.Chat, lca.team.Run>
local latest = {}
---@type table<lca.Chat, table<string, boolean>> The agents that wait, and whether the user knows.
local waiting = {}

---@param run lca.team.Run
---@return boolean
function M.is_going(run)
  return run.state == "running" or run.state == "pausing"
end

---@param agent lca.team.Agent
---@return boolean
function M.is_at_work(agent)
  return agent.state == "running" or agent.state == "waiting"
end

---@param chat lca.Chat
---@return lca.team.Run?
function M.going_in(chat)
  return latest[chat] and M.is_going(latest[chat]) and latest[chat] or nil
end

---@param id string
---@return lca.team.Run? run If one of this Neovim's chats is running it.
function M.going(id)
  for _, run in pairs(latest) do
    if run.run == id and M.is_going(run) then
      return run
    end
  end
end

---@param run lca.team.Run
---@param agent lca.team.Agent
---@return number
function M.seconds(run, agent)
  local ticking = M.is_at_work(agent) and M.is_going(run) and run.received
  return agent.seconds + (ticking and (vim.uv.now() - ticking) / 1000 or 0)
end

---For a run of which no more will be heard.
---@param run lca.team.Run
function M.interrupt(run)
  for _, agent in ipairs(run.agents) do
    if M.is_at_work(agent) then
      agent.seconds, agent.state, agent.note = M.seconds(run, agent), "interrupted", ""
    end
  end
  run.state, run.note = "interrupted", ""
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
  local run = M.going_in(chat)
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
  if #names > 0 and not chat.windows:is_in_view() then
    local who = #names > 1 and #names .. " agents are" or require("lca.picker.text").line(names[1]) .. " is"
    local where = require("lca.chat").existing() == chat and ": :LcaChat" or " in another tab page."
    require("lca.ui.notify").info(("%s waiting for you%s"):format(who, where))
  end
end

---@param chat lca.Chat
---@param run lca.team.Run A live event.
function M.record(chat, run)
  run.received, run.chat, run.turn = vim.uv.now(), chat, chat.activity
  local before, now, unannounced = waiting[chat] or {}, {}, false
  for _, agent in ipairs(run.agents) do
    if agent.state == "waiting" then
      now[agent.id] = before[agent.id] or false
      unannounced = unannounced or not now[agent.id]
    end
  end
  latest[chat], waiting[chat] = run, now
  show_blocked(chat)
  if unannounced then
    vim.defer_fn(function()
      announce(chat)
    end, APPROVAL_LAG_MS)
  end
end

---Forgets the runs whose turn is over.
---@return lca.team.Run[] cut_short Those that had no last event: the host died, or the chat was left.
function M.sweep()
  local cut_short = {}
  for chat, run in pairs(latest) do
    if chat.activity ~= run.turn then
      latest[chat], waiting[chat] = nil, nil
      if M.is_going(run) then
        M.interrupt(run)
        table.insert(cut_short, run)
      end
    end
  end
  return cut_short
end

return M
