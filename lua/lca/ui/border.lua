-- The borders of LCA's floats. With `ambiwidth=double`, box-drawing characters take two cells and do not fit in one.
local M = {}

---@param characters string[] Clockwise from the top left corner.
---@param ascii string[] The same, for where the characters are too wide.
---@return string[]
local function fitting(characters, ascii)
  for _, character in ipairs(characters) do
    if vim.api.nvim_strwidth(character) > 1 then
      return ascii
    end
  end
  return characters
end

---Return a value for the `border` of `nvim_open_win`.
---@return string[]
function M.rounded()
  return fitting({ "╭", "─", "╮", "│", "╯", "─", "╰", "│" }, { "+", "-", "+", "|", "+", "-", "+", "|" })
end

---Return the border of the upper of two joined floats. It has no bottom.
---@return string[]
function M.upper()
  return fitting({ "╭", "─", "╮", "│", "", "", "", "│" }, { "+", "-", "+", "|", "", "", "", "|" })
end

---Return the border of the lower of two joined floats.
---@return string[]
function M.lower()
  return fitting({ "├", "─", "┤", "│", "╯", "─", "╰", "│" }, { "+", "-", "+", "|", "+", "-", "+", "|" })
end

return M
