-- The chat's title and state, in its status lines and in the names of its buffers.
local format = require("lca.ui.winbar").format
local panel = require("lca.ui.panel")
local text = require("lca.picker.text")

local M = {}

local MAX_NAME_WIDTH = 40
local STATE_WORDS = { idle = "idle", working = "working", approval = "needs approval" }
local STATUSLINE = "%!v:lua.require'lca.chat.status_lines'.draw()"

---@param title string
---@param state "idle"|"working"|"approval"
---@return string transcript
---@return string input
function M.buffer_names(title, state)
  local short_title = text.clip(text.line(title), MAX_NAME_WIDTH)
  if short_title == "" then
    return ("LCA chat (%s)"):format(STATE_WORDS[state]), "Message to LCA"
  end
  return ("LCA: %s (%s)"):format(short_title, STATE_WORDS[state]), "Message: " .. short_title
end

---Put the title and the state in every window that shows one of the chat's buffers.
---@param transcript integer A buffer.
---@param input integer A buffer.
---@param title string
---@param state "idle"|"working"|"approval"
---@param enter_denies boolean A message would deny what the chat waits for.
function M.update(transcript, input, title, state, enter_denies)
  local status = { title = title ~= "" and text.line(title) or "New chat", state = STATE_WORDS[state] }
  status.enter_denies = enter_denies
  for _, buf in ipairs({ transcript, input }) do
    vim.b[buf].lca_status = status
    for _, win in ipairs(vim.fn.win_findbuf(buf)) do
      -- Neovim 0.12 gives a float a status line if it has one of its own.
      if vim.fn.win_gettype(win) == "" or vim.o.laststatus == 3 then
        panel.set_statusline(win, STATUSLINE)
      end
    end
  end
end

---Return the status line that Neovim is drawing. The input's lists its keys, unless it is the only one on the screen.
---@return string
function M.draw()
  local win = vim.g.statusline_winid
  local buf = vim.api.nvim_win_get_buf(win)
  local status = vim.b[buf].lca_status
  if not status then
    return "%t"
  end
  local is_global = vim.o.laststatus == 3
  if vim.bo[buf].filetype == "lca_input" and not is_global then
    local enter = status.enter_denies and " Enter denies with this text" or " Enter sends"
    return format({ { enter .. " · Ctrl-J adds a line" }, { "<" } })
  end
  local width = is_global and vim.o.columns or vim.api.nvim_win_get_width(win)
  local title = text.clip(" " .. status.title, math.max(width - #status.state - 3, 1))
  return format({ { title }, { "=" }, { status.state .. " " } })
end

return M
