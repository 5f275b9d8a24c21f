-- Where the floats go on a screen of the current size.

local M = {}

---The corner includes the border and the size does not, as for `nvim_open_win`.
---@class lca.picker.Box
---@field row integer
---@field col integer
---@field width integer
---@field height integer
---@field bordered boolean

---@class lca.picker.Layout
---@field prompt lca.picker.Box
---@field list lca.picker.Box
---@field preview? lca.picker.Box

local MIN_WIDTH = 76
local MAX_WIDTH = 100
local MAX_SIDE_BY_SIDE_WIDTH = 180
local MIN_HEIGHT = 20
local MAX_LIST_ROWS = 20
local WIDTH_SHARE = 0.85
local HEIGHT_SHARE = 0.8
-- The smallest screens that have space for a preview beside the list, for one under it, and for borders.
local SIDE_BY_SIDE_COLUMNS = 110
local STACKED_ROWS = 14
local BORDERED_ROWS = 6

---@return integer columns
---@return integer rows
local function screen_size()
  return vim.o.columns, math.max(1, vim.o.lines - vim.o.cmdheight)
end

---@param outer integer
---@param inner integer
---@return integer
local function centre(outer, inner)
  return math.max(0, math.floor((outer - inner) / 2))
end

---@return integer # The rows, or the columns, that a border takes.
local function border_size()
  local _, rows = screen_size()
  return rows >= BORDERED_ROWS and 2 or 0
end

---@param row integer
---@param col integer
---@param width integer With the border.
---@param height integer With the border.
---@return lca.picker.Box
local function box(row, col, width, height)
  local border = border_size()
  return {
    row = row,
    col = col,
    width = math.max(1, width - border),
    height = math.max(1, height - border),
    bordered = border > 0,
  }
end

---@return lca.picker.Box
function M.prompt()
  local columns, rows = screen_size()
  local width = math.min(columns, MIN_WIDTH)
  local height = 1 + border_size()
  return box(centre(rows, height), centre(columns, width), width, height)
end

---Lay out a picker. The preview goes beside the list, under it on a narrow screen, and nowhere on a tiny one.
---@param item_count integer
---@param has_preview boolean
---@return lca.picker.Layout
function M.picker(item_count, has_preview)
  local columns, rows = screen_size()
  local beside = has_preview and columns >= SIDE_BY_SIDE_COLUMNS
  local under = has_preview and not beside and rows >= STACKED_ROWS
  local prompt_height = 1 + border_size()
  local full_list_height = math.max(1, math.min(item_count, MAX_LIST_ROWS)) + border_size()

  local preferred_width = math.min(math.floor(columns * WIDTH_SHARE), beside and MAX_SIDE_BY_SIDE_WIDTH or MAX_WIDTH)
  local width = math.min(columns, math.max(MIN_WIDTH, preferred_width))
  local height = math.min(rows, math.max(MIN_HEIGHT, math.floor(rows * HEIGHT_SHARE)))
  if not beside and not under then
    height = math.min(height, prompt_height + full_list_height)
  end
  local row = centre(rows, height)
  local col = centre(columns, width)

  local list_width = width
  local list_height = height - prompt_height
  local preview
  if beside then
    list_width = math.floor(width / 2)
    preview = box(row, col + list_width, width - list_width, height)
  elseif under then
    list_height = math.min(full_list_height, math.ceil(list_height / 2))
    local above = prompt_height + list_height
    preview = box(row + above, col, width, height - above)
  end
  return {
    prompt = box(row, col, list_width, prompt_height),
    list = box(row + prompt_height, col, list_width, list_height),
    preview = preview,
  }
end

return M
