-- The chat's two windows, transcript above input, which open and close together.
local layout = require("lca.chat.layout")
local panel = require("lca.ui.panel")

---@class lca.Windows
---@field transcript? integer
---@field input? integer
---@field private tab integer
---@field private on_toggle fun(shown: boolean)
---@field private on_resize fun()
---@field private group? integer Of the autocommands, while they are open.
---@field private height? integer What the input was last fitted to. A height that the user sets stays until then.
local Windows = {}
Windows.__index = Windows

local OPTIONS = {
  wrap = true,
  linebreak = true,
  breakindent = true,
  smoothscroll = true,
  foldmethod = "manual",
  list = false,
  cursorline = false,
}

---@param tab integer
---@param on_toggle fun(shown: boolean)
---@param on_resize fun() Of the transcript's window.
---@return lca.Windows
function Windows.new(tab, on_toggle, on_resize)
  return setmetatable({ tab = tab, on_toggle = on_toggle, on_resize = on_resize }, Windows)
end

---@param win integer?
---@return boolean
local function exists(win)
  return win ~= nil and vim.api.nvim_win_is_valid(win)
end

---@return boolean
function Windows:is_open()
  return exists(self.transcript) and exists(self.input)
end

---@return boolean
function Windows:is_in_view()
  return self:is_open() and vim.api.nvim_win_get_tabpage(self.input) == vim.api.nvim_get_current_tabpage()
end

---@param win integer
---@return boolean
function Windows:has(win)
  return win == self.transcript or win == self.input
end

---Goes to a window for the user's files, making one if the chat is alone.
function Windows:leave()
  if not self:has(vim.api.nvim_get_current_win()) then
    return
  end
  local last = { require("lca.editor.focus").window() }
  for _, win in ipairs(vim.list_extend(last, vim.api.nvim_tabpage_list_wins(0))) do
    if not self:has(win) and vim.fn.win_gettype(win) == "" and vim.bo[vim.api.nvim_win_get_buf(win)].buftype == "" then
      return vim.api.nvim_set_current_win(win)
    end
  end
  layout.open_beside()
end

---A file opened in a chat window moves to a window of its own. 'winfixbuf' would refuse it instead.
---@private
---@param win integer
---@param own integer The buffer that belongs there.
function Windows:evict(win, own)
  if not self:is_in_view() or not vim.api.nvim_buf_is_loaded(own) or vim.api.nvim_win_get_buf(win) == own then
    return
  end
  local stray, cursor = vim.api.nvim_win_get_buf(win), vim.api.nvim_win_get_cursor(win)
  vim.api.nvim_set_current_win(win)
  self:leave()
  vim.cmd.buffer({ tostring(stray), mods = { hide = true } })
  pcall(vim.api.nvim_win_set_cursor, 0, cursor)
  vim.api.nvim_win_set_buf(win, own)
end

---@param transcript integer
---@param input integer
function Windows:open(transcript, input)
  self:close()
  self.group = vim.api.nvim_create_augroup("lca.windows." .. self.tab, {})
  vim.api.nvim_win_call(vim.api.nvim_tabpage_get_win(self.tab), function()
    self.transcript, self.input = layout.open(transcript, input)
  end)
  for win, buf in pairs({ [self.transcript] = transcript, [self.input] = input }) do
    panel.set_options(win, OPTIONS)
    vim.api.nvim_create_autocmd("WinClosed", {
      group = self.group,
      pattern = tostring(win),
      callback = vim.schedule_wrap(function()
        if not self:is_open() then
          self:close()
        end
      end),
    })
    vim.api.nvim_create_autocmd("BufWinLeave", {
      group = self.group,
      buffer = buf,
      callback = vim.schedule_wrap(function()
        self:evict(win, buf)
      end),
    })
  end
  vim.wo[self.transcript][0].conceallevel, vim.wo[self.transcript][0].concealcursor = 2, "nc"
  vim.api.nvim_create_autocmd("WinLeave", {
    group = self.group,
    callback = function()
      -- Vim remembers one window back, which is the chat's other one as often as not.
      if vim.fn.win_gettype() == "" and vim.bo.buftype == "" then
        vim.t.lca_file_window = vim.api.nvim_get_current_win()
      end
    end,
  })
  vim.api.nvim_create_autocmd("WinResized", {
    group = self.group,
    callback = function()
      if self:is_open() and vim.list_contains(vim.v.event.windows or {}, self.transcript) then
        self.on_resize()
      end
    end,
  })
  if layout.floats(self.input) then
    require("lca.chat.float").watch(self, self.group)
  else
    layout.follow_screen(self.transcript, self.group)
  end
  self.on_toggle(true)
end

function Windows:close()
  if self.group then
    vim.api.nvim_del_augroup_by_id(self.group)
    self.group = nil
  end
  local was_open = self.input ~= nil
  local inside = was_open and self:has(vim.api.nvim_get_current_win())
  local back = inside and require("lca.editor.focus").window()
  for _, win in pairs({ self.input, self.transcript }) do
    -- A tab page's last window is left empty, since closing it would end the chat.
    if exists(win) and (layout.is_alone(win) or not pcall(vim.api.nvim_win_close, win, true)) then
      vim.api.nvim_win_set_buf(win, vim.api.nvim_create_buf(true, false))
    end
  end
  if back and exists(back) then
    vim.api.nvim_set_current_win(back)
  end
  self.transcript, self.input, self.height = nil, nil, nil
  if was_open then
    self.on_toggle(false)
  end
end

---Lets the input grow with its text.
---@param anew boolean? Even if it needs the same height as before.
function Windows:fit_input(anew)
  local height = self:is_open() and layout.input_height(self.transcript, self.input)
  if height and (anew or height ~= self.height) then
    self.height = height
    layout.resize_input(self.transcript, self.input, height)
  end
end

---@param top string
---@param bottom string
function Windows:set_bars(top, bottom)
  if self:is_open() then
    for win, bar in pairs({ [self.transcript] = top, [self.input] = bottom }) do
      if vim.wo[win].winbar ~= bar and vim.api.nvim_buf_get_name(vim.api.nvim_win_get_buf(win)):find("^lca://") then
        vim.wo[win][0].winbar = bar
      end
    end
  end
end

return Windows
