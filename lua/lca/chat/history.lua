-- Earlier messages, shown in the input in place of the draft. The draft, and any edit made on the way, is kept.

---@class lca.History
---@field private chat lca.Chat
---@field private sent string[] In this Neovim, newest first.
---@field private saved? { root: string, texts: string[] } From the project's saved chats, newest first.
---@field private entries string[] Both, as they were when the user left the draft.
---@field private index integer Of the entry in the input; 0 for the draft.
---@field private edits table<integer, string> By index, so the draft is at 0.
---@field private steps? integer Taken while the saved messages are on their way.
local History = {}
History.__index = History

local MOST_SENT = 200

---@param chat lca.Chat
---@return lca.History
function History.new(chat)
  return setmetatable({ chat = chat, sent = {}, entries = {}, index = 0, edits = {} }, History)
end

---@param text string
function History:add(text)
  table.insert(self.sent, 1, text)
  self.sent[MOST_SENT + 1] = nil
end

---@private
---@param index integer
function History:go(index)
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
function History:gather()
  local seen = {}
  self.entries = {}
  for _, texts in ipairs({ self.sent, self.saved and self.saved.texts or {} }) do
    for _, text in ipairs(texts) do
      self.entries[#self.entries + 1] = not seen[text] and text or nil
      seen[text] = true
    end
  end
end

---@private
---@param count integer
function History:load_and_step(count)
  local chat, waiting = self.chat, self.steps ~= nil
  local root, before = chat.state.root, chat.input:text()
  self.steps = (self.steps or 0) + count
  if waiting then
    return
  end
  require("lca.rpc.host").call("prompt_history", { root = root }, function(texts, failure)
    local steps = assert(self.steps)
    self.saved, self.steps = { root = root, texts = texts or {} }, nil
    if failure then
      chat:fail(failure)
    end
    if chat.input:text() == before and not chat.amending then
      self:step(steps)
    end
  end)
end

---@param count integer Positive to go back in time.
function History:step(count)
  if self.index == 0 and (not self.saved or self.saved.root ~= self.chat.state.root) then
    return self:load_and_step(count)
  elseif self.index == 0 and not next(self.edits) then
    self:gather()
  end
  self:go(math.max(0, math.min(self.index + count, #self.entries)))
end

---@return boolean untouched The input holds an earlier message, as it was sent.
function History:is_recalled()
  return self.chat.input:text() == self.entries[self.index]
end

---Shows `text` as if it had been recalled.
---@param text string
function History:lend(text)
  self:give_back()
  self.entries = { text }
  self:go(1)
end

---All that the user has typed and not sent: in the input, and put aside.
---@return string[]
function History:unsent()
  local texts = {}
  for index = 0, #self.entries do
    local text = index == self.index and self.chat.input:text() or self.edits[index] or ""
    texts[#texts + 1] = text:find("%S") and text ~= self.entries[index] and text or nil
  end
  return texts
end

---Ends the visit to the past, with all that is unsent in the input.
function History:give_back()
  local text = table.concat(self:unsent(), "\n")
  self.index, self.edits, self.entries = 0, {}, {}
  self.chat.input:set(text)
  self.chat.windows:fit_input()
end

---What was in the input has been sent, so what was put aside comes back.
function History:clear_input()
  self.chat.input:set("")
  self:give_back()
end

return History
