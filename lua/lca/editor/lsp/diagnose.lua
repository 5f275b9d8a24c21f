-- The errors that language servers find in the present text of some files, open or not.
local Inquiry = require("lca.editor.lsp.query")
local buffers = require("lca.editor.buffers")
local hidden = require("lca.editor.lsp.hidden_buffers")
local reports = require("lca.editor.lsp.reports")
local servers = require("lca.editor.lsp.servers")
local timestamps = require("lca.editor.timestamps")

local M = {}

local POLL_MS = 25
local ROOT_SECONDS = 1
local MOST_SECONDS = 20
local MOST_BYTES = 1024 * 1024
local MOST_ERRORS = 200
local MOST_CHARACTERS = 500

---@class lca.diagnose.Entry
---@field path string
---@field errors { line: integer, message: string, source: string, text: string }[]

---@class lca.diagnose.File
---@field path string
---@field buf? integer Nil once it is clear that the file has no entry.
---@field loaded? number When its hidden buffer was loaded, until a server has attached.
---@field released? boolean A release came while it was waiting.
---@field inquiries table<integer, lca.Inquiry> By client.

---The files of every call that has not been answered.
---@type table<lca.diagnose.File, boolean>
local waiting = {}

---Releases a hidden buffer now, or when the calls that need it have been answered.
---@param buf integer
local function release(buf)
  local needed = false
  for file in pairs(waiting) do
    if file.buf == buf then
      file.released, needed = true, true
    end
  end
  if not needed then
    hidden.release(buf)
  end
end

---Only loading a file tells whether it has a server: any autocommand or ftplugin may start one.
---@param path string
---@return lca.diagnose.File
local function open(path)
  ---@type lca.diagnose.File
  local file = { path = path, inquiries = {} }
  local real, status = vim.uv.fs_realpath(path), vim.uv.fs_stat(path)
  if not real or not status or status.type ~= "file" or status.size > MOST_BYTES then
    return file
  end
  local buf = buffers.find(real)
  if not buf then
    file.buf, file.loaded = hidden.load(real), reports.now()
    if file.buf then
      reports.watch(file.buf, true)
    end
  elseif hidden.owns(buf) or #servers.list(buf) > 0 then
    file.buf, file.loaded = buf, hidden.owns(buf) and reports.now() or nil
    reports.watch(buf)
    if not buffers.lent[buf] then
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
  if not file.loaded then
    return false
  end
  servers.attach_running(buf)
  return #servers.list(buf) > 0
    or reports.now() - file.loaded < math.min(seconds, ROOT_SECONDS) and servers.may_come_late(vim.bo[buf].filetype)
end

---@param file lca.diagnose.File
---@param seconds number
---@param elapsed number
---@return boolean ready
local function advance(file, seconds, elapsed)
  local buf = file.buf
  if not buf then
    return true
  elseif not vim.api.nvim_buf_is_loaded(buf) or #servers.list(buf) == 0 and not expects_server(file, buf, seconds) then
    file.buf = nil
    release(buf)
    return true
  elseif buffers.lent[buf] then
    return elapsed >= seconds -- Until the review ends, its servers report on a proposal.
  end
  reports.watch(buf)
  local clients = servers.list(buf)
  local ready = #clients > 0
  for _, client in ipairs(clients) do
    file.loaded = nil
    file.inquiries[client.id] = file.inquiries[client.id] or Inquiry.new(buf, client)
    ready = file.inquiries[client.id]:is_over(seconds) and ready
  end
  return ready
end

---@param text any
---@return string
local function capped(text)
  -- A NUL would make it a Blob.
  return type(text) == "string" and vim.fn.strcharpart((text:gsub("%z", " ")), 0, MOST_CHARACTERS) or ""
end

---@param file lca.diagnose.File
---@return lca.diagnose.Entry?
local function entry_of(file)
  local buf, found = file.buf, nil
  if not buf or buffers.lent[buf] then
    return nil
  end
  for _, client in ipairs(servers.list(buf)) do
    local errors = file.inquiries[client.id] and file.inquiries[client.id]:errors()
    found = errors and vim.list_extend(found or {}, errors) or found
  end
  if not found then
    return nil
  end
  table.sort(found, function(a, b)
    return a.lnum < b.lnum or a.lnum == b.lnum and a.message < b.message
  end)
  local errors, last = {}, vim.api.nvim_buf_line_count(buf)
  for index, each in ipairs(vim.list_slice(found, 1, MOST_ERRORS)) do
    local line = math.max(math.min(each.lnum + 1, last), 1)
    local text = vim.api.nvim_buf_get_lines(buf, line - 1, line, true)[1]
    errors[index] = { line = line, message = capped(each.message), source = capped(each.source), text = capped(text) }
  end
  return { path = file.path, errors = errors }
end

---@param file lca.diagnose.File
---@param cut_short boolean
local function close(file, cut_short)
  waiting[file] = nil
  for _, inquiry in pairs(file.inquiries) do
    inquiry:close(cut_short)
  end
  if file.buf and file.released then
    release(file.buf)
  end
end

---A file has no entry unless a server has answered for its present text.
---@param paths string[]
---@param seconds number How long to wait for a server that is neither starting nor reporting progress.
---@param reply fun(entries: lca.diagnose.Entry[]?, problem: string?)
function M.run(paths, seconds, reply)
  local began, cut_short = reports.now(), false
  ---@type lca.diagnose.File[]
  local files = {}

  ---@return lca.diagnose.Entry[]? entries
  ---@return integer? delay Milliseconds until the next step, if there are no entries yet.
  local function step()
    while #files < #paths do
      local file = open(paths[#files + 1])
      files[#files + 1], waiting[file] = file, true
      if file.loaded then
        return nil, 0 -- Leaves room for keys, and for a hook that schedules the start of its server.
      end
    end
    local ready, elapsed = true, reports.now() - began
    for _, file in ipairs(files) do
      ready = advance(file, seconds, elapsed) and ready
    end
    cut_short = not ready and elapsed >= math.max(seconds, MOST_SECONDS)
    if ready or cut_short then
      return vim.iter(files):map(entry_of):totable()
    end
    return nil, POLL_MS
  end

  local function poll()
    local ok, result, delay = pcall(step)
    if ok and delay then
      vim.defer_fn(poll, delay)
      return
    end
    reply(ok and result or nil, not ok and tostring(result) or nil)
    for _, file in ipairs(files) do
      close(file, cut_short)
    end
  end
  poll()
end

function M.release()
  for _, buf in ipairs(hidden.list()) do
    release(buf)
  end
end

return M
