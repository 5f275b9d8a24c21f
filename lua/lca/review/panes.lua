-- The windows around a diff: those above it, and the chat's transcript and input.
local Windows = require("lca.chat.windows")
local format = require("lca.ui.winbar").format
local panel = require("lca.ui.panel")

local M = {}

local INPUT_HEIGHT = 3

---Open a window of LCA's own text across the top of a diff.
---@param review lca.Review
---@param diff_win integer
---@param name string
---@return integer buf
---@return integer win
function M.open_above(review, diff_win, name)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden = "wipe"
  vim.bo[buf].modeline = false
  vim.bo[buf].undolevels = -1
  require("lca.ui.buffer_name").set(buf, name)
  local win = vim.api.nvim_win_call(diff_win, function()
    return vim.api.nvim_open_win(buf, false, { split = "above", win = -1, height = 3 })
  end)
  panel.set_options(win, { wrap = false, list = false, winfixheight = true, winhighlight = "", statusline = " " })
  require("lca.review.keys").map(review, buf)
  return buf, win
end

---Open a second window on the chat's transcript, at the side where the chat has its place.
---@param chat lca.Chat
---@param diff_win integer
---@param width integer
---@return integer? win
function M.open_transcript(chat, diff_win, width)
  if not vim.api.nvim_buf_is_loaded(chat.view.buf) then
    return nil
  end
  local side = require("lca.config").get().layout == "left" and "left" or "right"
  local win = vim.api.nvim_win_call(diff_win, function()
    return vim.api.nvim_open_win(chat.view.buf, false, { split = side, win = -1, width = width })
  end)
  panel.set_options(win, vim.tbl_extend("error", Windows.OPTIONS, { winfixwidth = true }))
  vim.wo[win][0].winbar = require("lca.chat.bars").top(chat.state, "", width)
  chat.view.transcript:scroll_to_end(win)
  chat:show_status()
  return win
end

---Open and enter a second window on the chat's input: under the transcript if that is shown, or else under the diff.
---@param chat lca.Chat
---@param transcript_win integer?
---@return integer win
function M.open_input(chat, transcript_win)
  local config = { split = "below", win = transcript_win or -1, height = INPUT_HEIGHT + 1 }
  local win = vim.api.nvim_open_win(chat.input.buf, true, config)
  panel.set_options(win, Windows.OPTIONS)
  chat:show_status()
  local bar = { { " Message · ", "LcaDim" }, { "Esc", "LcaKey" }, { " goes to the diff", "LcaDim" }, { "<" } }
  vim.wo[win][0].winbar = format(bar)
  if transcript_win then
    chat.view.transcript:scroll_to_end(transcript_win)
  end
  return win
end

return M
