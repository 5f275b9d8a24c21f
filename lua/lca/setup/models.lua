-- :Lca models, model, test, context and image.
local host = require("lca.rpc.host")
local notify = require("lca.ui.notify")
local picker = require("lca.picker")
local settings = require("lca.setup.settings")

local M = {}

local SIGNS = { start = "", ok = "  ✓ ", warn = "  ! ", error = "  ✗ " }

---@return lca.Chat
local function shown_chat()
  local chat = require("lca.chat").get()
  chat:show()
  return chat
end

---@param name string Without one, it shows which model does each kind of work, and why.
function M.choose(name)
  local chat = shown_chat()
  if name ~= "" then
    return chat:call("model", { name = name })
  end
  chat:request("reasons", {}, function(lines)
    chat.view:notice("info", "The models of this chat", table.concat(lines, "\n"))
  end)
end

---@param providers table[]
local function pick(providers)
  local items = {}
  for _, provider in ipairs(providers) do
    for _, model in ipairs(provider.models) do
      if model.chats then
        local where = provider["local"] and "" or model.about == "" and "cloud" or "cloud, "
        table.insert(items, { text = provider.provider .. "/" .. model.name, detail = where .. model.about })
      end
    end
    if provider.error then
      table.insert(items, { text = provider.provider, detail = "✗ not available", value = provider.error })
    end
  end
  picker.pick({
    title = "Model for this chat",
    items = items,
    empty = "No server lists a model.",
    actions = { { key = "<C-r>", label = "rescan", global = true, run = M.pick } },
    on_choice = function(item)
      if item.value then
        shown_chat():fail({ message = item.value })
      else
        M.choose(item.text)
      end
    end,
  })
end

function M.pick()
  notify.info("Asking the servers for their models…")
  host.request("list_models", settings.with_context(), pick)
end

function M.test()
  local chat = shown_chat()
  local waiting = chat.view:notice("info", "Testing the servers…")
  chat:call("test_servers", {}, function(findings, failure)
    chat.view.transcript:update(waiting, {})
    if failure then
      return chat:fail(failure)
    end
    local lines, level = {}, "info"
    for _, finding in ipairs(findings) do
      table.insert(lines, SIGNS[finding.level] .. finding.text .. (finding.hint and " " .. finding.hint or ""))
      level = finding.level == "error" and "error" or level
    end
    chat.view:notice(level, level == "error" and "A test failed" or "The test passed", table.concat(lines, "\n"))
  end)
end

---@param tokens string
function M.widen(tokens)
  local number = tokens == "" and 0 or tonumber(tokens:match("^%d%d?%d?%d?%d?%d?%d?%d?$"))
  if not number then
    return notify.failure({ message = ('"%s" is not a number of tokens.'):format(tokens) })
  end
  local chat = shown_chat()
  chat:request("widen", { tokens = number }, function(said)
    chat.view:notice("info", said)
  end)
end

---@param path string Without one, the waiting images are taken off.
function M.attach(path)
  path = path:gsub("^(['\"])(.*)%1$", "%2")
  -- Completion and a file dropped on a terminal both escape spaces.
  local whole = path ~= "" and vim.fn.fnamemodify(vim.uv.fs_stat(path) and path or path:gsub("\\ ", " "), ":p")
  shown_chat():call("attach", { path = whole or "" })
end

return M
