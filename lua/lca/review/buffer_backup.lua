-- Borrowing a file's buffer for text that must not reach the disk, and giving it back as it was.
local hunks = require("lca.review.hunks")

---@class lca.Loan
---@field private buf integer
---@field private lines string[] What it held.
---@field private history string A file with its undo tree.
---@field private modified boolean
---@field private readonly boolean
---@field private maps table<string, { ours: function, theirs: table }>
local Loan = {}
Loan.__index = Loan

---@param buf integer
---@param command string
---@param file string
local function undo_file(buf, command, file)
  vim.api.nvim_buf_call(buf, function()
    vim.cmd(("silent %s %s"):format(command, vim.fn.fnameescape(file)))
  end)
end

---@param buf integer
---@param lines string[]
---@param edits lca.Hunk[]? From the buffer's lines to these.
local function put_and_forget(buf, lines, edits)
  local options = vim.bo[buf]
  local levels, modifiable = options.undolevels, options.modifiable
  options.undolevels, options.modifiable = -1, true
  -- The history goes only with a change, and there may be no other.
  vim.api.nvim_buf_set_lines(buf, -1, -1, false, { "" })
  vim.api.nvim_buf_set_lines(buf, -2, -1, false, {})
  hunks.put(buf, lines, edits)
  options.undolevels, options.modifiable = levels, modifiable
end

---Raises an error, and changes nothing, if the undo history cannot be kept.
---@param buf integer
---@param draft lca.Draft Its base is what the buffer holds.
---@return lca.Loan
function Loan.take(buf, draft)
  local options = vim.bo[buf]
  local self = { buf = buf, lines = draft.base, history = vim.fn.tempname(), maps = {} }
  self.modified, self.readonly = options.modified, options.readonly
  if #vim.fn.undotree(buf).entries > 0 then
    undo_file(buf, "wundo!", self.history)
    assert(vim.uv.fs_stat(self.history), "its undo history could not be set aside")
  end
  -- Neovim never writes such a buffer itself, not even with :noautocmd.
  options.buftype, options.readonly = "acwrite", false
  put_and_forget(buf, draft.lines, draft:hunks())
  options.modified = self.modified
  return setmetatable(self, Loan)
end

---@private
---@param lhs string
---@return table
function Loan:mapping(lhs)
  return vim.api.nvim_buf_call(self.buf, function()
    return vim.fn.maparg(lhs, "n", false, true)
  end)
end

---May be called again, to take back a key that another plugin has mapped since.
---@param lhs string
---@param action function
---@param description string
function Loan:map(lhs, action, description)
  local now = self:mapping(lhs)
  if not self.maps[lhs] or now.callback ~= self.maps[lhs].ours then
    self.maps[lhs] = { ours = action, theirs = now }
    vim.keymap.set("n", lhs, action, { buffer = self.buf, nowait = true, desc = description })
  end
end

---Gives back all but the text.
function Loan:release()
  for lhs, map in pairs(self.maps) do
    if self:mapping(lhs).callback == map.ours then
      vim.keymap.del("n", lhs, { buffer = self.buf })
      if map.theirs.buffer == 1 then
        vim.api.nvim_buf_call(self.buf, function()
          vim.fn.mapset(map.theirs)
        end)
      end
    end
  end
  self.maps = {}
  vim.bo[self.buf].buftype = ""
end

---Puts back the text and its history.
---@param lines string[]? What the user has made of that text since, which becomes one more undo step.
function Loan:restore(lines)
  local buf = self.buf
  if lines then
    put_and_forget(buf, self.lines)
    if vim.uv.fs_stat(self.history) then
      pcall(undo_file, buf, "rundo", self.history)
    end
    vim.bo[buf].modified = self.modified
    if #hunks.between(self.lines, lines) > 0 then
      require("lca.editor.buffers").edit_as_one_step(buf, lines)
    end
    vim.bo[buf].readonly = self.readonly
  end
  os.remove(self.history)
end

---@param lines string[] The user's own text.
---@return boolean
function Loan:is_unsaved(lines)
  return self.modified or #hunks.between(self.lines, lines) > 0
end

return Loan
