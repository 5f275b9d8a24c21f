-- :Lca undo, redo, rewind and checkpoint.
local picker = require("lca.picker")

local M = {}

local MAX_ITEM_LENGTH = 200

---@param argument string
---@return boolean
local function has_skip_flag(argument)
  return argument:find("--skip-conflicts", 1, true) ~= nil
end

---Call a method that may restore files, and show its report in the chat.
---@param method lca.host.Method
---@param params table
---@param on_done? fun(chat: lca.Chat)
local function request_restore(method, params, on_done)
  local chat = require("lca.chat").get()
  chat:request(method, params, function(lines)
    require("lca.review.changes").close(chat)
    chat.view:notice("info", table.remove(lines, 1), table.concat(lines, "\n"))
    chat:show()
    if on_done then
      on_done(chat)
    end
  end)
end

---@param argument string
function M.undo(argument)
  request_restore("undo", { skip = has_skip_flag(argument) })
end

---@param argument string
function M.redo(argument)
  request_restore("redo", { skip = has_skip_flag(argument) })
end

---@param argument string
function M.checkpoint(argument)
  local rest = vim.trim((argument:gsub("%-%-skip%-conflicts", "")))
  local action, name = rest:match("^(%S*)%s*(.*)$")
  request_restore(
    "checkpoint",
    { action = action == "" and "list" or action, name = name, skip = has_skip_flag(argument) }
  )
end

---@param turn { number: integer, text: string }
---@param skip_conflicts boolean
local function choose_scope(turn, skip_conflicts)
  picker.pick({
    title = "Rewind what?",
    items = {
      { text = "Files and conversation", value = { files = true, conversation = true } },
      { text = "Only the files", value = { files = true, conversation = false } },
      { text = "Only the conversation", value = { files = false, conversation = true } },
    },
    on_choice = function(item)
      request_restore(
        "rewind",
        vim.tbl_extend("force", item.value, { turn = turn.number, skip = skip_conflicts }),
        function(chat)
          if item.value.conversation then
            chat.input:restore(turn.text)
          end
        end
      )
    end,
  })
end

---@param argument string
function M.rewind(argument)
  local chat = require("lca.chat").get()
  chat:request("list_turns", {}, function(turns)
    local items = {}
    for index = #turns, 1, -1 do
      local turn = turns[index]
      table.insert(items, { text = turn.text:sub(1, MAX_ITEM_LENGTH), detail = "turn " .. index, value = turn })
    end
    picker.pick({
      title = "Rewind to just before",
      empty = "This chat has no turns yet",
      items = items,
      preview = function(item, show)
        show(vim.split(item.value.text, "\n", { plain = true }), "markdown")
      end,
      on_choice = function(item)
        choose_scope(item.value, has_skip_flag(argument))
      end,
    })
  end)
end

return M
