-- The window on a team run. A tab page has at most one.
local panel = require("lca.ui.panel")
local rows = require("lca.team.rows")
local runs = require("lca.team.runs")

---@class lca.team.View
---@field run lca.team.Run
---@field win integer
---@field package buf integer
---@field package chat lca.Chat Through which the host is asked.
---@field package timer uv.uv_timer_t
---@field package due? integer When the timer fires.
---@field package drawn { key: string, agent: string? }[]
---@field package tallest integer
---@field package height? integer What it was last fitted to. A height that the user sets stays until then.
---@field package entered? boolean Until the user has been in it, its cursor follows the agents that are at work.
---@field package polling? boolean
---@field package closed? boolean
local View = {}
View.__index = View

local COALESCE_MS, TICK_MS = 80, 1000
---A file's window that is narrower has no room for the columns.
local ROOMY = 70
local NAMESPACE = vim.api.nvim_create_namespace("lca.team")
local OPTIONS = {
  wrap = false,
  cursorline = true,
  winfixheight = true,
  list = true,
  listchars = "extends:>,precedes:<",
}

---@type table<integer, lca.team.View> By buffer.
local views = {}

---Under the user's file, where the chat gives up nothing. Failing that, a strip across the top.
---@param buf integer
---@return integer win
---@return integer tallest
local function split(buf)
  local file = require("lca.editor.focus").window()
  if file and vim.api.nvim_win_get_width(file) >= ROOMY and vim.api.nvim_win_get_height(file) >= 10 then
    local tallest = math.floor(vim.api.nvim_win_get_height(file) / 2)
    return vim.api.nvim_open_win(buf, false, { split = "below", win = file, height = 2 }), tallest
  end
  local tallest = math.max(math.floor(vim.o.lines / 3), 3)
  return vim.api.nvim_open_win(buf, false, { split = "above", win = -1, height = 2 }), tallest
end

---@param chat lca.Chat
---@param keys table<string, fun(view: lca.team.View)>
---@return lca.team.View
local function create(chat, keys)
  local buf = vim.api.nvim_create_buf(false, true)
  local self = setmetatable({ buf = buf, chat = chat, drawn = {} }, View)
  local options = vim.bo[buf]
  options.modeline, options.bufhidden, options.undolevels, options.modifiable = false, "wipe", -1, false
  vim.api.nvim_buf_set_name(buf, ("lca://team/%d"):format(buf))
  if chat.tab == vim.api.nvim_get_current_tabpage() then
    self.win, self.tallest = split(buf)
  else
    vim.api.nvim_win_call(vim.api.nvim_tabpage_get_win(chat.tab), function()
      self.win, self.tallest = split(buf)
    end)
  end
  panel.set_options(self.win, OPTIONS)
  for key, action in pairs(keys) do
    vim.keymap.set("n", key, function()
      action(self)
    end, { buffer = buf, nowait = true })
  end
  local function redraw()
    self:draw_in(COALESCE_MS)
  end
  local resized = vim.api.nvim_create_autocmd("WinResized", { callback = redraw })
  -- :edit empties the buffer.
  vim.api.nvim_create_autocmd("BufReadCmd", {
    buffer = buf,
    callback = function()
      self.drawn = {}
      redraw()
    end,
  })
  vim.api.nvim_create_autocmd("WinEnter", {
    buffer = buf,
    callback = function()
      self.entered = true
    end,
  })
  vim.api.nvim_create_autocmd("BufWipeout", {
    buffer = buf,
    callback = function()
      views[buf], self.closed = nil, true
      self.timer:close()
      vim.api.nvim_del_autocmd(resized)
    end,
  })
  views[buf], self.timer = self, assert(vim.uv.new_timer())
  options.filetype = "lca_team"
  return self
end

---Shows a run in the chat's tab page. The cursor stays where it is.
---@param chat lca.Chat
---@param run lca.team.Run
---@param keys table<string, fun(view: lca.team.View)>
---@return lca.team.View
function View.open(chat, run, keys)
  local self = vim.iter(vim.tbl_values(views)):find(function(view)
    return view.chat == chat and view:is_shown()
  end) or create(chat, keys)
  self.run = run
  self:draw()
  return self
end

---Brings the views of that run up to date, soon.
---@param run lca.team.Run
function View.update(run)
  for _, view in pairs(views) do
    if view.run.run == run.run then
      view.run = run
      view:draw_in(COALESCE_MS)
    end
  end
end

---@package
---@return boolean
function View:is_shown()
  if not (vim.api.nvim_win_is_valid(self.win) and vim.api.nvim_win_get_buf(self.win) == self.buf) then
    -- The user may have split it, and closed the first window.
    self.win = vim.fn.win_findbuf(self.buf)[1] or -1
  end
  return self.win ~= -1
end

---@param win integer?
---@return string? id Of the agent at the cursor.
function View:agent(win)
  return (self.drawn[vim.api.nvim_win_get_cursor(win or 0)[1]] or {}).agent
end

---Asks for the stored state, which is all there is of a run that no chat here is running.
function View:fetch()
  local asked = self.run
  self.polling = true
  self.chat:call("team_state", { run = asked.run }, function(run, failure)
    self.polling = false
    if self.run ~= asked then
      return
    elseif failure then
      runs.interrupt(asked)
      asked.note = failure.message
    elseif run.state == "interrupted" then
      runs.interrupt(run)
    end
    View.update(run or asked)
  end)
end

---@package
---@param delay integer It draws sooner if it was going to.
function View:draw_in(delay)
  if self.closed or self.due and self.due <= vim.uv.now() + delay then
    return
  end
  self.due = vim.uv.now() + delay
  self.timer:start(
    delay,
    0,
    vim.schedule_wrap(function()
      self.due = nil
      if self.closed or not self:is_shown() then
        return
      end
      self:draw()
      if delay == TICK_MS and runs.is_going(self.run) and not self.run.chat and not self.polling then
        self:fetch()
      end
    end)
  )
end

---Writes only the rows that have changed.
---@private
---@param all lca.team.Row[]
function View:write(all)
  local buf, drawn = self.buf, {}
  vim.bo[buf].modifiable = true
  for index, row in ipairs(all) do
    local line, key = "", ""
    for _, chunk in ipairs(row.chunks) do
      line, key = line .. chunk[1], key .. chunk[1] .. (chunk[2] or "")
    end
    drawn[index] = { key = key, agent = row.agent and row.agent.id }
    if key ~= (self.drawn[index] or {}).key then
      vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, index - 1, index)
      vim.api.nvim_buf_set_lines(buf, index - 1, index, false, { line })
      local column = 0
      for _, chunk in ipairs(row.chunks) do
        if chunk[2] then
          local mark = { end_col = column + #chunk[1], hl_group = chunk[2] }
          vim.api.nvim_buf_set_extmark(buf, NAMESPACE, index - 1, column, mark)
        end
        column = column + #chunk[1]
      end
    end
  end
  if #all < #self.drawn then
    vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, #all, -1)
    vim.api.nvim_buf_set_lines(buf, #all, -1, false, {})
  end
  vim.bo[buf].modifiable, self.drawn = false, drawn
end

---@package
function View:draw()
  local win, run = self.win, self.run
  local all, agent = rows.all(run, vim.api.nvim_win_get_width(win)), self:agent(win)
  local had_agents = (self.drawn[#self.drawn] or {}).agent ~= nil
  local cursor, height = vim.api.nvim_win_get_cursor(win), math.min(#all + 1, self.tallest)
  self:write(all)
  vim.wo[win][0].winbar = rows.header(run)
  -- Alone in its column, it would give its rows to the command line.
  local stacked = vim.api.nvim_win_get_height(win) < vim.o.lines - vim.o.cmdheight - 2
  if height ~= self.height and stacked then
    self.height = height
    vim.api.nvim_win_set_height(win, height)
  end
  local function row_where(wanted)
    return (vim.iter(ipairs(all)):find(function(_, row)
      return row.agent ~= nil and wanted(row.agent)
    end))
  end
  local busy = not self.entered and row_where(runs.is_at_work)
  local row = busy or row_where(function(each)
    return each.id == agent or not had_agents
  end)
  if row and row ~= cursor[1] then
    vim.api.nvim_win_set_cursor(win, { row, cursor[2] })
  end
  if busy then
    vim.api.nvim_win_call(win, function()
      vim.fn.winrestview({ topline = math.max(math.min(busy - 2, #all - vim.fn.winheight(0) + 1), 1) })
    end)
  end
  if runs.is_going(run) then
    self:draw_in(TICK_MS)
  end
end

function View:close()
  vim.api.nvim_buf_delete(self.buf, { force = true })
end

return View
