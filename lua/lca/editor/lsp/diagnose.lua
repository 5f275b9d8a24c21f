-- Collects the errors that language servers find in the current text of some files, whether they are open or not.
local Query = require("lca.editor.lsp.query")
local buffers = require("lca.editor.buffers")
local hidden_buffers = require("lca.editor.lsp.hidden_buffers")
local reports = require("lca.editor.lsp.reports")
local servers = require("lca.editor.lsp.servers")
local timestamps = require("lca.editor.timestamps")

local M = {}

local POLL_MS = 25
local ROOT_DIR_WAIT_SECONDS = 1
local MAX_SECONDS = 20
local MAX_BYTES = 1024 * 1024
local MAX_ERRORS = 200
local MAX_CHARACTERS = 500

---@class lca.diagnose.Entry
---@field path string
---@field errors { line: integer, message: string, source: string, text: string }[]

---@class lca.diagnose.File
---@field path string
---@field buf? integer Nil once it is clear that the file has no entry.
---@field loaded_at? number When its hidden buffer was loaded. Cleared once a server has attached.
---@field release_requested? boolean The host asked to release the buffer while this file was waiting.
---@field queries table<integer, lca.DiagnosticQuery> By client.

---The files of every call that has not been answered.
---@type table<lca.diagnose.File, boolean>
local waiting = {}

---Release a hidden buffer now, or when the calls that need it have been answered.
---@param buf integer
local function release(buf)
  local needed = false
  for file in pairs(waiting) do
    if file.buf == buf then
      file.release_requested = true
      needed = true
    end
  end
  if not needed then
    hidden_buffers.release(buf)
  end
end

---Find or load the file's buffer. Only loading shows whether a file has a server: any autocommand may start one.
---@param path string
---@return lca.diagnose.File
local function open(path)
  ---@type lca.diagnose.File
  local file = { path = path, queries = {} }
  local real = vim.uv.fs_realpath(path)
  local stat = vim.uv.fs_stat(path)
  if not real or not stat or stat.type ~= "file" or stat.size > MAX_BYTES then
    return file
  end
  local buf = buffers.find(real)
  if not buf then
    file.buf = hidden_buffers.load(real)
    file.loaded_at = reports.now()
    if file.buf then
      reports.watch(file.buf, true)
    end
  elseif hidden_buffers.owns(buf) or #servers.list(buf) > 0 then
    file.buf = buf
    file.loaded_at = hidden_buffers.owns(buf) and reports.now() or nil
    reports.watch(buf)
    if not buffers.overlays[buf] then
      timestamps.sync(buf)
    end
  end
  return file
end

---@param file lca.diagnose.File
---@param buf integer
---@param seconds number
---@return boolean
local function expects_server(file, buf, seconds)
  if not file.loaded_at then
    return false
  end
  servers.attach_running(buf)
  if #servers.list(buf) > 0 then
    return true
  end
  local is_recent = reports.now() - file.loaded_at < math.min(seconds, ROOT_DIR_WAIT_SECONDS)
  return is_recent and servers.may_attach_late(vim.bo[buf].filetype)
end

---@param file lca.diagnose.File
---@param seconds number
---@param elapsed number
---@return boolean ready
local function poll_file(file, seconds, elapsed)
  local buf = file.buf
  if not buf then
    return true
  elseif
    not vim.api.nvim_buf_is_loaded(buf) or (#servers.list(buf) == 0 and not expects_server(file, buf, seconds))
  then
    file.buf = nil
    release(buf)
    return true
  elseif buffers.overlays[buf] then
    return elapsed >= seconds -- Until the review ends, its servers report on a proposal.
  end
  reports.watch(buf)
  local clients = servers.list(buf)
  local ready = #clients > 0
  for _, client in ipairs(clients) do
    file.loaded_at = nil
    file.queries[client.id] = file.queries[client.id] or Query.new(buf, client)
    if not file.queries[client.id]:poll(seconds) then
      ready = false
    end
  end
  return ready
end

---@param text any
---@return string
local function truncate(text)
  -- A NUL would make it a Blob.
  return type(text) == "string" and vim.fn.strcharpart((text:gsub("%z", " ")), 0, MAX_CHARACTERS) or ""
end

---@param file lca.diagnose.File
---@return lca.diagnose.Entry?
local function make_entry(file)
  local buf = file.buf
  local diagnostics
  if not buf or buffers.overlays[buf] then
    return nil
  end
  for _, client in ipairs(servers.list(buf)) do
    local errors = file.queries[client.id] and file.queries[client.id]:errors()
    if errors then
      diagnostics = vim.list_extend(diagnostics or {}, errors)
    end
  end
  if not diagnostics then
    return nil
  end
  table.sort(diagnostics, function(a, b)
    return a.lnum < b.lnum or (a.lnum == b.lnum and a.message < b.message)
  end)
  local errors = {}
  local last = vim.api.nvim_buf_line_count(buf)
  for index, diagnostic in ipairs(vim.list_slice(diagnostics, 1, MAX_ERRORS)) do
    local line = math.max(math.min(diagnostic.lnum + 1, last), 1)
    local text = vim.api.nvim_buf_get_lines(buf, line - 1, line, true)[1]
    errors[index] = {
      line = line,
      message = truncate(diagnostic.message),
      source = truncate(diagnostic.source),
      text = truncate(text),
    }
  end
  return { path = file.path, errors = errors }
end

---@param file lca.diagnose.File
---@param timed_out boolean
local function close(file, timed_out)
  waiting[file] = nil
  for _, query in pairs(file.queries) do
    query:close(timed_out)
  end
  if file.buf and file.release_requested then
    release(file.buf)
  end
end

---Reply with the errors of each file. A file has no entry unless a server has answered for its current text.
---@param paths string[]
---@param seconds number How long to wait for a server that is neither starting nor reporting progress.
---@param reply fun(entries: lca.diagnose.Entry[]?, problem: string?)
function M.run(paths, seconds, reply)
  local started_at = reports.now()
  local timed_out = false
  ---@type lca.diagnose.File[]
  local files = {}

  ---@return lca.diagnose.Entry[]? entries
  ---@return integer? delay Milliseconds until the next step, if there are no entries yet.
  local function step()
    while #files < #paths do
      local file = open(paths[#files + 1])
      table.insert(files, file)
      waiting[file] = true
      if file.loaded_at then
        return nil, 0 -- This gives time to keys, and to an autocommand that schedules the start of a server.
      end
    end
    local ready = true
    local elapsed = reports.now() - started_at
    for _, file in ipairs(files) do
      if not poll_file(file, seconds, elapsed) then
        ready = false
      end
    end
    timed_out = not ready and elapsed >= math.max(seconds, MAX_SECONDS)
    if ready or timed_out then
      return vim.iter(files):map(make_entry):totable()
    end
    return nil, POLL_MS
  end

  local function poll()
    local ok, result, delay = pcall(step)
    if ok and delay then
      vim.defer_fn(poll, delay)
      return
    end
    if ok then
      reply(result)
    else
      reply(nil, tostring(result))
    end
    for _, file in ipairs(files) do
      close(file, timed_out)
    end
  end
  poll()
end

function M.release()
  for _, buf in ipairs(hidden_buffers.list()) do
    release(buf)
  end
end

return M
