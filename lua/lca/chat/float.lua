-- The chat as two joined floats. It follows the screen, and hides when the user works in a window that it covers.
local border = require("lca.ui.border")
local layout = require("lca.chat.layout")
local text = require("lca.picker.text")

---@class lca.ChatFloat
---@field transcript integer
---@field input integer
---@field private input_height? integer
local Float = {}
Float.__index = Float

-- Below the pickers and the list of keys.
local ZINDEX = 40
local BORDER_ROWS = 3
local BORDER_COLUMNS = 2

---@param input_height integer
---@return vim.api.keyset.win_config transcript
---@return vim.api.keyset.win_config input
local function configs(input_height)
  local box = layout.float_box()
  local upper = math.max(box.height - BORDER_ROWS - input_height, 2)
  local shared =
    { relative = "editor", col = box.col, width = math.max(box.width - BORDER_COLUMNS, 1), zindex = ZINDEX }
  return vim.tbl_extend("error", shared, { row = box.row, height = upper, border = border.upper() }),
    vim.tbl_extend("error", shared, { row = box.row + upper + 1, height = input_height, border = border.lower() })
end

---@return integer[]
local function window_and_cursor()
  return { vim.api.nvim_get_current_win(), unpack(vim.api.nvim_win_get_cursor(0)) }
end

---@private
---@return boolean
function Float:is_visible()
  return vim.fn.win_id2win(self.transcript) > 0 and vim.fn.win_id2win(self.input) > 0
end

---@package
---@param group integer
---@param hide fun()
function Float:watch(group, hide)
  local opened_at = window_and_cursor()
  local hide_soon = vim.schedule_wrap(function()
    if self:is_visible() and vim.fn.win_gettype() == "" then
      hide()
    end
  end)
  vim.api.nvim_create_autocmd({ "WinLeave", "InsertEnter", "CursorMoved", "CursorMovedI" }, {
    group = group,
    callback = function(event)
      if event.event == "WinLeave" then
        if vim.list_contains({ self.transcript, self.input }, vim.api.nvim_get_current_win()) then
          hide_soon()
        end
      elseif vim.fn.win_gettype() == "" then
        if event.event == "InsertEnter" or not vim.deep_equal(window_and_cursor(), opened_at) then
          hide_soon()
        end
      end
    end,
  })
  local function refit()
    if self:is_visible() then
      self.input_height = nil
      self:fit_input()
    end
  end
  vim.api.nvim_create_autocmd({ "VimResized", "TabEnter" }, { group = group, callback = refit })
  vim.api.nvim_create_autocmd("OptionSet", { group = group, pattern = "ambiwidth", callback = refit })
end

---Open the two windows in the current tab page, without entering either.
---@param transcript integer A buffer.
---@param input integer A buffer.
---@param group integer The autocommand group.
---@param hide fun()
---@return lca.ChatFloat
function Float.open(transcript, input, group, hide)
  local upper, lower = configs(2)
  local self = setmetatable({}, Float)
  self.transcript = vim.api.nvim_open_win(transcript, false, upper)
  self.input = vim.api.nvim_open_win(input, false, lower)
  self:watch(group, hide)
  return self
end

---Write the title in the border, since a float has no status line.
---@param transcript integer A window.
---@param title string
function Float.set_title(transcript, title)
  local width = math.max(vim.api.nvim_win_get_width(transcript) - 2, 1)
  local caption = (" %s "):format(text.clip(title, width))
  vim.api.nvim_win_set_config(transcript, { title = { { caption, "NormalFloat" } }, title_pos = "center" })
end

function Float:fit_input()
  local height = layout.input_height(self.input, layout.float_box().height)
  if height ~= self.input_height then
    self.input_height = height
    local upper, lower = configs(height)
    vim.api.nvim_win_set_config(self.transcript, upper)
    vim.api.nvim_win_set_config(self.input, lower)
    layout.show_input_from_top(self.input)
  end
end

---@param close_windows fun()
function Float.close(_, close_windows)
  close_windows()
end

return Float
