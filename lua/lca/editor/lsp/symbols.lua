-- Asks every language server for the symbols of its workspace.
local M = {}

local METHOD = "workspace/symbol"
local MAX_SYMBOLS = 2000

---@param results table[]
---@param symbols (lsp.SymbolInformation|lsp.WorkspaceSymbol)[]
local function add_symbols(results, symbols)
  for _, symbol in ipairs(vim.list_slice(symbols, 1, MAX_SYMBOLS)) do
    local uri = vim.tbl_get(symbol, "location", "uri")
    local range = vim.tbl_get(symbol, "location", "range")
    if type(range) == "table" and type(uri) == "string" and vim.startswith(uri, "file:") then
      table.insert(results, {
        name = (type(symbol.containerName) == "string" and symbol.containerName .. "." or "") .. symbol.name,
        path = vim.uri_to_fname(uri),
        first = range.start.line + 1,
        last = range["end"].line + (range["end"].character > 0 and 1 or 0),
      })
    end
  end
end

---@param query string
---@param seconds number After this time, reply with the answers so far.
---@param reply fun(symbols: table[])
function M.find(query, seconds, reply)
  local clients = package.loaded["vim.lsp"] and vim.lsp.get_clients({ method = METHOD }) or {}
  local results = {}
  local pending = {}
  local waiting = #clients
  local replied = false
  local function finish()
    if not replied then
      replied = true
      for client, id in pairs(pending) do
        if client.requests[id] then
          client:cancel_request(id)
        end
      end
      reply(results)
    end
  end
  for _, client in ipairs(clients) do
    local sent, id = client:request(METHOD, { query = query }, function(_, symbols)
      pcall(add_symbols, results, symbols or {}) -- One server's malformed answer is no reason to lose the others'.
      waiting = waiting - 1
      if waiting == 0 then
        finish()
      end
    end, next(client.attached_buffers))
    pending[client] = id
    if not sent then
      waiting = waiting - 1
    end
  end
  if waiting == 0 then
    return finish()
  end
  vim.defer_fn(finish, math.floor(seconds * 1000))
end

return M
