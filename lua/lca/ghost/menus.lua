-- Detects the completion menus and snippets that hide ghost text. None of their plugins is loaded for this.
local M = {}

---@param module string
---@param name string
---@return boolean
local function plugin_reports(module, name)
  local plugin = package.loaded[module]
  if type(plugin) ~= "table" then
    return false
  end
  local ok, answer = pcall(plugin[name])
  return ok and answer == true
end

---@return boolean
function M.is_open()
  return vim.fn.pumvisible() == 1
    or plugin_reports("blink.cmp", "is_menu_visible")
    or plugin_reports("blink.cmp", "is_ghost_text_visible")
    or plugin_reports("cmp", "visible")
    or plugin_reports("vim.snippet", "active")
end

local watching_cmp = false

---@param group integer
---@param on_change fun() Called after a menu may have opened or closed. It must be the same function each time.
function M.watch(group, on_change)
  local function schedule_on_change()
    vim.schedule(on_change)
  end
  vim.api.nvim_create_autocmd({ "CompleteChanged", "CompleteDone" }, { group = group, callback = schedule_on_change })
  vim.api.nvim_create_autocmd(
    "User",
    { group = group, pattern = "BlinkCmp{Show,Hide,Menu*}", callback = schedule_on_change }
  )
  local cmp = package.loaded.cmp
  if cmp and not watching_cmp then
    watching_cmp = pcall(function()
      cmp.event:on("menu_opened", schedule_on_change)
      cmp.event:on("menu_closed", schedule_on_change)
    end)
  end
end

return M
