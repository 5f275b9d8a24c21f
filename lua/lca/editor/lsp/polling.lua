-- Runs work that waits for a language server in short steps, between which the editor is free.
local M = {}

M.INTERVAL_MS = 25

---@alias lca.Reply fun(result: any, problem: string?)

---@class lca.polling.Work
---@field step fun(): any, integer? Returns the result, or nil and the milliseconds until the next step.
---@field close fun() Runs once, however the work ends.

---@param work lca.polling.Work
---@param reply lca.Reply
---@return fun() cancel
function M.run(work, reply)
  local is_over = false
  local function finish()
    if not is_over then
      is_over = true
      work.close()
    end
  end
  local function poll()
    if is_over then
      return
    end
    local ok, result, delay = pcall(work.step)
    if ok and delay then
      vim.defer_fn(poll, delay)
      return
    end
    if ok then
      reply(result)
    else
      reply(nil, tostring(result))
    end
    finish()
  end
  poll()
  return finish
end

return M
