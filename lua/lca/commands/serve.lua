-- :Lca serve [PORT | stop]: the HTTP API, for as long as this Neovim runs.
local host = require("lca.rpc.host")
local notify = require("lca.ui.notify")

local M = {}

---@param message string
---@param failure lca.Failure?
local function report(message, failure)
  if failure then
    notify.failure(failure)
  else
    notify.info(message)
  end
end

---@param argument string
function M.run(argument)
  local port = argument == "" and "0" or argument:match("^%d%d?%d?%d?%d?$")
  if argument == "stop" then
    host.call("stop_serving", {}, report)
  elseif port then
    host.call("start_serving", host.with_context({ port = tonumber(port) }), report)
  else
    notify.failure({ message = ('"%s" is not understood.'):format(argument), hint = "Use :Lca serve [PORT | stop]." })
  end
end

return M
