-- A scratch buffer in a floating window that lives as long as its modal.

local border = require("lca.ui.border")
local text = require("lca.picker.text")

local M = {}

---@class lca.picker.Float
---@field buf integer
---@field win integer

---@param label string?
---@param width integer
---@return string
local function caption(label, width)
  if not label or label == "" then
    return ""
  end
  return " " .. text.clip(text.line(label), width - 2) .. " "
end

---@param float lca.picker.Float
---@param box lca.picker.Box? The window is hidden without one.
---@param title string?
---@param footer string?
function M.place(float, box, title, footer)
  if not box then
    return vim.api.nvim_win_set_config(float.win, { hide = true })
  end
  ---@type vim.api.keyset.win_config
  local config = {
    relative = "editor",
    row = box.row,
    col = box.col,
    width = box.width,
    height = box.height,
    border = box.bordered and border.rounded() or "none",
    hide = false,
  }
  if box.bordered then
    config.title = caption(title, box.width)
    config.title_pos = "center"
    config.footer = caption(footer, box.width)
    config.footer_pos = "center"
  end
  vim.api.nvim_win_set_config(float.win, config)
end

---Open a float. It has no useful size until it is placed. Closing it cancels the modal.
---@param modal lca.picker.Modal
---@param enter boolean
---@return lca.picker.Float
function M.open(modal, enter)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden = "wipe"
  vim.bo[buf].undolevels = -1
  vim.bo[buf].undofile = false
  modal:on_close(function()
    if vim.api.nvim_buf_is_valid(buf) then
      vim.api.nvim_buf_delete(buf, { force = true })
    end
  end)

  local win = vim.api.nvim_open_win(buf, enter, {
    relative = "editor",
    row = 0,
    col = 0,
    width = 1,
    height = 1,
    style = "minimal",
    border = "none",
    focusable = enter,
    zindex = 60, -- above other floats, below the completion menu
  })
  modal:on_close(function()
    if vim.api.nvim_win_is_valid(win) then
      vim.api.nvim_win_close(win, true)
    end
  end)
  modal:on("WinClosed", { pattern = tostring(win) }, function()
    modal:cancel()
  end)

  -- A new window inherits these from the current one, which may be part of a diff.
  local options = { wrap = false, foldenable = false, diff = false, scrollbind = false, cursorbind = false }
  for name, value in pairs(options) do
    vim.wo[win][0][name] = value
  end
  vim.wo[win][0].winhighlight = ""
  vim.wo[win][0].scrolloff = 0
  vim.wo[win][0].sidescrolloff = 0
  return { buf = buf, win = win }
end

return M
