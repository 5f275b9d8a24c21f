-- What each kind of event looks like. These are pure functions from data to lines.
local card_text = require("lca.chat.card_text")

local M = {}

---A tool call, an attachment or the model's reasoning: one line that can be opened to show the details.
---@class lca.Card
---@field title string
---@field state "running"|"asking"|"ok"|"failed"|"denied"|"cancelled"|"info"
---@field summary string
---@field detail string
---@field language? string
---@field approvals lca.Approval[] Those that wait. Only a command's changes make more than one.
---@field open? boolean
---@field hides_keys? boolean Another card below it lists the keys.
---@field block lca.Block

local LIVE_LINES = 8
local MAX_LIVE_BYTES = 2000
local USER_BAR = { "▌ ", "LcaUserBar", repeats = true }
local SIGNS = {
  running = { "… ", "LcaInfo" },
  asking = { "? ", "LcaWarning" },
  ok = { "✓ ", "LcaOk" },
  failed = { "✗ ", "LcaError" },
  denied = { "✗ ", "LcaWarning" },
  cancelled = { "■ ", "LcaWarning" },
  info = { "", "LcaDim" },
}
local CHECKBOXES = { pending = { "☐ " }, in_progress = { "◐ ", "LcaInfo" }, done = { "☑ ", "LcaOk" } }
local NOTICES = { info = { "• ", "LcaInfo" }, warning = { "! ", "LcaWarning" }, error = { "✗ ", "LcaError" } }

---@return lca.Line[]
function M.heading()
  return { card_text.key_hints("", { { "Enter", "sends" }, { "/", "commands" }, { "@", "files" }, { "g?", "keys" } }) }
end

---@param text string
---@param images string[]
---@return lca.Line[]
function M.user_message(text, images)
  local lines = { {} }
  for _, line in ipairs(card_text.split(text)) do
    table.insert(lines, { USER_BAR, { line, "LcaUser" } })
  end
  for _, image in ipairs(images) do
    table.insert(lines, { USER_BAR, { "+ " .. image, "LcaDim" } })
  end
  return lines
end

---@param level "info"|"warning"|"error"
---@param text string
---@param hint string?
---@return lca.Line[]
function M.notice(level, text, hint)
  local lines = card_text.append({ {} }, text, NOTICES[level][1], "  ", NOTICES[level][2])
  if hint and hint ~= "" then
    card_text.append(lines, hint, "  ", "  ")
  end
  return lines
end

---@param event { text: string, choices: string[] }
---@return lca.Line[]
function M.question(event)
  local lines = card_text.append({ {} }, event.text, "? ", "  ", "LcaWarning")
  for number, choice in ipairs(event.choices) do
    table.insert(lines, { { ("  %d. "):format(number), "LcaKey" }, { choice } })
  end
  local hint = #event.choices > 0 and "  Send a number, or your own words." or "  Your next message answers it."
  table.insert(lines, { { hint, "LcaDim" } })
  return lines
end

---@param steps { text: string, status: string }[]
---@return lca.Line[]
function M.plan(steps)
  local lines = { {}, { { "Plan", "LcaTitle" } } }
  for _, step in ipairs(steps) do
    table.insert(lines, { CHECKBOXES[step.status], { step.text, step.status == "done" and "LcaDim" or nil } })
  end
  return lines
end

---@param line lca.Line
---@param summary string
---@return lca.Line
local function append_summary(line, summary)
  local added, removed, rest = summary:match("^%+(%d+) %-(%d+)(.*)")
  if added then
    table.insert(line, { " ·", "LcaDim" })
    card_text.append_counts(line, tonumber(added) --[[@as integer]], tonumber(removed) --[[@as integer]])
    table.insert(line, { rest, "LcaDim" })
  elseif summary ~= "" then
    table.insert(line, { " · " .. summary, "LcaDim" })
  end
  return line
end

---Colour only the first word, which names the action.
---@param title string
---@return lca.Line
local function title_chunks(title)
  local action, subject = title:match("^(%S*)(.*)$")
  return { { action, "LcaTool" }, { subject } }
end

---@param approval lca.Approval
---@return lca.Line
local function approval_title(approval)
  local title = card_text.shorten(approval.title)
  -- A command is shown in full on the lines below.
  if approval.command ~= "" then
    title = "Ran"
  elseif approval.kind == "command" and approval.destination == "" then
    title = "Run"
  end
  local line = vim.list_extend(title_chunks(title), { { " · ", "LcaDim" }, { "needs your approval", "LcaWarning" } })
  if approval.diff and approval.changes_of == "" then
    local added, removed = require("lca.chat.diff_preview").counts(approval.diff)
    if added and removed then
      table.insert(line, { " ·", "LcaDim" })
      card_text.append_counts(line, added, removed)
    end
  end
  return line
end

---@param card lca.Card
---@return lca.Line
local function title_line(card)
  local fold = "  "
  if card.open then
    fold = "▾ "
  elseif card.detail ~= "" then
    fold = "▸ "
  end
  local line = { { fold, "LcaDim" }, SIGNS[card.state] }
  if #card.approvals > 0 then
    return vim.list_extend(line, approval_title(card.approvals[1]))
  end
  local title = card_text.shorten(card.title)
  vim.list_extend(line, card.state == "info" and { { title, "LcaDim" } } or title_chunks(title))
  return append_summary(line, card_text.shorten(card.summary))
end

---Return what a terminal would leave of a line. A progress bar redraws itself after a carriage return.
---@param line string
---@return string
function M.last_drawn(line)
  return line:find("\r", 1, true) and line:gsub("\r+$", ""):match(".*\r(.*)") or line
end

---Split a command's output into lines, as a terminal would leave them.
---@param output string
---@return string[]
function M.output_lines(output)
  return vim.tbl_map(M.last_drawn, output ~= "" and card_text.split(output) or {})
end

---Return the lines of a card's detail: all of them if it is open, and else the last few.
---@param card lca.Card
---@return string[]
local function detail_lines(card)
  local text = card.open and card.detail or card.detail:sub(-MAX_LIVE_BYTES)
  local lines = card.language and card_text.split(text) or M.output_lines(text)
  return card.open and lines or vim.list_slice(lines, math.max(#lines - LIVE_LINES + 1, 1))
end

---Return the card's title line. If the card asks for approval, all that would be done follows it.
---@param card lca.Card
---@return lca.Line[]
function M.head(card)
  local lines = { title_line(card) }
  if #card.approvals > 0 then
    local output = vim.tbl_map(function(line)
      return { { card_text.INDENT .. line, "LcaDim" } }
    end, detail_lines(card))
    vim.list_extend(lines, require("lca.chat.approval_card").lines(card, output))
  end
  return lines
end

---@param approval lca.Approval
---@return lca.Line[]
function M.job_question(approval)
  local card = { title = approval.title, state = "asking", summary = "", detail = "", approvals = { approval } }
  return vim.list_extend({ {} }, M.head(card))
end

---Return the lines under a card that is open or runs.
---@param card lca.Card
---@return string[]
function M.body(card)
  if card.detail == "" or #card.approvals > 0 or not (card.open or card.state == "running") then
    return {}
  end
  return detail_lines(card)
end

return M
