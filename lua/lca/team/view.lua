-- The window on a team run. A tab page has at most one.
local panel = require("lca.ui.panel")
local rows = require("lca.team.rows")
local runs = require("lca.team.runs")

---@class lca.team.View
---@field run lca.team.Run
---@field win integer
---@field package buf integer
---@field package space lca.Space
---@field package first_win integer The window that took that space.
---@field package chat lca.Chat The chat through which it calls the host.
---@field package timer uv.uv_timer_t
---@field package draw_at? integer When the timer fires.
---@field package drawn { key: string, agent: string? }[]
---@field package max_height integer
---@field package height? integer The height that it last needed. The user's own height stays until that changes.
---@field package entered? boolean Until the user has entered it, its cursor follows the busy agents.
---@field package polling? boolean
---@field package closed? boolean
local View = {}
View.__index = View

local COALESCE_MS = 80
local TICK_MS = 1000
---The view goes under the user's file only if that window has at least this size.
local MIN_FILE_WIDTH = 70
local MIN_FILE_HEIGHT = 10
local NAMESPACE = vim.api.nvim_create_namespace("lca.team")
local OPTIONS = {
  wrap = false,
  cursorline = true,
  list = true,
  listchars = "extends:>,precedes:<",
}

---@type table<integer, lca.team.View> By buffer.
local views = {}

---Open the window under the user's file, which takes no space from the chat, or else across the top.
---@param buf integer
---@return integer win
---@return lca.Space space
---@return integer tallest
local function open_window(buf)
  local file_win = require("lca.editor.focus").window()
  if
    file_win
    and vim.api.nvim_win_get_width(file_win) >= MIN_FILE_WIDTH
    and vim.api.nvim_win_get_height(file_win) >= MIN_FILE_HEIGHT
  then
    local max_height = math.floor(vim.api.nvim_win_get_height(file_win) / 2)
    local win, space = panel.open(buf, { split = "below", win = file_win, height = 2 })
    return win, space, max_height
  end
  local max_height = math.max(math.floor(vim.o.lines / 3), 3)
  local win, space = panel.open(buf, { split = "above", win = -1, height = 2 })
  return win, space, max_height
end

---@param chat lca.Chat
---@param keys table<string, fun(view: lca.team.View)>
---@return lca.team.View
local function create(chat, keys)
  local buf = vim.api.nvim_create_buf(false, true)
  local self = setmetatable({ buf = buf, chat = chat, drawn = {} }, View)
  local options = vim.bo[buf]
  options.modeline = false
  options.bufhidden = "wipe"
  options.undolevels = -1
  options.modifiable = false
  require("lca.ui.buffer_name").set(buf, "LCA team")
  if chat.tab == vim.api.nvim_get_current_tabpage() then
    self.win, self.space, self.max_height = open_window(buf)
  else
    vim.api.nvim_win_call(vim.api.nvim_tabpage_get_win(chat.tab), function()
      self.win, self.space, self.max_height = open_window(buf)
    end)
  end
  self.first_win = self.win
  panel.set_options(self.win, OPTIONS)
  for key, action in pairs(keys) do
    vim.keymap.set("n", key, function()
      action(self)
    end, { buffer = buf, nowait = true })
  end
  local function redraw()
    self:schedule_draw(COALESCE_MS)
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
      views[buf] = nil
      self.closed = true
      self.timer:close()
      vim.api.nvim_del_autocmd(resized)
    end,
  })
  views[buf] = self
  self.timer = assert(vim.uv.new_timer())
  options.filetype = "lca_team"
  return self
end

---Show a run in the chat's tab page, without moving the cursor.
---@param chat lca.Chat
---@param run lca.team.Run
---@param keys table<string, fun(view: lca.team.View)>
---@return lca.team.View
function View.open(chat, run, keys)
  local existing = vim.iter(vim.tbl_values(views)):find(function(view)
    return view.chat == chat and view:is_shown()
  end)
  local self = existing or create(chat, keys)
  self.run = run
  self:draw()
  return self
end

---Schedule a redraw of the views of this run.
---@param run lca.team.Run
function View.update(run)
  for _, view in pairs(views) do
    if view.run.run == run.run then
      view.run = run
      view:schedule_draw(COALESCE_MS)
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
---@return string? id
function View:agent_at_cursor(win)
  return (self.drawn[vim.api.nvim_win_get_cursor(win or 0)[1]] or {}).agent
end

---Fetch the stored state. That is the only source for a run that no chat of this Neovim is running.
function View:fetch()
  local requested = self.run
  self.polling = true
  self.chat:call("team_state", { run = requested.run }, function(run, failure)
    self.polling = false
    if self.run ~= requested then
      return
    elseif failure then
      runs.mark_interrupted(requested)
      requested.note = failure.message
    elseif run.state == "interrupted" then
      runs.mark_interrupted(run)
    end
    View.update(run or requested)
  end)
end

---@package
---@param delay integer An earlier draw that is already scheduled stays.
function View:schedule_draw(delay)
  if self.closed or (self.draw_at and self.draw_at <= vim.uv.now() + delay) then
    return
  end
  self.draw_at = vim.uv.now() + delay
  local function on_timer()
    self.draw_at = nil
    if self.closed or not self:is_shown() then
      return
    end
    self:draw()
    if delay == TICK_MS and runs.is_active(self.run) and not self.run.chat and not self.polling then
      self:fetch()
    end
  end
  self.timer:start(delay, 0, vim.schedule_wrap(on_timer))
end

---Write only the rows that have changed.
---@private
---@param all_rows lca.team.Row[]
function View:write(all_rows)
  local buf = self.buf
  local drawn = {}
  vim.bo[buf].modifiable = true
  for index, row in ipairs(all_rows) do
    local line = ""
    local key = ""
    for _, chunk in ipairs(row.chunks) do
      line = line .. chunk[1]
      key = key .. chunk[1] .. (chunk[2] or "")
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
  if #all_rows < #self.drawn then
    vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, #all_rows, -1)
    vim.api.nvim_buf_set_lines(buf, #all_rows, -1, false, {})
  end
  vim.bo[buf].modifiable = false
  self.drawn = drawn
end

---@package
function View:draw()
  local win = self.win
  local run = self.run
  local all_rows = rows.all(run, vim.api.nvim_win_get_width(win))
  local agent = self:agent_at_cursor(win)
  local had_agents = (self.drawn[#self.drawn] or {}).agent ~= nil
  local cursor = vim.api.nvim_win_get_cursor(win)
  local height = math.min(#all_rows + 1, self.max_height)
  self:write(all_rows)
  vim.wo[win][0].winbar = rows.header(run)
  if height ~= self.height and win == self.first_win and vim.fn.getcmdwintype() == "" then
    self.height = height
    self.space:resize({ width = {}, height = { [win] = height } })
  end
  local function find_row(matches)
    return (
      vim.iter(ipairs(all_rows)):find(function(_, row)
        return row.agent ~= nil and matches(row.agent)
      end)
    )
  end
  local busy_row = not self.entered and find_row(runs.is_agent_busy)
  local row = busy_row or find_row(function(candidate)
    return candidate.id == agent or not had_agents
  end)
  if row and row ~= cursor[1] then
    vim.api.nvim_win_set_cursor(win, { row, cursor[2] })
  end
  if busy_row then
    vim.api.nvim_win_call(win, function()
      vim.fn.winrestview({ topline = math.max(math.min(busy_row - 2, #all_rows - vim.fn.winheight(0) + 1), 1) })
    end)
  end
  if runs.is_active(run) then
    self:schedule_draw(TICK_MS)
  end
end

function View:close()
  vim.api.nvim_buf_delete(self.buf, { force = true })
end

return View
