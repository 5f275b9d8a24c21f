-- Asking the host for suggestions, one at a time, and telling each of its problems once.
local host = require("lca.rpc.host")
local notify = require("lca.ui.notify")

local M = {}

---@class lca.ghost.Answer
---@field text? string
---@field model? string
---@field off? boolean The settings do not turn it on after all.
---@field withheld? string Why nothing may be sent from this file.
---@field problem? string

-- Far more than goes to a model, so that the host can tell a secret by what lies around it.
local MOST_BYTES, MOST_LINES = 16 * 1024, 400
local MOST_HOST_FAILURES = 2

---The host has found that the settings leave it off.
M.refused = false

---@type table?
local awaited
---@type string?
local told
local host_failures = 0

---@param forced boolean?
---@return table
local function where(forced)
  return {
    root = vim.fn.getcwd(),
    path = vim.bo.buftype == "" and vim.api.nvim_buf_get_name(0) or "",
    settings = require("lca.config").settings(),
    forced = forced,
  }
end

---@param problem string
local function tell(problem)
  if problem == told then
    return
  end
  told = problem
  local function warn()
    notify.warn("No ghost text: " .. problem)
  end
  -- In Insert mode the next key would wipe it off the command line.
  if vim.fn.mode() == "i" then
    vim.api.nvim_create_autocmd("ModeChanged", { pattern = "*:n", once = true, callback = warn })
  else
    warn()
  end
end

---@param method string
---@param params table
---@param on_answer fun(answer: lca.ghost.Answer)
local function call(method, params, on_answer)
  if host_failures >= MOST_HOST_FAILURES then
    return
  end
  host.call(method, params, function(answer, failure)
    host_failures = failure and host_failures + 1 or 0
    if failure then
      tell(failure.message .. " See :checkhealth lca, then try :Lca autocomplete on.")
    elseif answer.problem then
      tell(answer.problem)
    elseif (answer.text or "") ~= "" then
      told = nil
    end
    on_answer(answer or {})
  end)
end

---Has the model loaded, and finds out whether this buffer gets suggestions.
---@param forced boolean?
---@param on_refusal fun()
function M.prepare(forced, on_refusal)
  call("ghost_prepare", { where = where(forced) }, function(answer)
    M.refused = answer.off == true
    if answer.off or answer.withheld then
      on_refusal()
    end
  end)
end

---Tries again whatever has failed, and says how things stand.
function M.announce()
  host_failures, told = 0, nil
  notify.info("Ghost text is on.")
  call("ghost_prepare", { where = where(true), afresh = true }, function(answer)
    if answer.withheld then
      notify.info(("Ghost text is on, but not here: %s."):format(answer.withheld))
    elseif answer.model then
      notify.info(("Ghost text is on, from %s."):format(answer.model))
    end
  end)
end

---Closes the connection of the request under way. Its answer is never passed on.
function M.cancel()
  if awaited then
    awaited = nil
    host.call("ghost_cancel", {}, function() end)
  end
end

---For :Lca stats. It is sent once the key has been dealt with.
---@param what "shown"|"accepted"
function M.count(what)
  vim.schedule(function()
    host.call("count_suggestion", { accepted = what == "accepted" }, function() end)
  end)
end

---@param row integer From 0.
---@return integer first
---@return integer last Exclusive.
local function lines_around(row)
  local count, offset = vim.api.nvim_buf_line_count(0), vim.api.nvim_buf_get_offset(0, row)
  -- Each is the line that the limit falls in, which is left out; -1 if that is beyond the buffer.
  local above, below = vim.fn.byte2line(offset - MOST_BYTES), vim.fn.byte2line(offset + MOST_BYTES)
  return math.min(math.max(above, row - MOST_LINES, 0), row),
    math.max(math.min(below > 0 and below - 1 or count, row + MOST_LINES), row + 1)
end

---@param at lca.ghost.Place The cursor's.
---@param forced boolean?
---@param on_text fun(text: string)
function M.suggest(at, forced, on_text)
  local first, last = lines_around(at.row)
  local before = vim.api.nvim_buf_get_lines(0, first, at.row, false)
  local after = vim.api.nvim_buf_get_lines(0, at.row + 1, last, false)
  table.insert(before, at.head)
  table.insert(after, 1, at.tail)
  local request =
    { where = where(forced), before = table.concat(before, "\n"), after = table.concat(after, "\n"), line = at.row }
  awaited = request
  call("ghost_suggest", request, function(answer)
    if awaited == request then
      awaited = nil
      if (answer.text or "") ~= "" then
        on_text(answer.text)
      end
    end
  end)
end

return M
