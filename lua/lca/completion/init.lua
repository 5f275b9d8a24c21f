-- Completion of / and @ in the input, in whichever menu the user has.
local items = require("lca.completion.items")
local native = require("lca.completion.native")
local plugins = require("lca.completion.plugins")

local M = {}

---Attach the language server only if a plugin needs it. Loading Neovim's LSP client doubles the time to open the chat.
---@param buf integer
local function attach_server(buf)
  if plugins.any_loaded() then
    require("lca.completion.server").attach(buf)
  end
end

---@param buf integer
function M.attach(buf)
  vim.bo[buf].completeopt = "menuone,noselect"
  vim.api.nvim_create_autocmd({ "BufEnter", "InsertEnter" }, {
    buffer = buf,
    callback = function()
      attach_server(buf)
      items.reset()
      native.reset()
    end,
  })
  local function update()
    if vim.api.nvim_get_current_buf() ~= buf then
      return
    elseif plugins.active_menu() then
      attach_server(buf)
    else
      native.update()
    end
  end
  vim.api.nvim_create_autocmd({ "TextChangedI", "TextChangedP" }, { buffer = buf, callback = update })
  vim.api.nvim_create_autocmd("CompleteDone", { buffer = buf, callback = vim.schedule_wrap(update) })
end

---Open the menu again, after an item that leads to more choices, such as `@Files(`.
function M.reopen()
  local menu = plugins.active_menu()
  if menu then
    menu.open()
  end
end

---Tell whether Enter should accept the item. These menus select an item by themselves, even a word of the buffer.
---@param item table?
---@return boolean
local function should_accept(item)
  local data = item and vim.tbl_get(item, "data", "lca")
  if not data then
    return false
  end
  local typed = vim.api.nvim_get_current_line():sub(data.start + 1, vim.fn.col(".") - 1)
  if typed == data.typed then
    return typed:lower() .. " " ~= data.text:lower()
  end
  -- Either moving to it has inserted it, or the user has typed on since it was offered.
  return vim.startswith(data.text, typed) or not typed:find("%s")
end

---Complete a command of which only a part has been typed.
---@return boolean completed
local function finish_command()
  local line = vim.api.nvim_get_current_line()
  local best = vim.fn.line("$") == 1 and line:find("^/%S*$") and items.commands(line:sub(2))[1]
  if not best or best.label:lower() == line:lower() then
    return false
  end
  local keys = vim.keycode("<End>" .. ("<BS>"):rep(vim.fn.strchars(line, 1) - 1))
  vim.api.nvim_feedkeys((best.text:sub(2):gsub("%c", "")), "in", true)
  vim.api.nvim_feedkeys(keys, "in", false)
  return true
end

---Give the Enter key to an open menu.
---@return boolean handled If false, the key sends the message.
function M.handle_enter()
  local menu = plugins.active_menu()
  if native.has_selection() then
    native.accept()
    return true
  elseif not (menu and menu.is_visible()) then
    return native.is_visible() and finish_command()
  elseif should_accept(menu.selected()) then
    menu.accept()
    return true
  end
  menu.close()
  return finish_command()
end

return M
