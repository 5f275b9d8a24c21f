-- Moves a window that opened inside the chat to the user's file. :help, for one, splits whichever window is current.
local sizes = require("lca.ui.sizes")

local M = {}

---@param frame lca.Frame
---@param win integer
---@return boolean
local function has(frame, win)
  return vim.list_contains(sizes.windows(frame), win)
end

---Return the smallest frame that has both windows.
---@param frame lca.Frame
---@param first integer
---@param second integer
---@return lca.Frame
local function common_frame(frame, first, second)
  for _, child in ipairs(frame[2]) do
    if has(child, first) and has(child, second) then
      return common_frame(child, first, second)
    end
  end
  return frame
end

---Return the windows in the chat's column if it is at the side, or else those from the transcript to the input.
---@param transcript integer
---@param input integer
---@param is_at_side boolean
---@return integer[]
local function windows_inside(transcript, input, is_at_side)
  local tree = sizes.tree(vim.api.nvim_get_current_tabpage())
  local frame = common_frame(tree, transcript, input)
  if frame[1] == "row" then
    return {} -- The user has moved the two apart.
  elseif is_at_side and frame ~= tree then
    return sizes.windows(frame)
  end
  local inside = {}
  for _, child in ipairs(frame[2]) do
    if #inside > 0 or has(child, transcript) then
      vim.list_extend(inside, sizes.windows(child))
    end
    if has(child, input) then
      break
    end
  end
  return inside
end

---@param old_windows integer[]
---@param inside integer[]
---@return integer?
local function find_file_window(old_windows, inside)
  return vim.iter(vim.list_extend({ vim.t.lca_file_window }, old_windows)):find(function(win)
    local is_outside = vim.fn.win_id2win(win) > 0 and not vim.list_contains(inside, win)
    return is_outside and not vim.wo[win].winfixwidth and not vim.wo[win].winfixheight
  end)
end

---Move the current tab page's new windows out of the chat. A second view of the chat itself stays.
---@param transcript integer
---@param input integer
---@param is_at_side boolean
---@param old_windows integer[]
function M.move_out_of_chat(transcript, input, is_at_side, old_windows)
  local inside = windows_inside(transcript, input, is_at_side)
  local target = find_file_window(old_windows, inside)
  if not target then
    return
  end
  local chat_buffers = { vim.api.nvim_win_get_buf(transcript), vim.api.nvim_win_get_buf(input) }
  for _, win in ipairs(inside) do
    if
      not vim.list_contains(old_windows, win) and not vim.list_contains(chat_buffers, vim.api.nvim_win_get_buf(win))
    then
      local half = math.max(math.floor(vim.api.nvim_win_get_height(target) / 2), 1)
      local height = vim.wo[win].winfixheight and vim.api.nvim_win_get_height(win) or half
      -- It stays where it is if the target is too small to split.
      pcall(vim.api.nvim_win_set_config, win, { split = "below", win = target, height = height })
    end
  end
end

return M
