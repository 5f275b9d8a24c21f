-- :Lca undo, redo, rewind and checkpoint.
local picker = require("lca.picker")

local M = {}

---@param argument string
---@return string rest
---@return boolean skip Whether to go on past files in conflict.
local function without_flag(argument)
  local rest, count = argument:gsub("%-%-skip%-conflicts", "")
  return vim.trim(rest), count > 0
end

---@param method string
---@param params table
---@param on_done? fun(chat: lca.Chat)
local function go_back(method, params, on_done)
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
  go_back("undo", { skip = select(2, without_flag(argument)) })
end

---@param argument string
function M.redo(argument)
  go_back("redo", { skip = select(2, without_flag(argument)) })
end

---@param argument string
function M.checkpoint(argument)
  local rest, skip = without_flag(argument)
  local action, name = rest:match("^(%S*)%s*(.*)$")
  go_back("checkpoint", { action = action == "" and "list" or action, name = name, skip = skip })
end

---@param turn { number: integer, text: string }
---@param skip boolean
local function choose_scope(turn, skip)
  picker.pick({
    title = "Rewind what?",
    items = {
      { text = "Files and conversation", value = { files = true, conversation = true } },
      { text = "Only the files", value = { files = true, conversation = false } },
      { text = "Only the conversation", value = { files = false, conversation = true } },
    },
    on_choice = function(item)
      go_back("rewind", vim.tbl_extend("force", item.value, { turn = turn.number, skip = skip }), function(chat)
        if item.value.conversation then
          chat.input:restore(turn.text)
        end
      end)
    end,
  })
end

---@param argument string
function M.rewind(argument)
  local chat = require("lca.chat").get()
  chat:request("turns", {}, function(turns)
    local items = {}
    for index = #turns, 1, -1 do
      table.insert(items, { text = turns[index].text:sub(1, 200), detail = "turn " .. index, value = turns[index] })
    end
    picker.pick({
      title = "Rewind to just before",
      empty = "This chat has no turns yet",
      items = items,
      preview = function(item, show)
        show(vim.split(item.value.text, "\n", { plain = true }), "markdown")
      end,
      on_choice = function(item)
        choose_scope(item.value, select(2, without_flag(argument)))
      end,
    })
  end)
end

return M
