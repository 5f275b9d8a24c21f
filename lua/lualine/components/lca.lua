-- The component that lualine loads for the name "lca".
local Component = require("lualine.component"):extend()

---@param options table
function Component:init(options)
  Component.super.init(self, options)
  vim.api.nvim_create_autocmd("User", {
    group = vim.api.nvim_create_augroup("lca.lualine", {}),
    pattern = "LcaStatus",
    callback = function()
      require("lualine").refresh()
    end,
  })
end

---@return string
function Component.update_status()
  -- lualine reads the text as a 'statusline', and a model's name comes from a server, so % must be escaped.
  return (require("lca").statusline():gsub("%%", "%%%%"))
end

return Component
