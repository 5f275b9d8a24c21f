-- Requests suggestions from the host, one at a time, and reports each of its problems once.
local host = require("lca.rpc.host")
local notify = require("lca.ui.notify")

local M = {}

---@class lca.ghost.Answer
---@field text? string
---@field model? string
---@field off? boolean The settings leave ghost text off.
---@field withheld? string Why nothing may be sent from this file.
---@field problem? string

-- Far more than goes to a model, so that the host can recognise a secret by the text around it.
local MAX_BYTES = 16 * 1024
local MAX_LINES = 400
local MAX_HOST_FAILURES = 2

---@type table?
local pending_request
---@type string?
local last_problem
local host_failures = 0

---@param forced boolean?
---@return table
local function request_context(forced)
  return {
    root = require("lca.editor.project").root(),
    path = vim.bo.buftype == "" and vim.api.nvim_buf_get_name(0) or "",
    settings = require("lca.config").settings(),
    forced = forced,
  }
end

---@param problem string
local function report_once(problem)
  if problem == last_problem then
    return
  end
  last_problem = problem
  local function warn()
    notify.warn("No ghost text: " .. problem, "No ghost text: " .. notify.without_server_url(problem))
  end
  -- In Insert mode, the next key would clear the message from the command line.
  if vim.fn.mode() == "i" then
    vim.api.nvim_create_autocmd("ModeChanged", { pattern = "*:n", once = true, callback = warn })
  else
    warn()
  end
end

---@param method lca.host.Method
---@param params table
---@param on_answer fun(answer: lca.ghost.Answer)
local function call(method, params, on_answer)
  if host_failures >= MAX_HOST_FAILURES then
    return
  end
  host.call(method, params, function(answer, failure)
    host_failures = failure and host_failures + 1 or 0
    if failure then
      report_once(failure.message .. " See :checkhealth lca, then try :Lca autocomplete on.")
    elseif answer.problem then
      report_once(answer.problem)
    elseif (answer.text or "") ~= "" then
      last_problem = nil
    end
    on_answer(answer or {})
  end)
end

---Have the host load the model, and find out whether this buffer gets suggestions.
---@param forced boolean?
---@param on_unavailable fun()
function M.prepare(forced, on_unavailable)
  call("ghost_prepare", { where = request_context(forced) }, function(answer)
    if answer.off or answer.withheld then
      on_unavailable()
    end
  end)
end

---Ask the host whether the settings turn ghost text on. If it cannot answer, they count as on.
---@param on_answer fun(enabled: boolean)
function M.check_enabled(on_answer)
  local context = request_context(nil)
  -- Without a file, the host contacts no server.
  context.path = ""
  host.call("ghost_prepare", { where = context }, function(answer)
    local is_off = answer ~= nil and answer.off
    on_answer(not is_off)
  end)
end

---Retry whatever has failed, and tell the user whether ghost text works in this buffer.
function M.announce()
  host_failures = 0
  last_problem = nil
  notify.info("Ghost text is on.")
  call("ghost_prepare", { where = request_context(true), retry = true }, function(answer)
    if answer.withheld then
      notify.info(("Ghost text is on, but not here: %s."):format(answer.withheld))
    elseif answer.model then
      notify.info(("Ghost text is on, from %s."):format(answer.model))
    end
  end)
end

---Cancel the running request and close its connection. Its answer is dropped.
function M.cancel()
  if pending_request then
    pending_request = nil
    host.call("ghost_cancel", {}, function() end)
  end
end

---Count an event for :Lca stats. It is sent after the key has been handled.
---@param event "shown"|"accepted"
function M.count(event)
  vim.schedule(function()
    host.call("count_suggestion", { accepted = event == "accepted" }, function() end)
  end)
end

---@param row integer From 0.
---@return integer first
---@return integer last Exclusive.
local function lines_around(row)
  local count = vim.api.nvim_buf_line_count(0)
  local offset = vim.api.nvim_buf_get_offset(0, row)
  -- These are the lines that the byte limit falls in, which are left out. Each is -1 if that is outside the buffer.
  local above = vim.fn.byte2line(offset - MAX_BYTES)
  local below = vim.fn.byte2line(offset + MAX_BYTES)
  local first = math.max(above, row - MAX_LINES, 0)
  local last = math.min(below > 0 and below - 1 or count, row + MAX_LINES)
  return math.min(first, row), math.max(last, row + 1)
end

---@param position lca.ghost.Position The cursor's position.
---@param forced boolean?
---@param on_text fun(text: string)
function M.suggest(position, forced, on_text)
  local first, last = lines_around(position.row)
  local before = vim.api.nvim_buf_get_lines(0, first, position.row, false)
  local after = vim.api.nvim_buf_get_lines(0, position.row + 1, last, false)
  table.insert(before, position.head)
  table.insert(after, 1, position.tail)
  local request = {
    where = request_context(forced),
    before = table.concat(before, "\n"),
    after = table.concat(after, "\n"),
    line = position.row,
  }
  pending_request = request
  call("ghost_suggest", request, function(answer)
    if pending_request == request then
      pending_request = nil
      if (answer.text or "") ~= "" then
        on_text(answer.text)
      end
    end
  end)
end

return M
