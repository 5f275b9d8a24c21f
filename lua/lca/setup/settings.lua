-- :Lca config, trust, key and audit.
local host = require("lca.rpc.host")
local notify = require("lca.ui.notify")
local picker = require("lca.picker")

local M = {}

---What the host needs to work out the settings: the chat's root, else the working directory, and the editor's layer.
---@param params table?
---@return table
function M.with_context(params)
  local chat = require("lca.chat").existing()
  local context = { root = chat and chat.state.root or vim.fn.getcwd(), settings = require("lca.config").settings() }
  return vim.tbl_extend("force", context, params or {})
end

function M.show()
  host.request("show_config", M.with_context(), function(lines)
    require("lca.ui.report").open("config", lines)
    vim.cmd([[syntax match Comment /^\S\+ \+default .*/]])
  end)
end

function M.trust()
  local root = M.with_context().root
  host.request("project_requests", { root = root }, function(asked)
    if #asked.lines == 0 then
      return notify.info("This project has no config that needs trust.")
    end
    -- In a window that wraps and scrolls, so that nothing which is trusted can be out of sight.
    local buf = require("lca.ui.report").open("trust", asked.lines)
    local action = asked.trusted and " stops trusting these values" or " trusts these values until they change"
    vim.wo[0][0].wrap = true
    vim.wo[0][0].winbar = require("lca.ui.winbar").format({
      { " .lca/config.yaml  ", "LcaTitle" },
      { "ga", "LcaKey" },
      { action .. "  " },
      { "q", "LcaKey" },
      { " closes" },
    })
    vim.keymap.set("n", "ga", function()
      vim.api.nvim_buf_delete(buf, {})
      host.request("trust_project", { root = root, digest = not asked.trusted and asked.digest or nil }, function()
        notify.info(
          asked.trusted and "The project's config is no longer trusted." or "The project's config is trusted."
        )
      end)
    end, { buffer = buf, nowait = true })
  end)
end

---@param provider string Asked for if empty.
function M.key(provider)
  provider = provider:gsub("^set%f[%s%z]%s*", "")
  if provider == "" then
    return host.request("list_providers", M.with_context(), function(names)
      picker.pick({
        title = "Store a key for",
        items = vim.tbl_map(function(name)
          return { text = name }
        end, names),
        on_choice = function(item)
          M.key(item.text)
        end,
      })
    end)
  end
  picker.input({ title = "API key", secret = true }, function(key)
    if key then
      host.request("store_key", M.with_context({ provider = provider, key = key }), notify.info)
    end
  end)
end

function M.audit()
  host.request("audit", {}, function(verdict)
    if verdict.ok then
      notify.info(verdict.text)
    else
      require("lca.ui.report").open("audit", { verdict.text })
      notify.failure({ message = verdict.text })
    end
  end)
end

return M
