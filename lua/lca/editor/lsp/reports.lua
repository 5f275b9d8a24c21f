-- Records when a buffer last changed, when each of its servers was notified of that, and when it reported.
local servers = require("lca.editor.lsp.servers")

local M = {}

local PUBLISH = "textDocument/publishDiagnostics"
local COPY_PREFIX = "_lca_copy_"

---Times are those of `M.now`.
---@class lca.reports.History
---@field changed_at number
---@field saw_change? boolean `changed_at` was seen, not estimated, so Neovim may not have sent the change yet.
---@field complete? boolean The history goes back to the loading of the buffer, so no report was missed.
---@field notified_at table<integer, number> By client.
---@field saved_at table<integer, number> By client: when LCA last told it of a save.
---@field reported table<integer, { at: number, partial: boolean }> By client.

---@type table<integer, lca.reports.History>
local histories = {}
---@type table<function, boolean>
local our_handlers = setmetatable({}, { __mode = "k" })
---When each server was last told that LCA had written a file. Its older reports may no longer be true.
---@type table<vim.lsp.Client, number>
local project_changes = setmetatable({}, { __mode = "k" })
---@type integer?
local group
local copy_count = 0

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
local function record_report(params, client)
  local history, buf = history_at(params.uri)
  if history and not (type(params.version) == "number" and params.version < vim.lsp.util.buf_versions[buf]) then
    history.reported[client.id] = { at = M.now(), partial = M.is_working(client) }
  end
end

---Record the client's reports. DiagnosticChanged tells neither who sent an empty report, nor for which version.
---@param client vim.lsp.Client
local function listen_to(client)
  local original_handler = client.handlers[PUBLISH]
  if our_handlers[original_handler] then
    return
  end
  client.handlers[PUBLISH] = function(problem, params, context, ...)
    if type(params) == "table" and tostring(params.uri):find("/" .. COPY_PREFIX .. "%d+_[^/]*$") then
      return -- Neovim would make a buffer for it.
    end
    -- Several clients may share this table of handlers.
    pcall(record_report, params, vim.lsp.get_client_by_id(context.client_id))
    return (original_handler or vim.lsp.handlers[PUBLISH])(problem, params, context, ...)
  end
  our_handlers[client.handlers[PUBLISH]] = true
end

---Make up a file beside `path`, on which the server's reports are dropped.
---@param path string
---@param client vim.lsp.Client
---@return string uri
function M.new_copy_uri(path, client)
  listen_to(client)
  copy_count = copy_count + 1
  local name = ("%s%d_%s"):format(COPY_PREFIX, copy_count, vim.fs.basename(path))
  return vim.uri_from_fname(vim.fs.joinpath(vim.fs.dirname(path), name))
end

---@param event vim.api.keyset.create_autocmd.callback_args
local function record_notification(event)
  local method = event.data.method
  local client = vim.lsp.get_client_by_id(event.data.client_id)
  if client and (method == "textDocument/didOpen" or method == "textDocument/didChange") then
    local history = history_at(vim.tbl_get(event.data, "params", "textDocument", "uri"))
    if history then
      history.notified_at[client.id] = M.now()
      listen_to(client)
    end
  end
end

---Estimate when an unwatched buffer was last changed or loaded.
---@param buf integer
---@return number
local function estimate_change(buf)
  local undo = vim.fn.undotree(buf)
  local stat = vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf))
  local newest = undo.entries[#undo.entries]
  local edited_at = newest and newest.time or 0
  local written_at = stat and stat.mtime.sec or 0
  local latest = math.max(edited_at, written_at, vim.fn.getbufinfo(buf)[1].lastused)
  return M.now() - math.max(os.time() - latest, 0)
end

---Record the buffer's history from now until it is unloaded.
---@param buf integer
---@param just_loaded boolean?
function M.watch(buf, just_loaded)
  if not group then
    group = vim.api.nvim_create_augroup("lca.reports", {})
    vim.api.nvim_create_autocmd("LspNotify", { group = group, callback = record_notification })
  end
  for _, client in ipairs(servers.list(buf)) do
    listen_to(client)
  end
  if histories[buf] then
    return
  end
  local since = just_loaded and M.now() or estimate_change(buf)
  local history = { changed_at = since, complete = just_loaded, notified_at = {}, saved_at = {}, reported = {} }
  histories[buf] = history
  local function on_change()
    history.changed_at = M.now()
    history.saw_change = true
  end
  vim.api.nvim_buf_attach(buf, false, {
    on_lines = on_change,
    on_reload = on_change,
    on_detach = function()
      histories[buf] = nil
    end,
  })
end

---@param client vim.lsp.Client
function M.note_project_change(client)
  project_changes[client] = M.now()
end

---@param buf integer A watched buffer.
---@param client vim.lsp.Client
---@return number changed_at When LCA last wrote any file of this server.
---@return number saved_at When LCA last told it of a save of this file.
function M.last_writes(buf, client)
  return project_changes[client] or -math.huge, histories[buf].saved_at[client.id] or -math.huge
end

---Tell the server that the buffer's file has been saved, if it wants to know.
---@param buf integer
---@param client vim.lsp.Client
function M.send_save(buf, client)
  M.watch(buf)
  histories[buf].saved_at[client.id] = M.now()
  local options = servers.save_options(client)
  if not options then
    return
  end
  local params = { textDocument = { uri = vim.uri_from_bufnr(buf) } }
  if options.includeText and vim.bo[buf].modified then
    params.text = table.concat(vim.fn.readfile(vim.api.nvim_buf_get_name(buf), "b"), "\n")
  elseif options.includeText then
    params.text = vim.lsp._buf_get_full_text(buf)
  end
  client:notify("textDocument/didSave", params)
end

---@param buf integer A watched buffer.
---@param client vim.lsp.Client
---@return number changed_at When the text last changed, as far as this server is concerned.
---@return { at: number, partial: boolean }? report The last report, if it is about the current text.
function M.latest(buf, client)
  local history = histories[buf]
  local notified_at = history.notified_at[client.id] or -math.huge
  local report = history.reported[client.id]
  local changed_at = math.max(history.changed_at, notified_at)
  local server_has_text = notified_at >= history.changed_at or not history.saw_change
  if server_has_text and report and report.at >= changed_at then
    return changed_at, report
  end
  return changed_at, nil
end

---Tell whether a server's earlier diagnostics can be used without a new report. They can if the text has not changed
---since the watch began, or if the server has had enough time to replace them.
---@param buf integer A watched buffer.
---@param client vim.lsp.Client
---@param seconds number How much time is enough.
---@return boolean
function M.is_last_report_current(buf, client, seconds)
  local history = histories[buf]
  if M.is_working(client) or (history.complete and not history.reported[client.id]) then
    return false
  end
  local is_unchanged = not history.saw_change and not history.notified_at[client.id]
  return is_unchanged or M.now() - M.latest(buf, client) >= seconds
end

return M
