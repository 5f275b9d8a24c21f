-- The Python host: started on first use and again after a death, and never waited for.
local python = require("lca.rpc.python")

local M = {}

---@class lca.Failure
---@field message string
---@field hint? string
---@field unconfigured? boolean No server has been chosen yet.
---@field status? integer The HTTP status, if a server refused.

---@alias lca.Callback fun(result: any, failure: lca.Failure?)

---@class lca.host.Listener
---@field event fun(chat: integer, event: table)
---@field approve fun(params: table, answer: fun(decision: table)): fun() Gives the way to withdraw the question.
---@field building fun(line: string, first: boolean)
---@field died fun(failure: lca.Failure)

local SLICE_NS = 10e6

---@type lca.host.Listener?
M.listener = nil

---@type integer?
local job
local starting, serving = false, false
local last_id = 0
---@type table<integer, lca.Callback>
local callbacks = {}
---@type table<integer, fun()>
local withdrawals = {}
local outbox, inbox, taken = {}, {}, 0

---@param message table
local function post(message)
  if job then
    -- It fails only if the host has just died, which on_exit reports.
    pcall(vim.rpcnotify, job, "lca", message)
  else
    table.insert(outbox, message)
  end
end

---@param question { id: integer?, name: string, params: table }
local function answer(question)
  local asker = job
  ---@param result any
  ---@param problem string?
  local function reply(result, problem)
    if question.id and job == asker then
      withdrawals[question.id] = nil
      post({ id = question.id, result = result, error = problem })
    end
  end
  local ok, result = pcall(function()
    if question.name == "approve" then
      withdrawals[question.id] = assert(M.listener).approve(question.params, reply)
    elseif require("lca.editor.context")[question.name] then
      require("lca.editor.context")[question.name](question.params, reply)
    else
      reply(require("lca.editor.buffers")[question.name](question.params))
    end
  end)
  if not ok then
    reply(nil, tostring(result))
  end
end

---@param message table
local function dispatch(message)
  if message.kind == "event" then
    assert(M.listener).event(message.chat, message.event)
  elseif message.kind == "question" then
    answer(message)
  elseif message.kind == "indexing" then
    require("lca.commands.index").on_news(message)
  elseif message.kind == "withdrawn" and withdrawals[message.id] then
    withdrawals[message.id]()
    withdrawals[message.id] = nil
  elseif message.kind == "reply" and callbacks[message.id] then
    local callback = callbacks[message.id]
    callbacks[message.id] = nil
    callback(message.result, message.error)
  end
end

local draining = false

---Handles messages for one time slice, so that a long replay leaves room for keys and redraws.
local function drain()
  draining = true
  local deadline = vim.uv.hrtime() + SLICE_NS
  while taken < #inbox do
    if vim.uv.hrtime() > deadline then
      vim.defer_fn(drain, 1)
      return
    end
    taken = taken + 1
    local ok, problem = pcall(dispatch, inbox[taken])
    if not ok then
      require("lca.ui.notify").failure({ message = tostring(problem) })
    end
  end
  inbox, taken, draining = {}, 0, false
end

---Called by the host.
---@param batch table[]
function M.receive(batch)
  serving = true
  vim.list_extend(inbox, batch)
  if not draining then
    drain()
  end
end

---@param failure lca.Failure
local function fail_everything(failure)
  local was_serving, waiting, asked = serving, callbacks, withdrawals
  job, starting, serving, callbacks, withdrawals, outbox = nil, false, false, {}, {}, {}
  require("lca.commands.index").activities = {}
  require("lca.editor.pinned_files").release_all()
  for _, withdraw in pairs(asked) do
    withdraw()
  end
  if was_serving and M.listener then
    M.listener.died(failure)
  end
  for _, callback in vim.spairs(waiting) do
    callback(nil, failure)
  end
end

---@param program string
local function launch(program)
  local last_words = ""
  -- Isolated mode: neither PYTHONPATH nor the current folder can put a project's files in place of the host's.
  local started = vim.fn.jobstart({ program, "-I", python.host_script }, {
    rpc = true,
    cwd = python.plugin_root,
    env = vim.env.LCA_HOME and { LCA_HOME = require("lca.home").path() },
    on_stderr = function(_, lines)
      last_words = (last_words .. table.concat(lines, "\n")):sub(-2000)
    end,
    on_exit = function(_, status)
      if vim.v.exiting ~= vim.NIL then
        return
      end
      local why = vim.trim(last_words):match("[^\n]+$") or ("exit status " .. status)
      fail_everything(serving and {
        message = ("LCA's host process died (%s)."):format(why),
        hint = "It has been restarted, and the finished steps are kept. Send a message to go on.",
      } or {
        message = ("LCA's host did not start with %s: %s"):format(program, why),
        hint = "It needs Python 3.11 or later with LCA's packages. See :checkhealth lca.",
      })
    end,
  })
  if started <= 0 then
    return fail_everything({ message = ("%s could not be run."):format(program) })
  end
  job, starting = started, false
  for _, message in ipairs(outbox) do
    post(message)
  end
  outbox = {}
end

local function start()
  python.find(function(line, first)
    if M.listener then
      M.listener.building(line, first)
    else
      require("lca.ui.notify").info(line)
    end
  end, function(program, failure)
    if program then
      launch(program)
    else
      fail_everything(assert(failure))
    end
  end)
end

---@param method string
---@param params table
---@param callback lca.Callback
function M.call(method, params, callback)
  last_id = last_id + 1
  callbacks[last_id] = callback
  post({ id = last_id, method = method, params = params })
  if not job and not starting then
    starting = true
    vim.schedule(start)
  end
end

---Like `call`, but a failure is reported to the user.
---@param method string
---@param params table
---@param on_result? fun(result: any)
function M.request(method, params, on_result)
  M.call(method, params, function(result, failure)
    if failure then
      require("lca.ui.notify").failure(failure)
    elseif on_result then
      on_result(result)
    end
  end)
end

return M
