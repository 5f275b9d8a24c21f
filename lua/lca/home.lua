-- The folder that holds all of LCA's state, on which Lua and the host must agree.
local M = {}

---@type table<string, string> So that :cd does not move one with a relative name.
local resolved = {}

---@return string
function M.path()
  local name = vim.env.LCA_HOME or "~/.lca"
  resolved[name] = resolved[name] or vim.fs.normalize(vim.fn.fnamemodify(name, ":p"), { expand_env = false })
  return resolved[name]
end

---The editor's variables, for the host. It runs in the plugin's folder, where a relative name would lead elsewhere.
---@return table<string, string>
function M.environment()
  local variables = vim.fn.environ()
  variables.LCA_HOME = vim.env.LCA_HOME and M.path()
  return variables
end

return M
