-- The floating window that lists keys.
local chunks = require("lca.ui.chunks")

local M = {}

---@param title string
---@param rows [string, string][] The keys, and what they do.
---@param footer string?
function M.open(title, rows, footer)
  local key_width = 0
  for _, row in ipairs(rows) do
    key_width = math.max(key_width, #row[1])
  end
  local lines = vim.tbl_map(function(row)
    return { { (" %-" .. key_width .. "s  "):format(row[1]), "LcaKey" }, { row[2] .. " " } }
  end, rows)
  if footer then
    vim.list_extend(lines, { {}, { { " " .. footer .. " ", "LcaDim" } } })
  end
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden = "wipe"
  chunks.fill(buf, lines)
  local width = math.min(math.max(unpack(vim.tbl_map(chunks.width, lines))), vim.o.columns - 2)
  local height = math.max(math.min(#lines, vim.o.lines - 4), 1)
  local win = vim.api.nvim_open_win(buf, true, {
    relative = "editor",
    row = math.floor((vim.o.lines - height) / 2) - 1,
    col = math.floor((vim.o.columns - width) / 2),
    width = width,
    height = height,
    style = "minimal",
    border = require("lca.ui.border").rounded(),
    title = (" %s "):format(title),
  })
  require("lca.ui.panel").set_options(win, { wrap = false })
  local function close()
    pcall(vim.api.nvim_win_close, win, true)
  end
  for _, key in ipairs({ "q", "g?", "<Esc>" }) do
    vim.keymap.set("n", key, close, { buffer = buf, nowait = true })
  end
  vim.api.nvim_create_autocmd("WinLeave", { buffer = buf, once = true, callback = vim.schedule_wrap(close) })
end

return M
