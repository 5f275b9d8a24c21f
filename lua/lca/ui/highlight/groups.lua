-- LCA's highlight groups. They link to standard ones, so any colour scheme suits.
local M = {}

local LINKS = {
  LcaUser = "Title",
  LcaTitle = "Title",
  LcaDim = "Comment",
  LcaTool = "Function",
  LcaKey = "Special",
  LcaOk = "DiagnosticOk",
  LcaInfo = "DiagnosticInfo",
  LcaWarning = "DiagnosticWarn",
  LcaError = "DiagnosticError",
  LcaAdded = "DiffAdd",
  LcaAddedWord = "DiffText",
  LcaRemoved = "DiffDelete",
  LcaFiller = "NonText",
  LcaComment = "DiagnosticVirtualTextHint",
}

function M.define()
  for name, target in pairs(LINKS) do
    vim.api.nvim_set_hl(0, name, { link = target, default = true })
  end
  -- It goes on top of LcaRemoved.
  vim.api.nvim_set_hl(0, "LcaRemovedWord", { reverse = true, default = true })
  -- No standard group is red in every scheme.
  local danger = { fg = "#ffffff", bg = "#c01c28", ctermfg = 15, ctermbg = 1, bold = true, default = true }
  vim.api.nvim_set_hl(0, "LcaDanger", danger)
end

return M
