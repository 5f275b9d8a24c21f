-- A language server inside Neovim that only completes, so that completion plugins have LCA as a source.
local items = require("lca.completion.items")

local M = {}

local NAME = "lca"

local CAPABILITIES = {
  positionEncoding = "utf-8",
  completionProvider = { triggerCharacters = { "@", "/", "(", ".", ":" } },
  executeCommandProvider = { commands = { items.GO_ON } },
}

---@param params lsp.CompletionParams
---@return lca.completion.Place
local function place_of(params)
  return items.place(vim.uri_to_bufnr(params.textDocument.uri), params.position.line, params.position.character)
end

---@param dispatchers vim.lsp.rpc.Dispatchers
---@return vim.lsp.rpc.PublicClient
local function serve(dispatchers)
  local closing, last_id, last_completion = false, 0, 0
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
        callback(nil, { capabilities = CAPABILITIES }, id) -- At once, so that `attach` can be done when it returns.
      elseif method == "textDocument/completion" then
        last_completion = id
        items.at(place_of(params --[[@as lsp.CompletionParams]]), function()
          return last_completion == id and not closing
        end, function(found)
          reply({ isIncomplete = true, items = found })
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

---Starts the server if need be, as after the user has stopped all of theirs.
---@param buf integer
function M.attach(buf)
  local client = vim.lsp.get_clients({ bufnr = buf, name = NAME })[1]
  if client and not client:is_stopped() then
    return
  end
  -- The user's LspAttach is meant for code: it would map `gd` over the chat's own.
  local ignored = vim.o.eventignore
  vim.opt.eventignore:append("LspAttach")
  pcall(vim.lsp.start, { name = NAME, cmd = serve, offset_encoding = "utf-8" }, { bufnr = buf })
  vim.o.eventignore = ignored
  -- nvim-cmp looks for servers on InsertEnter, which is over if that event is what loaded it.
  pcall(vim.api.nvim_exec_autocmds, "InsertEnter", { group = "cmp_nvim_lsp", modeline = false })
end

return M
