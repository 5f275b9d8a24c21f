-- A language server inside Neovim that only completes, so that completion plugins have LCA as a source.
local items = require("lca.completion.items")

local M = {}

local NAME = "lca"

local CAPABILITIES = {
  positionEncoding = "utf-8",
  completionProvider = { triggerCharacters = { "@", "/", "(", ".", ":" } },
  executeCommandProvider = { commands = { items.REOPEN_COMMAND } },
}

---@param params lsp.CompletionParams
---@return lca.completion.Position
local function position_of(params)
  return items.position(vim.uri_to_bufnr(params.textDocument.uri), params.position.line, params.position.character)
end

---@param dispatchers vim.lsp.rpc.Dispatchers
---@return vim.lsp.rpc.PublicClient
local function create_server(dispatchers)
  local closing = false
  local last_id = 0
  local last_completion = 0
  local function close()
    if not closing then
      closing = true
      dispatchers.on_exit(0, 0)
    end
  end
  return {
    request = function(method, params, callback, on_replied)
      last_id = last_id + 1
      local id = last_id
      local reply = vim.schedule_wrap(function(result)
        if on_replied then
          on_replied(id)
        end
        callback(nil, result, id)
      end)
      if method == "initialize" then
        -- Answer at once, so that the server is attached when `attach` returns.
        callback(nil, { capabilities = CAPABILITIES }, id)
      elseif method == "textDocument/completion" then
        last_completion = id
        items.request(position_of(params --[[@as lsp.CompletionParams]]), function()
          return last_completion == id and not closing
        end, function(lsp_items)
          reply({ isIncomplete = true, items = lsp_items })
        end)
      else
        reply(nil)
        if method == "workspace/executeCommand" then
          vim.schedule(require("lca.completion").reopen)
        end
      end
      return true, id
    end,
    notify = function(method)
      if method == "exit" then
        close()
      end
      return true
    end,
    is_closing = function()
      return closing
    end,
    terminate = close,
  }
end

---Attach the server, and start it if needed, for example after the user has stopped all servers.
---@param buf integer
function M.attach(buf)
  local client = vim.lsp.get_clients({ bufnr = buf, name = NAME })[1]
  if client and not client:is_stopped() then
    return
  end
  -- The user's LspAttach is meant for code: it would map `gd` over the chat's own.
  local eventignore = vim.o.eventignore
  vim.opt.eventignore:append("LspAttach")
  pcall(vim.lsp.start, { name = NAME, cmd = create_server, offset_encoding = "utf-8" }, { bufnr = buf })
  vim.o.eventignore = eventignore
  -- nvim-cmp looks for servers on InsertEnter, which is over if that event is what loaded it.
  pcall(vim.api.nvim_exec_autocmds, "InsertEnter", { group = "cmp_nvim_lsp", modeline = false })
end

return M
