-- Saves a file buffer's text, undo history, options and keys, so that it can show text that must not reach the disk.
local hunks = require("lca.review.hunks")

---@class lca.BufferBackup
---@field private buf integer
---@field private lines string[] The buffer's original text.
---@field private undo_file string A temporary file with its undo tree.
---@field private modified boolean
---@field private readonly boolean
---@field private maps table<string, { ours: function, previous: table }>
local Backup = {}
Backup.__index = Backup

---@param buf integer
---@param command string
---@param file string
local function run_with_file(buf, command, file)
  vim.api.nvim_buf_call(buf, function()
    vim.cmd(("silent %s %s"):format(command, vim.fn.fnameescape(file)))
  end)
end

---@param buf integer
---@param lines string[]
---@param edits lca.Hunk[]? The difference between the buffer and `lines`.
local function put_without_undo(buf, lines, edits)
  local options = vim.bo[buf]
  local levels = options.undolevels
  local modifiable = options.modifiable
  options.undolevels = -1
  options.modifiable = true
  -- The history is cleared only by a change, and `lines` may be the same as the buffer.
  vim.api.nvim_buf_set_lines(buf, -1, -1, false, { "" })
  vim.api.nvim_buf_set_lines(buf, -2, -1, false, {})
  hunks.put(buf, lines, edits)
  options.undolevels = levels
  options.modifiable = modifiable
end

---Back up the buffer, and put the draft's lines in it.
---Raises an error, and changes nothing, if the undo history cannot be saved.
---@param buf integer
---@param draft lca.EditDraft Its base is the buffer's current text.
---@return lca.BufferBackup
function Backup.swap_in(buf, draft)
  local options = vim.bo[buf]
  local self = { buf = buf, lines = draft.base, undo_file = vim.fn.tempname(), maps = {} }
  self.modified = options.modified
  self.readonly = options.readonly
  if #vim.fn.undotree(buf).entries > 0 then
    run_with_file(buf, "wundo!", self.undo_file)
    assert(vim.uv.fs_stat(self.undo_file), "its undo history could not be set aside")
  end
  -- Neovim never writes such a buffer itself, not even with :noautocmd.
  options.buftype = "acwrite"
  options.readonly = false
  put_without_undo(buf, draft.lines, draft:hunks())
  options.modified = self.modified
  return setmetatable(self, Backup)
end

---@private
---@param lhs string
---@return table
function Backup:mapping(lhs)
  return vim.api.nvim_buf_call(self.buf, function()
    return vim.fn.maparg(lhs, "n", false, true)
  end)
end

---Map a key in the buffer, until `restore_keys`.
---@param lhs string
---@param action function
---@param description string
function Backup:map(lhs, action, description)
  self.maps[lhs] = { ours = action, previous = self:mapping(lhs) }
  vim.keymap.set("n", lhs, action, { buffer = self.buf, nowait = true, desc = description })
end

function Backup:restore_keys()
  for lhs, map in pairs(self.maps) do
    if self:mapping(lhs).callback == map.ours then
      vim.keymap.del("n", lhs, { buffer = self.buf })
      if map.previous.buffer == 1 then
        vim.api.nvim_buf_call(self.buf, function()
          vim.fn.mapset(map.previous)
        end)
      end
    end
  end
  self.maps = {}
end

function Backup:restore_keys_and_type()
  self:restore_keys()
  vim.bo[self.buf].buftype = ""
end

---Put back the text and its undo history.
---@param lines string[]? That text with the user's changes since, which become one more undo step. Nil restores nothing.
function Backup:restore_text(lines)
  local buf = self.buf
  if lines then
    put_without_undo(buf, self.lines)
    if vim.uv.fs_stat(self.undo_file) then
      pcall(run_with_file, buf, "rundo", self.undo_file)
    end
    vim.bo[buf].modified = self.modified
    if #hunks.between(self.lines, lines) > 0 then
      require("lca.editor.buffers").edit_as_one_step(buf, lines)
    end
    vim.bo[buf].readonly = self.readonly
  end
  os.remove(self.undo_file)
end

---@param lines string[] The user's own text.
---@return boolean
function Backup:is_unsaved(lines)
  return self.modified or #hunks.between(self.lines, lines) > 0
end

return Backup
