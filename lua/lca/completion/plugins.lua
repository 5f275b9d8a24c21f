-- The completion plugins that draw a menu of their own.
local M = {}

---@class lca.completion.Menu
---@field uses_lsp fun(): boolean Whether it asks language servers in the current buffer.
---@field is_visible fun(): boolean
---@field selected fun(): table? The LSP item.
---@field accept fun()
---@field open fun()
---@field close fun()

---@param name string
---@return any
local function loaded(name)
  return package.loaded[name]
end

---@type lca.completion.Menu
local blink = {
  uses_lsp = function()
    return loaded("blink.cmp.completion")
      and loaded("blink.cmp.config").enabled()
      and loaded("blink.cmp.sources.lib").get_enabled_providers("default").lsp ~= nil
  end,
  is_visible = function()
    return loaded("blink.cmp").is_menu_visible()
  end,
  selected = function()
    return loaded("blink.cmp").get_selected_item()
  end,
  accept = function()
    loaded("blink.cmp").accept()
  end,
  open = function()
    loaded("blink.cmp").show({ providers = { "lsp" } })
  end,
  close = function()
    loaded("blink.cmp").hide()
  end,
}

---@type lca.completion.Menu
local cmp = {
  uses_lsp = function()
    local config = loaded("cmp") and loaded("cmp_nvim_lsp") and loaded("cmp.config")
    return config and config.enabled() and config.get_source_config("nvim_lsp") ~= nil
  end,
  is_visible = function()
    return loaded("cmp").visible()
  end,
  selected = function()
    local entry = loaded("cmp").get_selected_entry()
    return entry and entry.completion_item
  end,
  accept = function()
    loaded("cmp").confirm({ select = true })
  end,
  open = function()
    loaded("cmp").complete()
  end,
  close = function()
    loaded("cmp").close()
  end,
}

---@return boolean
function M.any_loaded()
  return (loaded("blink.cmp") or loaded("cmp")) ~= nil
end

---Return the menu that shows LCA's items in this buffer, if any. A plugin whose API has changed does not count.
---@return lca.completion.Menu?
function M.active_menu()
  for _, menu in ipairs({ blink, cmp }) do
    local ok, uses_lsp = pcall(menu.uses_lsp)
    if ok and uses_lsp then
      return menu
    end
  end
end

return M
