-- The two winbars: the project, mode and model above the transcript, and the activity and the user's place above the input.
local chunks = require("lca.ui.chunks")
local format = require("lca.ui.winbar").format

local M = {}

local MAX_QUEUED_PREVIEW_BYTES = 200
local SEPARATOR = " · "
local MAX_PROJECT_WIDTH = 24
local MARGIN = 3
local MIN_PART_WIDTH = 12

---@class lca.ChatState
---@field session? string
---@field title? string
---@field root string
---@field mode? string
---@field model? string

---A turn that is running.
---@class lca.Activity
---@field since integer When it began, in the event loop's milliseconds.
---@field waiting? string What it is waiting for, such as a retry.
---@field is_retrying? boolean The server has failed, and has not answered since.
---@field blocked? boolean An agent has asked the user a question.
---@field question? string The id of the call that waits for the user's answer.
---@field stored? boolean The host has stored the message that began it.

---@param state lca.ChatState
---@param jobs string A summary of the running jobs. It comes before the model, whose name may fill the bar.
---@param width integer
---@return string
function M.top(state, jobs, width)
  local line = { { " LCA ", "LcaTitle" } }
  -- Where the bar is too narrow, the parts in this list are cut, and the project stays.
  local rest = {}
  if state.mode then
    table.insert(line, { " " .. state.mode:gsub("^.", string.upper), state.mode == "act" and "LcaOk" or "LcaInfo" })
    table.insert(line, { jobs ~= "" and " · " .. jobs or "", "LcaInfo" })
    table.insert(rest, { " · " .. (state.model ~= "" and state.model or "no model") })
  end
  local indexing = require("lca.commands.index").activities[state.root]
  if indexing then
    table.insert(rest, { " · " .. indexing, "LcaDim" })
  end
  -- Otherwise the transcript's own status line has it.
  if state.title and state.title ~= "" and (vim.o.laststatus == 0 or vim.o.laststatus == 3) then
    table.insert(rest, { " · " .. state.title, "LcaDim" })
  end
  local project = { (" %s/ "):format(chunks.shorten(vim.fs.basename(state.root), MAX_PROJECT_WIDTH)), "LcaDim" }
  local room = width - chunks.width(line) - chunks.width({ project })
  for _, part in ipairs(rest) do
    if room >= MIN_PART_WIDTH or chunks.width({ part }) <= room then
      table.insert(line, { " " .. chunks.shorten(part[1], room - 1), part[2] })
    end
    room = room - chunks.width({ part })
  end
  return format(vim.list_extend(line, { { "<" }, { "=" }, project }))
end

---@param event { text: string, seconds: integer, detail: string }
---@return string
function M.waiting(event)
  if event.seconds > 0 then
    return ("Retry in %ds: %s"):format(event.seconds, event.text)
  end
  return event.detail ~= "" and ("%s (%s)"):format(event.text, event.detail) or event.text
end

---@param activity lca.Activity
---@param awaits_approval boolean
---@return lca.Chunk
local function activity_chunk(activity, awaits_approval)
  if awaits_approval then
    return { " Waiting for your approval", "LcaWarning" }
  elseif activity.blocked or activity.question then
    return { " Waiting for your answer", "LcaWarning" }
  end
  local seconds = math.floor((vim.uv.now() - activity.since) / 1000)
  local elapsed = seconds < 60 and seconds .. "s" or ("%dm %02ds"):format(math.floor(seconds / 60), seconds % 60)
  return { " Working " .. elapsed, "LcaInfo" }
end

---Return the parts of the input's bar after the activity, the most important first.
---@param chat lca.Chat
---@param awaits_approval boolean
---@return string[]
local function details(chat, awaits_approval)
  local activity = chat.activity
  local queued = activity and activity.stored and chat.queued or {}
  local parts = {}
  if #queued > 0 then
    table.insert(parts, ("%d queued: %s"):format(#queued, queued[1]:sub(1, MAX_QUEUED_PREVIEW_BYTES)))
  end
  if awaits_approval then
    table.insert(parts, ":Lca review")
  elseif activity then
    table.insert(parts, activity.waiting or "Ctrl-C stops")
  end
  if chat.meter ~= "" then
    table.insert(parts, chat.meter)
  end
  return parts
end

---Return what the next message will be about: the user's place, or the project if they have left the chat's.
---@param chat lca.Chat
---@return lca.Line
local function destination(chat)
  local directory = require("lca.chat.following").new_project(chat)
  if directory and chat.activity then
    return { { "still in " .. vim.fs.basename(chat.state.root), "LcaWarning" } }
  elseif directory then
    return { { "goes to " .. vim.fs.basename(directory), "LcaWarning" } }
  end
  return chat.location:chunks()
end

---@param chat lca.Chat Its windows are open.
---@param awaits_approval boolean
---@return string
function M.bottom(chat, awaits_approval)
  if chat.amending then
    return format({ { " Amending", "LcaWarning" }, { " · Enter replaces · Ctrl-C cancels", "LcaDim" }, { "<" } })
  end
  local left = { { chat.meter == "" and " Message" or "", "LcaDim" } }
  if chat.activity then
    left = { activity_chunk(chat.activity, awaits_approval) }
  elseif awaits_approval then
    left = { { " A job waits for your approval", "LcaWarning" } }
  end
  local right = destination(chat)
  local room = vim.api.nvim_win_get_width(chat.windows.input) - chunks.width(left) - MARGIN
  local parts = details(chat, awaits_approval)
  -- A retry or a queued message matters more than the place, and that more than the name of its symbol.
  local is_urgent = chat.activity and (chat.activity.waiting or (chat.activity.stored and #chat.queued > 0))
  local reserved = is_urgent and vim.fn.strdisplaywidth(parts[1]) + #SEPARATOR or 0
  while #right > 0 and chunks.width(right) > room - reserved do
    table.remove(right)
  end
  room = room - chunks.width(right)
  for index, part in ipairs(parts) do
    local separator = chunks.width(left) > 0 and SEPARATOR or " "
    room = room - vim.fn.strdisplaywidth(separator)
    local fits = vim.fn.strdisplaywidth(part) <= room
    if fits or (index == 1 and room >= MIN_PART_WIDTH) then
      table.insert(left, { separator .. chunks.shorten(part, room), "LcaDim" })
    end
    room = room - vim.fn.strdisplaywidth(part)
  end
  return format(vim.iter({ left, { { "<" }, { "=" } }, right, { { " " } } }):flatten():totable())
end

return M
