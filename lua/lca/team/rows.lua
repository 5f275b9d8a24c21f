-- What a team run looks like: from its state to a header, and to a row for each agent.
local runs = require("lca.team.runs")
local text = require("lca.picker.text")

local M = {}

---@class lca.team.Row
---@field chunks lca.Line
---@field agent? lca.team.Agent

local GROUPS = {
  pending = "LcaDim",
  skipped = "LcaDim",
  running = "LcaInfo",
  done = "LcaOk",
  finished = "LcaOk",
  failed = "LcaError",
}
local SIGNS = { pending = "·", running = "●", waiting = "?", done = "✓", failed = "✗", skipped = "-" }
local KEYS = { { "Enter", "transcript" }, { "p", "pause" }, { "r", "resume" }, { "x", "cancel" }, { "q", "close" } }
local NAME_SHARE, NEEDS_SHARE, TEAM_WIDTH = 0.25, 0.2, 24
---In a narrower window, what an agent needs shares a column with its note.
local WIDE = 70
local BUDGET_WARNING = 0.8

local measure = vim.api.nvim_strwidth

---@param state string
---@return string
local function group_of(state)
  return GROUPS[state] or "LcaWarning"
end

---@param count integer
---@return string
local function tokens(count)
  if count < 1000 then
    return tostring(count)
  end
  return count < 999950 and ("%.1fk"):format(count / 1e3) or ("%.1fM"):format(count / 1e6)
end

---@param seconds number
---@return string
local function clock(seconds)
  local minutes = math.floor(seconds / 60)
  if minutes >= 60 then
    return ("%dh%02dm"):format(math.floor(minutes / 60), minutes % 60)
  end
  return minutes > 0 and ("%dm%02ds"):format(minutes, math.floor(seconds % 60)) or math.floor(seconds) .. "s"
end

---@param agent lca.team.Agent
---@return boolean
local function has_ended(agent)
  return agent.state == "done" or agent.state == "failed" or agent.state == "skipped"
end

---An agent's stage is one past the latest that it needs, so those of one stage never wait for each other.
---@param agents lca.team.Agent[]
---@return lca.team.Agent[][]
local function stages(agents)
  local found, stage_of = {}, {}
  for _, agent in ipairs(agents) do
    local stage = 1
    for _, id in ipairs(agent.needs) do
      stage = math.max(stage, (stage_of[id] or 0) + 1)
    end
    stage_of[agent.id], found[stage] = stage, found[stage] or {}
    table.insert(found[stage], agent)
  end
  return found
end

---As many names as fit, and a count of the rest. Until it starts, only those that it still waits for.
---@param agent lca.team.Agent
---@param by_id table<string, lca.team.Agent>
---@param width integer
---@return string
local function needs(agent, by_id, width)
  local awaited = vim.tbl_filter(function(id)
    return agent.state == "pending" and by_id[id] ~= nil and not has_ended(by_id[id])
  end, agent.needs)
  local ids, shown = #awaited > 0 and awaited or agent.needs, ""
  for index, id in ipairs(ids) do
    local longer = (index == 1 and "← " or shown .. ", ") .. text.line(by_id[id] and by_id[id].name or id)
    local rest = index < #ids and " +" .. #ids - index or ""
    if measure(longer) + #rest > width then
      return index == 1 and text.clip(longer, width - #rest) .. rest or ("%s +%d"):format(shown, #ids - index + 1)
    end
    shown = longer
  end
  return shown
end

---@param run lca.team.Run
---@param agent lca.team.Agent
---@param by_id table<string, lca.team.Agent>
---@param width integer
---@return { [1]: string, [2]: string?, right: boolean? }[]
local function cells(run, agent, by_id, width)
  local group, again = group_of(agent.state), agent.runs > 1 and " ×" .. agent.runs or ""
  local begun = agent.state ~= "pending" and agent.state ~= "skipped" or agent.tokens > 0
  local name = text.clip(text.line(agent.name), math.max(math.floor(width * NAME_SHARE), 8) - measure(again))
  local after = needs(agent, by_id, math.max(math.floor(width * NEEDS_SHARE), 14))
  local note = text.line(agent.note)
  return {
    { SIGNS[agent.state] or "■", group },
    { name .. again .. " " },
    { agent.state, group },
    { begun and " " .. tokens(agent.tokens) or "", right = true },
    { begun and " " .. clock(runs.seconds(run, agent)) or "", right = true },
    { width >= WIDE and after ~= "" and " " .. after or "", "LcaDim" },
    {
      " " .. (width < WIDE and note == "" and after or note),
      note ~= "" and (agent.state == "failed" or agent.state == "waiting") and group or "LcaDim",
    },
  }
end

---@param width integer
---@return lca.Line
local function keys(width)
  local chunks = {}
  for index, key in ipairs(KEYS) do
    table.insert(chunks, { (index > 1 and width >= WIDE and "  " or " ") .. key[1], "LcaKey" })
    table.insert(chunks, { " " .. key[2], "LcaDim" })
  end
  return chunks
end

---@param run lca.team.Run
---@return string winbar
function M.header(run)
  local ended, spent = #vim.tbl_filter(has_ended, run.agents), tokens(run.tokens)
  local tight = run.budget > 0 and run.tokens >= run.budget * BUDGET_WARNING
  return require("lca.ui.winbar").format({
    { " " .. text.clip(text.line(run.team), TEAM_WIDTH), "LcaTitle" },
    { " " .. run.state, group_of(run.state) },
    { (" %d/%d · "):format(ended, #run.agents) },
    { (run.budget > 0 and spent .. " of " .. tokens(run.budget) or spent) .. " tokens", tight and "LcaWarning" or nil },
    { " · " .. text.clip(text.line(run.task), vim.o.columns), "LcaDim" },
    { "<" },
  })
end

---@param run lca.team.Run
---@param width integer
---@return lca.team.Row[]
function M.all(run, width)
  local rows, by_id, widths, lines = { { chunks = keys(width) } }, {}, {}, {}
  if run.note ~= "" then
    table.insert(rows, { chunks = { { " " .. text.line(run.note), run.state == "failed" and "LcaError" or nil } } })
  end
  for _, agent in ipairs(run.agents) do
    by_id[agent.id] = agent
  end
  for stage, agents in ipairs(stages(run.agents)) do
    for index, agent in ipairs(agents) do
      local branch = #agents == 1 and "─" or index == 1 and "┬" or index == #agents and "└" or "├"
      local line = cells(run, agent, by_id, width)
      table.insert(line, 1, { (" %d %s"):format(stage, branch), "LcaDim", right = true })
      for column, cell in ipairs(line) do
        widths[column] = math.max(widths[column] or 0, measure(cell[1]))
      end
      table.insert(lines, line)
      table.insert(rows, { chunks = line, agent = agent })
    end
  end
  for _, line in ipairs(lines) do
    for column = 1, #line - 1 do
      local cell, gap = line[column], widths[column] > 0 and " " or ""
      local padding = (" "):rep(widths[column] - measure(cell[1]))
      cell[1] = (cell.right and padding .. cell[1] or cell[1] .. padding) .. gap
    end
  end
  return rows
end

return M
