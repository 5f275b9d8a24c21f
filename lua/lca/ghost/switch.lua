-- Decides whether ghost text is on. Little else is loaded for a user who has it off.
local M = {}

---What :Lca autocomplete has chosen, over the settings.
---@type boolean?
local forced

---@return boolean loaded True only if ghost text has been on.
function M.is_engine_loaded()
  return package.loaded["lca.ghost.engine"] ~= nil
end

function M.on_insert_enter()
  if forced ~= false and vim.bo.buftype == "" and (forced or require("lca.ghost.gate").may_be_on()) then
    require("lca.ghost.engine").start(forced)
  elseif M.is_engine_loaded() then
    require("lca.ghost.engine").stop()
  end
end

---@param on boolean
local function force(on)
  forced = on
  if on then
    require("lca.ghost.requests").announce()
  else
    require("lca.ui.notify").info("Ghost text is off.")
  end
  if not on or vim.fn.mode() == "i" then
    M.on_insert_enter()
  end
end

local function toggle()
  if forced ~= nil then
    force(not forced)
  elseif require("lca.ghost.gate").may_be_on() then
    require("lca.ghost.requests").check_enabled(function(enabled)
      force(not enabled)
    end)
  else
    force(true)
  end
end

---:Lca autocomplete
---@param word string
function M.command(word)
  if word == "" then
    toggle()
  elseif word == "on" or word == "off" then
    force(word == "on")
  else
    require("lca.ui.notify").failure({ message = ':Lca autocomplete takes "on", "off" or nothing.' })
  end
end

return M
