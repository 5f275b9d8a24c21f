-- First-run set-up: pick a kind of server, test the connection, pick a model. Only the address chosen is contacted.
local host = require("lca.rpc.host")
local picker = require("lca.picker")
local settings = require("lca.setup.settings")

local M = {}

---@class lca.Guide
---@field chat lca.Chat
---@field held? string A message to send once a model is chosen.
---@field server { wire: string, url: string, key: string, model: string? }

local TYPE_A_NAME = "Type another name…"

---Takes up the new settings, and sends the message that was waiting for them, unless it has been edited.
---@param chat lca.Chat
---@param held string?
function M.finish(chat, held)
  chat:warm_up()
  if held and chat.input:text() == held then
    chat:submit()
  end
end

---@param guide lca.Guide
---@param model string?
local function save(guide, model)
  if not model or not model:find("%S") then
    return
  end
  local chat = guide.chat
  host.call(
    "choose_server",
    settings.with_context(vim.tbl_extend("force", guide.server, { model = model })),
    function(path, failure)
      if failure then
        return chat:fail(failure)
      end
      chat.view:notice(
        "info",
        ("Ready, with %s."):format(model),
        ("Saved in %s."):format(vim.fn.fnamemodify(path, ":~"))
      )
      chat:focus()
      M.finish(chat, guide.held)
    end
  )
end

---@param guide lca.Guide
local function ask_for_model_name(guide)
  picker.input({ title = "Model name" }, function(model)
    save(guide, model)
  end)
end

---@param guide lca.Guide
---@param models string[]
local function pick_model(guide, models)
  picker.pick({
    title = "Model",
    items = vim.tbl_map(function(name)
      return { text = name }
    end, vim.list_extend(models, { TYPE_A_NAME })),
    on_choice = function(item)
      if item.text == TYPE_A_NAME then
        ask_for_model_name(guide)
      else
        save(guide, item.text)
      end
    end,
  })
end

---@type fun(guide: lca.Guide)
local test

---@param guide lca.Guide
local function ask_for_key(guide)
  picker.input({ title = "API key", secret = true }, function(key)
    if key then
      guide.server.key = key
      test(guide)
    end
  end)
end

---@param guide lca.Guide
local function ask_for_address(guide)
  picker.input({ title = "Server address", default = guide.server.url }, function(url)
    if url then
      -- A key goes only to the address that it was typed for.
      guide.server.url, guide.server.key = url, url == guide.server.url and guide.server.key or ""
      test(guide)
    end
  end)
end

---@param guide lca.Guide
---@param failure lca.Failure
local function offer_remedies(guide, failure)
  picker.pick({
    title = "The test failed",
    preview = function(_, show)
      show(vim.split(failure.message, ": ", { plain = true }))
    end,
    items = {
      { text = "Try again", value = test },
      { text = "Change the address", value = ask_for_address },
      { text = "Enter an API key", value = ask_for_key },
      { text = "Use it anyway, and type the model's name", value = ask_for_model_name },
    },
    on_choice = function(item)
      item.value(guide)
    end,
  })
end

function test(guide)
  local view = guide.chat.view
  view:notice("info", ("Testing %s…"):format(guide.server.url))
  host.call("probe_server", settings.with_context(guide.server), function(models, failure)
    if not failure then
      view:notice("info", ("Connected. The server lists %d model%s."):format(#models, #models == 1 and "" or "s"))
      pick_model(guide, models)
    elseif guide.server.key == "" and (failure.unconfigured or failure.status == 401 or failure.status == 403) then
      view:notice("info", "This server needs an API key.")
      ask_for_key(guide)
    else
      view:notice("error", failure.message, failure.status == 404 and "Most addresses end in /v1." or nil)
      offer_remedies(guide, failure)
    end
  end)
end

---@param chat lca.Chat
---@param held string?
function M.start(chat, held)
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
          return require("lca.setup.local_model").start(chat, held)
        end
        local guide = { chat = chat, held = held, server = { wire = preset.wire, url = preset.url, key = "" } }
        if preset.cloud then
          test(guide)
        else
          ask_for_address(guide)
        end
      end,
    })
  end)
end

return M
