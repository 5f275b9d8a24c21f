-- The files of a review, in a window above its diff.
local labels = require("lca.review.labels")

---@class lca.FileList
---@field buf integer
---@field private win integer
---@field private review lca.Review
local FileList = {}
FileList.__index = FileList

---@param review lca.Review
---@param diff_win integer A window of the diff.
---@return lca.FileList
function FileList.open(review, diff_win)
  local buf, win = require("lca.review.panes").open_above(review, diff_win, "Review files")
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
  local lines = vim.tbl_map(function(file)
    return labels.list_line(review, file)
  end, review.files)
  require("lca.ui.chunks").fill(self.buf, lines)
  vim.wo[self.win][0].winbar = require("lca.ui.winbar").format(labels.list_bar(review))
  vim.api.nvim_win_set_height(self.win, math.min(#review.files, math.max(math.floor(vim.o.lines / 5), 1)) + 1)
  vim.api.nvim_win_set_cursor(self.win, { review:index(), 0 })
end

return FileList
