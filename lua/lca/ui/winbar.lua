-- Text for a 'winbar', where a file's or a model's name must stay text.
local M = {}

---@param chunks lca.Chunk[] A chunk of just "<" or "=" with no group is that item of 'statusline'.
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
