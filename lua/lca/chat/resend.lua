-- :Lca retry and amend: send the last message again, in its place. Nothing is rewound until the message is sent.
local M = {}

---@class lca.LastTurn
---@field number integer
---@field text string All the user's messages in the turn.
---@field images string[]
---@field files string[] The files that the turn is known to have changed.
---@field acted boolean The turn may have changed files.

---@param chat lca.Chat
---@param callback fun(last: lca.LastTurn)
local function with_last_turn(chat, callback)
  chat:show()
  chat:request("last_turn", {}, callback)
end

---Ask whether to undo the turn's changes, if it made any.
---@param last lca.LastTurn
---@param callback fun(undo_files: boolean)
local function ask_about_files(last, callback)
  if not last.acted then
    return callback(false)
  end
  local names = table.concat(last.files, ", ")
  require("lca.picker").pick({
    title = #last.files > 0 and "The last turn changed files" or "The last turn may have changed files",
    items = {
      { text = "Take its changes back first", detail = names, value = true },
      { text = "Keep the files as they are", value = false },
    },
    on_choice = function(item)
      callback(item.value)
    end,
  })
end

---Return the file and selection that the message was sent from. A range, as in :7Lca ask, leaves no marks.
---@param chat lca.Chat
---@param last lca.LastTurn
---@return lca.Focus
local function original_focus(chat, last)
  local stored = vim.iter(chat.stored_messages):rfind(function(message)
    return vim.startswith(last.text .. "\n\n", message.text .. "\n\n")
  end)
  return stored and stored.focus or require("lca.editor.focus").current()
end

---@param chat lca.Chat
---@param last lca.LastTurn
---@param text string
---@param on_sending? fun()
local function replace_turn(chat, last, text, on_sending)
  local id = chat.id
  local focus = original_focus(chat, last)
  ask_about_files(last, function(undo_files)
    if chat.id ~= id then
      return
    end
    local rewind = { turn = last.number, files = undo_files, conversation = true, skip = false }
    chat:request("rewind", rewind, function(lines)
      if undo_files then
        chat.view:notice("info", lines[1], table.concat(lines, "\n", 2, #lines - 1))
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
  chat.history:show_temporarily(last.text)
  chat.amending = last.number
  if #last.images > 0 then
    chat.view:notice("warning", "That message had " .. table.concat(last.images, ", "), ":Lca image attaches it again.")
  end
  chat:show_status()
  chat:focus()
end

---Tell whether the user means an inline edit: that was the last thing that they asked for, and they are not in the chat.
---@param chat lca.Chat
---@return boolean
local function means_inline_edit(chat)
  return require("lca.inline").retryable ~= nil and not chat.windows:contains(vim.api.nvim_get_current_win())
end

---@param chat lca.Chat
function M.retry(chat)
  if means_inline_edit(chat) then
    return require("lca.inline").retry(chat, false)
  end
  with_last_turn(chat, function(last)
    if #last.images > 0 then
      begin_amending(chat, last)
    else
      replace_turn(chat, last, last.text)
    end
  end)
end

---@param chat lca.Chat
function M.amend(chat)
  if means_inline_edit(chat) then
    return require("lca.inline").retry(chat, true)
  end
  with_last_turn(chat, function(last)
    begin_amending(chat, last)
  end)
end

---Stop amending. The draft comes back, and so does the message if the user has changed it.
---@param chat lca.Chat
function M.cancel(chat)
  chat.amending = nil
  chat.history:restore_draft()
  chat:show_status()
end

---Send the input in place of the message that is being amended. The input is cleared only once the rewind has worked.
---@param chat lca.Chat
function M.submit(chat)
  local text = chat.input:text()
  local number = chat.amending
  with_last_turn(chat, function(last)
    if last.number ~= number then
      chat.amending = nil
      chat:show_status()
      return chat:fail({ message = "That message is no longer the last.", hint = "Enter sends yours as a new one." })
    end
    replace_turn(chat, last, text, function()
      local current = chat.input:text()
      chat.input:set(vim.startswith(current, text) and current:sub(#text + 1) or current)
      chat.history:restore_draft()
    end)
  end)
end

return M
