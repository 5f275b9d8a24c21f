-- What a card shows under its title while it waits for approval: all that would be done, and the keys.
local card_text = require("lca.chat.card_text")
local diff_preview = require("lca.chat.diff_preview")

local M = {}

local INDENT = card_text.INDENT
local MAX_SHORT_DETAIL_LINES = 7
local MAX_SHORT_DETAIL_BYTES = 400
local MAX_LISTED_FILES = 10
local MAX_DIFF_ROWS = 11
---Fewer, so that the command above them stays in view.
local MAX_COMMAND_DIFF_ROWS = 5
local DIFF_GROUPS = { ["+"] = "LcaPlus", ["-"] = "LcaMinus", ["@"] = "LcaDim" }

---@param lines lca.Line[]
---@param approval lca.Approval
---@param first_prefix string
local function append_detail(lines, approval, first_prefix)
  local details = approval.detail ~= "" and card_text.split(approval.detail) or {}
  for index, line in ipairs(details) do
    local group = approval.detail_is_diff and DIFF_GROUPS[line:sub(1, 1)] or nil
    table.insert(lines, { { index == 1 and first_prefix or INDENT, "LcaDim" }, { line, group } })
  end
  if #details > MAX_SHORT_DETAIL_LINES or #approval.detail > MAX_SHORT_DETAIL_BYTES then
    -- Its start may have scrolled out of view.
    local reminder = ("%d lines above, from: %s"):format(#details, card_text.shorten(vim.trim(approval.detail)))
    card_text.append(lines, reminder, INDENT, INDENT, "LcaWarning")
  end
end

---@param diff lca.ProposedDiff
---@return table
local function describe_file(diff)
  local file = { path = diff.path, change = "changed" }
  if diff.deleted then
    file.change = "deleted"
  elseif not diff.before then
    file.change = "created"
  end
  file.added, file.removed = diff_preview.counts(diff)
  return file
end

---Add the undecided changes of a patch, or of a command after that command and its output.
---@param lines lca.Line[]
---@param approvals lca.Approval[]
---@param output lca.Line[]
local function append_changes(lines, approvals, output)
  local first = approvals[1]
  if first.command ~= "" then
    card_text.append(lines, first.command, INDENT .. "$ ", INDENT)
    vim.list_extend(lines, output)
    card_text.append(lines, first.title, INDENT, INDENT, "LcaTitle")
  end
  local diffs = {}
  for _, approval in ipairs(approvals) do
    diffs[#diffs + 1] = approval.diff
  end
  local files = vim.tbl_map(describe_file, vim.list_slice(diffs, 1, MAX_LISTED_FILES))
  vim.list_extend(lines, card_text.file_lines(INDENT, files))
  if #diffs > MAX_LISTED_FILES then
    card_text.append(lines, ("and %d more"):format(#diffs - MAX_LISTED_FILES), INDENT, INDENT, "LcaDim")
  elseif #diffs == 1 then
    local max_rows = first.command ~= "" and MAX_COMMAND_DIFF_ROWS or MAX_DIFF_ROWS
    vim.list_extend(lines, diff_preview.lines(diffs[1], max_rows))
  end
  for _, approval in ipairs(approvals) do
    if approval.detail ~= approval.command then
      append_detail(lines, approval, INDENT)
    end
  end
end

---Add each note and each danger once.
---@param lines lca.Line[]
---@param approvals lca.Approval[]
local function append_warnings(lines, approvals)
  local shown = { [""] = true }
  for _, approval in ipairs(approvals) do
    for _, note in ipairs(approval.notes) do
      if not shown[note] then
        shown[note] = true
        card_text.append(lines, note, INDENT, INDENT, "LcaWarning")
      end
    end
    if not shown[approval.danger] then
      shown[approval.danger] = true
      table.insert(lines, { { INDENT }, { " " .. approval.danger .. " ", "LcaDanger" } })
    end
  end
end

---@param approvals lca.Approval[]
---@return string[][][] rows Each is a line of keys, with what they do.
local function key_hints(approvals)
  local approval = approvals[1]
  if approval.destination ~= "" then
    local once = approval.job ~= 0 and "approves for this job" or "approves for this command"
    return { { { "ga", once }, { "gd", "denies" } }, { { "gA", "for this chat" }, { "gK", "for this project" } } }
  end
  local answers = { { "ga", "approves" }, { "gd", "denies" } }
  if #approvals > 1 then
    answers = { { "gY", "approves all" }, { "gN", "denies all" } }
  end
  if approval.diff or #approvals > 1 then
    table.insert(answers, { "gv", "views" })
  end
  local rows = { answers }
  if approval.always ~= "" then
    table.insert(rows, { { "gA", ("approves %s for this chat"):format(approval.always) } })
  end
  if approval.for_project then
    table.insert(rows, { { "gK", "keeps that approval for this project" } })
  end
  return rows
end

---@param card lca.Card
---@param output lca.Line[] What its command has printed.
---@return lca.Line[]
function M.lines(card, output)
  local lines = {}
  local approval = card.approvals[1]
  if approval.changes_of ~= "" then
    append_changes(lines, card.approvals, output)
  else
    append_detail(lines, approval, approval.kind == "command" and INDENT .. "$ " or INDENT)
    vim.list_extend(lines, approval.diff and diff_preview.lines(approval.diff, MAX_DIFF_ROWS) or {})
  end
  if approval.destination ~= "" then
    vim.list_extend(lines, output)
  end
  append_warnings(lines, card.approvals)
  if not card.hides_keys then
    for _, hints in ipairs(key_hints(card.approvals)) do
      table.insert(lines, card_text.key_hints(INDENT, hints))
    end
  end
  return lines
end

return M
