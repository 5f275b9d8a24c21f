-- The two winbars: mode and model above the transcript, and the Working indicator above the input.
local format = require("lca.ui.winbar").format

local M = {}

---@class lca.State
---@field session? string
---@field title? string
---@field root string
---@field mode? string
---@field model? string

---@class lca.Activity
---@field since integer In the event loop's milliseconds.
---@field waiting? string
---@field blocked? boolean An agent has asked the user a question.
---@field stored? boolean The host has stored the message that began it.

---@param state lca.State
---@return string
function M.top(state)
  local chunks = { { " LCA ", "LcaTitle" } }
  if state.mode then
    table.insert(chunks, { " " .. state.mode:gsub("^.", string.upper), state.mode == "act" and "LcaOk" or "LcaInfo" })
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

---@param event { text: string, seconds: integer }
---@return string
function M.waiting(event)
  return event.seconds > 0 and ("Retry in %ds: %s"):format(event.seconds, event.text) or event.text
end

---@param activity lca.Activity?
---@param asking boolean
---@param queued string[]
---@param meter string
---@return string
function M.bottom(activity, asking, queued, meter)
  local spent = { meter ~= "" and " · " .. meter or "", "LcaDim" }
  if not activity then
    return format({ { " " .. (meter ~= "" and meter or "Message"), "LcaDim" }, { "<" } })
  end
  local seconds = math.floor((vim.uv.now() - activity.since) / 1000)
  local time = seconds < 60 and seconds .. "s" or ("%dm %02ds"):format(math.floor(seconds / 60), seconds % 60)
  local wanted = asking and "approval" or activity.blocked and "answer"
  local chunks = { wanted and { " Waiting for your " .. wanted, "LcaWarning" } or { " Working " .. time, "LcaInfo" } }
  if #queued > 0 then
    table.insert(chunks, { (" · %d queued: %s"):format(#queued, queued[1]:sub(1, 200)) })
  end
  table.insert(chunks, { " · " .. (asking and ":Lca review" or activity.waiting or "Ctrl-C stops"), "LcaDim" })
  return format(vim.list_extend(chunks, { spent, { "<" } }))
end

return M
