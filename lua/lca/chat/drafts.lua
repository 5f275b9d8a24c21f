-- Keeps unsent text on disk for the project's next chat. Lua does this, since the host may have died.
--
-- Each draft has its own file, so that one Neovim cannot overwrite the draft of another. The name ends in .live while
-- the chat is open. Other chats leave such a file alone for as long as its Neovim runs.
local notify = require("lca.ui.notify")

---@class lca.DraftStore
---@field private get_unsent fun(): string, string[] Returns the project's root and the unsent texts.
---@field private id string The unique part of the file's name.
---@field private path? string The file, if there is one.
---@field private save_scheduled? boolean
---@field private closed? boolean
---@field private warned? boolean
local Drafts = {}
Drafts.__index = Drafts

local HEADER = "LCA draft 1\n"
local FOLDER_MODE = tonumber("700", 8)
local FILE_MODE = tonumber("600", 8)
local SAVE_DELAY_MS = 300
local HASH_PRIME = 2 ^ 44 - 17 -- Small enough for a double to stay exact.

---@type table<string, true> The ids of this Neovim's open chats.
local open_ids = {}

---@return string
local function drafts_folder()
  return vim.fs.joinpath(require("lca.home").path(), "drafts")
end

---Return a hash of the root. It is not sha256(), whose first call takes a fifth of the time to open the chat.
---@param root string
---@return string
local function project_prefix(root)
  local path = vim.uv.fs_realpath(root) or root
  local hash = 0
  for index = 1, #path do
    hash = (hash * 257 + path:byte(index)) % HASH_PRIME
  end
  return ("%.0f-"):format(hash)
end

---@param path string
---@param text string
---@return string? problem
local function write_atomically(path, text)
  local ok, problem = pcall(vim.fn.mkdir, drafts_folder(), "p", tostring(FOLDER_MODE))
  if not ok then
    return (tostring(problem):gsub("^.-E%d+: ", ""))
  end
  local temporary = path .. ".part"
  local written
  local file, reason = vim.uv.fs_open(temporary, "w", FILE_MODE)
  if file then
    written, reason = vim.uv.fs_write(file, HEADER .. text)
    vim.uv.fs_close(file)
  end
  if written == #HEADER + #text then
    return (select(2, vim.uv.fs_rename(temporary, path)))
  end
  vim.uv.fs_unlink(temporary)
  return reason or "the disk is full"
end

---Tell whether a chat that is still open owns the draft file.
---@param name string
---@return boolean
local function is_in_use(name)
  local id, seconds, pid = name:match("%-((%d+)%-%d+%-(%d+))%.live")
  -- After a reboot, another process may have that pid.
  if not id or tonumber(seconds) < os.time() - vim.uv.uptime() then
    return false
  end
  if open_ids[id] then
    return true
  end
  return tonumber(pid) ~= vim.uv.os_getpid() and vim.uv.kill(assert(tonumber(pid)), 0) == 0
end

---@param get_unsent fun(): string, string[]
---@return lca.DraftStore
function Drafts.new(get_unsent)
  local seconds, microseconds = vim.uv.gettimeofday()
  local id = ("%d-%06d-%d"):format(seconds, microseconds, vim.uv.os_getpid())
  open_ids[id] = true
  return setmetatable({ get_unsent = get_unsent, id = id }, Drafts)
end

---@private
---@param extension string
---@return string? text Nil if there is nothing to store.
---@return string? problem
function Drafts:store(extension)
  local root, texts = self.get_unsent()
  local text = table.concat(texts, "\n")
  local path = text:find("%S") and vim.fs.joinpath(drafts_folder(), project_prefix(root) .. self.id .. extension) or nil
  local problem = path and write_atomically(path, text)
  if not problem and self.path ~= path then
    vim.uv.fs_unlink(self.path or "")
    self.path = path
  end
  return path and text, problem
end

---Save the draft in case of a crash.
function Drafts:save()
  if self.closed then
    return
  end
  local _, problem = self:store(".live")
  if problem and not self.warned then
    self.warned = true
    notify.warn(("The draft cannot be saved, so a crash would lose it: %s"):format(problem))
  end
end

---Save soon, since the unsent text may have changed.
function Drafts:schedule_save()
  if not self.save_scheduled then
    self.save_scheduled = true
    vim.defer_fn(function()
      self.save_scheduled = false
      self:save()
    end, SAVE_DELAY_MS)
  end
end

---Save the draft for the project's next chat, and stop saving after that.
---@return boolean saved False if there is no draft, or it could not be written.
function Drafts:save_for_next_chat()
  self.closed = true
  open_ids[self.id] = nil
  local text, problem = self:store(".txt")
  if text and problem then
    vim.fn.setreg('"', vim.split(text, "\n", { plain = true }))
    notify.warn(("The draft could not be saved, so it was yanked: p puts it. %s"):format(problem))
  end
  return text ~= nil and not problem
end

---Return and delete the drafts that were left for this project, oldest first. A file in another format is left alone.
---@param root string
---@return string
function Drafts.take(root)
  local names = {}
  local texts = {}
  local wanted_prefix = project_prefix(root)
  for name in vim.fs.dir(drafts_folder()) do
    if vim.startswith(name, wanted_prefix) and not is_in_use(name) then
      table.insert(names, name)
    end
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local path = vim.fs.joinpath(drafts_folder(), name)
    local ok, text = pcall(vim.fn.readblob, path)
    if vim.endswith(name, ".part") then
      vim.uv.fs_unlink(path)
    elseif ok and not vim.startswith(text, HEADER) then
      notify.warn(("A draft is damaged or from a newer LCA, and was left in %s."):format(path))
    elseif ok and vim.uv.fs_unlink(path) then
      table.insert(texts, text:sub(#HEADER + 1))
    end
  end
  return table.concat(texts, "\n")
end

return Drafts
