-- :Lca models, model, test, context and image.
local host = require("lca.rpc.host")
local notify = require("lca.ui.notify")
local picker = require("lca.picker")

local M = {}

local SIGNS = { start = "", ok = "  ✓ ", warn = "  ! ", error = "  ✗ " }

---@return lca.Chat
local function show_chat()
  local chat = require("lca.chat").get()
  chat:show()
  return chat
end

---Use this model in the chat. With an empty name, show which model does each kind of work, and why.
---@param name string
function M.choose(name)
  local chat = show_chat()
  if name ~= "" then
    return chat:call("set_model", { name = name })
  end
  chat:request("explain_routing", {}, function(lines)
    chat.view:notice("info", "The models of this chat", table.concat(lines, "\n"))
  end)
end

---@param provider table
---@param model table
---@return string
local function model_detail(provider, model)
  if provider["local"] then
    return model.about
  end
  return model.about == "" and "cloud" or "cloud, " .. model.about
end

---@param providers table[]
local function show_picker(providers)
  local items = {}
  for _, provider in ipairs(providers) do
    for _, model in ipairs(provider.models) do
      if model.chats then
        table.insert(items, { text = provider.provider .. "/" .. model.name, detail = model_detail(provider, model) })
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
        show_chat():fail({ message = item.value })
      else
        M.choose(item.text)
      end
    end,
  })
end

function M.pick()
  notify.info("Asking the servers for their models…")
  host.request("list_models", host.with_context(), show_picker)
end

function M.test()
  local chat = show_chat()
  local progress_block = chat.view:notice("info", "Testing the servers…")
  chat:call("test_servers", {}, function(findings, failure)
    chat.view.transcript:update(progress_block, {})
    if failure then
      return chat:fail(failure)
    end
    local lines = {}
    local level = "info"
    for _, finding in ipairs(findings) do
      local hint = finding.hint and " " .. finding.hint or ""
      table.insert(lines, SIGNS[finding.level] .. finding.text .. hint)
      if finding.level == "error" then
        level = "error"
      end
    end
    chat.view:notice(level, level == "error" and "A test failed" or "The test passed", table.concat(lines, "\n"))
  end)
end

---@param tokens string If empty, the host chooses the size.
function M.set_context_window(tokens)
  local number = tokens == "" and 0 or tonumber(tokens:match("^%d%d?%d?%d?%d?%d?%d?%d?$"))
  if not number then
    return notify.failure({ message = ('"%s" is not a number of tokens.'):format(tokens) })
  end
  local chat = show_chat()
  chat:request("enlarge_window", { tokens = number }, function(message)
    chat.view:notice("info", message)
  end)
end

---Attach an image to the next message. With an empty path, remove the attached images.
---@param path string
function M.attach_image(path)
  path = path:gsub("^(['\"])(.*)%1$", "%2")
  if path ~= "" then
    if not vim.uv.fs_stat(path) then
      -- Completion escapes spaces, and so does a terminal on which a file is dropped.
      path = path:gsub("\\ ", " ")
    end
    path = vim.fn.fnamemodify(path, ":p")
  end
  show_chat():call("attach_image", { path = path })
end

return M
