-- The buffer in which the user writes.

---@class lca.ChatInput
---@field buf integer
---@field package saved? string[] The draft as it was last seen, for when the buffer is unloaded.
local Input = {}
Input.__index = Input

---@param previous lca.ChatInput? An input whose buffer is gone. Its draft is copied.
---@param on_change fun()
---@return lca.ChatInput
function Input.new(previous, on_change)
  local buf = vim.api.nvim_create_buf(false, true)
  local self = setmetatable({ buf = buf }, Input)
  require("lca.ui.buffer_name").set(buf, "Message to LCA")
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, previous and previous.saved or {})
  vim.bo[buf].modeline = false
  vim.bo[buf].textwidth = 0
  vim.bo[buf].filetype = "lca_input"
  require("lca.completion").attach(buf)
  vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI" }, {
    buffer = buf,
    callback = function()
      on_change()
    end,
  })
  vim.api.nvim_create_autocmd("BufUnload", {
    buffer = buf,
    callback = function()
      self.saved = vim.api.nvim_buf_get_lines(buf, 0, -1, false)
    end,
  })
  vim.api.nvim_create_autocmd("BufReadCmd", {
    buffer = buf,
    callback = function()
      vim.api.nvim_buf_set_lines(buf, 0, -1, false, self.saved or {})
    end,
  })
  return self
end

---@return string
function Input:text()
  -- When its terminal closes, or on SIGTERM, Neovim unloads the buffer before VimLeavePre and with no BufUnload.
  if vim.api.nvim_buf_is_loaded(self.buf) then
    self.saved = vim.api.nvim_buf_get_lines(self.buf, 0, -1, false)
  end
  return table.concat(self.saved or {}, "\n")
end

---@param text string
function Input:set(text)
  self.saved = vim.split(text, "\n", { plain = true })
  if vim.api.nvim_buf_is_loaded(self.buf) then
    vim.api.nvim_buf_set_lines(self.buf, 0, -1, false, self.saved)
    for _, win in ipairs(vim.fn.win_findbuf(self.buf)) do
      vim.api.nvim_win_set_cursor(win, { #self.saved, #self.saved[#self.saved] })
    end
  end
end

---Put a message that was not sent back in the input, above whatever has been typed since.
---@param text string
function Input:restore(text)
  if self:text() == "" then
    self:set(text)
  elseif vim.api.nvim_buf_is_loaded(self.buf) then
    vim.api.nvim_buf_set_lines(self.buf, 0, 0, false, vim.split(text, "\n", { plain = true }))
  else
    self:set(text .. "\n" .. self:text())
  end
end

return Input
