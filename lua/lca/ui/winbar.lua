-- Formats text for 'winbar', so that the name of a file or a model is never read as a status line item.
local M = {}

---@param chunks lca.Chunk[] A chunk of only "<" or "=", with no group, becomes the item `%<` or `%=`.
---@return string
function M.format(chunks)
  local parts = {}
  for index, chunk in ipairs(chunks) do
    local text = chunk[1]:gsub("%c", " "):gsub("%%", "%%%%")
    local group = chunk[2]
    if group then
      parts[index] = ("%%#%s#%s%%*"):format(group, text)
    elseif text == "<" or text == "=" then
      parts[index] = "%" .. text
    else
      parts[index] = text
    end
  end
  return table.concat(parts)
end

return M
