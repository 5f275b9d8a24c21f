-- Decides when to request a suggestion, show it and drop it. No work here grows with the size of the buffer.
local keys = require("lca.ghost.keys")
local menus = require("lca.ghost.menus")
local position = require("lca.ghost.position")
local requests = require("lca.ghost.requests")
local view = require("lca.ghost.view")

local M = {}

local DEBOUNCE_MS = 150

local timer = assert(vim.uv.new_timer())
---The current visit to Insert mode, if it gets suggestions.
---@type { buf: integer, group: integer, forced: boolean? }?
local session
---@type { text: string, origin: lca.ghost.Position, shown: boolean?, accepted: boolean? }?
local suggestion
---Where the user last typed, until the cursor leaves or the suggestion is dismissed.
---@type lca.ghost.Position?
local typed_at
---@type lca.ghost.Position?
local requested_at
local showing = false

---Tell whether a suggestion may show now. None does while a macro is recorded, which would get the key, not the text.
---@return boolean
local function can_suggest()
  return session ~= nil
    and session.buf == vim.api.nvim_get_current_buf()
    and vim.fn.mode() == "i"
    and vim.fn.reg_recording() == ""
    and not menus.is_open()
end

---@param cursor lca.ghost.Position?
---@return string?
local function remaining_text(cursor)
  return suggestion and position.remaining_text(suggestion.text, suggestion.origin, cursor)
end

---Count an event once for each suggestion, however often it is redrawn or a word of it is accepted.
---@param event "shown"|"accepted"
local function count_once(event)
  if suggestion and not suggestion[event] then
    suggestion[event] = true
    requests.count(event)
  end
end

local function hide()
  showing = false
  view.hide()
  keys.unmap()
end

local function cancel_request()
  timer:stop()
  requests.cancel()
  requested_at = nil
end

function M.clear()
  suggestion = nil
  typed_at = nil
  cancel_request()
  hide()
end

---Tell whether to suggest at a position: not in front of a word, and not in an empty file.
---@param at lca.ghost.Position
---@return boolean
local function is_suitable(at)
  local is_before_word = at.tail:find("^[%w_\128-\255]") ~= nil
  local is_empty_file = at.line_count == 1 and at.head == ""
  return not is_before_word and not is_empty_file
end

local refresh

local function request_suggestion()
  local cursor = position.current()
  if
    not (session and cursor and can_suggest() and position.equal(cursor, typed_at))
    or position.equal(cursor, requested_at)
  then
    return
  end
  requested_at = cursor
  requests.suggest(cursor, session.forced, function(text)
    if position.equal(cursor, position.current()) then
      suggestion = { text = text, origin = cursor }
      refresh()
    end
  end)
end

---Update the screen, the keys and the request to match the buffer.
---@param typed boolean? The text has changed, not only the cursor.
function refresh(typed)
  if not session then
    return
  end
  local cursor = position.current()
  local text = remaining_text(cursor)
  if typed then
    typed_at = cursor and is_suitable(cursor) and cursor or nil
  elseif not position.equal(cursor, typed_at) then
    typed_at = nil
  end
  if cursor and text and can_suggest() then
    showing = true
    view.show(text, cursor)
    count_once("shown")
    keys.map()
    return cancel_request()
  end
  hide()
  if not text then
    suggestion = nil
  end
  if not position.equal(cursor, requested_at) then
    cancel_request()
    if typed_at and not text then
      timer:start(DEBOUNCE_MS, 0, vim.schedule_wrap(request_suggestion))
    end
  end
end

---Tell whether a suggestion is showing. This checks the buffer, since no event fires between keys typed ahead.
---@return boolean
function M.visible()
  return showing and can_suggest() and remaining_text(position.current()) ~= nil
end

---@param unit "all"|"line"|"word"
function M.insert(unit)
  local text = remaining_text(position.current())
  if text then
    count_once("accepted")
    -- A paste is not indented, wrapped or mapped, and the dot command repeats it.
    vim.api.nvim_paste(position.first_unit(text, unit), false, -1)
    refresh(true)
  end
end

function M.stop()
  M.clear()
  if session then
    vim.api.nvim_del_augroup_by_id(session.group)
    session = nil
  end
end

---Suggest in the current buffer, until the user leaves it or Insert mode.
---@param forced boolean? :Lca autocomplete has turned it on, whatever the settings say.
function M.start(forced)
  M.stop()
  if not vim.bo.modifiable or vim.bo.binary or vim.api.nvim_buf_get_name(0) == "" then
    return
  end
  local group = vim.api.nvim_create_augroup("lca.ghost", {})
  local new_session = { buf = vim.api.nvim_get_current_buf(), group = group, forced = forced }
  session = new_session
  ---@param events string|string[]
  ---@param callback function
  ---@param pattern string?
  local function on(events, callback, pattern)
    vim.api.nvim_create_autocmd(events, { group = group, pattern = pattern, callback = callback })
  end
  on({ "TextChangedI", "TextChangedP" }, function()
    refresh(true)
  end)
  on("CursorMovedI", function()
    refresh()
  end)
  on("BufLeave", M.stop)
  -- CTRL-C sends no InsertLeave.
  on("ModeChanged", M.stop, "i*:[^i]*")
  menus.watch(group, refresh)
  -- The cursor is not in place until InsertEnter is over. By then a macro or `.` has already left Insert mode.
  vim.schedule(function()
    if session == new_session then
      refresh(true)
      requests.prepare(forced, function()
        if session == new_session then
          M.stop()
        end
      end)
    end
  end)
end

return M
