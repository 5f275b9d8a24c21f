-- Asks for one line of text in a float.

local float = require("lca.picker.float")
local layout = require("lca.picker.layout")

local M = {}

---Overwrite the last two insertions, which Neovim remembers for `.` and `".`. No function clears them.
local function forget_insertions()
  local buf = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_call(buf, function()
    vim.cmd("noautocmd normal! i\27i\27")
  end)
  vim.api.nvim_buf_delete(buf, { force = true })
end

---Mask the text. The field already has no undo history or swap file, and no Normal mode in which to yank.
---@param modal lca.picker.Modal
---@param field lca.picker.Field
local function keep_secret(modal, field)
  vim.wo[field.win][0].conceallevel = 2
  vim.wo[field.win][0].concealcursor = "nvic"
  vim.fn.matchadd("Conceal", ".", 10, -1, { window = field.win, conceal = "*" })
  vim.wo[field.win][0].winhighlight = "Conceal:NormalFloat"
  modal:on_close(forget_insertions)
end

---@param spec lca.picker.InputSpec
---@param on_done fun(text: string?)
function M.input(spec, on_done)
  require("lca.picker.modal").open(function(modal)
    local field = require("lca.picker.field").open(modal)
    if spec.secret then
      keep_secret(modal, field)
    end

    local function place()
      float.place(field, layout.prompt(), spec.title)
    end
    place()
    modal:on("VimResized", {}, place)

    field:set((string.gsub(spec.default or "", "%c", " ")))
    field:map({ "<CR>" }, function()
      local answer = field:text()
      modal:finish(function()
        on_done(answer)
      end)
    end)
  end, on_done)
end

return M
