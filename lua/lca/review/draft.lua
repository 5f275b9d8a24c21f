-- One file's edit as the user is shaping it. It outlives the views that show it.
local hunks = require("lca.review.hunks")

---@class lca.Draft
---@field base string[] The file without the edit.
---@field lines string[] The file with what is left of it.
---@field buf? integer While this is set, that buffer holds `lines`, and the user may change them.
---@field private offered string[] `base` with the edit as the model made it.
---@field private moved? boolean `base` is no longer what the host sent.
---@field private accepted table<integer, string> The new text of each accepted hunk, by where it starts in `base`.
---@field private shared? boolean `buf` is the file's own, so what is typed away from the hunks is no part of the edit.
---@field private tick? integer
---@field private found? lca.Hunk[]
---@field private own { base: lca.Hunk[], offered: lca.Hunk[] } That typing, as changes to each.
local Draft = {}
Draft.__index = Draft

---@param diff { before: string?, after: string }
---@return lca.Draft
function Draft.new(diff)
  local lines = hunks.split(diff.after)
  local self = { base = hunks.split(diff.before or ""), offered = lines, lines = lines, accepted = {} }
  self.own = { base = {}, offered = {} }
  return setmetatable(self, Draft)
end

---@param buf integer It holds `lines` now.
---@param shared boolean?
function Draft:attach(buf, shared)
  self.buf, self.shared, self.tick = buf, shared, vim.api.nvim_buf_get_changedtick(buf)
end

---Takes in what the buffer holds, and lets go of it. The user's own typing becomes part of `base`.
function Draft:detach()
  self:hunks()
  if #self.own.base > 0 then
    self:move_to(self:own_lines(), hunks.apply(self.offered, self.lines, self.own.offered), self.own.base)
  end
  self.buf, self.shared = nil, nil
end

---@private
---@param base string[]
---@param offered string[]
---@param edits lca.Hunk[] From the old base to the new.
function Draft:move_to(base, offered, edits)
  local accepted = {}
  for start, text in pairs(self.accepted) do
    local shift = 0
    for _, edit in ipairs(edits) do
      shift = shift + (edit.to <= start and edit.new_to - edit.new_from - (edit.to - edit.from) or 0)
    end
    accepted[start + shift] = text
  end
  self.base, self.offered, self.accepted, self.moved, self.found = base, offered, accepted, true, nil
  self.own = { base = {}, offered = {} }
end

---Carries the edit onto a file that has changed since.
---@param now string[]
---@return boolean done False if the changes overlap.
function Draft:rebase(now)
  local edits = hunks.between(self.base, now)
  if #edits == 0 then
    return true
  end
  local lines, offered = hunks.merge(self.base, self.lines, now), hunks.merge(self.base, self.offered, now)
  if lines and offered then
    self.lines = lines
    self:move_to(now, offered, edits)
  end
  return lines ~= nil and offered ~= nil
end

---A change is the user's own if it is the same change to the file with the edit and to the file without it.
---@private
---@param all lca.Hunk[]
---@return lca.Hunk[] rest
function Draft:set_own_apart(all)
  local typed, rest = {}, {}
  for _, edit in ipairs(hunks.between(self.offered, self.lines)) do
    typed[edit.new_from] = edit
  end
  for _, hunk in ipairs(all) do
    local edit = typed[hunk.new_from]
    local same = edit and edit.new_to == hunk.new_to
    if same and hunks.text(self.offered, edit.from, edit.to) == hunks.text(self.base, hunk.from, hunk.to) then
      table.insert(self.own.base, hunk)
      table.insert(self.own.offered, edit)
    else
      table.insert(rest, hunk)
    end
  end
  return rest
end

---@return lca.Hunk[]
function Draft:hunks()
  local tick = self.buf and vim.api.nvim_buf_is_loaded(self.buf) and vim.api.nvim_buf_get_changedtick(self.buf)
  if tick and tick ~= self.tick then
    self.tick, self.lines, self.found = tick, hunks.read(self.buf), nil
  end
  if not self.found then
    local all = hunks.between(self.base, self.lines)
    self.own = { base = {}, offered = {} }
    self.found = self.shared and self:set_own_apart(all) or all
  end
  return self.found
end

---@return string[] lines The file with the user's own typing, and none of the edit.
function Draft:own_lines()
  self:hunks()
  return hunks.apply(self.base, self.lines, self.own.base)
end

---@param hunk lca.Hunk
---@return boolean
function Draft:is_accepted(hunk)
  local text = self.accepted[hunk.from]
  return text ~= nil and text == self:signature(hunk)
end

---@private
---@param hunk lca.Hunk
---@return string
function Draft:signature(hunk)
  return ("%d\n"):format(hunk.to - hunk.from) .. hunks.text(self.lines, hunk.new_from, hunk.new_to)
end

---@param hunk lca.Hunk
function Draft:accept(hunk)
  self.accepted[hunk.from] = self:signature(hunk)
end

---@param hunk lca.Hunk
function Draft:reject(hunk)
  self.accepted[hunk.from] = nil
  self:set(hunks.without(self.base, self.lines, hunk))
end

---@param lines string[]
---@param edits lca.Hunk[]? From the present lines to these. They save comparing a large file.
function Draft:set(lines, edits)
  if self.buf then
    require("lca.editor.buffers").edit_as_one_step(self.buf, lines, edits)
  else
    self.lines, self.found = lines, nil
  end
end

---@return lca.Hunk[]
function Draft:undecided()
  return vim.tbl_filter(function(hunk)
    return not self:is_accepted(hunk)
  end, self:hunks())
end

---@return boolean
function Draft:is_emptied()
  return #self:hunks() == 0 and #hunks.between(self.base, self.offered) > 0
end

---Whether it has a line that neither the file nor the model gave it.
---@return boolean
function Draft:has_typing()
  local edits, known = hunks.between(self.offered, self.lines), {}
  for _, hunk in ipairs(#edits > 0 and hunks.between(self.base, self.offered) or {}) do
    for row = hunk.from + 1, hunk.to do
      known[self.base[row]] = true
    end
  end
  return vim.iter(edits):any(function(edit)
    return vim.iter(vim.list_slice(self.lines, edit.new_from + 1, edit.new_to)):any(function(line)
      return line ~= "" and not known[line]
    end)
  end)
end

---@return { before: string?, after: string? } revision Empty if the edit is still as the host sent it.
function Draft:revision()
  self:hunks()
  local changed = self.moved or #hunks.between(self.offered, self.lines) > 0
  return changed and { before = self.moved and hunks.text(self.base) or nil, after = hunks.text(self.lines) } or {}
end

return Draft
