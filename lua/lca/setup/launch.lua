-- Run by the `lca` command, after the user's config.
local plugin, python = vim.env.LCA_LAUNCH_PLUGIN, vim.env.LCA_LAUNCH_PYTHON
vim.env.LCA_LAUNCH_PLUGIN, vim.env.LCA_LAUNCH_PYTHON = nil, nil

vim.opt.runtimepath:prepend((plugin:gsub(",", "\\,")))
if type(vim.g.lca) ~= "table" or not vim.g.lca.python then
  vim.g.lca = vim.tbl_extend("force", type(vim.g.lca) == "table" and vim.g.lca or {}, { python = python })
end
dofile(plugin .. "/plugin/lca.lua")

-- After VimEnter, when a start screen or a restored session has taken its window.
vim.schedule(function()
  vim.cmd.LcaChat()
end)
