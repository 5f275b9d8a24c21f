-- The files of a review, in a window above its diff.
local labels = require("lca.review.labels")

---@class lca.FileList
---@field buf integer
---@field private win integer
---@field private review lca.Review
local FileList = {}
FileList.__index = FileList

local NAMESPACE = vim.api.nvim_create_namespace("lca.review.list")

---@param review lca.Review
---@param diff_win integer A window of the diff.
---@return lca.FileList
function FileList.open(review, diff_win)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden = "wipe"
  vim.bo[buf].undolevels = -1
  local win = vim.api.nvim_win_call(diff_win, function()
    return vim.api.nvim_open_win(buf, false, { split = "above", win = -1, height = 3 })
  end)
  vim.api.nvim_win_call(win, function()
    vim.cmd("setlocal nodiff noscrollbind nocursorbind nonumber norelativenumber nowrap nolist nospell nofoldenable")
    vim.cmd("setlocal winfixheight foldcolumn=0 signcolumn=no scrolloff=0 statusline=\\  colorcolumn=")
  end)
  require("lca.review.keys").map(review, buf)
  vim.keymap.set("n", "<CR>", function()
    local file = review.files[vim.fn.line(".")]
    if file and not file.verdict then
      review:select(file)
      review:enter()
    end
  end, { buffer = buf, desc = "Show this file" })
  return setmetatable({ buf = buf, win = win, review = review }, FileList)
end

function FileList:draw()
  if not vim.api.nvim_win_is_valid(self.win) or vim.api.nvim_win_get_buf(self.win) ~= self.buf then
    return
  end
  local review = self.review
  vim.bo[self.buf].modifiable = true
  vim.api.nvim_buf_clear_namespace(self.buf, NAMESPACE, 0, -1)
  for row, file in ipairs(review.files) do
    local chunks = labels.list_line(review, file)
    local col = 0
    local text = ""
    for _, chunk in ipairs(chunks) do
      text = text .. chunk[1]
    end
    vim.api.nvim_buf_set_lines(self.buf, row - 1, row, false, { text })
    for _, chunk in ipairs(chunks) do
      local mark = { end_col = col + #chunk[1], hl_group = chunk[2] }
      vim.api.nvim_buf_set_extmark(self.buf, NAMESPACE, row - 1, col, mark)
      col = col + #chunk[1]
    end
  end
  vim.bo[self.buf].modifiable = false
  vim.wo[self.win][0].winbar = require("lca.ui.winbar").format(labels.list_bar(review))
  vim.api.nvim_win_set_height(self.win, math.min(#review.files, math.max(math.floor(vim.o.lines / 5), 1)) + 1)
  vim.api.nvim_win_set_cursor(self.win, { review:index(), 0 })
end

return FileList
