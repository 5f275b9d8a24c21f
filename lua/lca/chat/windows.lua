-- The chat's two windows, transcript above input, which open and close together.
local Split = require("lca.chat.split")
local buffer_name = require("lca.ui.buffer_name")
local layout = require("lca.chat.layout")
local panel = require("lca.ui.panel")
local status_lines = require("lca.chat.status_lines")

---@class lca.ChatWindows
---@field transcript? integer
---@field input? integer
---@field never_floats? boolean While this is set, the windows open as splits whatever `layout` says.
---@field private tab integer
---@field private on_toggle fun(shown: boolean)
---@field private on_resize fun()
---@field private group? integer The autocommand group, while the windows are open.
---@field private placement? lca.ChatSplit|lca.ChatFloat
---@field private buffers? { transcript: integer, input: integer } What the windows show, or last showed.
---@field private chosen lca.ChosenSizes
local Windows = {}
Windows.__index = Windows

Windows.OPTIONS = {
  wrap = true,
  linebreak = true,
  breakindent = true,
  smoothscroll = true,
  foldmethod = "manual",
  list = false,
  cursorline = false,
  -- An empty margin, so that the text lines up with the bars.
  foldcolumn = "1",
  -- A window takes these from the one that last showed its buffer, which may have had another layout.
  statusline = "",
  winhighlight = "FoldColumn:",
}
local FLOAT_OPTIONS = vim.tbl_extend("force", Windows.OPTIONS, { winhighlight = "FoldColumn:,WinBar:,WinBarNC:" })

---@param tab integer
---@param on_toggle fun(shown: boolean)
---@param on_resize fun() Called when the transcript's window changes size.
---@return lca.ChatWindows
function Windows.new(tab, on_toggle, on_resize)
  require("lca.chat.quit").watch()
  return setmetatable({ tab = tab, on_toggle = on_toggle, on_resize = on_resize, chosen = {} }, Windows)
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
  layout.open_file_window(self.placement and self.placement.edge)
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

---@param transcript integer A buffer.
---@param input integer A buffer.
function Windows:open(transcript, input)
  self:close()
  self.group = vim.api.nvim_create_augroup("lca.windows." .. self.tab, {})
  self.buffers = { transcript = transcript, input = input }
  vim.api.nvim_win_call(vim.api.nvim_tabpage_get_win(self.tab), function()
    if require("lca.config").get().layout == "float" and not self.never_floats then
      self.placement = require("lca.chat.float").open(transcript, input, self.group, function()
        self:close()
      end)
    else
      self.placement = Split.open(transcript, input, self.group, self.chosen)
    end
  end)
  self.transcript = self.placement.transcript
  self.input = self.placement.input
  for win, buf in pairs({ [self.transcript] = transcript, [self.input] = input }) do
    panel.set_options(win, layout.is_floating(win) and FLOAT_OPTIONS or Windows.OPTIONS)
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
  vim.api.nvim_create_autocmd("WinLeave", {
    group = self.group,
    callback = function()
      -- Vim remembers only the previous window, which is often the chat's other one.
      if vim.fn.win_gettype() == "" and vim.bo.buftype == "" then
        vim.t.lca_file_window = vim.api.nvim_get_current_win()
        vim.t.lca_file_buffer = vim.api.nvim_get_current_buf()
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
  -- A session's script begins with :only, which fails in a float. Neovim 0.11 has no such event.
  if vim.fn.exists("##SessionLoadPre") == 1 then
    vim.api.nvim_create_autocmd("SessionLoadPre", {
      group = self.group,
      callback = function()
        self:close()
      end,
    })
  end
  self.on_toggle(true)
end

---@param win integer?
---@param buf integer The buffer that belongs there.
local function close_window(win, buf)
  if not win or not exists(win) then
    return
  end
  local has_users_buffer = vim.api.nvim_win_get_buf(win) ~= buf and not layout.is_floating(win)
  -- A tab page's last window gets the user's last file, since closing it would end the chat.
  if not has_users_buffer and (layout.is_last_window(win) or not pcall(vim.api.nvim_win_close, win, true)) then
    vim.api.nvim_win_call(win, function()
      local file = vim.t.lca_file_buffer
      vim.cmd(file and vim.fn.buflisted(file) == 1 and "keepalt buffer " .. file or "keepalt enew")
      vim.cmd.clearjumps()
    end)
  end
  if exists(win) then
    vim.wo[win].winfixwidth = false
    vim.wo[win].winfixheight = false
  end
end

function Windows:close()
  local placement = self.placement
  if not placement then
    return
  end
  self.placement = nil
  vim.api.nvim_del_augroup_by_id(self.group)
  local return_to = self:contains(vim.api.nvim_get_current_win()) and require("lca.editor.focus").window()
  placement:close(function()
    close_window(self.input, self.buffers.input)
    close_window(self.transcript, self.buffers.transcript)
  end)
  if return_to and exists(return_to) then
    vim.api.nvim_set_current_win(return_to)
  end
  self.transcript = nil
  self.input = nil
  self.on_toggle(false)
end

---Resize the input to fit its text.
function Windows:fit_input()
  if self.placement and self:is_open() then
    self.placement:fit_input()
  end
end

---Show the chat's title and state wherever Neovim shows a buffer's name.
---@param title string Empty before the first message.
---@param state "idle"|"working"|"approval"
---@param enter_denies boolean
function Windows:set_title(title, state, enter_denies)
  local buffers = self.buffers
  if not (buffers and vim.api.nvim_buf_is_loaded(buffers.transcript) and vim.api.nvim_buf_is_loaded(buffers.input)) then
    return
  end
  local transcript_name, input_name = status_lines.buffer_names(title, state)
  buffer_name.set(buffers.transcript, transcript_name)
  buffer_name.set(buffers.input, input_name)
  status_lines.update(buffers.transcript, buffers.input, title, state, enter_denies)
  if self:is_open() and layout.is_floating(self.transcript) then
    require("lca.chat.float").set_title(self.transcript, transcript_name)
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
