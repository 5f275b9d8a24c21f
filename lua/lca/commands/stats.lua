-- :Lca stats: what this Neovim's host has counted since it started.
local M = {}

---@type integer? The buffer of the report.
local buf

function M.show()
  require("lca.rpc.host").request("show_stats", {}, function(lines)
    if buf and vim.api.nvim_buf_is_valid(buf) then
      vim.api.nvim_buf_delete(buf, { force = true })
    end
    buf = require("lca.ui.report").open("stats", lines)
    vim.wo[0][0].wrap = false
    vim.cmd([[syntax match LcaTitle /^\%(Model\|Tokens\|Tool\)  .*/]])
    vim.cmd([[syntax match LcaDim /(.*)/]])
  end)
end

return M
