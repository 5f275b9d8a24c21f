-- One file's proposed edit, with the user's changes to it. It outlives the views that show it.
local hunks = require("lca.review.hunks")

---@class lca.EditDraft
---@field base string[] The file without the edit.
---@field lines string[] The file with the part of the edit that has not been rejected.
---@field buf? integer While this is set, that buffer holds `lines`, and the user may change them.
---@field private proposed string[] `base` with the edit as the model made it.
---@field private base_changed? boolean `base` is no longer what the host sent.
---@field private accepted table<integer, string> The new text of each accepted hunk, by where it starts in `base`.
---@field private is_file_buffer? boolean `buf` is the file's own buffer, so typing outside the hunks is not part of the edit.
---@field private tick? integer The changedtick of `buf` when `lines` was read.
---@field private cached_hunks? lca.Hunk[]
---@field private compared? { lines: string[], base: lca.Hunk[], proposed: lca.Hunk[] } The last differences from each text.
---@field private user_edits { base: lca.Hunk[], proposed: lca.Hunk[] } That typing, as changes to each of the two texts.
local Draft = {}
Draft.__index = Draft

---@param diff { before: string?, after: string }
---@return lca.EditDraft
function Draft.new(diff)
  local lines = hunks.split(diff.after)
  return setmetatable({
    base = hunks.split(diff.before or ""),
    proposed = lines,
    lines = lines,
    accepted = {},
    user_edits = { base = {}, proposed = {} },
  }, Draft)
end

---@param buf integer A buffer that holds `lines`.
---@param is_file_buffer boolean?
function Draft:attach(buf, is_file_buffer)
  self.buf = buf
  self.is_file_buffer = is_file_buffer
  self.tick = vim.api.nvim_buf_get_changedtick(buf)
end

---Read the buffer one last time, and stop following it. The user's own typing becomes part of `base`.
function Draft:detach()
  self:hunks()
  if #self.user_edits.base > 0 then
    self:set_base(
      self:user_lines(),
      hunks.apply(self.proposed, self.lines, self.user_edits.proposed),
      self.user_edits.base
    )
  end
  self.buf = nil
  self.is_file_buffer = nil
end

---@private
---@param base string[]
---@param proposed string[]
---@param edits lca.Hunk[] From the old base to the new.
function Draft:set_base(base, proposed, edits)
  local accepted = {}
  for start, text in pairs(self.accepted) do
    local shift = 0
    for _, edit in ipairs(edits) do
      if edit.to <= start then
        shift = shift + (edit.new_to - edit.new_from) - (edit.to - edit.from)
      end
    end
    accepted[start + shift] = text
  end
  self.base = base
  self.proposed = proposed
  self.accepted = accepted
  self.base_changed = true
  self.cached_hunks = nil
  self.compared = nil
  self.user_edits = { base = {}, proposed = {} }
end

---Move the edit onto a file that has changed since the edit was made.
---@param new_base string[]
---@return boolean done False if the changes overlap.
function Draft:rebase(new_base)
  local edits = hunks.between(self.base, new_base)
  if #edits == 0 then
    return true
  end
  local lines = hunks.merge(self.base, self.lines, new_base)
  local proposed = hunks.merge(self.base, self.proposed, new_base)
  if lines and proposed then
    self.lines = lines
    self:set_base(new_base, proposed, edits)
  end
  return lines ~= nil and proposed ~= nil
end

---Move the user's own changes from `all` to `user_edits`.
---A change is the user's own if it is the same change to the file with the edit and to the file without it.
---@private
---@param all lca.Hunk[]
---@param revisions lca.Hunk[] From `proposed` to `lines`.
---@return lca.Hunk[] rest
function Draft:separate_user_edits(all, revisions)
  local edits_by_line = {}
  local rest = {}
  for _, edit in ipairs(revisions) do
    edits_by_line[edit.new_from] = edit
  end
  for _, hunk in ipairs(all) do
    local edit = edits_by_line[hunk.new_from]
    local ends_together = edit and edit.new_to == hunk.new_to
    if ends_together and hunks.text(self.proposed, edit.from, edit.to) == hunks.text(self.base, hunk.from, hunk.to) then
      table.insert(self.user_edits.base, hunk)
      table.insert(self.user_edits.proposed, edit)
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
    self.tick = tick
    self.lines = hunks.read(self.buf)
    self.cached_hunks = nil
  end
  if not self.cached_hunks then
    local last = self.compared
    local all = last and hunks.update(self.base, last.lines, self.lines, last.base)
      or hunks.between(self.base, self.lines)
    local revisions = last and hunks.update(self.proposed, last.lines, self.lines, last.proposed)
      or hunks.between(self.proposed, self.lines)
    self.compared = { lines = self.lines, base = all, proposed = revisions }
    self.user_edits = { base = {}, proposed = {} }
    self.cached_hunks = self.is_file_buffer and self:separate_user_edits(all, revisions) or all
  end
  return self.cached_hunks
end

---@return string[] lines The file with the user's own typing, and none of the edit.
function Draft:user_lines()
  self:hunks()
  return hunks.apply(self.base, self.lines, self.user_edits.base)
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
---@param edits lca.Hunk[]? The difference from the current lines, which saves comparing a large file.
function Draft:set(lines, edits)
  if self.buf then
    require("lca.editor.buffers").edit_as_one_step(self.buf, lines, edits)
  else
    self.lines = lines
    self.cached_hunks = nil
  end
end

---@return lca.Hunk[]
function Draft:undecided()
  return vim.tbl_filter(function(hunk)
    return not self:is_accepted(hunk)
  end, self:hunks())
end

---@return boolean
function Draft:is_fully_rejected()
  return #self:hunks() == 0 and #hunks.between(self.base, self.proposed) > 0
end

---Tell whether the draft has a line that comes from neither the file nor the model.
---@return boolean
function Draft:has_user_lines()
  local edits = hunks.between(self.proposed, self.lines)
  if #edits == 0 then
    return false
  end
  local known = {}
  for _, hunk in ipairs(hunks.between(self.base, self.proposed)) do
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
  if not self.base_changed and #hunks.between(self.proposed, self.lines) == 0 then
    return {}
  end
  return { before = self.base_changed and hunks.text(self.base) or nil, after = hunks.text(self.lines) }
end

return Draft
