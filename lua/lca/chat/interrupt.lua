-- Neovim takes a CTRL-C that arrives while it is busy, as in drawing a reply, for an interrupt, and skips its mapping.
-- In a chat's buffers such a key is pressed again.
local M = {}

local CTRL_C = "\3"

---@type integer? The chat buffer that the next key goes to, unless that key would end a command such as `f`.
local waiting

---@param buf integer
local function press_again(buf)
  if vim.api.nvim_get_current_buf() == buf and vim.fn.maparg("<C-c>", vim.fn.mode()) ~= "" then
    vim.api.nvim_feedkeys(CTRL_C, "im", false)
  end
end

vim.on_key(function(key, typed)
  local buf = waiting
  waiting = nil
  if buf and key == CTRL_C and typed == CTRL_C and vim.fn.mode():find("^[ni]") then
    vim.schedule(function()
      press_again(buf)
    end)
  end
end, vim.api.nvim_create_namespace("lca.interrupt"))

---@param buf integer
function M.attach(buf)
  vim.api.nvim_create_autocmd("SafeState", {
    buffer = buf,
    callback = function()
      waiting = buf
    end,
  })
end

return M
