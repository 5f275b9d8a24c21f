-- The options that a window needs to show the transcript: a margin, and wrapped rows that hang under their text.
local M = {}

-- What a wrapped row is indented by: the bars, signs and numbers before its line's text.
local HANGING = {
  [[\d+ [ +-] \s*]], -- A line of a card's diff.
  [[%(edited |created|deleted|changed|denied |ran    ) ]], -- A line of a list of files.
  [[%([▌▎] \s*)*%([▸▾] )?%(%([•◦▪☐◐☑✓✗■…?!$@+]|\d{1,3}[.)]) )?]],
}
local OPTIONS = {
  breakindentopt = "list:-1,min:10",
  -- It reserves the margin's cell. Otherwise Neovim forgets that width whenever a line is added, until it redraws.
  foldcolumn = "1",
  showbreak = "NONE",
  statuscolumn = "%{%v:lua.require'lca.chat.renderer'.margin()%}",
}
-- The margin would have the background of line numbers.
local MARGIN_HIGHLIGHT = "LineNr:"

---@param win integer It shows a transcript.
function M.apply(win)
  local options = vim.wo[win][0]
  if options.statuscolumn == OPTIONS.statuscolumn then
    return
  end
  vim.bo[vim.api.nvim_win_get_buf(win)].formatlistpat = [[\v^\s*%(]] .. table.concat(HANGING, "|") .. ")"
  for name, value in pairs(OPTIONS) do
    options[name] = value
  end
  if not options.winhighlight:find(MARGIN_HIGHLIGHT, 1, true) then
    options.winhighlight = options.winhighlight .. (options.winhighlight ~= "" and "," or "") .. MARGIN_HIGHLIGHT
  end
end

return M
