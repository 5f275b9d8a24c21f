-- The user's language servers. Asking does not load vim.lsp for someone who has none.
local M = {}

---Completion engines attach to every buffer, and a wait for their diagnostics would always run out.
---@param client vim.lsp.Client
---@return boolean
local function only_completes(client)
  return client.name == require("lca.completion.server").NAME or client.name:lower():find("copilot") ~= nil
end

---Those that are still starting count too.
---@param buf integer? Only those of this buffer.
---@return vim.lsp.Client[]
function M.list(buf)
  if not package.loaded["vim.lsp"] then
    return {}
  end
  return vim.tbl_filter(function(client)
    return not only_completes(client) and not client:is_stopped()
  end, vim.lsp.get_clients({ bufnr = buf, _uninitialized = true }))
end

---@param filetype string
---@return vim.lsp.Client[]
local function serving(filetype)
  return vim.tbl_filter(function(client)
    return vim.iter(pairs(client.attached_buffers)):any(function(buf)
      return vim.api.nvim_buf_is_loaded(buf) and vim.bo[buf].filetype == filetype
    end)
  end, filetype ~= "" and M.list() or {})
end

---@param client vim.lsp.Client
---@param path string
---@return boolean
local function holds(client, path)
  local roots = { client.root_dir }
  for _, folder in ipairs(client.workspace_folders or {}) do
    table.insert(roots, vim.uri_to_fname(folder.uri))
  end
  return vim.iter(roots):any(function(root)
    return vim.fs.relpath(vim.uv.fs_realpath(root) or root, path) ~= nil
  end)
end

---For servers that were started by hand, or by a hook that a hidden buffer does not set off. Those of
---`vim.lsp.enable` choose their own buffers.
---@param buf integer
function M.attach_running(buf)
  for _, client in ipairs(serving(vim.bo[buf].filetype)) do
    if not vim.lsp._enabled_configs[client.name] and holds(client, vim.api.nvim_buf_get_name(buf)) then
      vim.lsp.buf_attach_client(buf, client.id)
    end
  end
end

---Whether an enabled server finds its root by a callback, for which it may first run a program.
---@param filetype string
---@return boolean
function M.may_come_late(filetype)
  for name in pairs(package.loaded["vim.lsp"] and vim.lsp._enabled_configs or {}) do
    local config = vim.lsp.config[name]
    if config and type(config.root_dir) == "function" and vim.list_contains(config.filetypes or {}, filetype) then
      local command = config.cmd
      if type(command) ~= "table" or vim.fn.executable(command[1]) == 1 then
        return true
      end
    end
  end
  return false
end

return M
