-- Run by the `lca` command, after the user's config.
local plugin = vim.env.LCA_LAUNCH_PLUGIN
local python = vim.env.LCA_LAUNCH_PYTHON
vim.env.LCA_LAUNCH_PLUGIN = nil
vim.env.LCA_LAUNCH_PYTHON = nil

vim.opt.runtimepath:prepend((plugin:gsub(",", "\\,")))
local options = type(vim.g.lca) == "table" and vim.g.lca or {}
if not options.python then
  vim.g.lca = vim.tbl_extend("force", options, { python = python })
end
dofile(plugin .. "/plugin/lca.lua")

-- After VimEnter, when a start screen or a restored session has taken its window.
vim.schedule(function()
  vim.cmd.LcaChat()
end)
