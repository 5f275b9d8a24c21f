-- One chat. It passes the user's actions to the host, and the host's events to the view.
local Drafts = require("lca.chat.drafts")
local History = require("lca.chat.history")
local Input = require("lca.chat.input")
local View = require("lca.chat.view")
local Windows = require("lca.chat.windows")
local autocmds = require("lca.chat.autocmds")
local bars = require("lca.chat.bars")
local host = require("lca.rpc.host")
local job_list = require("lca.jobs.list")
local turn = require("lca.chat.turn")

---@class lca.Chat
---@field id integer Identifies the conversation to the host. Each new conversation gets a new id.
---@field tab integer The tab page that has its windows.
---@field state lca.ChatState
---@field status lca.Status
---@field connection lca.Connection
---@field view lca.ChatView
---@field input lca.ChatInput
---@field history lca.InputHistory
---@field drafts lca.DraftStore
---@field windows lca.ChatWindows
---@field activity? lca.Activity Set while a turn runs.
---@field amending? integer The number of the turn that the draft will replace.
---@field queued string[] Messages that were sent to the host, but that it has not stored yet.
---@field focus_by_text table<string, lca.Focus> Where each text was last sent from.
---@field stored_messages { text: string, focus: lca.Focus? }[] The messages that the host has stored, in its spelling.
---@field jobs lca.Job[] Its background jobs, also those that have ended.
---@field meter string The context used and the tokens spent.
---@field unconfigured? boolean No server has been chosen yet.
---@field timer uv.uv_timer_t Updates the elapsed time while a turn runs.
---@field package closed? boolean Its tab page is gone. Calls from late callbacks then do nothing.
---@field private replaying? boolean
---@field private last_failure? lca.Failure
local Chat = {}
Chat.__index = Chat

local last_id = 0

---@param tab integer
---@return lca.Chat
function Chat.new(tab)
  require("lca.ui.highlight.groups").define()
  local self = setmetatable({ tab = tab, timer = vim.uv.new_timer(), queued = {}, jobs = {}, status = {} }, Chat)
  self.windows = Windows.new(tab, function(shown)
    autocmds.fire(self, shown and "LcaShow" or "LcaHide")
    if not shown and not self.closed and self.status.state == "approval" then
      require("lca.ui.notify").info("Still waiting: :LcaApprove, :LcaDeny or :Lca review.")
    end
  end, function()
    self.view.transcript:keep_at_end(self.windows.transcript)
  end)
  self.history = History.new(self)
  self.drafts = Drafts.new(function()
    return self.state.root, vim.list_extend(vim.list_slice(self.queued), self.history:unsent())
  end)
  self:begin()
  self.input:set(Drafts.take(self.state.root))
  self.drafts:save()
  return self
end

---@private
function Chat:create_input()
  self.input = Input.new(self.input, function()
    self.windows:fit_input()
  end)
  -- TextChanged misses text that is put there from another window.
  local function on_change()
    self.drafts:schedule_save()
  end
  vim.api.nvim_buf_attach(self.input.buf, false, { on_lines = on_change, on_reload = on_change })
  require("lca.chat.keys").attach(self, self.input.buf, "input")
end

---@private
function Chat:create_view()
  self.view = View.new()
  require("lca.chat.keys").attach(self, self.view.buf, "transcript")
  -- :edit empties the buffer.
  vim.api.nvim_create_autocmd("BufReadCmd", {
    buffer = self.view.buf,
    callback = function()
      self.view:clear()
      self:call("replay", {})
    end,
  })
end

---Create the buffers that are missing. The user may delete them at any time.
---@private
---@return boolean needs_replay The transcript is new, and so empty.
function Chat:ensure_buffers()
  if not self.input or not vim.api.nvim_buf_is_loaded(self.input.buf) then
    self.windows:close()
    self:create_input()
  end
  if self.view and vim.api.nvim_buf_is_loaded(self.view.buf) then
    return false
  end
  self.windows:close()
  self:create_view()
  return true
end

---Call a method of the host for this chat. Without a callback, a failure is shown in the chat.
---@param method lca.host.Method
---@param params table
---@param callback? lca.Callback Not called if another conversation has replaced this one by then.
function Chat:call(method, params, callback)
  if self.closed then
    return
  end
  local id = self.id
  local state = self.state
  if state.root == "" then -- The working directory had been deleted.
    state.root = vim.fn.getcwd()
  end
  params.chat = {
    id = id,
    root = state.root,
    session = state.session,
    mode = state.mode,
    shell = vim.o.shell,
    env = require("lca.home").environment(),
    settings = require("lca.config").settings(),
  }
  host.call(method, params, function(result, failure)
    if id ~= self.id or self.closed then
      return
    elseif callback then
      callback(result, failure)
    elseif failure then
      self:fail(failure)
    end
  end)
end

---Call a method of the host for this chat, and show a failure in the chat.
---@param method lca.host.Method
---@param params table
---@param on_result fun(result: any)
function Chat:request(method, params, on_result)
  self:call(method, params, function(result, failure)
    if failure then
      self:fail(failure)
    else
      on_result(result)
    end
  end)
end

---Show a failure in the chat, and as a notification.
---@param failure lca.Failure
function Chat:fail(failure)
  -- When the host cannot start, every waiting request gets the same failure.
  if failure ~= self.last_failure then
    self.last_failure = failure
    self.view:notice("error", failure.message, failure.hint)
    require("lca.ui.notify").failure(failure, self.windows:is_visible())
  end
end

---@private
function Chat:forget_jobs()
  local remark = job_list.clear(self)
  if remark then
    require("lca.ui.notify").info(remark)
  end
end

---Begin a new conversation in the tab page's working directory, or continue a saved one.
---The draft is kept, with its images.
---@param session string? The id of a saved session.
function Chat:begin(session)
  last_id = last_id + 1
  if self.id then
    self:call("close", { successor = last_id })
  end
  turn.abort(self, "stopped")
  self:forget_jobs()
  self:ensure_buffers()
  self.view:clear()
  for _, tab in ipairs(vim.api.nvim_list_tabpages()) do
    if self.id and vim.t[tab].lca_chat == self.id then
      vim.t[tab].lca_chat = last_id
    end
  end
  local number = vim.api.nvim_tabpage_get_number(self.tab)
  self.id = last_id
  self.state = { root = vim.fn.getcwd(vim.fn.tabpagewinnr(number), number) }
  self.replaying = false
  self.amending = nil
  self.meter = ""
  self.connection = "untried"
  self.focus_by_text = {}
  self.stored_messages = {}
  self.drafts:schedule_save()
  self:show_status()
  self:request("open", { saved = session }, function()
    self:warm_up()
  end)
end

---End the chat, whose tab page has closed.
function Chat:close()
  self:call("close", {})
  self.closed = true
  turn.abort(self, "stopped")
  self:forget_jobs()
  self.timer:close()
  if self.drafts:save_for_next_chat() then
    require("lca.ui.notify").info(
      ("The draft is kept for the next chat in %s."):format(vim.fs.basename(self.state.root))
    )
  end
  self.windows:close()
  for _, buf in ipairs({ self.input.buf, self.view.buf }) do
    pcall(vim.api.nvim_buf_delete, buf, { force = true })
  end
end

---Have the host check the settings and load its libraries while the user types.
function Chat:warm_up()
  self:call("warm_up", {}, function(_, failure)
    self.unconfigured = failure and failure.unconfigured
    if failure and failure.unconfigured then
      self.view:notice("info", failure.message, "Press Enter, or run :Lca setup, to choose a server and a model.")
    elseif failure and not self.activity and not vim.deep_equal(failure, self.last_failure) then
      self.connection = "failed"
      self:fail(failure)
      self:show_status()
    end
  end)
end

---Open the windows in the chat's tab page. The cursor does not move, unless it is in one of the chat's diffs.
function Chat:show()
  if not vim.api.nvim_tabpage_is_valid(self.tab) then
    return
  elseif vim.t.lca_chat == self.id then
    vim.api.nvim_set_current_tabpage(self.tab)
  end
  if self:ensure_buffers() then
    self:call("replay", {})
  end
  if not self.windows:is_open() then
    self.windows:open(self.view.buf, self.input.buf)
    self:show_status()
    self.windows:fit_input()
    self.view.transcript:scroll_to_end(self.windows.transcript)
  end
end

function Chat:focus()
  self:show()
  if self.windows:is_open() then
    vim.api.nvim_set_current_win(self.windows.input)
    vim.cmd.startinsert({ bang = true })
  end
end

function Chat:show_status()
  local queued = self.activity and self.activity.stored and self.queued or {}
  local awaits_approval = require("lca.review").is_pending(self)
  local bottom = self.amending and bars.amending() or bars.bottom(self.activity, awaits_approval, queued, self.meter)
  self.windows:set_bars(bars.top(self.state, job_list.summary(self.jobs)), bottom)
  self.view:show_job_question(require("lca.review").job_question(self))
  autocmds.publish(self, awaits_approval)
  self.windows:set_title(self.state.title or "", self.status.state)
end

---@param text string
---@param focus lca.Focus? By default, where the user is now.
---@param request lca.TurnRequest? A call to make instead of sending `text`, which is then only for the user to see.
function Chat:send(text, focus, request)
  if self.closed then
    return
  end
  self.amending = nil
  self.history:add(text)
  require("lca.review.typing").reset()
  if self.windows:is_open() then
    self.view.transcript:scroll_to_end(self.windows.transcript)
  end
  turn.send(self, text, focus or require("lca.editor.focus").current(), request)
end

---Send the draft.
function Chat:submit()
  local text = self.input:text()
  -- The cards name commands, and the user is often in the input when they read one.
  local name, argument = text:match("^%s*:Lca(%a*)%f[%s%z](.*)$")
  if name then
    self.history:clear_input()
    require("lca.commands").run(name .. argument)
  elseif text:find("%S") and self.amending then
    require("lca.chat.resend").submit(self)
  elseif text:find("%S") then
    self.history:clear_input()
    self:send(text)
  elseif self.unconfigured then
    require("lca.setup.wizard").start(self)
  end
end

function Chat:stop()
  self:call("stop", {})
end

---@param name string Empty for the next mode.
function Chat:set_mode(name)
  self:call("set_mode", { name = name })
end

---@param event table
function Chat:on_event(event)
  -- It can come at any time, and is no step of a turn.
  if event.type == "jobs" then
    job_list.update(self, event.jobs)
    return self:show_status()
  end
  if self:ensure_buffers() then
    self:call("replay", {})
  end
  if event.type == "replay_started" then
    self.replaying = true
    self.view:clear()
  elseif event.type == "replay_ended" then
    self.replaying = false
    if not self.activity then
      self.view:end_unfinished()
    end
  end
  self.view:show(event)
  if not self.replaying then
    turn.track(self, event)
    require("lca.chat.editor_events").handle(self, event)
  end
end

---@param failure lca.Failure
function Chat:on_host_death(failure)
  self.replaying = false
  self.connection = "failed"
  turn.abort(self, "failed")
  self.view:end_unfinished()
  self:fail(failure)
  local remark = job_list.clear(self)
  if remark then
    self.view:notice("warning", remark)
  end
  self:show_status()
end

return Chat
