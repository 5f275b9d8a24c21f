-- Formats a proposed text with the user's formatter for its file. The file's buffer is only asked for its options.
local Document = require("lca.editor.lsp.document")
local Request = require("lca.editor.lsp.request")
local polling = require("lca.editor.lsp.polling")
local reports = require("lca.editor.lsp.reports")

local M = {}

local METHOD = "textDocument/formatting"

---@class lca.format.Result
---@field formatter string
---@field lines? string[]
---@field edits? lsp.TextEdit[] A server's, in place of `lines`.
---@field encoding? string That of `edits`.
---@field problem? string

---A formatter at work.
---@class lca.format.Run
---@field formatter string
---@field poll fun(): lca.format.Result?
---@field stop fun(done: fun()) Calls `done` once it no longer needs the buffer.

---@param buf integer
---@param lines string[]
---@return lca.format.Run?
local function start_conform(buf, lines)
  local is_installed, conform = pcall(require, "conform")
  local formatters = is_installed and conform.list_formatters_to_run(buf) or {}
  if #formatters == 0 then
    return nil
  end
  local names = vim.tbl_map(function(formatter)
    return formatter.name
  end, formatters)
  local formatter = table.concat(names, ", ")
  local result, on_end
  conform.format_lines(names, lines, { bufnr = buf, async = true, quiet = true }, function(problem, formatted)
    result = { formatter = formatter, lines = formatted, problem = problem and problem.message }
    if on_end then
      on_end()
    end
  end)
  return {
    formatter = formatter,
    poll = function()
      return result
    end,
    stop = function(done)
      on_end = done -- conform cannot be stopped, and reads the buffer's options before each formatter.
      if result then
        done()
      end
    end,
  }
end

---Have a server format a copy beside the file, which is never on disk. Its view of the real file stays the user's.
---@param buf integer
---@param lines string[]
---@param client vim.lsp.Client
---@return lca.format.Run
local function start_server(buf, lines, client)
  local copy = { uri = reports.new_copy_uri(vim.api.nvim_buf_get_name(buf), client) }
  local options = { tabSize = vim.lsp.util.get_effective_tabstop(buf), insertSpaces = vim.bo[buf].expandtab }
  local language = client.get_language_id(buf, vim.bo[buf].filetype)
  local text = table.concat(lines, "\n") .. "\n"
  client:notify("textDocument/didOpen", {
    textDocument = { uri = copy.uri, languageId = language, version = 0, text = text },
  })
  local request = Request.new(client, METHOD, function()
    return { textDocument = copy, options = options }
  end, buf)
  return {
    formatter = client.name,
    poll = function()
      if not request:poll() then
        return nil
      end
      local answer = request:answer()
      local problem = answer.state == "unsupported" and "it does not format this file" or answer.problem
      local edits = request:has_result() and answer.result or {}
      return { formatter = client.name, edits = edits, encoding = answer.encoding, problem = problem }
    end,
    stop = function(done)
      request:cancel()
      client:notify("textDocument/didClose", { textDocument = copy })
      done()
    end,
  }
end

---Return 'formatprg' with the file's name in place of `%`, as `gq` would run it.
---@param buf integer
---@return string
local function formatprg_command(buf)
  return vim.api.nvim_buf_call(buf, function()
    local command = vim.o.formatprg
    if not command:find("%", 1, true) then
      return command
    end
    -- The model chooses the name, and only the user's own quoting would stand between it and the shell.
    if vim.fn.expand("%:."):find("[^%w_./+@\128-\255-]") or vim.fn.expand("%:."):find("^%-") then
      error("the file's name is not safe in the command of 'formatprg'", 0)
    end
    return vim.fn.expandcmd(command)
  end)
end

---@param buf integer
---@param lines string[]
---@return lca.format.Run?
local function start_formatprg(buf, lines)
  local command = formatprg_command(buf)
  if command == "" then
    return nil
  end
  local formatter = "'formatprg'"
  local argv = vim.split(vim.o.shell .. " " .. vim.o.shellcmdflag, " ", { trimempty = true })
  table.insert(argv, command)
  local result
  local options = { stdin = table.concat(lines, "\n") .. "\n", text = true, detach = true }
  local process = vim.system(argv, options, function(ended)
    result = { formatter = formatter }
    if ended.code == 0 and ended.signal == 0 then
      result.lines = vim.split(ended.stdout:gsub("\n$", ""), "\n")
    else
      result.problem = ended.stderr:find("%S") and ended.stderr or ("it exited with " .. ended.code)
    end
  end)
  return {
    formatter = formatter,
    poll = function()
      return result
    end,
    stop = function(done)
      if not result and not vim.uv.kill(-process.pid, "sigkill") then
        process:kill("sigkill") -- Windows has no process groups.
      end
      done()
    end,
  }
end

---@param document lca.Document
---@param lines string[]
---@return lca.format.Run? run
---@return boolean? waiting A server that may format is still starting.
local function start_without_conform(document, lines)
  local buf = assert(document.buf)
  local clients = document:servers()
  local waiting = clients == nil
  for _, client in ipairs(clients or {}) do
    if not client.initialized then
      waiting = true
    elseif client:supports_method(METHOD, buf) then
      return start_server(buf, lines, client)
    end
  end
  if waiting then
    return nil, true
  end
  return start_formatprg(buf, lines)
end

---Reply with the formatter's work, or with nil if the file has none.
---@param params { path: string, lines: string[], seconds: number }
---@param reply fun(result: lca.format.Result?, problem: string?)
---@return fun() cancel
function M.run(params, reply)
  local deadline = reports.now() + params.seconds
  local document = Document.open(params.path, true)
  local step_count = 0
  ---@type lca.format.Run?
  local run

  local function step()
    step_count = step_count + 1
    if not document.buf then
      return nil
    elseif step_count == 1 then
      return nil, 0 -- An autocommand may have scheduled the start of a server.
    elseif step_count == 2 then
      run = start_conform(document.buf, params.lines)
    end
    if not run then
      local waiting
      run, waiting = start_without_conform(document, params.lines)
      if not run and not waiting then
        return nil
      end
    end
    local result = run and run.poll()
    if result then
      return result
    elseif reports.now() >= deadline then
      local formatter = run and run.formatter or "the language server"
      return { formatter = formatter, problem = ("it took over %g s"):format(params.seconds) }
    end
    return nil, polling.INTERVAL_MS
  end

  local function close()
    local function close_document()
      document:close(document.is_new_buffer)
    end
    if run then
      run.stop(close_document)
    else
      close_document()
    end
  end

  return polling.run({ step = step, close = close }, reply)
end

return M
