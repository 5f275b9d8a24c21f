-- Tells language servers of the files that LCA has written. No autocommand of a :write runs for those.
local Document = require("lca.editor.lsp.document")
local buffers = require("lca.editor.buffers")
local polling = require("lca.editor.lsp.polling")
local reports = require("lca.editor.lsp.reports")
local servers = require("lca.editor.lsp.servers")
local timestamps = require("lca.editor.timestamps")

local M = {}

local CHANGE_TYPES = { created = 1, edited = 2, deleted = 3 }
local MAX_LOADED_FILES = 20

---@alias lca.saves.File { path: string, change: "created"|"edited"|"deleted" }

---@param client vim.lsp.Client
---@param files lca.saves.File[]
local function send_watched_changes(client, files)
  local changes = {}
  for _, file in ipairs(files) do
    if servers.is_in_workspace(client, file.path) then
      table.insert(changes, { uri = vim.uri_from_fname(file.path), type = CHANGE_TYPES[file.change] })
    end
  end
  if #changes > 0 then
    reports.note_project_change(client)
    client:notify("workspace/didChangeWatchedFiles", { changes = changes })
  end
end

---@param buf integer
---@param clients vim.lsp.Client[]
local function send_saves(buf, clients)
  for _, client in ipairs(clients) do
    if client.initialized then
      reports.note_project_change(client)
      reports.send_save(buf, client)
    end
  end
end

---@param path string
---@return boolean
local function has_server_for_saves(path)
  local filetype = vim.filetype.match({ filename = path }) or ""
  local in_use = servers.for_filetype(filetype)
  return vim.iter(servers.list()):any(function(client)
    local configured = vim.tbl_get(client.config, "filetypes") or {}
    local has_filetype = vim.list_contains(in_use, client) or vim.list_contains(configured, filetype)
    return has_filetype and servers.save_options(client) ~= nil and servers.is_in_workspace(client, path)
  end)
end

---Open each file for a moment, since a server may only be told of the save of a file that it has open.
---@param paths string[]
local function save_unopened(paths)
  ---@type lca.Document[]
  local documents = {}
  local function step()
    if not Document.open_next(documents, paths) then
      return nil, 0
    end
    for _, document in ipairs(documents) do
      if not document:servers() then
        return nil, polling.INTERVAL_MS
      end
    end
    for _, document in ipairs(documents) do
      send_saves(document.buf, document:servers() or {})
    end
  end
  local function close()
    for _, document in ipairs(documents) do
      document:close(document.is_new_buffer)
    end
  end
  polling.run({ step = step, close = close }, function() end)
end

---@param files lca.saves.File[]
function M.announce(files)
  for _, client in ipairs(servers.list()) do
    if client.initialized then
      send_watched_changes(client, files)
    end
  end
  local loaded = buffers.by_path()
  local unopened = {}
  for _, file in ipairs(files) do
    local buf = loaded[file.path]
    if file.change == "deleted" then
      if buf then
        Document.release(buf) -- While it is open, a server takes the file to exist.
      end
    elseif buf then
      if not vim.bo[buf].modified and not buffers.overlays[buf] then
        timestamps.sync(buf)
      end
      send_saves(buf, servers.list(buf))
    elseif #unopened < MAX_LOADED_FILES and has_server_for_saves(file.path) then
      table.insert(unopened, file.path)
    end
  end
  save_unopened(unopened)
end

return M
