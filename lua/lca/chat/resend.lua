-- The last turn over again: as it was, or with its message amended. Nothing is rewound until the message goes out.
local M = {}

---@class lca.LastTurn
---@field number integer
---@field text string All that the user said in it.
---@field images string[]
---@field files string[] Those that it is known to have changed.
---@field acted boolean It may have changed files.

---@param chat lca.Chat
---@param use fun(last: lca.LastTurn)
local function with_last(chat, use)
  chat:show()
  chat:request("last_turn", {}, use)
end

---Asks what becomes of the turn's changes, if it made any.
---@param last lca.LastTurn
---@param go fun(files: boolean)
local function ask_about_files(last, go)
  if not last.acted then
    return go(false)
  end
  local names = table.concat(last.files, ", ")
  require("lca.picker").pick({
    title = #last.files > 0 and "The last turn changed files" or "The last turn may have changed files",
    items = {
      { text = "Take its changes back first", detail = names, value = true },
      { text = "Keep the files as they are", value = false },
    },
    on_choice = function(item)
      go(item.value)
    end,
  })
end

---The file and selection that the message was about. A range, as in :7Lca edit, leaves no marks to find them by.
---@param chat lca.Chat
---@param last lca.LastTurn
---@return lca.Focus
local function focus_of(chat, last)
  local taken = vim.iter(chat.taken):rfind(function(message)
    return vim.startswith(last.text .. "\n\n", message.text .. "\n\n")
  end)
  return taken and taken.focus or require("lca.editor.focus").current()
end

---@param chat lca.Chat
---@param last lca.LastTurn
---@param text string
---@param on_sending? fun()
local function replace(chat, last, text, on_sending)
  local id, focus = chat.id, focus_of(chat, last)
  ask_about_files(last, function(files)
    if chat.id ~= id then
      return
    end
    local rewind = { turn = last.number, files = files, conversation = true, skip = false }
    chat:request("rewind", rewind, function(said)
      if files then
        chat.view:notice("info", said[1], table.concat(said, "\n", 2, #said - 1))
      elseif last.acted then
        chat.view:notice("info", "The files keep the changes of the turn that this one replaces.")
      end
      if on_sending then
        on_sending()
      end
      chat:send(text, focus)
    end)
  end)
end

---@param chat lca.Chat
---@param last lca.LastTurn
local function begin_amending(chat, last)
  chat.history:lend(last.text)
  chat.amending = last.number
  if #last.images > 0 then
    chat.view:notice("warning", "That message had " .. table.concat(last.images, ", "), ":Lca image attaches it again.")
  end
  chat:show_status()
  chat:focus()
end

---@param chat lca.Chat
function M.retry(chat)
  with_last(chat, function(last)
    if #last.images > 0 then
      begin_amending(chat, last)
    else
      replace(chat, last, last.text)
    end
  end)
end

---@param chat lca.Chat
function M.amend(chat)
  with_last(chat, function(last)
    begin_amending(chat, last)
  end)
end

---The draft comes back, and so does the message if it has been changed.
---@param chat lca.Chat
function M.cancel(chat)
  chat.amending = nil
  chat.history:give_back()
  chat:show_status()
end

---Sends the input in place of the message that is being amended. It stays there until that is sure to work.
---@param chat lca.Chat
function M.submit(chat)
  local text, number = chat.input:text(), chat.amending
  with_last(chat, function(last)
    if last.number ~= number then
      chat.amending = nil
      chat:show_status()
      return chat:fail({ message = "That message is no longer the last.", hint = "Enter sends yours as a new one." })
    end
    replace(chat, last, text, function()
      local now = chat.input:text()
      chat.input:set(vim.startswith(now, text) and now:sub(#text + 1) or now)
      chat.history:give_back()
    end)
  end)
end

return M
