-- One chat: it passes the user's actions to the host, and the host's events to the view.
local Drafts = require("lca.chat.drafts")
local History = require("lca.chat.history")
local Windows = require("lca.chat.windows")
local buffers = require("lca.chat.buffers")
local hooks = require("lca.chat.autocmds")
local host = require("lca.rpc.host")
local status = require("lca.chat.bars")
local turn = require("lca.chat.turn")

---@class lca.Chat
---@field id integer Names the conversation to the host. Another conversation gets another.
---@field tab integer The tab page that has its windows.
---@field state lca.State
---@field status lca.Status
---@field connection lca.Connection
---@field view lca.View
---@field input lca.Input
---@field history lca.History
---@field drafts lca.Drafts
---@field windows lca.Windows
---@field activity? lca.Activity While a turn runs.
---@field amending? integer The turn that the draft will replace.
---@field queued string[] Sent to the host, but not yet stored by it.
---@field sent_from table<string, lca.Focus> Where each text was last sent from.
---@field taken { text: string, focus: lca.Focus? }[] The messages that the host took, as it spells them.
---@field meter string The context used and the tokens spent.
---@field unconfigured? boolean
---@field timer uv.uv_timer_t
---@field package closed? boolean Its tab page is gone. Late callbacks may still hold it, and then it does nothing.
---@field private replaying? boolean
---@field private last_failure? lca.Failure
local Chat = {}
Chat.__index = Chat

local last_id = 0

---@param tab integer
---@return lca.Chat
function Chat.new(tab)
  require("lca.ui.highlight.groups").define()
  buffers.drop_stale()
  local self = setmetatable({ tab = tab, timer = vim.uv.new_timer(), queued = {}, status = {} }, Chat)
  self.windows = Windows.new(tab, function(shown)
    hooks.fire(self, shown and "LcaShow" or "LcaHide")
    if not shown and not self.closed and self.status.state == "approval" then
      require("lca.ui.notify").info("Still waiting: :LcaApprove, :LcaDeny or :Lca review.")
    end
  end, function()
    self.view.transcript:keep_following(self.windows.transcript)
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

---@param method string
---@param params table
---@param callback? lca.Callback Not called once another conversation has taken this one's place.
function Chat:call(method, params, callback)
  if self.closed then
    return
  end
  local id, state = self.id, self.state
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

---Like `call`, but a failure is shown in the chat.
---@param method string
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

---@param failure lca.Failure
function Chat:fail(failure)
  -- When the host cannot start, every waiting request gets the same failure.
  if failure ~= self.last_failure then
    self.last_failure = failure
    self.view:notice("error", failure.message, failure.hint)
    require("lca.ui.notify").failure(failure, self.windows:is_in_view())
  end
end

---Leaves the conversation for a new one in the tab page's working directory, or for a saved one. The draft stays.
---@param saved string?
function Chat:begin(saved)
  if self.id then
    self:call("close", {})
  end
  turn.rest(self, "stopped")
  buffers.ensure(self)
  self.view:clear()
  last_id = last_id + 1
  for _, tab in ipairs(vim.api.nvim_list_tabpages()) do
    if self.id and vim.t[tab].lca_chat == self.id then
      vim.t[tab].lca_chat = last_id
    end
  end
  local number = vim.api.nvim_tabpage_get_number(self.tab)
  self.id, self.state = last_id, { root = vim.fn.getcwd(vim.fn.tabpagewinnr(number), number) }
  self.replaying, self.amending, self.meter, self.connection = false, nil, "", "untried"
  self.sent_from, self.taken = {}, {}
  self.drafts:touch()
  self:show_status()
  self:request("open", { saved = saved }, function()
    self:warm_up()
  end)
end

---Ends it for good.
function Chat:close()
  self:call("close", {})
  self.closed = true
  turn.rest(self, "stopped")
  self.timer:close()
  if self.drafts:keep() then
    require("lca.ui.notify").info(
      ("The draft is kept for the next chat in %s."):format(vim.fs.basename(self.state.root))
    )
  end
  self.windows:close()
  buffers.delete(self)
end

---Has the host check the settings and load its libraries while the user types.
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

---Opens the windows in the chat's tab page. The cursor stays where it is, unless it is in one of the chat's diffs.
function Chat:show()
  if not vim.api.nvim_tabpage_is_valid(self.tab) then
    return
  elseif vim.t.lca_chat == self.id then
    vim.api.nvim_set_current_tabpage(self.tab)
  end
  if buffers.ensure(self) then
    self:call("replay", {})
  end
  if not self.windows:is_open() then
    self.windows:open(self.view.buf, self.input.buf)
    self:show_status()
    self.windows:fit_input()
    self.view.transcript:follow(self.windows.transcript)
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
  local asking = require("lca.review").is_pending(self)
  local bottom = self.amending and status.amending() or status.bottom(self.activity, asking, queued, self.meter)
  self.windows:set_bars(status.top(self.state), bottom)
  hooks.publish(self, asking)
end

---@param text string
---@param focus lca.Focus? Where the user is, unless that is given.
function Chat:send(text, focus)
  if self.closed then
    return
  end
  self.amending = nil
  self.history:add(text)
  require("lca.review.typing").reset()
  if self.windows:is_open() then
    self.view.transcript:follow(self.windows.transcript)
  end
  turn.send(self, text, focus or require("lca.editor.focus").current())
end

---Sends the draft.
function Chat:submit()
  local text = self.input:text()
  -- The cards name commands, and Insert mode is where one often is on reading them.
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

---@param name string Empty for the next one.
function Chat:set_mode(name)
  self:call("mode", { name = name })
end

---@param event table
function Chat:on_event(event)
  if buffers.ensure(self) then
    self:call("replay", {})
  end
  if event.type == "replay_started" then
    self.replaying = true
    self.view:clear()
  elseif event.type == "replay_ended" then
    self.replaying = false
    if not self.activity then
      self.view:settle()
    end
  end
  self.view:show(event)
  if not self.replaying then
    turn.track(self, event)
    require("lca.chat.editor_events").follow(self, event)
  end
end

---@param failure lca.Failure
function Chat:on_host_death(failure)
  self.replaying, self.connection = false, "failed"
  turn.rest(self, "failed")
  self.view:settle()
  self:fail(failure)
  self:show_status()
end

return Chat
