-- A list that follows the typed text: when to search, which answers still count, and what a key may act on.

local text = require("lca.picker.text")

local M = {}

local DEBOUNCE_MS = 60

---@class lca.picker.LiveFront
---@field draw fun(rank: integer?, status: string?) `rank` is the row to select, and nil if the items have not changed.
---@field selected? fun(): lca.picker.Item?

---@class lca.picker.Live
---@field items lca.picker.Item[] The latest answer, which is to an older query until the next one arrives.
---@field status? string The caller's note, or else why there are no items.
---@field package modal lca.picker.Modal
---@field package spec lca.picker.Spec
---@field package front lca.picker.LiveFront
---@field package timer uv.uv_timer_t
---@field package query string
---@field package turn integer Counts the changes of query.
---@field package unsent boolean
---@field package ranks? table<lca.picker.Item, integer> Of the items in every answer to this query. Nil before the first.
---@field package held? lca.picker.Action Its key came before the answer.
local Live = {}
Live.__index = Live

---Calls `search`, and turns an error in it into an answer.
---@param search lca.picker.Search
---@param query string
---@param on_answer lca.picker.Answer Always called on the main loop, with a list of its own.
function M.request(search, query, on_answer)
  local function show(items, note)
    if vim.in_fast_event() then
      return vim.schedule_wrap(show)(items, note)
    end
    on_answer(vim.list_slice(items), note ~= "" and note or nil)
  end
  local asked, failure = pcall(search, query, show)
  if not asked then
    show({}, "The search failed: " .. tostring(failure))
  end
end

---A better answer leaves the selection on the item that the user has moved it to.
---@package
---@param items lca.picker.Item[]
---@return integer
function Live:rank_in(items)
  local selected = self.ranks and self.front.selected and self.front.selected()
  if selected and (self.ranks[selected] or 1) > 1 then
    for rank, item in ipairs(items) do
      if item.text == selected.text and item.detail == selected.detail then
        return rank
      end
    end
  end
  return 1
end

---@package
---@param items lca.picker.Item[]
---@param note string?
function Live:receive(items, note)
  local rank
  if not (self.ranks and vim.deep_equal(items, self.items)) then
    rank = self:rank_in(items)
    self.items, self.ranks = items, self.ranks or {}
    for index, item in ipairs(items) do
      self.ranks[item] = index
    end
  end
  self.status = note and text.line(note) or #items == 0 and "No matches" or nil

  local held = self.held
  self.held = nil
  if held then
    self.modal:act(held, items[1])
  end
  if not self.modal.ending then
    self.front.draw(rank, self.status)
  end
end

---Ends the wait for more keys.
---@package
function Live:send()
  if not self.unsent or self.modal.ending then
    return
  end
  self.unsent = false
  local turn = self.turn
  M.request(self.spec.search, self.query, function(items, note)
    if turn == self.turn and not self.modal.ending then
      self:receive(items, note)
    end
  end)
end

---May be called as often as the front likes: only a change in the text counts.
---@param typed string
function Live:ask(typed)
  local query, earlier = vim.trim(typed), self.query
  if query == earlier or self.modal.ending then
    return
  end
  self.query, self.turn, self.unsent = query, self.turn + 1, query ~= ""
  self.ranks, self.held = nil, nil
  if query == "" then
    return self:receive({}, self.spec.empty or "Type to search")
  end
  local turn = self.turn
  self.timer:start(DEBOUNCE_MS, 0, function()
    vim.schedule(function()
      if turn == self.turn then
        self:send()
      end
    end)
  end)
  if earlier == "" then
    self.status = "Searching…"
    self.front.draw(nil, self.status)
  end
end

---Runs `action` on a result of `typed`, and so waits if there is none yet. Typing on withdraws it.
---@param action lca.picker.Action
---@param typed string
---@param selected lca.picker.Item? In a front that draws late, it may be left from an older query.
function Live:act(action, typed, selected)
  self:ask(typed)
  if self.ranks then
    self.modal:act(action, self.ranks[selected] and selected or self.items[1])
  else
    self.held = action
    self:send()
  end
end

---Searches for the text that the prompt starts with. Call it once the front can draw.
function Live:start()
  self:receive({}, self.spec.empty or "Type to search")
  self:ask(text.query(self.spec))
  self:send()
end

---@param modal lca.picker.Modal
---@param spec lca.picker.Spec
---@param front lca.picker.LiveFront
---@return lca.picker.Live? live Nil if the list is a fixed one.
function M.new(modal, spec, front)
  if not spec.search then
    return nil
  end
  local timer = assert(vim.uv.new_timer())
  modal:on_close(function()
    timer:close()
  end)
  return setmetatable(
    { items = {}, modal = modal, spec = spec, front = front, timer = timer, query = "", turn = 0, unsent = false },
    Live
  )
end

return M
