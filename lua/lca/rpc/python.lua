-- Finding the interpreter for the host, and building its environment on first use.
local M = {}

local CANDIDATES = { "python3", "python", "python3.14", "python3.13", "python3.12", "python3.11" }
local source = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p")

M.plugin_root = vim.fn.fnamemodify(source, ":h:h:h:h")
M.host_script = M.plugin_root .. "/rplugin/python3/lca_plugin.py"

---@return string
function M.environment()
  return vim.fs.joinpath(vim.fn.stdpath("data") --[[@as string]], "lca", "python")
end

---The interpreter that the user named.
---@return string? program
---@return lca.Failure? failure
function M.named()
  local name = require("lca.config").get().python
  if not name then
    return nil
  end
  local program = vim.fn.exepath(vim.fs.normalize(name))
  if program == "" then
    return nil,
      {
        message = ("The Python named in the options, %s, is not a program."):format(name),
        hint = "Correct `python` in vim.g.lca, or leave it out and LCA builds its own environment.",
      }
  end
  return vim.fn.fnamemodify(program, ":p")
end

---@return string?
local function any_python()
  for _, name in ipairs(CANDIDATES) do
    local program = vim.fn.exepath(name)
    -- A relative entry in PATH, or Windows' search of the current folder, would let the project supply it.
    if program ~= "" and vim.fs.dirname(vim.fs.normalize(program)) ~= vim.fs.normalize(vim.fn.getcwd()) then
      return program
    end
  end
end

---@param progress fun(line: string, first: boolean) Called only when something has to be built.
---@param done fun(python: string?, failure: lca.Failure?)
function M.find(progress, done)
  local named, failure = M.named()
  if named or failure then
    return done(named, failure)
  end
  local python = any_python()
  if not python then
    return done(nil, { message = "Python was not found.", hint = "Install Python 3.11 or later, with pip." })
  end
  local lines, unfinished, output = {}, "", {}
  local job = vim.fn.jobstart({ python, "-I", M.plugin_root .. "/scripts/runtime.py", M.environment() }, {
    cwd = M.plugin_root,
    stdin = "null",
    stdout_buffered = true,
    on_stdout = function(_, data)
      output = data
    end,
    on_stderr = function(_, data)
      data[1] = unfinished .. data[1]
      unfinished = table.remove(data)
      for _, line in ipairs(data) do
        table.insert(lines, vim.trim(line))
        progress(lines[#lines], #lines == 1)
      end
    end,
    on_exit = function(_, status)
      if status == 0 then
        return done(vim.trim(output[1]))
      end
      done(nil, {
        message = "LCA's Python side could not be built.\n" .. table.concat(lines, "\n", math.max(#lines - 11, 1)),
        hint = "The next command tries again. `vim.g.lca = { python = … }` names a ready interpreter instead.",
      })
    end,
  })
  if job <= 0 then
    done(nil, { message = ("%s could not be run."):format(python) })
  end
end

return M
