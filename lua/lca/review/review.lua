-- The files that are reviewed together, the one that is showing, and the view that shows it.
local Draft = require("lca.review.draft")
local cursor = require("lca.review.cursor")
local notify = require("lca.ui.notify")
local typing = require("lca.review.typing")

---@class lca.ReviewedFile
---@field approval lca.Approval
---@field answer? fun(decision: table)
---@field draft? lca.Draft
---@field kept? boolean What the user typed into it has been put in a buffer.
---@field verdict? "approved"|"denied"|"reverted"

---@class lca.Review
---@field chat lca.Chat
---@field files lca.ReviewedFile[]
---@field file lca.ReviewedFile
---@field view? lca.Diff|lca.Overlay
---@field inline boolean The overlay is wanted.
---@field over? boolean
---@field revert? fun(hunk: lca.Hunk?) Set if the changes have been made already.
---@field on_settled? fun(file: lca.ReviewedFile)
local Review = {}
Review.__index = Review

---@param chat lca.Chat
---@param files lca.ReviewedFile[]
---@param inline boolean
---@return lca.Review
function Review.new(chat, files, inline)
  return setmetatable({ chat = chat, files = files, file = files[1], inline = inline }, Review)
end

---@param file lca.ReviewedFile?
---@return lca.Draft
function Review:draft(file)
  file = file or self.file
  file.draft = file.draft or Draft.new(assert(file.approval.diff))
  return file.draft
end

---@param file lca.ReviewedFile?
---@return string
function Review:path(file)
  return vim.fs.joinpath(self.chat.state.root, assert((file or self.file).approval.diff).path)
end

---@return integer
function Review:index()
  return (vim.iter(ipairs(self.files)):find(function(_, file)
    return file == self.file
  end))
end

---Opens the view, if there is none, and leaves the cursor where it is.
---@return lca.Diff|lca.Overlay
function Review:open()
  if not self.view and self.inline then
    local ok, result = pcall(require("lca.review.overlay").open, self)
    if ok then
      self.view = result
    else
      notify.info(("Shown as a diff, since %s."):format(result))
    end
  end
  self.view = self.view or require("lca.review.diff").open(self)
  return self.view
end

function Review:enter()
  self:open():enter()
end

---@return boolean had_cursor
function Review:close()
  local view = self.view
  local had_cursor = view ~= nil and view:has_cursor()
  self.view = nil
  if view then
    view:close()
  end
  return had_cursor
end

function Review:hide()
  self:close()
  if not self.revert and not self.over then
    notify.info("Still waiting: :LcaApprove, :LcaDeny or :Lca review.")
  end
end

---@return lca.Diff?
function Review:diff()
  local view = self.view --[[@as lca.Diff?]]
  return view and view.display and view or nil
end

function Review:switch()
  self.inline = self:diff() ~= nil
  self:close()
  self:enter()
end

---@param file lca.ReviewedFile
function Review:select(file)
  local diff = self:diff()
  self.file = file
  if diff then
    diff:display()
  elseif self.view and self:close() then
    self:enter()
  end
end

---@param direction 1|-1
---@return boolean found There is another file that is undecided, or this one is.
function Review:step(direction)
  local start = self:index()
  for offset = 1, #self.files do
    local file = self.files[(start - 1 + offset * direction) % #self.files + 1]
    if not file.verdict then
      if file ~= self.file then
        self:select(file)
      end
      return true
    end
  end
  return false
end

---@param direction 1|-1
function Review:jump(direction)
  self:enter()
  for _ = 1, vim.v.count1 do
    cursor.jump(self:draft(), self:draft():hunks(), direction)
  end
end

---Deciding the last hunk decides the file.
---@param accepted boolean
function Review:judge_hunk(accepted)
  self:enter()
  local draft = self:draft()
  local hunk = cursor.hunk(draft)
  if not hunk and #draft:hunks() > 0 then
    return notify.info("The cursor is on no hunk. ]c goes to the next.")
  elseif self.revert then
    return self.revert(hunk)
  elseif hunk and accepted then
    draft:accept(hunk)
  elseif hunk then
    draft:reject(hunk)
  end
  local left = draft:undecided()
  if #left == 0 then
    return self:decide(accepted or #draft:hunks() > 0)
  end
  cursor.jump(draft, left, accepted and 1 or 0)
  assert(self.view):label()
end

---@param file lca.ReviewedFile
function Review.keep_typing(file)
  if file.draft and not file.kept and file.draft:has_typing() then
    file.kept = true
    local buf = vim.api.nvim_create_buf(true, true)
    vim.bo[buf].modeline = false
    vim.api.nvim_buf_set_name(buf, ("lca://unapproved/%d/%s"):format(buf, file.approval.diff.path))
    vim.api.nvim_buf_set_lines(buf, 0, -1, false, file.draft.lines)
    notify.info(("Your version was not written. :buffer %d has it."):format(buf))
  end
end

---Ends the wait for these files, and goes on to the next, if there is one.
---@private
---@param files lca.ReviewedFile[]
---@param decision table? None if the question has been withdrawn.
function Review:settle(files, decision)
  local showing = vim.list_contains(files, self.file)
  if showing and self.file.draft then
    self.file.draft:hunks()
  end
  -- The overlay must be out of the buffer before the host looks at it.
  local was_inline = showing and self.view and not self:diff()
  local had_cursor = was_inline and self:close()
  for _, file in ipairs(files) do
    local answer = decision and vim.tbl_extend("error", decision, file.draft and file.draft:revision() or {})
    if answer and answer.approved and file.draft and file.draft:is_emptied() then
      answer = { approved = false }
    end
    file.verdict = answer and answer.approved and "approved" or "denied"
    if file.verdict == "denied" then
      Review.keep_typing(file)
    end
    if answer then
      typing.reset()
      assert(file.answer)(answer.approved and answer or { approved = false, reason = answer.reason })
    end
    self.over = vim.iter(self.files):all(function(other)
      return other.verdict ~= nil
    end)
    assert(self.on_settled)(file)
  end
  if showing and not self.over then
    typing.note_question()
    self:step(1)
    if had_cursor and decision then
      self:enter()
    elseif was_inline and decision then
      self:open()
    end
  elseif self.over then
    self:close()
  elseif self.view then
    self.view:label()
  end
end

---The host writes in order, so what was approved behind a withdrawn file is not written either.
---@param file lca.ReviewedFile
function Review:withdraw(file)
  self:settle({ file })
  local behind = false
  for _, other in ipairs(self.files) do
    behind = behind or other == file
    if behind and other.verdict == "approved" then
      Review.keep_typing(other)
    end
  end
end

---@param approved boolean
---@param reason string?
---@param always boolean? For the rest of the chat, where that is on offer. It covers the other files that offer it.
function Review:decide(approved, reason, always)
  local files = vim.tbl_filter(function(file)
    local covered = always and self.file.approval.always ~= "" and file.approval.always == self.file.approval.always
    return not file.verdict and (file == self.file or covered == true)
  end, self.files)
  self:settle(files, { approved = approved, reason = reason, always = always })
end

function Review:approve_all()
  local files = vim.tbl_filter(function(file)
    return not file.verdict and file.approval.danger == ""
  end, self.files)
  self:settle(files, { approved = true })
  if not self.over then
    notify.warn(("%s needs its own decision: :LcaApprove or :LcaDeny."):format(self.file.approval.title))
  end
end

return Review
