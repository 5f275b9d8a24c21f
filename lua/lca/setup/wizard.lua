-- The first-run wizard: pick a kind of server, test the connection, pick a model. Only the chosen address is contacted.
local host = require("lca.rpc.host")
local picker = require("lca.picker")

local M = {}

---@class lca.Wizard
---@field chat lca.Chat
---@field pending_message? string A message to send once a model is chosen.
---@field server { wire: string, url: string, key: string, model: string? }

local TYPE_A_NAME = "Type another name…"

---Apply the new settings, and send the message that was waiting for them, unless the user has edited it.
---@param chat lca.Chat
---@param pending_message string?
function M.finish(chat, pending_message)
  chat:warm_up()
  if pending_message and chat.input:text() == pending_message then
    chat:submit()
  end
end

---@param wizard lca.Wizard
---@param model string?
local function save(wizard, model)
  if not model or not model:find("%S") then
    return
  end
  local chat = wizard.chat
  local params = host.with_context(vim.tbl_extend("force", wizard.server, { model = model }))
  host.call("choose_server", params, function(path, failure)
    if failure then
      return chat:fail(failure)
    end
    local location = ("Saved in %s."):format(vim.fn.fnamemodify(path, ":~"))
    chat.view:notice("info", ("Ready, with %s."):format(model), location)
    chat:focus()
    M.finish(chat, wizard.pending_message)
  end)
end

---@param wizard lca.Wizard
local function ask_for_model_name(wizard)
  picker.input({ title = "Model name" }, function(model)
    save(wizard, model)
  end)
end

---@param wizard lca.Wizard
---@param models string[]
local function pick_model(wizard, models)
  picker.pick({
    title = "Model",
    items = vim.tbl_map(function(name)
      return { text = name }
    end, vim.list_extend(models, { TYPE_A_NAME })),
    on_choice = function(item)
      if item.text == TYPE_A_NAME then
        ask_for_model_name(wizard)
      else
        save(wizard, item.text)
      end
    end,
  })
end

---@type fun(wizard: lca.Wizard)
local test_connection

---@param wizard lca.Wizard
local function ask_for_key(wizard)
  picker.input({ title = "API key", secret = true }, function(key)
    if key then
      wizard.server.key = key
      test_connection(wizard)
    end
  end)
end

---@param wizard lca.Wizard
local function ask_for_address(wizard)
  picker.input({ title = "Server address", default = wizard.server.url }, function(url)
    if url then
      -- A key goes only to the address that it was typed for.
      if url ~= wizard.server.url then
        wizard.server.key = ""
      end
      wizard.server.url = url
      test_connection(wizard)
    end
  end)
end

---@param wizard lca.Wizard
---@param failure lca.Failure
local function offer_fixes(wizard, failure)
  picker.pick({
    title = "The test failed",
    preview = function(_, show)
      show(failure.message_lines or { failure.message })
    end,
    items = {
      { text = "Try again", value = test_connection },
      { text = "Change the address", value = ask_for_address },
      { text = "Enter an API key", value = ask_for_key },
      { text = "Use it anyway, and type the model's name", value = ask_for_model_name },
    },
    on_choice = function(item)
      item.value(wizard)
    end,
  })
end

function test_connection(wizard)
  local view = wizard.chat.view
  view:notice("info", ("Testing %s…"):format(wizard.server.url))
  host.call("probe_server", host.with_context(wizard.server), function(models, failure)
    if not failure then
      view:notice("info", ("Connected. The server lists %d model%s."):format(#models, #models == 1 and "" or "s"))
      pick_model(wizard, models)
    elseif wizard.server.key == "" and (failure.unconfigured or failure.status == 401 or failure.status == 403) then
      view:notice("info", "This server needs an API key.")
      ask_for_key(wizard)
    else
      view:notice("error", failure.message, failure.status == 404 and "Most addresses end in /v1." or nil)
      offer_fixes(wizard, failure)
    end
  end)
end

---@param chat lca.Chat
---@param pending_message string?
function M.start(chat, pending_message)
  chat:show()
  host.request("list_presets", {}, function(presets)
    local items = vim.tbl_map(function(preset)
      return {
        text = preset.label,
        detail = preset.cloud and "your code goes to the cloud" or preset.url,
        value = preset,
      }
    end, presets)
    table.insert(items, { text = "None yet: get a model for this machine", detail = "asks before it downloads" })
    picker.pick({
      title = "Which kind of server has your model?",
      items = items,
      on_choice = function(item)
        local preset = item.value
        if not preset then
          return require("lca.setup.local_model").start(chat, pending_message)
        end
        local wizard = {
          chat = chat,
          pending_message = pending_message,
          server = { wire = preset.wire, url = preset.url, key = "" },
        }
        if preset.cloud and preset.url ~= "" then
          test_connection(wizard)
        else
          ask_for_address(wizard)
        end
      end,
    })
  end)
end

return M
