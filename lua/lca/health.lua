-- :checkhealth lca. It builds nothing and contacts no server.
local python = require("lca.rpc.python")

local M = {}

local PATIENCE_MS = 20000

---@return string?
local function interpreter()
  local named, failure = python.named()
  if failure then
    vim.health.error(failure.message, failure.hint)
  elseif named then
    return named
  else
    local built = python.environment() .. (vim.fn.has("win32") == 1 and "/Scripts/python.exe" or "/bin/python")
    if vim.fn.executable(built) == 1 then
      return built
    end
    vim.health.warn("The Python side has not been built yet.", ":LcaChat builds it in " .. python.environment())
  end
end

function M.check()
  vim.health.start("Neovim")
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.health.error("LCA needs Neovim 0.11 or later.")
  end
  vim.health.ok("Neovim " .. tostring(vim.version()))
  for _, problem in ipairs(select(2, require("lca.config").check())) do
    vim.health.warn("vim.g.lca or setup(): " .. problem)
  end

  vim.health.start("Python")
  local program = interpreter()
  if not program then
    return
  end
  vim.health.info("The host runs on " .. program)
  local settings = vim.json.encode(require("lca.config").settings())
  local done = vim
    .system({ program, "-I", python.host_script, "health" }, { text = true, stdin = settings })
    :wait(PATIENCE_MS)
  if done.code ~= 0 then
    local why = vim.trim(done.stderr or ""):match("[^\n]*$")
    local advice = "Install LCA for that Python (3.11 or later), or leave out the `python` option."
    return vim.health.error("The host does not start: " .. why, advice)
  end
  for _, finding in ipairs(vim.json.decode(done.stdout)) do
    vim.health[finding.level](finding.text, finding.hint)
  end
end

return M
