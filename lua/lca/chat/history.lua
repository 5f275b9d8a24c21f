-- Recalls earlier messages into the input, in place of the draft. The draft, and any edit to a message, is kept.

---@class lca.InputHistory
---@field private chat lca.Chat
---@field private sent string[] The messages sent from this Neovim, newest first.
---@field private saved? { root: string, texts: string[] } The messages of the project's saved chats, newest first.
---@field private entries string[] Both lists together, as they were when the user left the draft.
---@field private index integer The entry that is in the input, or 0 for the draft.
---@field private edits table<integer, string> The user's changes, by entry. The draft is at 0.
---@field private pending_steps? integer The steps that the user has asked for while the saved messages load.
local History = {}
History.__index = History

local MAX_SENT = 200

---@param chat lca.Chat
---@return lca.InputHistory
function History.new(chat)
  return setmetatable({ chat = chat, sent = {}, entries = {}, index = 0, edits = {} }, History)
end

---@param text string
function History:add(text)
  table.insert(self.sent, 1, text)
  self.sent[MAX_SENT + 1] = nil
end

---@private
---@param index integer
function History:show_entry(index)
  local text = self.chat.input:text()
  if index ~= self.index then
    self.edits[self.index] = text ~= self.entries[self.index] and text or nil
    self.index = index
    self.chat.input:set(self.edits[index] or self.entries[index] or "")
    self.edits[index] = nil
    self.chat.windows:fit_input()
  end
end

---@private
function History:collect_entries()
  local seen = {}
  self.entries = {}
  for _, texts in ipairs({ self.sent, self.saved and self.saved.texts or {} }) do
    for _, text in ipairs(texts) do
      if not seen[text] then
        table.insert(self.entries, text)
      end
      seen[text] = true
    end
  end
end

---@private
---@param count integer
function History:load_and_step(count)
  local chat = self.chat
  local is_loading = self.pending_steps ~= nil
  local root = chat.state.root
  local text_before = chat.input:text()
  self.pending_steps = (self.pending_steps or 0) + count
  if is_loading then
    return
  end
  require("lca.rpc.host").call("prompt_history", { root = root }, function(texts, failure)
    local steps = assert(self.pending_steps)
    self.saved = { root = root, texts = texts or {} }
    self.pending_steps = nil
    if failure then
      chat:fail(failure)
    end
    if chat.input:text() == text_before and not chat.amending then
      self:step(steps)
    end
  end)
end

---@param count integer Positive to go back in time.
function History:step(count)
  if self.index == 0 and (not self.saved or self.saved.root ~= self.chat.state.root) then
    return self:load_and_step(count)
  elseif self.index == 0 and not next(self.edits) then
    self:collect_entries()
  end
  self:show_entry(math.max(0, math.min(self.index + count, #self.entries)))
end

---Tell whether the input holds an earlier message, unchanged.
---@return boolean
function History:is_recalled()
  return self.chat.input:text() == self.entries[self.index]
end

---Show `text` as if it had been recalled.
---@param text string
function History:show_temporarily(text)
  self:restore_draft()
  self.entries = { text }
  self:show_entry(1)
end

---Return all that the user has typed and not sent, both in the input and put aside.
---@return string[]
function History:unsent()
  local texts = {}
  for index = 0, #self.entries do
    local text = index == self.index and self.chat.input:text() or self.edits[index]
    if text and text:find("%S") and text ~= self.entries[index] then
      table.insert(texts, text)
    end
  end
  return texts
end

---Leave the history, and put all unsent text in the input.
function History:restore_draft()
  local text = table.concat(self:unsent(), "\n")
  self.index = 0
  self.edits = {}
  self.entries = {}
  self.chat.input:set(text)
  self.chat.windows:fit_input()
end

---Clear the input once it has been sent. Text that was put aside comes back.
function History:clear_input()
  self.chat.input:set("")
  self:restore_draft()
end

return History
