-- Puts one of the core's requests to the servers of a file, or to all servers, and passes their answers on unread.
local Document = require("lca.editor.lsp.document")
local Request = require("lca.editor.lsp.request")
local buffers = require("lca.editor.buffers")
local polling = require("lca.editor.lsp.polling")
local reports = require("lca.editor.lsp.reports")
local servers = require("lca.editor.lsp.servers")

local M = {}

local GRACE_SECONDS = 1.5 -- For the other servers, once one has found something.
local MAX_ITEMS = 5000

---@class lca.ask.Params
---@field method string
---@field params table Without `textDocument` and `position`.
---@field paths string[] The files to open. The request is about the first. With none, it is about the workspace.
---@field position? { line: integer, characters: table<string, integer> } The column is given in each encoding.
---@field seconds number

---@param question lca.ask.Params
---@param buf integer?
---@return fun(client: vim.lsp.Client): table
local function params_maker(question, buf)
  return function(client)
    local params = vim.deepcopy(question.params)
    local position = question.position
    if buf then
      params.textDocument = { uri = vim.uri_from_bufnr(buf) }
    end
    if position then
      params.position = { line = position.line, character = position.characters[client.offset_encoding] }
    end
    return params
  end
end

---@param request lca.ServerRequest
---@return lca.ServerAnswer
local function bounded_answer(request)
  local answer = request:answer()
  if type(answer.result) == "table" and #answer.result > MAX_ITEMS then
    answer.result = vim.list_slice(answer.result, 1, MAX_ITEMS)
  end
  return answer
end

---@param documents lca.Document[]
---@return vim.lsp.Client[]? clients Those of the first. Nil while a server may yet attach to any.
local function find_clients(documents)
  for _, document in ipairs(documents) do
    if buffers.overlays[document.buf] then
      error("a file shows an edit that waits for review, so its server does not have its real text. Use grep.", 0)
    elseif not document:servers() then
      return nil
    end
  end
  return documents[1] and documents[1]:servers() or servers.list()
end

---@param question lca.ask.Params
---@param reply fun(answers: lca.ServerAnswer[]?, problem: string?)
---@return fun() cancel
function M.run(question, reply)
  ---@type lca.Document[]
  local documents = {}
  ---@type lca.ServerRequest[]?
  local requests
  local deadline = math.huge

  local function step()
    if not Document.open_next(documents, question.paths) then
      return nil, 0
    end
    if not requests then
      local clients = find_clients(documents)
      if not clients then
        return nil, polling.INTERVAL_MS
      end
      local buf = documents[1] and documents[1].buf
      deadline = reports.now() + question.seconds
      requests = vim.tbl_map(function(client)
        return Request.new(client, question.method, params_maker(question, buf), buf)
      end, clients)
    end
    local is_done = true
    for _, request in ipairs(requests) do
      if not request:poll() then
        is_done = false
      elseif request:has_result() then
        deadline = math.min(deadline, reports.now() + GRACE_SECONDS)
      end
    end
    if is_done or reports.now() >= deadline then
      return vim.tbl_map(bounded_answer, requests)
    end
    return nil, polling.INTERVAL_MS
  end

  local function close()
    for _, request in ipairs(requests or {}) do
      request:cancel()
    end
    for _, document in ipairs(documents) do
      document:close()
    end
  end

  return polling.run({ step = step, close = close }, reply)
end

return M
