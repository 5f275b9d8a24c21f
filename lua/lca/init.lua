-- The public API: `:help lca-api`. Each function acts on the current tab page's chat.
-- Apart from `lca.ghost`, every other module is private.
local M = {}

---The result of the last request to the model. LCA sends no request only to test the connection.
---@alias lca.Connection "untried"|"ok"|"failed"

---@class lca.Status
---@field state "idle"|"working"|"approval"
---@field connection lca.Connection
---@field model string Empty until it is known, as is `mode`.
---@field mode string
---@field root string
---@field jobs { id: integer, command: string, ports: integer[] }[] The background jobs that are running.

local SIGNS = { untried = "○", ok = "●", failed = "✗" }
local STATES = { idle = "", working = " · working", approval = " · needs approval" }

---Return the tab page's chat. This loads no module, so a status line may call it from the first redraw.
---@return lca.Chat?
local function existing_chat()
  local chats = package.loaded["lca.chat"]
  return type(chats) == "table" and chats.existing() or nil
end

---Set the options. This is optional. It takes the same table as `vim.g.lca`, and has priority over it.
---@param options lca.Options?
function M.setup(options)
  require("lca.config").set(options)
end

---Show the chat, and go to its input.
function M.open()
  require("lca.chat").get():focus()
end

---Hide the chat. A running turn continues, and the draft is kept.
function M.hide()
  local chat = existing_chat()
  if chat then
    chat.windows:close()
  end
end

function M.toggle()
  require("lca.commands").run("toggle")
end

---Show the chat and send a message, as if it had been typed. The cursor and the draft do not change.
---@param text string
function M.send(text)
  vim.validate("text", text, function(value)
    return type(value) == "string" and value:find("%S") ~= nil
  end, "a string that is not blank")
  local chat = require("lca.chat").get()
  chat:show()
  chat:send(text)
end

---Stop the turn or the inline edit, as :LcaStop does.
function M.stop()
  if existing_chat() then
    require("lca.commands").stop()
  end
end

---@return lca.Status? status Nil if the tab page has no chat.
function M.status()
  local chat = existing_chat()
  return chat and vim.deepcopy(chat.status)
end

---Return the status as plain text, for `%{}` in 'statusline'. It is empty if the tab page has no chat.
---@return string
function M.statusline()
  local chat = existing_chat()
  if not chat then
    return ""
  end
  local status = chat.status
  local model = status.model ~= "" and status.model:gsub("%c", " ") or "LCA"
  local jobs = require("lca.jobs.list").summary(chat.jobs)
  return SIGNS[status.connection] .. " " .. model .. STATES[status.state] .. (jobs ~= "" and " · " .. jobs or "")
end

return M
