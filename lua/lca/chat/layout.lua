-- Where the chat's two windows go, and how large they are.
local M = {}

local SPLITS = { right = "right", left = "left", top = "above", bottom = "below" }
local TALLEST_INPUT, ROOMY = 12, 18
-- Below the pickers and the list of keys.
local ZINDEX = 40
local UPPER_BORDER = { "╭", "─", "╮", "│", "", "", "", "│" }
local LOWER_BORDER = { "├", "─", "┤", "│", "╯", "─", "╰", "│" }
local BORDER_ROWS, BORDER_COLUMNS = 3, 2

---The `size` option in cells. Without it: `share` of the room, but `wanted` where that is at most `most` of it.
---@param room integer
---@param share number
---@param wanted integer
---@param most number
---@return integer
local function extent(room, share, wanted, most)
  local size = require("lca.config").get().size
  size = size and (size <= 1 and size * room or size) or math.max(room * share, math.min(wanted, room * most))
  return math.floor(math.min(math.max(size, 10), room))
end

---@param input_height integer
---@return vim.api.keyset.win_config transcript
---@return vim.api.keyset.win_config input
local function float_configs(input_height)
  local rows, size = vim.o.lines - vim.o.cmdheight - 1, require("lca.config").get().size
  local outer_width = extent(vim.o.columns, 0.7, 100, 1)
  local outer_height = size and size <= 1 and extent(rows, 1, 0, 0) or math.max(rows * 0.85, math.min(rows, 24))
  local upper = math.max(math.floor(outer_height) - BORDER_ROWS - input_height, 2)
  local shared = {
    relative = "editor",
    row = math.max(math.floor((rows - outer_height) / 2), 0),
    col = math.floor((vim.o.columns - outer_width) / 2),
    width = math.max(outer_width - BORDER_COLUMNS, 1),
    zindex = ZINDEX,
  }
  return vim.tbl_extend("force", shared, { height = upper, border = UPPER_BORDER }),
    vim.tbl_extend("force", shared, { height = input_height, border = LOWER_BORDER, row = shared.row + upper + 1 })
end

---@return integer? width Of a chat at the side.
---@return integer? height Of one at the top or bottom.
local function split_size()
  local place = require("lca.config").get().layout
  if place == "left" or place == "right" then
    return extent(vim.o.columns, 0.4, 60, 0.6), nil
  end
  return nil, extent(vim.o.lines, 0.4, 16, 0.6)
end

---Opens them in the current tab page, and enters neither.
---@param transcript integer A buffer, as is `input`.
---@param input integer
---@return integer transcript A window, as is the next.
---@return integer input
function M.open(transcript, input)
  local split = SPLITS[require("lca.config").get().layout]
  if not split then
    local upper, lower = float_configs(2)
    return vim.api.nvim_open_win(transcript, false, upper), vim.api.nvim_open_win(input, false, lower)
  end
  local width, height = split_size()
  local beside = width ~= nil
  local upper = vim.api.nvim_open_win(transcript, false, { split = split, win = -1, width = width, height = height })
  local lower = vim.api.nvim_open_win(input, false, { split = "below", win = upper, height = 2 })
  -- Only now, or the input's rows would have come from the user's windows.
  vim.wo[upper][0].winfixwidth, vim.wo[upper][0].winfixheight = beside, not beside
  vim.wo[lower][0].winfixwidth, vim.wo[lower][0].winfixheight = beside, true
  return upper, lower
end

---A chat at the side has a fixed width, which would leave the user's windows no room on a screen that has shrunk.
---@param transcript integer
---@param group integer Of the autocommands.
function M.follow_screen(transcript, group)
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

---Opens and enters an empty window on the side away from the chat.
function M.open_beside()
  local commands = { left = "botright vnew", top = "botright new", bottom = "topleft new" }
  vim.cmd(commands[require("lca.config").get().layout] or "topleft vnew")
  vim.bo.bufhidden = "wipe"
end

---@param win integer
---@return boolean
function M.floats(win)
  return vim.api.nvim_win_get_config(win).relative ~= ""
end

---Whether its tab page would close with it.
---@param win integer
---@return boolean
function M.is_alone(win)
  return not vim.iter(vim.api.nvim_tabpage_list_wins(vim.api.nvim_win_get_tabpage(win))):any(function(other)
    return other ~= win and not M.floats(other)
  end)
end

---What the input's text needs, within bounds, and its winbar.
---@param transcript integer
---@param input integer
---@return integer
function M.input_height(transcript, input)
  local room = vim.api.nvim_win_get_height(transcript) + vim.api.nvim_win_get_height(input)
  local lines = vim.api.nvim_buf_line_count(vim.api.nvim_win_get_buf(input))
  local needed = lines > TALLEST_INPUT and lines or vim.api.nvim_win_text_height(input, {}).all
  return math.max(room >= ROOMY and 3 or 1, math.min(needed, TALLEST_INPUT, math.floor(room * 0.4))) + 1
end

---The transcript gives or takes the difference, so that the user's windows stay as they are.
---@param transcript integer
---@param input integer
---@param height integer
function M.resize_input(transcript, input, height)
  if M.floats(input) then
    local upper, lower = float_configs(height)
    vim.api.nvim_win_set_config(transcript, upper)
    vim.api.nvim_win_set_config(input, lower)
  else
    local rows = vim.api.nvim_win_get_height(input) - height
    vim.fn.win_execute(transcript, ("call win_move_statusline(0, %d)"):format(rows))
  end
  -- It scrolled to keep the cursor in view before it had the room.
  vim.api.nvim_win_call(input, function()
    vim.fn.winrestview({ topline = 1, skipcol = 0 })
  end)
end

return M
