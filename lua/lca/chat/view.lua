-- Turns a session's events into the transcript.
local Painter = require("lca.chat.highlighter")
local Transcript = require("lca.chat.transcript")
local cards = require("lca.chat.cards")

---@class lca.View
---@field buf integer
---@field transcript lca.Transcript
---@field private painter lca.Painter
---@field private running table<string, lca.Card>
---@field private plan? lca.Block This turn's checklist.
---@field private reply? lca.Block The last block before the reply that is arriving.
---@field private thought? lca.Card The reasoning that is arriving.
local View = {}
View.__index = View

local MOST_LIVE_BYTES = 32000

---@return lca.View
function View.new()
  local buf = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_name(buf, ("lca://%d/chat"):format(buf))
  vim.bo[buf].undolevels, vim.bo[buf].modeline = -1, false
  -- Not "markdown", which starts a parser on the whole buffer.
  vim.bo[buf].filetype = "lca"
  local self = setmetatable({ buf = buf, painter = Painter.new(buf) }, View)
  self:clear()
  return self
end

function View:clear()
  self.running, self.plan, self.thought, self.reply = {}, nil, nil, nil
  self.transcript = Transcript.new(self.buf, cards.heading(), function()
    self.painter:schedule()
  end)
  self.painter.transcript = self.transcript
end

---@private
---@param card lca.Card
function View:redraw(card)
  self.transcript:update(card.block, cards.head(card))
  self.transcript:set_body(card.block, cards.body(card), card.language)
end

---@private
---@param title string
---@param state string
---@return lca.Card
function View:add_card(title, state)
  local card = { title = title, state = state, summary = "", detail = "" }
  self.transcript:end_stream()
  if not self.transcript.blocks[#self.transcript.blocks].card then
    self.transcript:add({ {} })
  end
  card.block = self.transcript:add(cards.head(card))
  card.block.card = card
  return card
end

---@param level "info"|"warning"|"error"
---@param text string
---@param hint string?
---@return lca.Block
function View:notice(level, text, hint)
  return self.transcript:add(cards.notice(level, text, hint))
end

---Shows that a call waits for approval, or no longer does.
---@param id string
---@param approval lca.Approval?
function View:asking(id, approval)
  local card = self.running[id]
  if card then
    card.approval, card.state = approval, approval and "asking" or "running"
    self:redraw(card)
  end
  -- Of several that wait together, only the last lists the keys.
  local waiting = vim.tbl_filter(function(each)
    return each.approval ~= nil
  end, vim.tbl_values(self.running))
  table.sort(waiting, function(a, b)
    return a.block.row < b.block.row
  end)
  for index, each in ipairs(waiting) do
    if (each.brief or false) ~= (index < #waiting) then
      each.brief = index < #waiting
      self:redraw(each)
    end
  end
end

---Opens or closes the card at a row.
---@param row integer From 0.
---@param open boolean? Toggles if nil.
---@return integer? row Of its head.
function View:fold(row, open)
  local card = self.transcript.blocks[self.transcript:index_at(row)].card
  if card and card.detail ~= "" then
    card.open = open or (open == nil and not card.open)
    self:redraw(card)
    return card.block.row
  end
end

---Ends whatever was cut short.
function View:settle()
  self.transcript:end_stream()
  for _, card in pairs(self.running) do
    card.state, card.summary, card.approval = "cancelled", "interrupted", nil
    self:redraw(card)
  end
  self.running, self.plan, self.thought = {}, nil, nil
end

-- One `on_` method for each type of event that leaves a trace.

---@param event table
function View:on_user(event)
  self.transcript:add(cards.user(event.text, event.images))
end

---@param event table
function View:on_attached(event)
  local card = self:add_card("@ " .. event.title, "thought")
  card.summary, card.detail, card.open = event.summary, event.detail, event.open
  card.language = event.language ~= "" and require("lca.ui.highlight").filetype(event.language) or nil
  self:redraw(card)
end

---@param event table
function View:on_text(event)
  self.transcript:stream(event.text)
end

---@param event table
function View:on_reasoning(event)
  local card = self.thought or self:add_card("Reasoning", "thought")
  local first = card.detail == ""
  self.thought, card.detail = card, card.detail .. event.text
  if first or card.open then
    self:redraw(card)
  end
end

function View:on_retracted()
  if self.reply then
    self.transcript:drop_after(self.reply)
  end
end

---@param event table
function View:on_tool_started(event)
  -- The checklist is this tool's card.
  if event.name ~= "update_plan" then
    self.running[event.id] = self:add_card(event.title, "running")
  end
end

---@param event table
function View:on_tool_output(event)
  local card = self.running[event.id]
  if card then
    card.detail = (card.detail .. event.text):sub(-MOST_LIVE_BYTES)
    self:redraw(card)
  end
end

---@param event table
function View:on_tool_ended(event)
  local card = self.running[event.id] or event.status ~= "ok" and self:add_card(event.title, event.status)
  self.running[event.id] = nil
  if card then
    card.state, card.summary, card.detail, card.approval = event.status, event.summary, event.detail, nil
    card.language = event.language ~= "" and require("lca.ui.highlight").filetype(event.language) or nil
    self:redraw(card)
  end
end

---@param event table
function View:on_plan(event)
  -- It moves to the end, where the user is looking.
  if self.plan then
    self.transcript:update(self.plan, {})
  end
  self.plan = #event.steps > 0 and self.transcript:add(cards.plan(event.steps)) or nil
end

---@param event table
function View:on_notice(event)
  self:notice(event.level, event.text, event.hint)
end

---@param event table
function View:on_turn_ended(event)
  self:settle()
  local lines = cards.closing(event)
  if #lines > 0 then
    self.transcript:add(lines)
  end
end

---@param event table
function View:show(event)
  if event.type ~= "reasoning" then
    self.thought = nil
  end
  local of_reply = event.type == "text" or event.type == "reasoning"
  if of_reply and not self.reply then
    -- Or it would run on from the reply before.
    self.transcript:end_stream()
    self.reply = self.transcript.blocks[#self.transcript.blocks]
  end
  local show = self["on_" .. event.type]
  if show then
    show(self, event)
  end
  if not of_reply and (show or event.type == "meter") then
    self.reply = nil
  end
end

return View
