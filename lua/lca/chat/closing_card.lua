-- The card that ends a turn, and sums up what it did.
local card_text = require("lca.chat.card_text")

local M = {}

local INDENT = "  "
local MAX_LISTED_FILES = 8
local MAX_LISTED_DENIALS = 4

---@param event table A turn_ended event.
---@return lca.Chunk
local function title_chunk(event)
  if event.ok then
    return { "✓ " .. event.title, { "LcaBold", "LcaOk" } }
  elseif event.reason == "paused" or event.reason == "stopped" then
    return { "■ " .. event.title, { "LcaBold", "LcaWarning" } }
  end
  return { "✗ " .. event.title, { "LcaBold", event.reason == "failed" and "LcaError" or "LcaWarning" } }
end

---@param event table
---@return integer
local function count_files(event)
  return math.max(event.file_count, #event.files)
end

---@param event table
---@return lca.Line
local function title_line(event)
  local line = { title_chunk(event) }
  if count_files(event) > 1 then
    table.insert(line, { " · " .. card_text.counted(count_files(event), "file"), "LcaDim" })
    if event.lines_added + event.lines_removed > 0 then
      card_text.append_counts(line, event.lines_added, event.lines_removed)
    end
  end
  return line
end

---@param event table
---@return lca.Line[]
local function file_lines(event)
  local counts = {}
  for _, count in ipairs(event.line_counts) do
    counts[count.path] = count
  end
  local files = vim.tbl_map(function(file)
    return vim.tbl_extend("keep", file, counts[file.path] or {})
  end, vim.list_slice(event.files, 1, MAX_LISTED_FILES))
  local lines = card_text.file_lines(INDENT, files)
  local unlisted = count_files(event) - #files
  if unlisted > 0 then
    local line = { { ("%sand %s"):format(INDENT, card_text.counted(unlisted, "more file")), "LcaDim" } }
    table.insert(lines, vim.list_extend(line, card_text.key_hints(" · ", { { ":Lca changes", "shows all" } })))
  end
  return lines
end

---@param event table
---@return lca.Line
local function commands_line(event)
  local status = event.commands[#event.commands].status
  local count = card_text.counted(#event.commands, "command")
  return {
    { INDENT .. "ran     ", "LcaDim" },
    { count },
    { #event.commands > 1 and " · last: " or " · ", "LcaDim" },
    { status and "exit " .. status or "did not finish", status == 0 and "LcaOk" or "LcaError" },
  }
end

---@param titles string[]
---@return lca.Line[]
local function denial_lines(titles)
  local lines = vim.tbl_map(function(title)
    return { { INDENT .. "denied  ", "LcaDim" }, { card_text.shorten(title) } }
  end, vim.list_slice(titles, 1, MAX_LISTED_DENIALS))
  if #titles > MAX_LISTED_DENIALS then
    table.insert(lines, { { ("%sand %d more"):format(INDENT, #titles - MAX_LISTED_DENIALS), "LcaDim" } })
  end
  return lines
end

---@param event table A turn_ended event.
---@return lca.Line[] lines Empty after a plain answer.
function M.lines(event)
  local lines = {}
  if event.title ~= "" then
    lines[1] = title_line(event)
  end
  vim.list_extend(lines, file_lines(event))
  if #event.commands > 0 then
    table.insert(lines, commands_line(event))
  end
  vim.list_extend(lines, denial_lines(event.denied))
  if event.offer ~= "" then
    local mode = event.offer:gsub("^.", string.upper)
    local hints = { { "ga", ("carries it out (in %s mode)"):format(mode) }, { ":Lca plan", "edits it" } }
    table.insert(lines, card_text.key_hints(INDENT, hints))
  end
  return #lines > 0 and vim.list_extend({ {} }, lines) or lines
end

return M
