-- Draws a suggestion.
local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("lca.ghost")

---@type integer?
local drawn_buf

---@param line string
---@param head string The text before it on its line, on which the width of its tabs depends.
---@return table[] chunks
local function chunks(line, head)
  local expanded = ""
  for text, tab in line:gmatch("([^\t]*)(\t?)") do
    expanded = expanded .. text
    if tab ~= "" then
      expanded = expanded .. (" "):rep(vim.fn.strdisplaywidth("\t", vim.fn.strdisplaywidth(head .. expanded)))
    end
  end
  return { { expanded, { "LcaGhostBase", "LcaGhost" } } }
end

function M.hide()
  if drawn_buf and vim.api.nvim_buf_is_valid(drawn_buf) then
    vim.api.nvim_buf_del_extmark(drawn_buf, NAMESPACE, 1)
  end
  drawn_buf = nil
end

---@param text string
---@param position lca.ghost.Position
function M.show(text, position)
  local lines = vim.split(text, "\n", { plain = true })
  local below = {}
  for index = 2, #lines do
    below[index - 1] = chunks(lines[index], "")
  end
  if not drawn_buf then
    vim.api.nvim_set_hl(0, "LcaGhost", { link = "Comment", default = true })
    -- Without 'termguicolors', the default scheme's comments look just like text.
    vim.api.nvim_set_hl(0, "LcaGhostBase", { ctermfg = 8, default = true })
  end
  drawn_buf = position.buf
  vim.api.nvim_buf_set_extmark(position.buf, NAMESPACE, position.row, #position.head, {
    id = 1,
    virt_text = chunks(lines[1], position.head),
    virt_text_pos = "inline",
    virt_lines = below,
    hl_mode = "combine",
    undo_restore = false,
  })
end

return M
