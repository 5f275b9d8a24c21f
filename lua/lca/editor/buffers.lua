-- The host's questions about open buffers. Each is answered by the function of its name.
local timestamps = require("lca.editor.timestamps")

local M = {}

---@class lca.buffers.Write
---@field buf integer
---@field lines string[]
---@field version integer Just after the edit.
---@field undo integer The undo state before it.
---@field eol boolean
---@field modified boolean
---@field is_new boolean
---@field autocmd integer

---@type table<string, lca.buffers.Write>
local writes = {}

---When the user last saved each file, in epoch seconds, so that a checkpoint does not take it for a command's doing.
---@type table<string, number>
local saves = {}

---Buffers that hold a proposal for now. `own` gives the user's text without it, and `hide` takes it out.
---@type table<integer, { own: (fun(): string[]), hide: fun() }>
M.lent = {}

function M.watch_saves()
  vim.api.nvim_create_autocmd("BufWritePost", {
    group = vim.api.nvim_create_augroup("lca.saves", {}),
    callback = function(event)
      local seconds, microseconds = vim.uv.gettimeofday()
      saves[vim.uv.fs_realpath(event.match) or event.match] = seconds + microseconds / 1e6
    end,
  })
end

---Every loaded buffer of a file, by the file's real path.
---@return table<string, integer>
local function by_path()
  local found = {}
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    local name = vim.api.nvim_buf_get_name(buf)
    if name ~= "" and vim.api.nvim_buf_is_loaded(buf) and (vim.bo[buf].buftype == "" or M.lent[buf]) then
      local path = vim.uv.fs_realpath(name) or vim.fn.resolve(name)
      if not found[path] or vim.bo[buf].modified then
        found[path] = buf
      end
    end
  end
  return found
end

---@param path string
---@return integer?
function M.find(path)
  return by_path()[path]
end

---@param params { path: string }
---@return table?
function M.buffer(params)
  local buf = M.find(params.path)
  if not buf then
    return nil
  end
  local conflicted, options = timestamps.sync(buf), vim.bo[buf]
  local lent = M.lent[buf]
  return {
    version = vim.api.nvim_buf_get_changedtick(buf),
    lines = options.modified and (lent and lent.own() or vim.api.nvim_buf_get_lines(buf, 0, -1, false)) or nil,
    conflicted = conflicted,
    encoding = options.fileencoding,
    format = options.fileformat,
    bomb = options.bomb,
    eol = options.endofline,
  }
end

---@return string[]
function M.unsaved_paths()
  local paths = {}
  for path, buf in pairs(by_path()) do
    if vim.bo[buf].modified then
      table.insert(paths, path)
    end
  end
  return paths
end

---@param params { since: number }
---@return string[]
function M.saved_paths(params)
  return vim.tbl_filter(function(path)
    return saves[path] >= params.since
  end, vim.tbl_keys(saves))
end

function M.files_changed()
  for _, buf in pairs(by_path()) do
    if not vim.bo[buf].modified then
      timestamps.sync(buf)
    end
  end
end

---@param params { paths: string[], held: boolean }
function M.hold_files(params)
  local held = require("lca.editor.pinned_files")
  for _, path in ipairs(params.paths) do
    (params.held and held.hold or held.release)(path)
  end
end

---@param buf integer
---@param command string
local function run_in(buf, command)
  vim.api.nvim_buf_call(buf, function()
    vim.cmd(command)
  end)
end

---@param buf integer
---@param lines string[]
---@param hunks lca.Hunk[]? From the buffer's lines to these, if the caller has them.
function M.edit_as_one_step(buf, lines, hunks)
  local options = vim.bo[buf]
  local modifiable, readonly = options.modifiable, options.readonly
  options.modifiable, options.readonly = true, false
  run_in(buf, "let &l:undolevels = &l:undolevels") -- Setting it closes the undo block.
  require("lca.review.hunks").put(buf, lines, hunks)
  run_in(buf, "let &l:undolevels = &l:undolevels")
  options.modifiable, options.readonly = modifiable, readonly
end

---@param params { path: string, version: integer, lines: string[], eol: boolean }
---@return boolean
function M.begin_write(params)
  local buf = M.find(params.path)
  if M.lent[buf] then
    M.lent[buf].hide()
    return false
  elseif not buf or vim.api.nvim_buf_get_changedtick(buf) ~= params.version then
    return false
  end
  local write = {
    buf = buf,
    lines = params.lines,
    undo = vim.fn.undotree(buf).seq_cur,
    eol = vim.bo[buf].endofline,
    modified = vim.bo[buf].modified,
    is_new = timestamps.is_new(buf),
  }
  M.edit_as_one_step(buf, params.lines)
  vim.bo[buf].endofline = params.eol
  write.version = vim.api.nvim_buf_get_changedtick(buf)
  write.autocmd = timestamps.intercept(buf, function()
    return ""
  end)
  writes[params.path] = write
  return true
end

---Resetting 'modified' is not enough: `u` would lead back to a state that also counts as saved, and :quit or :update
---would leave the undone edit on disk. Only a write tells the undo tree, and with cpo-+ it may be to another file.
---@param buf integer
local function mark_undo_state_saved(buf)
  local scratch, cpoptions, fsync = vim.fn.tempname(), vim.o.cpoptions, vim.o.fsync
  vim.o.cpoptions, vim.o.fsync = "+", false
  run_in(buf, "silent! noautocmd lockmarks write! " .. vim.fn.fnameescape(scratch))
  vim.o.cpoptions, vim.o.fsync = cpoptions, fsync
  os.remove(scratch)
end

---@param write lca.buffers.Write
---@param path string
local function mark_saved(write, path)
  local buf = write.buf
  if write.is_new then
    -- Only a write of its own stops Neovim from asking about a file that has appeared.
    local fixed = vim.bo[buf].fixendofline
    vim.bo[buf].fixendofline = false
    run_in(buf, "silent! noautocmd lockmarks write!")
    vim.bo[buf].fixendofline = fixed
    return
  end
  mark_undo_state_saved(buf)
  timestamps.adopt(buf, path)
  if vim.bo[buf].undofile then
    run_in(buf, "silent! execute 'wundo!' fnameescape(undofile(expand('%:p')))")
  end
end

---@param params { path: string, written: boolean }
function M.end_write(params)
  local write = writes[params.path]
  writes[params.path] = nil
  if not write or not vim.api.nvim_buf_is_loaded(write.buf) then
    return
  end
  pcall(vim.api.nvim_del_autocmd, write.autocmd)
  local buf = write.buf
  local untouched = vim.api.nvim_buf_get_changedtick(buf) == write.version
  if params.written and untouched then
    mark_saved(write, params.path)
  elseif params.written then
    -- The user has typed since. Their text stays, unsaved, and their next :write must not be questioned.
    local typed = vim.api.nvim_buf_get_lines(buf, 0, -1, false)
    M.edit_as_one_step(buf, write.lines)
    mark_saved(write, params.path)
    M.edit_as_one_step(buf, typed)
  elseif untouched then
    run_in(buf, "silent! undo " .. write.undo)
    vim.bo[buf].endofline, vim.bo[buf].modified = write.eol, write.modified
  end
end

return M
