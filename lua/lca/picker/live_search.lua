-- A list that follows the typed text: when to search, which answers still count, and what a key may act on.

local text = require("lca.picker.text")

local M = {}

local DEBOUNCE_MS = 60

---@class lca.picker.LiveView
---@field draw fun(rank: integer?, status: string?) `rank` is the row to select, and nil if the items have not changed.
---@field selected? fun(): lca.picker.Item?

---@class lca.picker.LiveSearch
---@field items lca.picker.Item[] The latest answer, which is to an older query until the next one arrives.
---@field status? string The caller's note, or else why there are no items.
---@field package modal lca.picker.Modal
---@field package spec lca.picker.Spec
---@field package view lca.picker.LiveView
---@field package timer uv.uv_timer_t
---@field package query string
---@field package generation integer Counts the changes of the query.
---@field package unsent boolean
---@field package ranks? table<lca.picker.Item, integer> The row of each item in any answer to this query. Nil before one.
---@field package pending_action? lca.picker.Action An action whose key was pressed before the answer arrived.
local LiveSearch = {}
LiveSearch.__index = LiveSearch

---Call `search`, and turn an error in it into an answer.
---@param search lca.picker.Search
---@param query string
---@param on_answer lca.picker.Answer Always called on the main loop, with a copy of the list.
function M.request(search, query, on_answer)
  local function show(items, note, is_partial)
    if vim.in_fast_event() then
      return vim.schedule_wrap(show)(items, note, is_partial)
    end
    on_answer(vim.list_slice(items), note ~= "" and note or nil, is_partial)
  end
  local ok, failure = pcall(search, query, show)
  if not ok then
    show({}, "The search failed: " .. tostring(failure))
  end
end

---Return the row to select in a new answer. An item that the user has moved to stays selected.
---@package
---@param items lca.picker.Item[]
---@return integer
function LiveSearch:rank_to_select(items)
  local selected = self.ranks and self.view.selected and self.view.selected()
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
function LiveSearch:receive(items, note)
  local rank
  if not (self.ranks and vim.deep_equal(items, self.items)) then
    rank = self:rank_to_select(items)
    self.items = items
    self.ranks = self.ranks or {}
    for index, item in ipairs(items) do
      self.ranks[item] = index
    end
  end
  if note then
    self.status = text.line(note)
  else
    self.status = #items == 0 and "No matches" or nil
  end

  local action = self.pending_action
  self.pending_action = nil
  if action then
    self.modal:act(action, items[1])
  end
  if not self.modal.closing then
    self.view.draw(rank, self.status)
  end
end

---Search now, without waiting for more keys.
---@package
function LiveSearch:send()
  if not self.unsent or self.modal.closing then
    return
  end
  self.unsent = false
  local generation = self.generation
  M.request(self.spec.search, self.query, function(items, note)
    if generation == self.generation and not self.modal.closing then
      self:receive(items, note)
    end
  end)
end

---Show the picker's own items, as while the query is blank.
---@package
function LiveSearch:show_all()
  local items = self.spec.items
  self:receive(items, #items == 0 and (self.spec.empty or "Type to search") or nil)
end

---Take the prompt's text. This may be called at any time: only a change in the text has an effect.
---@param typed string
function LiveSearch:set_query(typed)
  local query = vim.trim(typed)
  local previous = self.query
  if query == previous or self.modal.closing then
    return
  end
  self.query = query
  self.generation = self.generation + 1
  self.unsent = query ~= ""
  self.ranks = nil
  self.pending_action = nil
  if self.spec.on_query then
    self.spec.on_query(query)
  end
  if query == "" then
    return self:show_all()
  end
  local generation = self.generation
  self.timer:start(DEBOUNCE_MS, 0, function()
    vim.schedule(function()
      if generation == self.generation then
        self:send()
      end
    end)
  end)
  if previous == "" then
    self.status = "Searching…"
    self.view.draw(nil, self.status)
  end
end

---Run `action` on a result for `typed`, and wait for one if there is none yet. Further typing cancels the action.
---@param action lca.picker.Action
---@param typed string
---@param selected lca.picker.Item? In a picker that draws late, it may be left from an older query.
function LiveSearch:act(action, typed, selected)
  self:set_query(typed)
  if self.ranks then
    self.modal:act(action, self.ranks[selected] and selected or self.items[1])
  else
    self.pending_action = action
    self:send()
  end
end

---Search for the text that the prompt starts with. Call this once the view can draw.
function LiveSearch:start()
  self:show_all()
  self:set_query(text.query(self.spec))
  self:send()
end

---@param modal lca.picker.Modal
---@param spec lca.picker.Spec
---@param view lca.picker.LiveView
---@return lca.picker.LiveSearch? live Nil if the list is a fixed one.
function M.new(modal, spec, view)
  if not spec.search then
    return nil
  end
  local timer = assert(vim.uv.new_timer())
  modal:on_close(function()
    timer:close()
  end)
  return setmetatable(
    { items = {}, modal = modal, spec = spec, view = view, timer = timer, query = "", generation = 0, unsent = false },
    LiveSearch
  )
end

return M
