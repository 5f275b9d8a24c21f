-- What each kind of event looks like. These are pure functions from data to lines.
local M = {}

---A tool call, an attachment or the model's reasoning: one line that can be opened to show the details.
---@class lca.Card
---@field title string
---@field state "running"|"asking"|"ok"|"failed"|"denied"|"cancelled"|"info"
---@field summary string
---@field detail string
---@field language? string
---@field approval? lca.Approval
---@field open? boolean
---@field hides_keys? boolean Another card below it lists the keys.
---@field block lca.Block

local TITLE_WIDTH = 90
local LIVE_LINES = 8
local MAX_LIVE_BYTES = 2000
local MAX_SHORT_DETAIL_BYTES = 400
local INDENT = "    "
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

---@param text string
---@return string[]
local function split(text)
  return vim.split(text:gsub("\r\n", "\n"):gsub("\n+$", ""), "\n", { plain = true })
end

---@param text string
---@return string
local function shorten(text)
  local line = text:match("^[^\n]*")
  local kept = line:sub(1, vim.str_byteindex(line, "utf-32", TITLE_WIDTH, false))
  return #kept < #text and kept .. " …" or text
end

---@param lines lca.Line[]
---@param text string
---@param first_prefix string Goes before the first line.
---@param other_prefix string Goes before each other line.
---@param group string?
---@return lca.Line[]
local function append_text(lines, text, first_prefix, other_prefix, group)
  for index, line in ipairs(split(text)) do
    table.insert(lines, { { (index == 1 and first_prefix or other_prefix) .. line, group } })
  end
  return lines
end

---@return lca.Line[]
function M.heading()
  return {
    {
      { "Enter", "LcaKey" },
      { " sends · ", "LcaDim" },
      { "/", "LcaKey" },
      { " commands · ", "LcaDim" },
      { "@", "LcaKey" },
      { " files · ", "LcaDim" },
      { "Esc ?", "LcaKey" },
      { " keys", "LcaDim" },
    },
  }
end

---@param text string
---@param images string[]
---@return lca.Line[]
function M.user_message(text, images)
  local lines = append_text({ {} }, text, "▌ ", "▌ ", "LcaUser")
  if #images > 0 then
    append_text(lines, table.concat(images, "\n"), "▌ + ", "▌ + ", "LcaDim")
  end
  return lines
end

---@param level "info"|"warning"|"error"
---@param text string
---@param hint string?
---@return lca.Line[]
function M.notice(level, text, hint)
  local lines = append_text({ {} }, text, NOTICES[level][1], "  ", NOTICES[level][2])
  if hint and hint ~= "" then
    append_text(lines, hint, "  ", "  ")
  end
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

---@param card lca.Card
---@return lca.Line
local function title_line(card)
  local fold = "  "
  if card.open then
    fold = "▾ "
  elseif card.detail ~= "" then
    fold = "▸ "
  end
  local approval = card.approval
  local title, summary
  if approval then
    -- A command is shown in full on the lines below.
    title = approval.kind == "command" and "Run" or shorten(approval.title)
    summary = "needs your approval"
  else
    title = shorten(card.title)
    summary = shorten(card.summary)
  end
  return {
    { fold, "LcaDim" },
    SIGNS[card.state],
    { title, card.state == "info" and "LcaDim" or "LcaTool" },
    { summary ~= "" and " · " .. summary or "", "LcaDim" },
  }
end

---@param lines lca.Line[] The card's title line.
---@param approval lca.Approval
local function append_approval(lines, approval)
  if approval.detail ~= "" then
    append_text(lines, approval.detail, approval.kind == "command" and INDENT .. "$ " or INDENT, INDENT)
  end
  if #lines > LIVE_LINES or #approval.detail > MAX_SHORT_DETAIL_BYTES then
    -- Its start may have scrolled out of view.
    local reminder = ("%d lines above, from: %s"):format(#lines - 1, shorten(vim.trim(approval.detail)))
    append_text(lines, reminder, INDENT, INDENT, "LcaWarning")
  end
  for _, note in ipairs(approval.notes) do
    append_text(lines, note, INDENT, INDENT, "LcaWarning")
  end
  if approval.danger ~= "" then
    table.insert(lines, { { INDENT }, { " " .. approval.danger .. " ", "LcaDanger" } })
  end
end

---@param lines lca.Line[]
---@param approval lca.Approval
local function append_approval_keys(lines, approval)
  table.insert(lines, { { "    ga", "LcaKey" }, { " :LcaApprove  " }, { "gd", "LcaKey" }, { " :LcaDeny" } })
  if approval.always ~= "" then
    table.insert(lines, { { "    gA", "LcaKey" }, { (" approves %s for this chat"):format(approval.always) } })
  end
  if approval.diff then
    table.insert(lines, { { "    gv", "LcaKey" }, { " :Lca review shows the diff" } })
  end
end

---Return the card's title line. If the card asks for approval, all that would be done follows it.
---@param card lca.Card
---@return lca.Line[]
function M.head(card)
  local lines = { title_line(card) }
  if card.approval then
    append_approval(lines, card.approval)
    if not card.hides_keys then
      append_approval_keys(lines, card.approval)
    end
  end
  return lines
end

---Return the lines under a card: all of them if it is open, and the last few while it runs.
---@param card lca.Card
---@return string[]
function M.body(card)
  if card.detail == "" or card.approval or not (card.open or card.state == "running") then
    return {}
  end
  local lines
  if card.open then
    lines = split(card.detail)
  else
    lines = split(card.detail:sub(-MAX_LIVE_BYTES))
    lines = vim.list_slice(lines, math.max(#lines - LIVE_LINES + 1, 1))
  end
  if card.language then
    return lines
  end
  return vim.tbl_map(function(line)
    -- A progress bar redraws itself after a carriage return.
    local redrawn = line:find("\r", 1, true) and line:gsub("\r+$", ""):match(".*\r(.*)")
    return INDENT .. (redrawn or line)
  end, lines)
end

---@param event table A turn_ended event.
---@return lca.Chunk
local function turn_title(event)
  if event.ok then
    return { "✓ " .. event.title, "LcaOk" }
  elseif event.reason == "paused" or event.reason == "stopped" then
    return { "■ " .. event.title, "LcaWarning" }
  end
  return { "✗ " .. event.title, event.reason == "failed" and "LcaError" or "LcaWarning" }
end

---@param event table A turn_ended event.
---@return lca.Line[] lines Empty after a plain answer.
function M.turn_summary(event)
  local lines = {}
  if event.title ~= "" then
    lines = { {}, { turn_title(event) } }
  end
  for _, file in ipairs(event.files) do
    table.insert(lines, { { ("  %-8s"):format(file.change), "LcaDim" }, { file.path } })
  end
  for _, command in ipairs(event.commands) do
    local status = command.status and " · exit " .. command.status or " · did not finish"
    local group = command.status == 0 and "LcaOk" or "LcaError"
    table.insert(lines, { { "  ran     ", "LcaDim" }, { shorten(command.command) }, { status, group } })
  end
  for _, title in ipairs(event.denied) do
    table.insert(lines, { { "  denied  ", "LcaDim" }, { shorten(title) } })
  end
  if event.offer ~= "" then
    local name = event.offer:gsub("^.", string.upper)
    local offer = ("Switch to %s, then ask for it to be carried out: "):format(name)
    table.insert(lines, {})
    table.insert(lines, { { offer }, { "gm", "LcaKey" }, { " or " }, { ":Lca mode " .. event.offer, "LcaKey" } })
  end
  return lines
end

return M
