-- Where the chat's two windows go, and how large they are.
local border = require("lca.ui.border")

local M = {}

local SPLITS = { right = "right", left = "left", top = "above", bottom = "below" }
local MIN_SIZE = 10
local MAX_INPUT_HEIGHT = 12
local MAX_INPUT_SHARE = 0.4
-- In a chat of at least this height, the input has three lines even when it is empty.
local TALL_CHAT_HEIGHT = 18
-- Below the pickers and the list of keys.
local ZINDEX = 40
local BORDER_ROWS = 3
local BORDER_COLUMNS = 2

---A default size: `share` of the screen, raised to `cells` as far as `max_share` of the screen allows.
---@alias lca.DefaultSize { share: number, cells: integer, max_share: number }

local FLOAT_WIDTH = { share = 0.7, cells = 100, max_share = 1 }
local FLOAT_HEIGHT = { share = 0.85, cells = 24, max_share = 1 }
local SPLIT_WIDTH = { share = 0.4, cells = 48, max_share = 0.49 }
local SPLIT_HEIGHT = { share = 0.4, cells = 15, max_share = 0.5 }
local CODE_WIDTH = 80

---@param available integer
---@param default lca.DefaultSize
---@return number
local function default_cells(available, default)
  return math.max(available * default.share, math.min(default.cells, available * default.max_share))
end

---Return the `size` option in cells, or the default if it is not set.
---@param available integer
---@param default lca.DefaultSize
---@return integer
local function size_in_cells(available, default)
  local size = require("lca.config").get().size
  if not size then
    size = default_cells(available, default)
  elseif size <= 1 then
    size = size * available
  end
  return math.floor(math.min(math.max(size, MIN_SIZE), available))
end

---@param input_height integer
---@return vim.api.keyset.win_config transcript
---@return vim.api.keyset.win_config input
local function float_configs(input_height)
  local rows = vim.o.lines - vim.o.cmdheight - 1
  local size = require("lca.config").get().size
  local outer_width = size_in_cells(vim.o.columns, FLOAT_WIDTH)
  -- A size in cells applies only to the width.
  local is_share = size and size <= 1
  local outer_height = is_share and size_in_cells(rows, FLOAT_HEIGHT) or default_cells(rows, FLOAT_HEIGHT)
  local upper = math.max(math.floor(outer_height) - BORDER_ROWS - input_height, 2)
  local shared = {
    relative = "editor",
    row = math.max(math.floor((rows - outer_height) / 2), 0),
    col = math.floor((vim.o.columns - outer_width) / 2),
    width = math.max(outer_width - BORDER_COLUMNS, 1),
    zindex = ZINDEX,
  }
  return vim.tbl_extend("force", shared, { height = upper, border = border.upper() }),
    vim.tbl_extend("force", shared, { height = input_height, border = border.lower(), row = shared.row + upper + 1 })
end

---Return the width that the chat has at the side of this screen.
---@return integer
function M.side_width()
  return size_in_cells(vim.o.columns, SPLIT_WIDTH)
end

---@return string
local function position()
  local layout = require("lca.config").get().layout
  if layout ~= "auto" then
    return layout
  end
  return vim.o.columns - M.side_width() > CODE_WIDTH and "right" or "bottom"
end

---@return integer? width For a chat at the side.
---@return integer? height For a chat at the top or bottom.
local function split_size()
  local layout = position()
  if layout == "left" or layout == "right" then
    return M.side_width(), nil
  end
  return nil, size_in_cells(vim.o.lines, SPLIT_HEIGHT)
end

---Open the two windows in the current tab page, without entering either.
---@param transcript integer A buffer.
---@param input integer A buffer.
---@return integer transcript_window
---@return integer input_window
function M.open(transcript, input)
  local split = SPLITS[position()]
  if not split then
    local upper, lower = float_configs(2)
    return vim.api.nvim_open_win(transcript, false, upper), vim.api.nvim_open_win(input, false, lower)
  end
  local width, height = split_size()
  local is_vertical = width ~= nil
  local upper = vim.api.nvim_open_win(transcript, false, { split = split, win = -1, width = width, height = height })
  local lower = vim.api.nvim_open_win(input, false, { split = "below", win = upper, height = 2 })
  -- If these were set earlier, the input's rows would be taken from the user's windows.
  vim.wo[upper][0].winfixwidth = is_vertical
  vim.wo[upper][0].winfixheight = not is_vertical
  vim.wo[lower][0].winfixwidth = is_vertical
  vim.wo[lower][0].winfixheight = true
  return upper, lower
end

---Resize a chat at the side with the screen. Its fixed width could leave no space for the user's windows.
---@param transcript integer
---@param group integer The autocommand group.
function M.resize_with_screen(transcript, group)
  local columns = vim.o.columns
  vim.api.nvim_create_autocmd({ "VimResized", "TabEnter" }, {
    group = group,
    callback = function()
      if columns ~= vim.o.columns and vim.fn.win_id2win(transcript) > 0 and vim.wo[transcript].winfixwidth then
        columns = vim.o.columns
        vim.api.nvim_win_set_width(transcript, split_size() or columns)
      end
    end,
  })
end

---Open and enter an empty window on the side away from the chat.
function M.open_file_window()
  local commands = { left = "botright vnew", top = "botright new", bottom = "topleft new" }
  vim.cmd(commands[position()] or "topleft vnew")
  vim.bo.bufhidden = "wipe"
end

---@param win integer
---@return boolean
function M.is_floating(win)
  return vim.api.nvim_win_get_config(win).relative ~= ""
end

---Tell whether closing the window would close its tab page.
---@param win integer
---@return boolean
function M.is_last_window(win)
  return not vim.iter(vim.api.nvim_tabpage_list_wins(vim.api.nvim_win_get_tabpage(win))):any(function(other)
    return other ~= win and not M.is_floating(other)
  end)
end

---Return the height that the input needs for its text, within limits, and for its winbar.
---@param transcript integer
---@param input integer
---@return integer
function M.input_height(transcript, input)
  local available = vim.api.nvim_win_get_height(transcript) + vim.api.nvim_win_get_height(input)
  local lines = vim.api.nvim_buf_line_count(vim.api.nvim_win_get_buf(input))
  local needed = lines > MAX_INPUT_HEIGHT and lines or vim.api.nvim_win_text_height(input, {}).all
  local min_height = available >= TALL_CHAT_HEIGHT and 3 or 1
  local max_height = math.min(MAX_INPUT_HEIGHT, math.floor(available * MAX_INPUT_SHARE))
  return math.max(min_height, math.min(needed, max_height)) + 1
end

---Set the input's height. The transcript makes up the difference, so that the user's windows do not change.
---@param transcript integer
---@param input integer
---@param height integer
function M.resize_input(transcript, input, height)
  if M.is_floating(input) then
    local upper, lower = float_configs(height)
    vim.api.nvim_win_set_config(transcript, upper)
    vim.api.nvim_win_set_config(input, lower)
  else
    local rows = vim.api.nvim_win_get_height(input) - height
    vim.fn.win_execute(transcript, ("call win_move_statusline(0, %d)"):format(rows))
  end
  -- The input scrolled to keep the cursor in view while it was still too small.
  vim.api.nvim_win_call(input, function()
    vim.fn.winrestview({ topline = 1, skipcol = 0 })
  end)
end

return M
