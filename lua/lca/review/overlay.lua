-- A proposed write shown in the file's own buffer.
local Loan = require("lca.review.buffer_backup")
local buffers = require("lca.editor.buffers")
local hunks = require("lca.review.hunks")
local notify = require("lca.ui.notify")

---@class lca.Overlay
---@field marks lca.Marks
---@field private review lca.Review
---@field private draft lca.Draft
---@field private buf integer
---@field private win integer
---@field private loan? lca.Loan
---@field private group integer
---@field private displaced? integer The buffer that the window showed before.
---@field private made boolean The buffer was loaded only for this.
---@field private origin? integer
---@field private warned? boolean
local Overlay = {}
Overlay.__index = Overlay

---@param path string
---@return integer
local function load(path)
  local buf, shortmess = vim.fn.bufadd(path), vim.o.shortmess
  vim.opt.shortmess:append("A") -- No question about a swap file.
  pcall(vim.fn.bufload, buf)
  vim.o.shortmess = shortmess
  return buf
end

---Whether the buffer spells its lines as the host does, so that any difference between them is an edit.
---@param buf integer
---@param lines string[]
---@return boolean
local function is_plain(buf, lines)
  local encoding = vim.bo[buf].fileencoding
  return (encoding == "" or encoding == "utf-8") and not hunks.text(lines):find("\r\n", 1, true)
end

---Raises an error with the reason if this file cannot have one.
---@param review lca.Review
---@return lca.Overlay
function Overlay.open(review)
  local path, draft = review:path(), review:draft()
  local known = vim.fn.bufexists(path) == 1
  local buf = buffers.find(path)
  local win = buf and vim.fn.bufwinid(buf) or -1
  win = win ~= -1 and win or require("lca.editor.focus").window() or error("no window here shows a file", 0)
  local self = { review = review, draft = draft, buf = buf or load(path), win = win, made = not buf and not known }
  setmetatable(self, Overlay)
  local ok, problem = pcall(function()
    if vim.api.nvim_win_get_buf(win) ~= self.buf then
      self.displaced = vim.api.nvim_win_get_buf(win)
      vim.api.nvim_win_set_buf(win, self.buf)
    end
    self:lay()
  end)
  if not ok then
    self:close()
    error(problem, 0)
  end
  vim.api.nvim_win_call(win, function()
    require("lca.review.cursor").jump(draft, draft:undecided(), 0)
  end)
  self.marks:draw()
  self:uncover()
  return self
end

---A floating chat may lie over the window that has the cursor.
---@private
function Overlay:uncover()
  local windows = self.review.chat.windows
  if self:has_cursor() and windows:is_in_view() and require("lca.chat.layout").floats(windows.input) then
    windows:close()
  end
end

---@private
function Overlay:lay()
  local buf, draft = self.buf, self.draft
  if vim.bo[buf].buftype ~= "" or not vim.bo[buf].modifiable then
    error("its buffer cannot be changed now", 0)
  end
  require("lca.editor.timestamps").sync(buf)
  local now = hunks.read(buf)
  if #hunks.between(draft.base, now) > 0 and not (is_plain(buf, now) and draft:rebase(now)) then
    error("its buffer differs from the text that was edited", 0)
  end
  self.loan = Loan.take(buf, draft)
  draft:attach(buf, true)
  buffers.lent[buf] = {
    own = function()
      return draft:own_lines()
    end,
    hide = function()
      self.review:hide()
    end,
  }
  self:listen()
  self:map_keys()
  self.marks = require("lca.review.marks").new(draft, true, function(hunk, index)
    local win = vim.fn.getwininfo(vim.fn.win_findbuf(buf)[1])[1]
    return require("lca.review.labels").above(self.review, hunk, win.width - math.max(win.textoff, 2), index)
  end)
end

---@private
function Overlay:map_keys()
  for _, key in ipairs(self.loan and require("lca.review.keys").of(self.review, true) or {}) do
    self.loan:map(key[1], key[3], key[2])
  end
end

---@private
function Overlay:listen()
  local buf = self.buf
  self.group = vim.api.nvim_create_augroup("lca.overlay." .. buf, {})
  local function on(event, callback)
    vim.api.nvim_create_autocmd(event, { group = self.group, buffer = buf, nested = true, callback = callback })
  end
  on("BufWriteCmd", function(event)
    if event.match == vim.api.nvim_buf_get_name(buf) then
      self:save()
    else
      notify.warn("Nothing was written: this buffer holds an edit that is not approved yet.")
    end
  end)
  on("LspAttach", function()
    vim.schedule(function()
      self:map_keys()
    end)
  end)
  on("BufUnload", function()
    local loan = self:release()
    vim.schedule(function()
      -- It is loaded again after :edit, and would then have lost its undo history.
      local reloaded = vim.api.nvim_buf_is_loaded(buf) and not vim.bo[buf].modified
      loan:restore(reloaded and hunks.read(buf) or nil)
      if reloaded then
        vim.bo[buf].modified = false
      end
      if self.review.view == self then
        self.review:hide()
      end
    end)
  end)
end

---@private
---@return lca.Loan
function Overlay:release()
  local loan = assert(self.loan)
  self.loan, buffers.lent[self.buf] = nil, nil
  vim.api.nvim_del_augroup_by_id(self.group)
  self.marks:close()
  self.draft:detach()
  loan:release()
  return loan
end

---Saves the user's own text, by an ordinary :write with the edit out of the way.
---@private
function Overlay:save()
  local buf, failure = self.buf, nil
  if assert(self.loan):is_unsaved(self.draft:own_lines()) then
    local view, bang = vim.fn.winsaveview(), vim.v.cmdbang == 1
    self:release():restore(self.draft.base)
    failure = select(2, pcall(vim.cmd.write, { bang = bang }))
    if pcall(self.lay, self) then
      vim.fn.winrestview(view)
    else
      vim.schedule(function()
        self.review:hide()
      end)
    end
  else
    vim.bo[buf].modified = false
  end
  if failure and failure ~= "" then
    notify.failure({ message = failure })
  elseif not self.warned then
    self.warned = true
    notify.info("Only your own text is saved. :LcaApprove writes the edit.")
  end
end

function Overlay:label()
  self.marks:draw()
end

function Overlay:enter()
  if not self:has_cursor() then
    self.origin = vim.api.nvim_get_current_win()
    vim.cmd.stopinsert()
    local win = vim.fn.bufwinid(self.buf)
    win = win ~= -1 and win or vim.fn.win_findbuf(self.buf)[1] or require("lca.editor.focus").window()
    self.win = win or vim.api.nvim_open_win(self.buf, false, { split = "left", win = -1 })
    vim.api.nvim_set_current_win(self.win)
    vim.api.nvim_win_set_buf(self.win, self.buf)
  end
  self:uncover()
end

---@return boolean
function Overlay:has_cursor()
  return vim.api.nvim_get_current_buf() == self.buf
end

function Overlay:close()
  if self.loan then
    self:release():restore(self.draft.base)
  end
  -- Someone who is typing in it keeps it.
  if self:has_cursor() and vim.fn.mode():find("^[iR]") or not vim.api.nvim_buf_is_valid(self.buf) then
    return
  end
  local was_here = self:has_cursor()
  if self.displaced and vim.list_contains(vim.fn.win_findbuf(self.buf), self.win) then
    pcall(vim.api.nvim_win_set_buf, self.win, self.displaced)
  end
  if self.made and vim.api.nvim_buf_is_valid(self.buf) then
    vim.bo[self.buf].buflisted = true
    if not vim.bo[self.buf].modified and #vim.fn.win_findbuf(self.buf) == 0 then
      pcall(vim.api.nvim_buf_delete, self.buf, {})
    end
  end
  if was_here and self.origin then
    pcall(vim.api.nvim_set_current_win, self.origin)
  end
end

return Overlay
