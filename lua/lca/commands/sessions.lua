-- The picker of saved chats.
local host = require("lca.rpc.host")
local picker = require("lca.picker")

local M = {}

local AGES = { { 86400, "d" }, { 3600, "h" }, { 60, "min" } }

---@param time number Epoch seconds.
---@return string
local function age(time)
  local seconds = os.time() - time
  if seconds > 30 * 86400 then
    return tostring(os.date("%Y-%m-%d", time))
  end
  for _, unit in ipairs(AGES) do
    if seconds >= unit[1] then
      return ("%d %s ago"):format(math.floor(seconds / unit[1]), unit[2])
    end
  end
  return "just now"
end

---@param id string
---@return lca.Chat? chat The chat, if it is showing that session.
local function showing(id)
  local chat = require("lca.chat").existing()
  return chat and chat.state.session == id and chat or nil
end

---@param everywhere boolean? All projects' chats, not only this one's.
function M.pick(everywhere)
  local root = vim.fn.getcwd()

  ---@param _ any
  ---@param failure lca.Failure?
  local function again(_, failure)
    if failure then
      require("lca.ui.notify").failure(failure)
    end
    M.pick(everywhere)
  end

  ---@param item lca.picker.Item
  local function rename(item)
    picker.input({ title = "Name", default = item.text }, function(title)
      local chat = showing(item.value)
      if not title then
        again()
      elseif chat then
        chat:call("save", { title = title }, again)
      else
        host.call("rename_session", { session = item.value, title = title, root = root }, again)
      end
    end)
  end

  ---@param item lca.picker.Item
  local function delete(item)
    picker.confirm(('Delete "%s"?'):format(item.text), "Delete", function(confirmed)
      if not confirmed then
        return again()
      end
      host.call("delete_session", { session = item.value }, function(_, failure)
        local chat = showing(item.value)
        if chat and not failure then
          chat:begin()
        end
        again(nil, failure)
      end)
    end)
  end

  host.request("list_sessions", { root = not everywhere and root or nil }, function(sessions)
    picker.pick({
      title = everywhere and "Sessions: all projects" or "Sessions: this project",
      empty = "No saved chats",
      items = vim.tbl_map(function(session)
        local place = session.root == "" and "VS Code" or everywhere and vim.fs.basename(session.root)
        return {
          text = session.title,
          detail = (place and place .. " · " or "") .. age(session.updated),
          value = session.id,
        }
      end, sessions),
      preview = function(item, show)
        host.call("preview_session", { session = item.value }, function(text, failure)
          show(vim.split(failure and failure.message or text, "\n", { plain = true }), "markdown")
        end)
      end,
      on_choice = function(item)
        local chat = require("lca.chat").get()
        if not showing(item.value) then
          chat:begin(item.value)
        end
        chat:focus()
      end,
      actions = {
        { key = "<C-r>", label = "rename", run = rename },
        { key = "<C-x>", label = "delete", run = delete },
        {
          key = "<C-a>",
          label = everywhere and "this project" or "all projects",
          global = true,
          run = function()
            M.pick(not everywhere)
          end,
        },
      },
    })
  end)
end

---Names the chat. It is saved as it goes in any case.
---@param title string Asked for if empty.
function M.save(title)
  local chat = require("lca.chat").get()
  if title == "" then
    return picker.input({ title = "Save the chat as", default = chat.state.title }, function(typed)
      if typed and typed:find("%S") then
        M.save(typed)
      end
    end)
  end
  chat:request("save", { title = title }, function()
    require("lca.ui.notify").info(('Saved as "%s".'):format(title))
  end)
end

return M
