-- Formats text for 'winbar', so that the name of a file or a model is never read as a status line item.
local M = {}

---@param chunks lca.Chunk[] A chunk of only "<" or "=", with no group, becomes the item `%<` or `%=`.
---@return string
function M.format(chunks)
  local parts = {}
  for index, chunk in ipairs(chunks) do
    local text = chunk[1]:gsub("%c", " "):gsub("%%", "%%%%")
    parts[index] = chunk[2] and ("%%#%s#%s%%*"):format(chunk[2], text) or text:gsub("^[<=]$", "%%%0")
  end
  return table.concat(parts)
end

return M
