-- Completion of / and @ in the input, in whichever menu the user has.
local items = require("lca.completion.items")
local native = require("lca.completion.native")
local plugins = require("lca.completion.plugins")

local M = {}

---Only for a plugin: loading Neovim's LSP client takes as long as the rest of opening the chat.
---@param buf integer
local function serve(buf)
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
      serve(buf)
      items.forget()
      native.forget()
    end,
  })
  local function update()
    if vim.api.nvim_get_current_buf() ~= buf then
      return
    elseif plugins.serving() then
      serve(buf)
    else
      native.update()
    end
  end
  vim.api.nvim_create_autocmd({ "TextChangedI", "TextChangedP" }, { buffer = buf, callback = update })
  vim.api.nvim_create_autocmd("CompleteDone", { buffer = buf, callback = vim.schedule_wrap(update) })
end

---After an item that leads to more, such as `@Files(`.
function M.reopen()
  local menu = plugins.serving()
  if menu then
    menu.open()
  end
end

---Whether taking it is what Enter can mean. These menus select by themselves, also among words of the buffer.
---@param item table?
---@return boolean
local function is_worth_taking(item)
  local own = item and vim.tbl_get(item, "data", "lca")
  if not own then
    return false
  end
  local typed = vim.api.nvim_get_current_line():sub(own.start + 1, vim.fn.col(".") - 1)
  if typed == own.typed then
    return typed:lower() .. " " ~= own.text:lower()
  end
  -- Either moving to it has inserted it, or the user has typed on since it was offered.
  return vim.startswith(own.text, typed) or not typed:find("%s")
end

---Finishes a command of which only a part has been typed.
---@return boolean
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

---Lets an open menu have the Enter key.
---@return boolean taken If not, the key is for sending.
function M.enter()
  local menu = plugins.serving()
  if native.has_choice() then
    native.accept()
    return true
  elseif not (menu and menu.visible()) then
    return native.visible() and finish_command()
  elseif is_worth_taking(menu.selected()) then
    menu.accept()
    return true
  end
  menu.close()
  return finish_command()
end

return M
