-- Keeps what a transcript shows up to date with its windows: paints lines, highlights code and fits tables. What is
-- in view comes first, and the work is cut into short slices.
local Highlighter = require("lca.chat.highlighter")
local painter = require("lca.chat.painter")
local window_options = require("lca.chat.window_options")

---@class lca.Renderer
---@field private transcript lca.Transcript
---@field private highlighter lca.Highlighter
---@field private scheduled? boolean
---@field private fitting? boolean More of the tables that are out of view will be fitted in a moment.
---@field private fitted_to? string The width and the 'ambiwidth' that the tables are fitted to.
---@field private unfitted integer The blocks up to this index may hold tables that are not fitted yet.
---@field private finished_table? lca.Table
local Renderer = {}
Renderer.__index = Renderer

local TIME_SLICE_NS = 6e6
local PAUSE_MS = 2
---Work that is out of view pauses this many times as long as it ran. Neovim redraws only when it has nothing to do.
local BACKGROUND_PAUSE_FACTOR = 4

---@type table<integer, lca.Renderer>
local renderers = {}
---The width of the window that Neovim is drawing.
local drawn_width = 0

local PROVIDER = {
  on_win = function(_, win, buf)
    if not renderers[buf] then
      return false
    end
    drawn_width = vim.api.nvim_win_get_width(win)
    -- It may have scrolled, changed its width or come into view. The buffer cannot be changed while it is drawn.
    renderers[buf]:schedule()
  end,
  on_line = function(_, _, buf, row)
    renderers[buf]:paint(row, drawn_width)
  end,
}

---Take over a transcript's buffer, from the renderer of an earlier transcript if there is one.
---@param transcript lca.Transcript
function Renderer.attach(transcript)
  local buf = transcript.buf
  local self = setmetatable({ transcript = transcript, unfitted = 0 }, Renderer)
  transcript.on_change = function()
    self:schedule()
  end
  self.highlighter = Highlighter.new(transcript, transcript.on_change)
  if not renderers[buf] then
    vim.api.nvim_set_decoration_provider(painter.NAMESPACE, PROVIDER)
    vim.api.nvim_create_autocmd("BufWinEnter", {
      buffer = buf,
      callback = function()
        renderers[buf]:schedule()
      end,
    })
    vim.api.nvim_create_autocmd("BufWipeout", {
      buffer = buf,
      callback = function()
        renderers[buf] = nil
      end,
    })
  end
  renderers[buf] = self
end

---Return the 'statuscolumn' of the line that Neovim is drawing.
---@return string
function Renderer.margin()
  local self = renderers[vim.api.nvim_get_current_buf()]
  return painter.margin(self and self.transcript.lines[vim.v.lnum] or {})
end

---@package
---@param row integer
---@param width integer
function Renderer:paint(row, width)
  painter.paint(self.transcript.buf, row, self.transcript.lines[row + 1] or {}, width)
end

---@private
---@param block lca.Block
---@return boolean
function Renderer:is_unfitted(block)
  return block.table ~= nil and block.layout ~= block.table:layout_for(self.transcript.width)
end

---Find out whether tables that are out of view have to be fitted again.
---@private
function Renderer:measure()
  local transcript = self.transcript
  transcript:measure_width()
  local fit = transcript.width .. vim.o.ambiwidth
  if fit ~= self.fitted_to or transcript.finished_table ~= self.finished_table then
    self.fitted_to = fit
    self.finished_table = transcript.finished_table
    self.unfitted = #transcript.blocks
  end
end

---Return the indexes of the blocks that are in view and need work, the lowest on the screen first.
---@private
---@return integer[]
function Renderer:due_in_view()
  local transcript = self.transcript
  local indexes = {}
  for _, win in ipairs(transcript:visible_windows()) do
    local top = vim.fn.line("w0", win) - 1
    for index = transcript:index_at(top + vim.api.nvim_win_get_height(win)), transcript:index_at(top), -1 do
      local block = transcript.blocks[index]
      if self.highlighter:is_due(block) or self:is_unfitted(block) then
        table.insert(indexes, index)
      end
    end
  end
  return indexes
end

---@private
---@param index integer
function Renderer:fit(index)
  local transcript = self.transcript
  transcript:edit(function()
    transcript:replace(index, 1, { transcript.blocks[index] })
  end)
end

---@private
---@param deadline number
---@return boolean is_done
function Renderer:render_in_view(deadline)
  local has_growing_code = false
  for _, index in ipairs(self:due_in_view()) do
    local block = self.transcript.blocks[index]
    if vim.uv.hrtime() > deadline then
      return false
    elseif block.table then
      self:fit(index)
    else
      self.highlighter:highlight(block)
      has_growing_code = has_growing_code or block.fence.growing == true
    end
  end
  if has_growing_code then
    self.highlighter:throttle()
  end
  return true
end

---@param milliseconds number
---@param work fun()
local function after_pause(milliseconds, work)
  vim.uv.update_time() -- Or the pause would count from before the last slice.
  vim.defer_fn(work, math.ceil(milliseconds))
end

---@private
---@return boolean
function Renderer:is_attached()
  local buf = self.transcript.buf
  return renderers[buf] == self and vim.api.nvim_buf_is_loaded(buf)
end

---Fit the tables that are out of view, so that scrolling and searching find them as they will stay.
---@private
function Renderer:fit_out_of_view()
  local started = vim.uv.hrtime()
  local blocks = self:is_attached() and self.transcript.blocks or {}
  self.fitting = false
  while self.unfitted > 0 do
    local block = blocks[self.unfitted]
    if block and self:is_unfitted(block) then
      local elapsed = vim.uv.hrtime() - started
      if elapsed > TIME_SLICE_NS then
        self.fitting = true
        return after_pause(BACKGROUND_PAUSE_FACTOR * elapsed / 1e6, function()
          self:fit_out_of_view()
        end)
      end
      self:fit(self.unfitted)
    end
    self.unfitted = self.unfitted - 1
  end
end

---@private
function Renderer:render()
  if not self:is_attached() then
    self.scheduled = false
    return
  end
  for _, win in ipairs(self.transcript:visible_windows()) do
    window_options.apply(win)
  end
  self:measure()
  if not self:render_in_view(vim.uv.hrtime() + TIME_SLICE_NS) then
    return after_pause(PAUSE_MS, function()
      self:render()
    end)
  end
  self.scheduled = false
  if not self.fitting then
    self:fit_out_of_view()
  end
end

---Render before the next redraw.
function Renderer:schedule()
  if not self.scheduled then
    self.scheduled = true
    vim.schedule(function()
      self:render()
    end)
  end
end

return Renderer
