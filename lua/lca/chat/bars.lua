-- The two winbars: mode, jobs and model above the transcript, and the Working indicator above the input.
local format = require("lca.ui.winbar").format

local M = {}

local MAX_QUEUED_PREVIEW_BYTES = 200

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
---@field blocked? boolean An agent has asked the user a question.
---@field question? string The id of the call that waits for the user's answer.
---@field stored? boolean The host has stored the message that began it.

---@param state lca.ChatState
---@param jobs string A summary of the running jobs. It comes before the model, whose name may fill the bar.
---@return string
function M.top(state, jobs)
  local chunks = { { " LCA ", "LcaTitle" } }
  if state.mode then
    table.insert(chunks, { " " .. state.mode:gsub("^.", string.upper), state.mode == "act" and "LcaOk" or "LcaInfo" })
    table.insert(chunks, { jobs ~= "" and " · " .. jobs or "", "LcaInfo" })
    table.insert(chunks, { " · " .. (state.model ~= "" and state.model or "no model") })
  end
  local indexing = require("lca.commands.index").activities[state.root]
  if indexing then
    table.insert(chunks, { " · " .. indexing, "LcaDim" })
  end
  if state.title and state.title ~= "" then
    table.insert(chunks, { " · " .. state.title, "LcaDim" })
  end
  -- What does not fit is cut from the end.
  return format(vim.list_extend(chunks, { { "<" } }))
end

---@return string
function M.amending()
  return format({ { " Amending", "LcaWarning" }, { " · Enter replaces · Ctrl-C cancels", "LcaDim" }, { "<" } })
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

---@param activity lca.Activity?
---@param awaits_approval boolean
---@param queued string[]
---@param meter string
---@return string
function M.bottom(activity, awaits_approval, queued, meter)
  if not activity and awaits_approval then
    return format({ { " A job waits for your approval", "LcaWarning" }, { " · :Lca review", "LcaDim" }, { "<" } })
  elseif not activity then
    return format({ { " " .. (meter ~= "" and meter or "Message"), "LcaDim" }, { "<" } })
  end
  local chunks = { activity_chunk(activity, awaits_approval) }
  if #queued > 0 then
    table.insert(chunks, { (" · %d queued: %s"):format(#queued, queued[1]:sub(1, MAX_QUEUED_PREVIEW_BYTES)) })
  end
  local hint = activity.waiting or "Ctrl-C stops"
  table.insert(chunks, { " · " .. (awaits_approval and ":Lca review" or hint), "LcaDim" })
  table.insert(chunks, { meter ~= "" and " · " .. meter or "", "LcaDim" })
  table.insert(chunks, { "<" })
  return format(chunks)
end

return M
