-- Neovim's own menu, opened as the user types.
local items = require("lca.completion.items")

local M = {}

---Where the last request was made. A menu that was dismissed stays closed until the text changes.
local last_request = ""

---@return string
local function cursor_state()
  return ("%d:%d:%d:%s"):format(vim.fn.bufnr(), vim.fn.line("."), vim.fn.col("."), vim.api.nvim_get_current_line())
end

---@return table? item The item that the user has moved to.
local function selected_item()
  local menu = vim.fn.complete_info({ "selected", "items" })
  if M.is_visible() then
    return menu.items[menu.selected + 1]
  end
end

---@return boolean
function M.is_visible()
  return vim.fn.pumvisible() == 1
end

---@return boolean
function M.has_selection()
  return selected_item() ~= nil
end

function M.accept()
  vim.api.nvim_feedkeys(vim.keycode("<C-y>"), "in", false)
end

function M.reset()
  last_request = ""
end

---@param lsp_items table[]
local function show(lsp_items)
  local entries = vim.tbl_map(function(item)
    local data = item.data.lca
    local word = data.closed and data.text:sub(1, -3) or data.text
    return {
      word = word,
      abbr = item.label,
      menu = item.labelDetails.description,
      equal = 1,
      dup = 1,
      user_data = "lca",
    }
  end, lsp_items)
  if #entries > 0 then
    vim.fn.complete(lsp_items[1].data.lca.start + 1, entries)
  elseif M.is_visible() and vim.fn.complete_info({ "items" }).items[1].user_data == "lca" then
    vim.fn.complete(vim.fn.col("."), {})
  end
end

function M.update()
  local state = cursor_state()
  local function is_wanted()
    return cursor_state() == state and vim.fn.mode() == "i" and not selected_item()
  end
  if state == last_request or not is_wanted() then
    return
  end
  last_request = state
  local show_if_wanted = vim.schedule_wrap(function(lsp_items)
    if is_wanted() then
      show(lsp_items)
    end
  end)
  items.request(items.position(0, vim.fn.line(".") - 1, vim.fn.col(".") - 1), is_wanted, show_if_wanted)
end

return M
