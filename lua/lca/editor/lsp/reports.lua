-- When a buffer last changed, and when each of its servers was told of that and reported on it.
local servers = require("lca.editor.lsp.servers")

local M = {}

local PUBLISH = "textDocument/publishDiagnostics"

---Times are those of `M.now`.
---@class lca.reports.History
---@field changed number
---@field witnessed? boolean `changed` was seen, not estimated, so Neovim may still be holding the change back.
---@field complete? boolean It goes back to the loading of the buffer, so no report was missed.
---@field told table<integer, number> By client.
---@field reported table<integer, { at: number, partial: boolean }> By client.

---@type table<integer, lca.reports.History>
local histories = {}
---@type table<function, boolean>
local listeners = setmetatable({}, { __mode = "k" })
---@type integer?
local group

---@return number seconds
function M.now()
  return vim.uv.hrtime() / 1e9
end

---@param client vim.lsp.Client
---@return boolean
function M.is_working(client)
  return not client.initialized or next(client.progress.pending) ~= nil
end

---@param uri any
---@return lca.reports.History?
---@return integer? buf
local function history_at(uri)
  local name = type(uri) == "string" and vim.startswith(uri, "file:") and vim.uri_to_fname(uri)
  local buf = name and vim.fn.bufexists(name) == 1 and vim.fn.bufadd(name) or nil
  return histories[buf], buf
end

---@param params lsp.PublishDiagnosticsParams
---@param client vim.lsp.Client
local function note_report(params, client)
  local history, buf = history_at(params.uri)
  if history and not (type(params.version) == "number" and params.version < vim.lsp.util.buf_versions[buf]) then
    history.reported[client.id] = { at = M.now(), partial = M.is_working(client) }
  end
end

---DiagnosticChanged would not do: it tells neither who sent an empty report nor which version a report is about.
---@param client vim.lsp.Client
local function listen_to(client)
  local own = client.handlers[PUBLISH]
  if listeners[own] then
    return
  end
  client.handlers[PUBLISH] = function(problem, params, context, ...)
    -- Several clients may share this table of handlers.
    pcall(note_report, params, vim.lsp.get_client_by_id(context.client_id))
    return (own or vim.lsp.handlers[PUBLISH])(problem, params, context, ...)
  end
  listeners[client.handlers[PUBLISH]] = true
end

---@param event vim.api.keyset.create_autocmd.callback_args
local function note_notification(event)
  local method, client = event.data.method, vim.lsp.get_client_by_id(event.data.client_id)
  if client and (method == "textDocument/didOpen" or method == "textDocument/didChange") then
    local history = history_at(vim.tbl_get(event.data, "params", "textDocument", "uri"))
    if history then
      history.told[client.id] = M.now()
      listen_to(client)
    end
  end
end

---The latest sign of a change or of loading, for a buffer that nobody was watching.
---@param buf integer
---@return number
local function estimate_change(buf)
  local undo, status = vim.fn.undotree(buf), vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf))
  local newest = undo.entries[#undo.entries]
  local latest =
    math.max(newest and newest.time or 0, status and status.mtime.sec or 0, vim.fn.getbufinfo(buf)[1].lastused)
  return M.now() - math.max(os.time() - latest, 0)
end

---Keeps the buffer's history from now until it is unloaded.
---@param buf integer
---@param just_loaded boolean?
function M.watch(buf, just_loaded)
  if not group then
    group = vim.api.nvim_create_augroup("lca.reports", {})
    vim.api.nvim_create_autocmd("LspNotify", { group = group, callback = note_notification })
  end
  for _, client in ipairs(servers.list(buf)) do
    listen_to(client)
  end
  if histories[buf] then
    return
  end
  local since = just_loaded and M.now() or estimate_change(buf)
  local history = { changed = since, complete = just_loaded, told = {}, reported = {} }
  histories[buf] = history
  local function changed()
    history.changed, history.witnessed = M.now(), true
  end
  vim.api.nvim_buf_attach(buf, false, {
    on_lines = changed,
    on_reload = changed,
    on_detach = function()
      histories[buf] = nil
    end,
  })
end

---@param buf integer A watched one.
---@param client vim.lsp.Client
---@return number changed When the text last changed, as far as this server is concerned.
---@return { at: number, partial: boolean }? report The last, if it is about the present text.
function M.latest(buf, client)
  local history = histories[buf]
  local told, report = history.told[client.id] or -math.huge, history.reported[client.id]
  local changed = math.max(history.changed, told)
  local knows = told >= history.changed or not history.witnessed
  return changed, knows and report and report.at >= changed and report or nil
end

---Whether a server's earlier word can stand in for a report: the text is as it was when the watch began, or the server
---has had time enough to take that word back.
---@param buf integer A watched one.
---@param client vim.lsp.Client
---@param seconds number Time enough.
---@return boolean
function M.still_holds(buf, client, seconds)
  local history = histories[buf]
  if M.is_working(client) or history.complete and not history.reported[client.id] then
    return false
  end
  return not history.witnessed and not history.told[client.id] or M.now() - M.latest(buf, client) >= seconds
end

return M
