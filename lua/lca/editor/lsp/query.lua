-- Waiting for one server's word on one buffer, whether it pushes its diagnostics or must be asked.
local reports = require("lca.editor.lsp.reports")

local ERROR = 1 -- In the protocol and in vim.diagnostic.
local PULL = "textDocument/diagnostic"
local QUIET_SECONDS = 0.4 -- One report often follows another: syntax first, then types.
local SETTLED_SECONDS = 10 -- Some servers do not repeat a report that still holds.
local MOST_PULLS = 10

---Servers whose work outlasted a whole wait. Some never end a progress report, and would hold up every edit.
---@type table<vim.lsp.Client, boolean?>
local overdue = setmetatable({}, { __mode = "k" })

---@class lca.Inquiry
---@field private buf integer
---@field private client vim.lsp.Client
---@field private began number
---@field private worked number When the server was last seen starting or at work.
---@field private cold boolean It had not started when the inquiry began.
---@field private pulls integer
---@field private pull? { at: number, id: integer?, items: lsp.Diagnostic[]?, refused: boolean? }
local Inquiry = {}
Inquiry.__index = Inquiry

---@param buf integer One that `reports` watches.
---@param client vim.lsp.Client
---@return lca.Inquiry
function Inquiry.new(buf, client)
  return setmetatable({
    buf = buf,
    client = client,
    began = reports.now(),
    worked = -math.huge,
    cold = not client.initialized,
    pulls = 0,
  }, Inquiry)
end

---Neovim asks only about buffers in a window, and cancels our question when it does.
---@private
---@param changed number
---@return boolean waiting
function Inquiry:keep_pulling(changed)
  local client, last = self.client, self.pull
  if last and last.at >= math.max(changed, self.worked) then
    local request = client.requests[last.id]
    if last.items or last.refused then
      return false
    elseif request and request.type == "pending" then
      return true
    end
  end
  self:cancel()
  local pull = { at = reports.now(), refused = self.pulls >= MOST_PULLS }
  self.pull, self.pulls = pull, self.pulls + 1
  if pull.refused then
    return false
  end
  local params = {
    textDocument = { uri = vim.uri_from_bufnr(self.buf) },
    identifier = vim.tbl_get(client.server_capabilities or {}, "diagnosticProvider", "identifier"),
  }
  local _, id = client:request(PULL, params, function(problem, result)
    local codes = vim.lsp.protocol.ErrorCodes
    if type(result) == "table" and type(result.items) == "table" then
      pull.items = result.items
    else
      pull.refused = not (problem and (problem.code == codes.ServerCancelled or problem.code == codes.ContentModified))
    end
  end, self.buf)
  pull.id = id
  return true
end

---@private
function Inquiry:cancel()
  local id = self.pull and self.pull.id
  if id and vim.tbl_get(self.client.requests, id, "type") == "pending" then
    self.client:cancel_request(id)
  end
end

---To be called again and again.
---@param seconds number How long an idle server may say nothing.
---@return boolean
function Inquiry:is_over(seconds)
  local client, now = self.client, reports.now()
  local changed, report = reports.latest(self.buf, client)
  local pulled = client.initialized and client:supports_method(PULL, self.buf)
  if not pulled and report and not report.partial and self.began - report.at >= QUIET_SECONDS then
    return true
  elseif reports.is_working(client) and not overdue[client] then
    self.worked = now
    return false
  end
  local out_of_time = now - math.max(self.began, self.worked) >= seconds
  if pulled and self:keep_pulling(changed) then
    return out_of_time and not self.cold -- Its first answer may have to wait for the whole project to load.
  elseif out_of_time or self.pull and self.pull.items and not report then
    return true
  elseif report then
    return now - math.max(report.at, self.worked) >= QUIET_SECONDS
  end
  return now - math.max(changed, self.worked) >= SETTLED_SECONDS
end

---@param cut_short boolean The whole wait is used up.
function Inquiry:close(cut_short)
  overdue[self.client] = (cut_short or overdue[self.client]) and reports.is_working(self.client)
  self:cancel()
end

---@return { lnum: integer, message: string, source: any }[]? errors Nothing if it has not answered for this text.
function Inquiry:errors()
  local client = self.client
  local changed, report = reports.latest(self.buf, client)
  local items = self.pull and self.pull.at >= changed and self.pull.items or nil
  local pushed = report or not self.pull and reports.still_holds(self.buf, client, SETTLED_SECONDS)
  if not pushed and not items then
    return nil
  end
  local namespace = vim.lsp.diagnostic.get_namespace(client.id, false)
  local found = pushed and vim.diagnostic.get(self.buf, { namespace = namespace, severity = ERROR }) or {}
  for _, item in ipairs(items or {}) do
    local line = type(item) == "table" and vim.tbl_get(item, "range", "start", "line")
    -- Neovim too takes one without a severity for an error.
    if type(line) == "number" and (type(item.severity) ~= "number" or item.severity == ERROR) then
      local message = type(item.message) == "string" and item.message or vim.tbl_get(item, "message", "value")
      table.insert(found, { lnum = line, message = tostring(message), source = item.source })
    end
  end
  return found
end

return Inquiry
