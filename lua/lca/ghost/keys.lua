-- The default keys, which are mapped in the buffer only while a suggestion shows.
local M = {}

---@type { lhs: string, name: string, unit: ("all"|"line"|"word")? }[]
local KEYS = {
  { lhs = "<Tab>", name = "accept", unit = "all" },
  { lhs = "<M-Down>", name = "accept-line", unit = "line" },
  { lhs = "<M-Right>", name = "accept-word", unit = "word" },
  { lhs = "<C-]>", name = "dismiss" },
}

---@type integer?
local mapped_buf
---For each key: LCA's handler, and the buffer's earlier mapping if it had one.
---@type table<string, { handler: function, previous: table? }>
local mappings = {}

---@param lhs string
---@return table?
local function buffer_mapping(lhs)
  local mapping = vim.fn.maparg(lhs, "i", false, true) --[[@as table]]
  return mapping.buffer == 1 and mapping or nil
end

function M.unmap()
  local buf = mapped_buf
  local keys = mappings
  mapped_buf = nil
  mappings = {}
  if not buf or not vim.api.nvim_buf_is_valid(buf) then
    return
  end
  vim.api.nvim_buf_call(buf, function()
    for lhs, mapping in pairs(keys) do
      -- A mapping that has been made since then stays.
      if (buffer_mapping(lhs) or {}).callback == mapping.handler then
        vim.api.nvim_buf_del_keymap(buf, "i", lhs)
        if mapping.previous then
          vim.fn.mapset("i", false, mapping.previous)
        end
      end
    end
  end)
end

function M.map()
  if mapped_buf then
    return
  end
  mapped_buf = vim.api.nvim_get_current_buf()
  for _, key in ipairs(KEYS) do
    -- A user who has mapped the action has chosen another key for it.
    if vim.fn.hasmapto(("<Plug>(lca-ghost-%s)"):format(key.name), "i") == 0 then
      local function handler()
        local ghost = require("lca.ghost")
        local handled
        if key.unit then
          handled = ghost.accept(key.unit)
        else
          handled = ghost.dismiss()
        end
        if not handled then
          -- Keys that were typed ahead have outdated the suggestion, so this key keeps its usual meaning.
          M.unmap()
          vim.api.nvim_feedkeys(vim.keycode(key.lhs), "im", false)
        end
      end
      mappings[key.lhs] = { handler = handler, previous = buffer_mapping(key.lhs) }
      vim.api.nvim_buf_set_keymap(mapped_buf, "i", key.lhs, "", {
        callback = handler,
        nowait = true,
        desc = "LCA ghost text: " .. key.name,
      })
    end
  end
end

return M
