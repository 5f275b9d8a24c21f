-- The plugin's options, and the editor's layer of the agent's settings.
local M = {}

---Any other key is a setting, as in setup.json. That file has priority.
---@class lca.Options
---@field [string] any
---@field python? string An interpreter that has LCA's packages. Without one, LCA builds its own environment.
---@field picker? "auto"|"builtin"|"telescope"|"fzf-lua"|"snacks"|"select"
---@field layout? "auto"|"right"|"left"|"top"|"bottom"|"float" Where the chat opens.
---@field size? number Columns or rows; up to 1, a share of the screen.
---@field review? "diff"|"overlay"
---@field location? boolean False keeps the cursor's place out of messages, until a key turns it on.

---@param ... string
---@return fun(value: any): string?
local function one_of(...)
  local choices = { ... }
  return function(value)
    if not vim.list_contains(choices, value) then
      return "one of " .. table.concat(choices, ", ")
    end
  end
end

---For each option, a function that describes the expected value if the actual one is invalid.
---@type table<string, fun(value: any): string?>
local CHECKS = {
  python = function(value)
    if type(value) ~= "string" or value == "" then
      return "the path or name of a program"
    end
  end,
  picker = one_of("auto", "builtin", "telescope", "fzf-lua", "snacks", "select"),
  layout = one_of("auto", "right", "left", "top", "bottom", "float"),
  size = function(value)
    if not (type(value) == "number" and value > 0) then
      return "a number above 0"
    end
  end,
  review = one_of("diff", "overlay"),
  location = function(value)
    if type(value) ~= "boolean" then
      return "true or false"
    end
  end,
}

---@type any The argument of `setup()`.
local from_setup
---@type table<string, true>
local reported = {}

---@param options lca.Options?
function M.set(options)
  from_setup = options
end

---Merge `vim.g.lca` and the argument of `setup()`, and leave out what is invalid.
---@return lca.Options options
---@return string[] problems Each names an option that was ignored.
function M.check()
  local options = { picker = "auto", layout = "auto" }
  local problems = {}
  for _, layer in ipairs({ vim.g.lca or {}, from_setup or {} }) do
    if type(layer) ~= "table" then
      table.insert(problems, "the options should be a table, not a " .. type(layer))
      layer = {}
    end
    for key, value in pairs(layer) do
      local expected = CHECKS[key] and CHECKS[key](value)
      if type(key) ~= "string" or not pcall(vim.json.encode, value) then
        table.insert(problems, ('"%s" should be a name with plain data as its value'):format(key))
      elseif expected then
        table.insert(problems, ('the option "%s" should be %s'):format(key, expected))
      else
        options[key] = value
      end
    end
  end
  return options, problems
end

---Return the valid options. Each invalid one is reported once.
---@return lca.Options
function M.get()
  local options, problems = M.check()
  for _, problem in ipairs(problems) do
    if not reported[problem] then
      reported[problem] = true
      require("lca.ui.notify").warn(problem)
    end
  end
  return options
end

---Return the editor's layer of settings. The host validates them.
---@return table<string, any>
function M.settings()
  local settings = M.get()
  for option in pairs(CHECKS) do
    settings[option] = nil
  end
  return settings
end

return M
