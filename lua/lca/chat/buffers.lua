-- A chat's two buffers, which the user may delete at any time.
local Input = require("lca.chat.input")
local View = require("lca.chat.view")

local M = {}

---A restored Vim session leaves empty buffers with the names of an earlier chat's.
function M.drop_stale()
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    if vim.api.nvim_buf_get_name(buf):find("^lca://") and vim.bo[buf].buftype == "" then
      pcall(vim.api.nvim_buf_delete, buf, {})
    end
  end
end

---Makes those that are missing.
---@param chat lca.Chat
---@return boolean emptied The transcript is a new one.
function M.ensure(chat)
  local keys = require("lca.chat.keys")
  if not chat.input or not vim.api.nvim_buf_is_loaded(chat.input.buf) then
    chat.windows:close()
    chat.input = Input.new(chat.input, function()
      chat.windows:fit_input()
    end)
    -- TextChanged misses what is put there from another window.
    local function touch()
      chat.drafts:touch()
    end
    vim.api.nvim_buf_attach(chat.input.buf, false, { on_lines = touch, on_reload = touch })
    keys.attach(chat, chat.input.buf, "input")
  end
  if chat.view and vim.api.nvim_buf_is_loaded(chat.view.buf) then
    return false
  end
  chat.windows:close()
  chat.view = View.new()
  keys.attach(chat, chat.view.buf, "transcript")
  -- :edit empties the buffer.
  vim.api.nvim_create_autocmd("BufReadCmd", {
    buffer = chat.view.buf,
    callback = function()
      chat.view:clear()
      chat:call("replay", {})
    end,
  })
  return true
end

---@param chat lca.Chat
function M.delete(chat)
  for _, buf in ipairs({ chat.input.buf, chat.view.buf }) do
    pcall(vim.api.nvim_buf_delete, buf, { force = true })
  end
end

return M
