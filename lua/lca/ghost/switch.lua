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

---:Lca autocomplete
---@param word string
function M.command(word)
  local notify = require("lca.ui.notify")
  if word == "" then
    local on = forced
    if on == nil then
      on = require("lca.ghost.gate").may_be_on()
        and not (M.is_engine_loaded() and require("lca.ghost.requests").is_off_in_settings)
    end
    word = on and "off" or "on"
  elseif word ~= "on" and word ~= "off" then
    return notify.failure({ message = ':Lca autocomplete takes "on", "off" or nothing.' })
  end
  forced = word == "on"
  if forced then
    require("lca.ghost.requests").announce()
  else
    notify.info("Ghost text is off.")
  end
  if not forced or vim.fn.mode() == "i" then
    M.on_insert_enter()
  end
end

return M
