-- The command whose changes are reviewed, and its output, in a window above the diff.
local cards = require("lca.chat.cards")
local format = require("lca.ui.winbar").format

local M = {}

local MAX_HEIGHT = 8

---@param review lca.Review
---@param diff_win integer A window of the diff.
---@return integer buf
function M.open(review, diff_win)
  local approval = review.file.approval
  local command = vim.split(vim.trim(approval.command), "\n", { plain = true })
  local lines = vim.list_slice(command)
  lines[1] = "$ " .. lines[1]
  vim.list_extend(lines, cards.output_lines(review.chat.view:output(approval.changes_of)))
  -- The bar above a diff is too narrow for a whole warning.
  local danger = approval.danger ~= "" and (approval.danger:gsub("%c", "?")) or nil
  lines[#lines + 1] = danger
  local danger_row = #lines - 1
  local offer = require("lca.review.labels").lasting_offer(review)
  lines[#lines + 1] = offer
  local buf = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, lines)
  vim.bo[buf].bufhidden = "wipe"
  vim.bo[buf].modeline = false
  vim.bo[buf].modifiable = false
  local namespace = vim.api.nvim_create_namespace("lca.review.output")
  vim.api.nvim_buf_set_extmark(buf, namespace, 0, 0, { end_row = #command, hl_group = "LcaTool" })
  if danger then
    vim.api.nvim_buf_set_extmark(buf, namespace, danger_row, 0, { end_col = #danger, hl_group = "LcaDanger" })
  end
  if offer then
    vim.api.nvim_buf_set_extmark(buf, namespace, #lines - 1, 0, { end_col = #offer, hl_group = "LcaKey" })
  end
  local win = vim.api.nvim_win_call(diff_win, function()
    return vim.api.nvim_open_win(buf, false, { split = "above", win = -1, height = 3 })
  end)
  vim.wo[win][0].wrap = true
  local rows = vim.api.nvim_win_text_height(win, {}).all
  local height = math.min(rows, MAX_HEIGHT, math.max(math.floor(vim.o.lines / 5), 3))
  local bar = { { " " .. approval.title .. " ", "LcaTitle" } }
  if rows > height then
    -- The command has scrolled out of view.
    vim.list_extend(bar, { { "$ " .. vim.fn.strcharpart(command[1], 0, vim.o.columns / 2) }, { "<" } })
  end
  vim.api.nvim_win_call(win, function()
    vim.cmd("setlocal nodiff noscrollbind nocursorbind nonumber norelativenumber nolist nospell nofoldenable")
    vim.cmd("setlocal winfixheight foldcolumn=0 signcolumn=no scrolloff=0 statusline=\\  colorcolumn=")
    vim.wo[win][0].winbar = format(bar)
    vim.api.nvim_win_set_height(win, height + 1)
    vim.cmd("normal! Gzb")
  end)
  require("lca.review.keys").map(review, buf)
  return buf
end

return M
