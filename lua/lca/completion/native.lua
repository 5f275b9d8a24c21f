-- Neovim's own menu, opened as the user types.
local items = require("lca.completion.items")

local M = {}

---Where the last request was made. A menu that was dismissed stays closed until the text changes.
local asked = ""

---@return string
local function here()
  return ("%d:%d:%d:%s"):format(vim.fn.bufnr(), vim.fn.line("."), vim.fn.col("."), vim.api.nvim_get_current_line())
end

---@return table? item The one that the user has moved to.
local function chosen()
  local menu = vim.fn.complete_info({ "selected", "items" })
  return M.visible() and menu.items[menu.selected + 1] or nil
end

---@return boolean
function M.visible()
  return vim.fn.pumvisible() == 1
end

---@return boolean
function M.has_choice()
  return chosen() ~= nil
end

function M.accept()
  vim.api.nvim_feedkeys(vim.keycode("<C-y>"), "in", false)
end

function M.forget()
  asked = ""
end

---@param found table[]
local function show(found)
  local entries = vim.tbl_map(function(item)
    local own = item.data.lca
    local word = own.closed and own.text:sub(1, -3) or own.text
    return {
      word = word,
      abbr = item.label,
      menu = item.labelDetails.description,
      equal = 1,
      dup = 1,
      user_data = "lca",
    }
  end, found)
  if #entries > 0 then
    vim.fn.complete(found[1].data.lca.start + 1, entries)
  elseif M.visible() and vim.fn.complete_info({ "items" }).items[1].user_data == "lca" then
    vim.fn.complete(vim.fn.col("."), {})
  end
end

function M.update()
  local place = here()
  local function wanted()
    return here() == place and vim.fn.mode() == "i" and not chosen()
  end
  if place == asked or not wanted() then
    return
  end
  asked = place
  items.at(
    items.place(0, vim.fn.line(".") - 1, vim.fn.col(".") - 1),
    wanted,
    vim.schedule_wrap(function(found)
      if wanted() then
        show(found)
      end
    end)
  )
end

return M
