-- What a chat offers to the user's config: its status, and `User` autocommands.
local M = {}

---Run a `User` autocommand after LCA's current step, so that one that fails or closes windows cannot break the step.
---@param chat lca.Chat
---@param name string
---@param data table?
function M.fire(chat, name, data)
  data = vim.tbl_extend("error", data or {}, { tab = chat.tab, root = chat.state.root })
  vim.schedule(function()
    vim.api.nvim_exec_autocmds("User", { pattern = name, data = data, modeline = false })
  end)
end

---Update `chat.status`, so that a status line has nothing to compute, and announce a change.
---@param chat lca.Chat
---@param awaits_approval boolean
function M.publish(chat, awaits_approval)
  local previous = chat.status
  local state = "idle"
  local edits = require("lca.inline").list(function(edit)
    return edit.chat == chat
  end)
  awaits_approval = awaits_approval
    or vim.iter(edits):any(function(edit)
      return edit.state == "ready" or require("lca.review").is_pending(edit)
    end)
  if awaits_approval then
    state = "approval"
  elseif chat.activity or #edits > 0 then
    state = "working"
  end
  chat.status = {
    state = state,
    connection = chat.connection,
    model = chat.state.model or "",
    mode = chat.state.mode or "",
    root = chat.state.root,
    jobs = vim.tbl_map(function(job)
      return { id = job.id, command = job.command, ports = job.ports }
    end, require("lca.jobs.list").running(chat.jobs)),
  }
  if awaits_approval and previous.state ~= "approval" then
    M.fire(chat, "LcaApproval")
  end
  if not vim.deep_equal(previous, chat.status) then
    M.fire(chat, "LcaStatus")
    vim.schedule(function()
      vim.cmd.redrawstatus({ bang = true })
    end)
  end
end

return M
