-- The folder that holds all of LCA's state. Lua and the host must agree on it.
local M = {}

---@type table<string, string> Absolute paths by name. They are cached so that :cd does not move a relative one.
local resolved = {}

---@return string
function M.path()
  local name = vim.env.LCA_HOME or "~/.lca"
  resolved[name] = resolved[name] or vim.fs.normalize(vim.fn.fnamemodify(name, ":p"), { expand_env = false })
  return resolved[name]
end

---Return the editor's variables for the host. LCA_HOME is made absolute, since the host runs in the plugin's folder.
---@return table<string, string>
function M.environment()
  local variables = vim.fn.environ()
  variables.LCA_HOME = vim.env.LCA_HOME and M.path()
  return variables
end

return M
