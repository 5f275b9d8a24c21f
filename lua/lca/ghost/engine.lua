-- When to ask for a suggestion, show it and drop it. Nothing here grows with the buffer.
local keys = require("lca.ghost.keys")
local menus = require("lca.ghost.menus")
local place = require("lca.ghost.position")
local source = require("lca.ghost.requests")
local view = require("lca.ghost.view")

local M = {}

local DEBOUNCE_MS = 150

local timer = assert(vim.uv.new_timer())
---The stay in Insert mode that gets suggestions.
---@type { buf: integer, group: integer, forced: boolean? }?
local stay
---@type { text: string, from: lca.ghost.Place, shown: boolean?, accepted: boolean? }?
local suggestion
---Where the user last typed, until the cursor leaves or the suggestion is dismissed.
---@type lca.ghost.Place?
local wanted
---@type lca.ghost.Place?
local asked
local showing = false

---A macro would record the key that accepts, and not the text.
---@return boolean
local function free()
  return stay ~= nil
    and stay.buf == vim.api.nvim_get_current_buf()
    and vim.fn.mode() == "i"
    and vim.fn.reg_recording() == ""
    and not menus.open()
end

---@param now lca.ghost.Place?
---@return string?
local function rest(now)
  return suggestion and place.rest(suggestion.text, suggestion.from, now)
end

---Each suggestion counts once, however often it is redrawn or a word of it is taken.
---@param what "shown"|"accepted"
local function count(what)
  if suggestion and not suggestion[what] then
    suggestion[what] = true
    source.count(what)
  end
end

local function hide()
  showing = false
  view.hide()
  keys.give_back()
end

local function withdraw()
  timer:stop()
  source.cancel()
  asked = nil
end

function M.clear()
  suggestion, wanted = nil, nil
  withdraw()
  hide()
end

local refresh

local function ask()
  local now = place.here()
  if not (stay and now and free() and place.same(now, wanted)) or place.same(now, asked) then
    return
  end
  asked = now
  source.suggest(now, stay.forced, function(text)
    if place.same(now, place.here()) then
      suggestion = { text = text, from = now }
      refresh()
    end
  end)
end

---Brings the screen, the keys and the request in line with the buffer.
---@param typed boolean?
function refresh(typed)
  if not stay then
    return
  end
  local now = place.here()
  local text = rest(now)
  if typed then
    -- Not in front of a word, and not in an empty file.
    wanted = now and not now.tail:find("^[%w_\128-\255]") and (now.count > 1 or now.head ~= "") and now or nil
  elseif not place.same(now, wanted) then
    wanted = nil
  end
  if now and text and free() then
    showing = true
    view.show(text, now)
    count("shown")
    keys.borrow()
    return withdraw()
  end
  hide()
  suggestion = text and suggestion or nil
  if not place.same(now, asked) then
    withdraw()
    if wanted and not text then
      timer:start(DEBOUNCE_MS, 0, vim.schedule_wrap(ask))
    end
  end
end

---It looks at the buffer itself, since no event comes between keys that were typed ahead.
---@return boolean
function M.visible()
  return showing and free() and rest(place.here()) ~= nil
end

---@param unit "all"|"line"|"word"
function M.insert(unit)
  local text = rest(place.here())
  if text then
    count("accepted")
    -- A paste is not indented, wrapped or mapped, and the dot command repeats it.
    vim.api.nvim_paste(place.start_of(text, unit), false, -1)
    refresh(true)
  end
end

function M.stop()
  M.clear()
  if stay then
    vim.api.nvim_del_augroup_by_id(stay.group)
    stay = nil
  end
end

---Until Insert mode or the buffer is left.
---@param forced boolean?
function M.start(forced)
  M.stop()
  if not vim.bo.modifiable or vim.bo.binary or vim.api.nvim_buf_get_name(0) == "" then
    return
  end
  local group = vim.api.nvim_create_augroup("lca.ghost", {})
  local this = { buf = vim.api.nvim_get_current_buf(), group = group, forced = forced }
  stay = this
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
  -- The cursor is not in its place until InsertEnter is over, and a macro or a dot has left again by then.
  vim.schedule(function()
    if stay == this then
      refresh(true)
      source.prepare(forced, function()
        if stay == this then
          M.stop()
        end
      end)
    end
  end)
end

return M
