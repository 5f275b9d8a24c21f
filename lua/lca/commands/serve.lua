-- :Lca serve [PORT | stop]: the HTTP API, for as long as this Neovim runs.
local notify = require("lca.ui.notify")

local M = {}

---@param said string
---@param failure lca.Failure?
local function report(said, failure)
  if failure then
    notify.failure(failure)
  else
    notify.info(said)
  end
end

---@param argument string
function M.run(argument)
  local port = argument == "" and "0" or argument:match("^%d%d?%d?%d?%d?$")
  if argument == "stop" then
    require("lca.rpc.host").call("stop_serving", {}, report)
  elseif port then
    require("lca.rpc.host").call("serve", require("lca.setup.settings").with_context({ port = tonumber(port) }), report)
  else
    notify.failure({ message = ('"%s" is not understood.'):format(argument), hint = "Use :Lca serve [PORT | stop]." })
  end
end

return M
