-- The Python host. It is started on first use and again after it dies, and no call to it blocks.
local python = require("lca.rpc.python")

local M = {}

---@class lca.Failure
---@field message string
---@field hint? string
---@field unconfigured? boolean No server has been chosen yet.
---@field line? integer The line that is wrong, if the message is about one line of a file or of a plan.
---@field server? boolean The model's server failed.
---@field status? integer The HTTP status, if a server refused.
---@field message_lines? string[] A server's failure for a narrow window: what failed, and below it the cause.

---@alias lca.Callback fun(result: any, failure: lca.Failure?)

---@class lca.host.Listener
---@field on_event fun(chat: integer, event: table)
---@field on_approval fun(params: table, answer: fun(decision: table)): fun() Returns a function that cancels it.
---@field on_build_output fun(line: string, is_first: boolean)
---@field on_death fun(failure: lca.Failure)

local TIME_SLICE_NS = 10e6
local STDERR_TAIL_BYTES = 2000

---@type lca.host.Listener?
M.listener = nil

---@type integer?
local job
local starting = false
local has_replied = false
local last_id = 0
---@type table<integer, lca.Callback> By the id of the call.
local callbacks = {}
---@type table<integer, fun()> By the id of the question.
local cancel_questions = {}
local outbox = {}
local inbox = {}
local handled_count = 0

---@param message table
local function send(message)
  if job then
    -- It fails only if the host has just died, which on_exit reports.
    pcall(vim.rpcnotify, job, "lca", message)
  else
    table.insert(outbox, message)
  end
end

---@param question { id: integer?, name: string, params: table }
local function answer_question(question)
  local asking_job = job
  local is_answered = false
  ---@param result any
  ---@param problem string?
  local function reply(result, problem)
    is_answered = true
    if question.id and job == asking_job then
      cancel_questions[question.id] = nil
      send({ id = question.id, result = result, error = problem })
    end
  end
  local ok, result = pcall(function()
    if question.name == "approve" then
      cancel_questions[question.id] = assert(M.listener).on_approval(question.params, reply)
    elseif require("lca.editor.context")[question.name] then
      local cancel = require("lca.editor.context")[question.name](question.params, reply)
      if question.id and not is_answered then
        cancel_questions[question.id] = cancel
      end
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
    assert(M.listener).on_event(message.chat, message.event)
  elseif message.kind == "question" then
    answer_question(message)
  elseif message.kind == "indexing" then
    require("lca.commands.index").on_progress(message)
  elseif message.kind == "task" then
    require("lca.tasks").announce(message.task)
  elseif message.kind == "withdrawn" and cancel_questions[message.id] then
    cancel_questions[message.id]()
    cancel_questions[message.id] = nil
  elseif message.kind == "reply" and callbacks[message.id] then
    local callback = callbacks[message.id]
    callbacks[message.id] = nil
    callback(message.result, message.error)
  end
end

local draining = false

---Handle messages for one time slice, so that keys and redraws still work during a long replay.
local function drain()
  draining = true
  local deadline = vim.uv.hrtime() + TIME_SLICE_NS
  while handled_count < #inbox do
    if vim.uv.hrtime() > deadline then
      vim.defer_fn(drain, 1)
      return
    end
    handled_count = handled_count + 1
    local ok, problem = pcall(dispatch, inbox[handled_count])
    if not ok then
      require("lca.ui.notify").failure({ message = tostring(problem) })
    end
  end
  inbox = {}
  handled_count = 0
  draining = false
end

---Take a batch of messages. The host calls this.
---@param batch table[]
function M.receive(batch)
  has_replied = true
  vim.list_extend(inbox, batch)
  if not draining then
    drain()
  end
end

---Forget the host, cancel its questions, and fail every call that waits for it.
---@param failure lca.Failure
local function fail_all(failure)
  local was_running = has_replied
  local waiting = callbacks
  local questions = cancel_questions
  job = nil
  starting = false
  has_replied = false
  callbacks = {}
  cancel_questions = {}
  outbox = {}
  require("lca.commands.index").activities = {}
  for _, cancel in pairs(questions) do
    cancel()
  end
  if was_running and M.listener then
    M.listener.on_death(failure)
  end
  for _, callback in vim.spairs(waiting) do
    callback(nil, failure)
  end
end

---@param program string
---@param reason string
---@return lca.Failure
local function exit_failure(program, reason)
  if has_replied then
    return {
      message = ("LCA's host process died (%s)."):format(reason),
      hint = "It has been restarted, and the finished steps are kept. Send a message to go on.",
    }
  end
  return {
    message = ("LCA's host did not start with %s: %s"):format(program, reason),
    hint = "It needs Python 3.11 or later with LCA's packages. See :checkhealth lca.",
  }
end

---@param program string
local function launch(program)
  local stderr_tail = ""
  -- Isolated mode: neither PYTHONPATH nor the current folder can put a project's files in place of the host's.
  local channel = vim.fn.jobstart({ program, "-I", python.host_script }, {
    rpc = true,
    cwd = python.plugin_root,
    env = vim.env.LCA_HOME and { LCA_HOME = require("lca.home").path() },
    on_stderr = function(_, lines)
      stderr_tail = (stderr_tail .. table.concat(lines, "\n")):sub(-STDERR_TAIL_BYTES)
    end,
    on_exit = function(_, status)
      if vim.v.exiting ~= vim.NIL then
        return
      end
      local reason = vim.trim(stderr_tail):match("[^\n]+$") or ("exit status " .. status)
      fail_all(exit_failure(program, reason))
    end,
  })
  if channel <= 0 then
    return fail_all({ message = ("%s could not be run."):format(program) })
  end
  job = channel
  starting = false
  for _, message in ipairs(outbox) do
    send(message)
  end
  outbox = {}
end

local function start()
  python.find(function(line, is_first)
    if M.listener then
      M.listener.on_build_output(line, is_first)
    else
      require("lca.ui.notify").info(line)
    end
  end, function(program, failure)
    if program then
      launch(program)
    else
      fail_all(assert(failure))
    end
  end)
end

---Call a method of the host, and start the host if it is not running.
---@param method lca.host.Method
---@param params table
---@param callback lca.Callback
function M.call(method, params, callback)
  last_id = last_id + 1
  callbacks[last_id] = callback
  send({ id = last_id, method = method, params = params })
  if not job and not starting then
    starting = true
    vim.schedule(start)
  end
end

---Call a method of the host, and report a failure to the user.
---@param method lca.host.Method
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

---Add to `params` what the host needs to load the settings: the project's root and the editor's layer.
---The root is the chat's, unless there is none or the user has left its project.
---@param params table?
---@return table
function M.with_context(params)
  local chat = require("lca.chat").existing()
  local root = chat and not require("lca.chat.following").new_project(chat) and chat.state.root
    or require("lca.editor.project").root()
  return vim.tbl_extend("force", { root = root, settings = require("lca.config").settings() }, params or {})
end

return M
