-- Tells whether the host must be asked about ghost text. Only the host parses the settings files. This module saves
-- starting it for a user whose settings never name the option.
local M = {}

local OPTION = "autocomplete"
local MAX_BYTES = 256 * 1024

---@param path string
---@return string text Empty if the file cannot be read.
local function read(path)
  local stat = vim.uv.fs_stat(path)
  if not stat or stat.type ~= "file" or stat.size > MAX_BYTES then
    return ""
  end
  local file = io.open(path, "rb")
  if not file then
    return ""
  end
  local text = file:read("*a")
  file:close()
  return text or ""
end

---@param text string
---@return boolean
local function names_option(text)
  -- Keys may be spelled with _ or -. Without its NULs, UTF-16 reads as ASCII.
  local letters = text:gsub("[%z_-]", ""):lower()
  return letters:find(OPTION, 1, true) ~= nil
end

---@param folder string
---@param file_names string[] In lower case. They match in any case.
---@return boolean
local function any_file_names_option(folder, file_names)
  for name in vim.fs.dir(folder) do
    if vim.list_contains(file_names, name:lower()) and names_option(read(vim.fs.joinpath(folder, name))) then
      return true
    end
  end
  return false
end

---Tell whether `vim.g.lca` or `setup()` sets the option, other than to off.
---@return boolean
local function editor_may_enable()
  local options = require("lca.config").check()
  for key, value in pairs(options) do
    local is_off = value == false or (type(value) == "table" and value.enabled == false)
    if names_option(key) and not is_off then
      return true
    end
  end
  return false
end

---Tell whether the user has ever trusted the project. The files of any other project must not start the host.
---@param home string
---@param root string
---@return boolean
local function was_trusted(home, root)
  local ok, digest = pcall(function()
    return vim.json.decode(read(home .. "/trust.json")).projects[vim.uv.fs_realpath(root)]
  end)
  return ok and digest ~= nil
end

---@return boolean
function M.may_be_on()
  local home = require("lca.home").path()
  if editor_may_enable() or any_file_names_option(home, { "setup.json", "config.yaml", "config.yml" }) then
    return true
  end
  local root = require("lca.editor.project").root()
  return any_file_names_option(root .. "/.lca", { "config.yaml", "config.yml" }) and was_trusted(home, root)
end

return M
