-- What a chat tells the user's own config: its status, and `User` autocommands.
local M = {}

---They run once LCA has finished its step, so that one which fails or closes windows cannot leave it half done.
---@param chat lca.Chat
---@param name string
---@param data table?
function M.fire(chat, name, data)
  data = vim.tbl_extend("error", data or {}, { tab = chat.tab, root = chat.state.root })
  vim.schedule(function()
    vim.api.nvim_exec_autocmds("User", { pattern = name, data = data, modeline = false })
  end)
end

---Keeps `chat.status` ready, so that a status line has nothing to work out.
---@param chat lca.Chat
---@param asking boolean
function M.publish(chat, asking)
  local before = chat.status
  chat.status = {
    state = asking and "approval" or chat.activity and "working" or "idle",
    connection = chat.connection,
    model = chat.state.model or "",
    mode = chat.state.mode or "",
    root = chat.state.root,
  }
  if asking and before.state ~= "approval" then
    M.fire(chat, "LcaApproval")
  end
  if not vim.deep_equal(before, chat.status) then
    M.fire(chat, "LcaStatus")
    vim.schedule(function()
      vim.cmd.redrawstatus({ bang = true })
    end)
  end
end

return M
