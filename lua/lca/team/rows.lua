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
local NAME_SHARE = 0.25
local NEEDS_SHARE = 0.2
local TEAM_WIDTH = 24
---In a narrower window, an agent's dependencies share a column with its note.
local WIDE_COLUMNS = 70
local BUDGET_WARNING = 0.8

local width_of = vim.api.nvim_strwidth

---@param state string
---@return string
local function state_group(state)
  return GROUPS[state] or "LcaWarning"
end

---@param count integer
---@return string
local function format_tokens(count)
  if count < 1000 then
    return tostring(count)
  end
  return count < 999950 and ("%.1fk"):format(count / 1e3) or ("%.1fM"):format(count / 1e6)
end

---@param seconds number
---@return string
local function format_duration(seconds)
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

---Group agents into stages. An agent's stage follows the latest one that it needs, so one stage never waits on itself.
---@param agents lca.team.Agent[]
---@return lca.team.Agent[][]
local function group_by_stage(agents)
  local stages = {}
  local stage_of = {}
  for _, agent in ipairs(agents) do
    local stage = 1
    for _, id in ipairs(agent.needs) do
      stage = math.max(stage, (stage_of[id] or 0) + 1)
    end
    stage_of[agent.id] = stage
    stages[stage] = stages[stage] or {}
    table.insert(stages[stage], agent)
  end
  return stages
end

---List an agent's dependencies: as many names as fit, and a count of the rest.
---Until the agent starts, only those that it still waits for are listed.
---@param agent lca.team.Agent
---@param by_id table<string, lca.team.Agent>
---@param width integer
---@return string
local function format_needs(agent, by_id, width)
  local unfinished = vim.tbl_filter(function(id)
    return agent.state == "pending" and by_id[id] ~= nil and not has_ended(by_id[id])
  end, agent.needs)
  local ids = #unfinished > 0 and unfinished or agent.needs
  local shown = ""
  for index, id in ipairs(ids) do
    local prefix = index == 1 and "← " or shown .. ", "
    local name = by_id[id] and by_id[id].name or id
    local longer = prefix .. text.line(name)
    local rest = index < #ids and " +" .. #ids - index or ""
    if width_of(longer) + #rest > width then
      if index == 1 then
        return text.clip(longer, width - #rest) .. rest
      end
      return ("%s +%d"):format(shown, #ids - index + 1)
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
local function agent_cells(run, agent, by_id, width)
  local group = state_group(agent.state)
  local run_count = agent.runs > 1 and " ×" .. agent.runs or ""
  local has_started = (agent.state ~= "pending" and agent.state ~= "skipped") or agent.tokens > 0
  local name = text.clip(text.line(agent.name), math.max(math.floor(width * NAME_SHARE), 8) - width_of(run_count))
  local needs_text = format_needs(agent, by_id, math.max(math.floor(width * NEEDS_SHARE), 14))
  local note = text.line(agent.note)
  local note_needs_attention = note ~= "" and (agent.state == "failed" or agent.state == "waiting")
  local needs_cell = ""
  if width >= WIDE_COLUMNS and needs_text ~= "" then
    needs_cell = " " .. needs_text
  elseif note == "" then
    note = needs_text
  end
  return {
    { SIGNS[agent.state] or "■", group },
    { name .. run_count .. " " },
    { agent.state, group },
    { has_started and " " .. format_tokens(agent.tokens) or "", right = true },
    { has_started and " " .. format_duration(runs.elapsed_seconds(run, agent)) or "", right = true },
    { needs_cell, "LcaDim" },
    { " " .. note, note_needs_attention and group or "LcaDim" },
  }
end

---@param width integer
---@return lca.Line
local function key_hints(width)
  local chunks = {}
  for index, key in ipairs(KEYS) do
    table.insert(chunks, { (index > 1 and width >= WIDE_COLUMNS and "  " or " ") .. key[1], "LcaKey" })
    table.insert(chunks, { " " .. key[2], "LcaDim" })
  end
  return chunks
end

---@param run lca.team.Run
---@return string winbar
function M.header(run)
  local ended = #vim.tbl_filter(has_ended, run.agents)
  local spent = format_tokens(run.tokens)
  local is_near_budget = run.budget > 0 and run.tokens >= run.budget * BUDGET_WARNING
  return require("lca.ui.winbar").format({
    { " " .. text.clip(text.line(run.team), TEAM_WIDTH), "LcaTitle" },
    { " " .. run.state, state_group(run.state) },
    { (" %d/%d · "):format(ended, #run.agents) },
    {
      (run.budget > 0 and spent .. " of " .. format_tokens(run.budget) or spent) .. " tokens",
      is_near_budget and "LcaWarning" or nil,
    },
    { " · " .. text.clip(text.line(run.task), vim.o.columns), "LcaDim" },
    { "<" },
  })
end

---Return the line that joins an agent to the others of its stage.
---@param index integer
---@param count integer
---@return string
local function branch(index, count)
  if count == 1 then
    return "─"
  elseif index == 1 then
    return "┬"
  end
  return index == count and "└" or "├"
end

---@param run lca.team.Run
---@param width integer
---@return lca.team.Row[]
function M.all(run, width)
  local rows = { { chunks = key_hints(width) } }
  local by_id = {}
  local widths = {}
  local lines = {}
  if run.note ~= "" then
    table.insert(rows, { chunks = { { " " .. text.line(run.note), run.state == "failed" and "LcaError" or nil } } })
  end
  for _, agent in ipairs(run.agents) do
    by_id[agent.id] = agent
  end
  for stage, agents in ipairs(group_by_stage(run.agents)) do
    for index, agent in ipairs(agents) do
      local line = agent_cells(run, agent, by_id, width)
      table.insert(line, 1, { (" %d %s"):format(stage, branch(index, #agents)), "LcaDim", right = true })
      for column, cell in ipairs(line) do
        widths[column] = math.max(widths[column] or 0, width_of(cell[1]))
      end
      table.insert(lines, line)
      table.insert(rows, { chunks = line, agent = agent })
    end
  end
  for _, line in ipairs(lines) do
    for column = 1, #line - 1 do
      local cell = line[column]
      local gap = widths[column] > 0 and " " or ""
      local padding = (" "):rep(widths[column] - width_of(cell[1]))
      cell[1] = (cell.right and padding .. cell[1] or cell[1] .. padding) .. gap
    end
  end
  return rows
end

return M
