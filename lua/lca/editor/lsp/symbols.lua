-- Asking every language server for the symbols of its workspace.
local M = {}

local METHOD = "workspace/symbol"
local MOST = 2000

---@param found table[]
---@param symbols (lsp.SymbolInformation|lsp.WorkspaceSymbol)[]
local function add(found, symbols)
  for _, symbol in ipairs(vim.list_slice(symbols, 1, MOST)) do
    local uri, range = vim.tbl_get(symbol, "location", "uri"), vim.tbl_get(symbol, "location", "range")
    if type(range) == "table" and type(uri) == "string" and vim.startswith(uri, "file:") then
      table.insert(found, {
        name = (type(symbol.containerName) == "string" and symbol.containerName .. "." or "") .. symbol.name,
        path = vim.uri_to_fname(uri),
        first = range.start.line + 1,
        last = range["end"].line + (range["end"].character > 0 and 1 or 0),
      })
    end
  end
end

---@param query string
---@param seconds number After which the servers that have answered must do.
---@param reply fun(symbols: table[])
function M.find(query, seconds, reply)
  local clients = package.loaded["vim.lsp"] and vim.lsp.get_clients({ method = METHOD }) or {}
  local found, pending, waiting, replied = {}, {}, #clients, false
  local function finish()
    if not replied then
      replied = true
      for client, id in pairs(pending) do
        if client.requests[id] then
          client:cancel_request(id)
        end
      end
      reply(found)
    end
  end
  for _, client in ipairs(clients) do
    local sent, id = client:request(METHOD, { query = query }, function(_, symbols)
      pcall(add, found, symbols or {}) -- One server's malformed answer is no reason to lose the others'.
      waiting = waiting - 1
      if waiting == 0 then
        finish()
      end
    end, next(client.attached_buffers))
    pending[client], waiting = id, waiting - (sent and 0 or 1)
  end
  if waiting == 0 then
    return finish()
  end
  vim.defer_fn(finish, math.floor(seconds * 1000))
end

return M
