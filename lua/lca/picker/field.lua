-- A one-line text field in a float. It holds the focus, and leaving Insert mode cancels its modal.

local float = require("lca.picker.float")

local M = {}

---@class lca.picker.Field: lca.picker.Float
local Field = {}
Field.__index = Field

---Return the text. Pasted line breaks become spaces between words, and are dropped at either end.
---@return string
function Field:text()
  local lines = vim.tbl_filter(function(line)
    return line ~= ""
  end, vim.api.nvim_buf_get_lines(self.buf, 0, -1, false))
  return table.concat(lines, " ")
end

---@param line string
function Field:set(line)
  vim.api.nvim_buf_set_lines(self.buf, 0, -1, false, { line })
  vim.api.nvim_win_set_cursor(self.win, { 1, #line })
  vim.bo[self.buf].modified = false
end

---@param keys string[]
---@param action string|fun()
function Field:map(keys, action)
  for _, key in ipairs(keys) do
    vim.keymap.set({ "i", "n" }, key, action, { buffer = self.buf, nowait = true })
  end
end

---@param modal lca.picker.Modal
---@return lca.picker.Field
function M.open(modal)
  local field = setmetatable(float.open(modal, true), Field) --[[@as lca.picker.Field]]
  modal:hold_focus()

  -- Completion plugins ignore prompt buffers, or check `b:completion`.
  vim.bo[field.buf].buftype = "prompt"
  vim.b[field.buf].completion = false
  vim.bo[field.buf].complete = ""
  vim.bo[field.buf].textwidth = 0
  vim.bo[field.buf].wrapmargin = 0
  -- The prompt sign is drawn beside the text, so that no edit can change it.
  vim.fn.prompt_setprompt(field.buf, "")
  vim.wo[field.win][0].statuscolumn = "%#LcaPickerMatch#> "

  local function cancel()
    modal:cancel()
  end
  field:map({ "<Esc>", "<C-c>" }, cancel)
  field:map({ "<C-j>", "<C-o>", "<C-x>", "<C-n>", "<C-p>", "<Tab>" }, "<Nop>")
  -- In a prompt buffer, plain CTRL-W starts a window command.
  field:map({ "<C-w>" }, "<C-S-w>")
  modal:on("ModeChanged", { pattern = "i*:n" }, cancel)
  modal:on("TextChangedI", { buffer = field.buf }, function()
    if vim.api.nvim_buf_line_count(field.buf) > 1 then
      field:set(field:text())
    end
    -- Neovim 0.11 would refuse to quit over a changed prompt buffer.
    vim.bo[field.buf].modified = false
  end)

  vim.cmd.startinsert({ bang = true })
  return field
end

return M
