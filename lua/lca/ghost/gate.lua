-- Whether any layer of the settings may turn ghost text on. It is a glance, so that Python is not started for
-- nothing: the host has the last word.
local M = {}

local MAX_BYTES = 256 * 1024
local NO = { ["false"] = true, no = true, off = true, n = true, f = true, ["0"] = true, null = true }

---@param path string
---@return string? text
local function read(path)
  local status = vim.uv.fs_stat(path)
  local file = status and status.type == "file" and status.size <= MAX_BYTES and io.open(path, "rb")
  if not file then
    return nil
  end
  local text = file:read("*a")
  file:close()
  return text
end

---@param folder string
---@param wanted string In lower case.
---@return string? text
local function read_any_case(folder, wanted)
  local text = read(folder .. "/" .. wanted)
  if text then
    return text
  end
  for name in vim.fs.dir(folder) do
    text = text or (name:lower() == wanted and read(folder .. "/" .. name)) or nil
  end
  return text
end

---@param text string? JSON or YAML.
---@param comment string? The pattern of a comment in it.
---@return boolean
local function enables(text, comment)
  -- Without its NULs, UTF-16 reads as ASCII.
  text = (text or ""):gsub("%z", ""):gsub("\r", "\n"):lower()
  if not text:find("complete", 1, true) then
    return false
  end
  for value in ("\n" .. text):gsub(comment or "^$", " "):gmatch("auto[_-]?complete%W+enabled%W+(%w+)") do
    if not NO[value] then
      return true
    end
  end
  return false
end

---@param folder string
---@return boolean
local function yaml_enables(folder)
  return enables(read_any_case(folder, "config.yaml") or read_any_case(folder, "config.yml"), "%s#[^\n]*")
end

---A project that was never trusted cannot so much as start the host.
---@param home string
---@param root string
---@return boolean
local function was_trusted(home, root)
  local ok, digest = pcall(function()
    return vim.json.decode(read(home .. "/trust.json") or "{}").projects[vim.uv.fs_realpath(root)]
  end)
  return ok and digest ~= nil
end

---@return boolean
function M.may_be_on()
  local home = require("lca.home").path()
  local root = vim.fn.getcwd()
  return enables(vim.json.encode((require("lca.config").check())))
    or enables(read_any_case(home, "setup.json"), "%s//[^\n]*")
    or yaml_enables(home)
    or (yaml_enables(root .. "/.lca") and was_trusted(home, root))
end

return M
