-- The chat's two windows, transcript above input, which open and close together.
local layout = require("lca.chat.layout")
local panel = require("lca.ui.panel")

---@class lca.ChatWindows
---@field transcript? integer
---@field input? integer
---@field private tab integer
---@field private on_toggle fun(shown: boolean)
---@field private on_resize fun()
---@field private group? integer The autocommand group, while the windows are open.
---@field private height? integer The height that the input last needed. The user's own height stays until that changes.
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
---@param on_resize fun() Called when the transcript's window changes size.
---@return lca.ChatWindows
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
function Windows:is_visible()
  return self:is_open() and vim.api.nvim_win_get_tabpage(self.input) == vim.api.nvim_get_current_tabpage()
end

---@param win integer
---@return boolean
function Windows:contains(win)
  return win == self.transcript or win == self.input
end

---If the cursor is in the chat, go to a window for the user's files. Open one if there is none.
function Windows:go_to_file_window()
  if not self:contains(vim.api.nvim_get_current_win()) then
    return
  end
  local last = { require("lca.editor.focus").window() }
  for _, win in ipairs(vim.list_extend(last, vim.api.nvim_tabpage_list_wins(0))) do
    if
      not self:contains(win)
      and vim.fn.win_gettype(win) == ""
      and vim.bo[vim.api.nvim_win_get_buf(win)].buftype == ""
    then
      return vim.api.nvim_set_current_win(win)
    end
  end
  layout.open_file_window()
end

---Move a file that was opened in a chat window to a window of its own. 'winfixbuf' would refuse to open it.
---@private
---@param win integer
---@param chat_buf integer The buffer that belongs there.
function Windows:move_foreign_buffer(win, chat_buf)
  if not self:is_visible() or not vim.api.nvim_buf_is_loaded(chat_buf) or vim.api.nvim_win_get_buf(win) == chat_buf then
    return
  end
  local foreign_buf = vim.api.nvim_win_get_buf(win)
  local cursor = vim.api.nvim_win_get_cursor(win)
  vim.api.nvim_set_current_win(win)
  self:go_to_file_window()
  vim.cmd.buffer({ tostring(foreign_buf), mods = { hide = true } })
  pcall(vim.api.nvim_win_set_cursor, 0, cursor)
  vim.api.nvim_win_set_buf(win, chat_buf)
end

---@return integer[]
local function window_and_cursor()
  return { vim.api.nvim_get_current_win(), unpack(vim.api.nvim_win_get_cursor(0)) }
end

---Resize a floating chat with the screen, and close it when the user works in a window that it covers.
---@private
function Windows:watch_float()
  local opened_at = window_and_cursor()
  local input = self.input
  local close_soon = vim.schedule_wrap(function()
    if self.input == input and self:is_visible() and vim.fn.win_gettype() == "" then
      self:close()
    end
  end)
  vim.api.nvim_create_autocmd({ "WinLeave", "InsertEnter", "CursorMoved", "CursorMovedI" }, {
    group = self.group,
    callback = function(event)
      if event.event == "WinLeave" then
        if self:contains(vim.api.nvim_get_current_win()) then
          close_soon()
        end
      elseif vim.fn.win_gettype() == "" then
        if event.event == "InsertEnter" or not vim.deep_equal(window_and_cursor(), opened_at) then
          close_soon()
        end
      end
    end,
  })
  vim.api.nvim_create_autocmd({ "VimResized", "TabEnter" }, {
    group = self.group,
    callback = function()
      if self:is_visible() then
        self:fit_input(true)
      end
    end,
  })
end

---@param transcript integer A buffer.
---@param input integer A buffer.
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
        self:move_foreign_buffer(win, buf)
      end),
    })
  end
  vim.wo[self.transcript][0].conceallevel = 2
  vim.wo[self.transcript][0].concealcursor = "nc"
  vim.api.nvim_create_autocmd("WinLeave", {
    group = self.group,
    callback = function()
      -- Vim remembers only the previous window, which is often the chat's other one.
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
  if layout.is_floating(self.input) then
    self:watch_float()
  else
    layout.resize_with_screen(self.transcript, self.group)
  end
  self.on_toggle(true)
end

function Windows:close()
  if self.group then
    vim.api.nvim_del_augroup_by_id(self.group)
    self.group = nil
  end
  local was_open = self.input ~= nil
  local has_cursor = was_open and self:contains(vim.api.nvim_get_current_win())
  local return_to = has_cursor and require("lca.editor.focus").window()
  for _, win in pairs({ self.input, self.transcript }) do
    -- A tab page's last window is left empty, since closing it would end the chat.
    if exists(win) and (layout.is_last_window(win) or not pcall(vim.api.nvim_win_close, win, true)) then
      vim.api.nvim_win_set_buf(win, vim.api.nvim_create_buf(true, false))
    end
  end
  if return_to and exists(return_to) then
    vim.api.nvim_set_current_win(return_to)
  end
  self.transcript = nil
  self.input = nil
  self.height = nil
  if was_open then
    self.on_toggle(false)
  end
end

---Resize the input to fit its text.
---@param force boolean? Do so even if it needs the same height as before.
function Windows:fit_input(force)
  local height = self:is_open() and layout.input_height(self.transcript, self.input)
  if height and (force or height ~= self.height) then
    self.height = height
    layout.resize_input(self.transcript, self.input, height)
  end
end

---Name the transcript's buffer after the chat.
---@param title string Empty before the first message.
---@param state "idle"|"working"|"approval"
function Windows:set_title(title, state)
  if self:is_open() then
    local label = title ~= "" and "LCA: " .. title or "LCA"
    require("lca.ui.buffer_name").set(vim.api.nvim_win_get_buf(self.transcript), ("%s [%s]"):format(label, state))
  end
end

---@param top string
---@param bottom string
function Windows:set_bars(top, bottom)
  if self:is_open() then
    for win, bar in pairs({ [self.transcript] = top, [self.input] = bottom }) do
      if vim.wo[win].winbar ~= bar and vim.startswith(vim.bo[vim.api.nvim_win_get_buf(win)].filetype, "lca") then
        vim.wo[win][0].winbar = bar
      end
    end
  end
end

return Windows
