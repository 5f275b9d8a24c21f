-- Unsent text, kept on disk for the project's next chat. Lua does it, since the host may be gone.
--
-- Each draft has a file of its own, so that no Neovim can write over another's. Its name ends in .live while the chat
-- is open, and others then leave it alone for as long as that Neovim runs.
local notify = require("lca.ui.notify")

---@class lca.Drafts
---@field private unsent fun(): string, string[] The project's root, and the texts.
---@field private stamp string Its file's own part of the name.
---@field private live? string The file, if there is one.
---@field private due? boolean
---@field private ended? boolean
---@field private warned? boolean
local Drafts = {}
Drafts.__index = Drafts

local VERSION = "LCA draft 1\n"
local OWNER_FOLDER, OWNER_FILE = tonumber("700", 8), tonumber("600", 8)
local SAVE_MS = 300
local HASH_PRIME = 2 ^ 44 - 17 -- Small enough for a double to stay exact.

---@type table<string, true> The stamps of this Neovim's open chats.
local open = {}

---@return string
local function folder()
  return vim.fs.joinpath(require("lca.home").path(), "drafts")
end

---Not sha256(), whose first call runs a self-test that takes a fifth of the time to open the chat.
---@param root string
---@return string
local function prefix(root)
  local path, hash = vim.uv.fs_realpath(root) or root, 0
  for at = 1, #path do
    hash = (hash * 257 + path:byte(at)) % HASH_PRIME
  end
  return ("%.0f-"):format(hash)
end

---The file is wholly old or wholly new.
---@param path string
---@param text string
---@return string? problem
local function write(path, text)
  local made, problem = pcall(vim.fn.mkdir, folder(), "p", tostring(OWNER_FOLDER))
  if not made then
    return (tostring(problem):gsub("^.-E%d+: ", ""))
  end
  local part, written = path .. ".part", nil
  local file, refusal = vim.uv.fs_open(part, "w", OWNER_FILE)
  if file then
    written, refusal = vim.uv.fs_write(file, VERSION .. text)
    vim.uv.fs_close(file)
  end
  if written == #VERSION + #text then
    return (select(2, vim.uv.fs_rename(part, path)))
  end
  vim.uv.fs_unlink(part)
  return refusal or "the disk is full"
end

---@param name string
---@return boolean
local function is_in_use(name)
  local stamp, seconds, pid = name:match("%-((%d+)%-%d+%-(%d+))%.live")
  -- A process's number may since have gone to another.
  if not stamp or tonumber(seconds) < os.time() - vim.uv.uptime() then
    return false
  end
  return open[stamp] or tonumber(pid) ~= vim.uv.os_getpid() and vim.uv.kill(assert(tonumber(pid)), 0) == 0
end

---@param unsent fun(): string, string[]
---@return lca.Drafts
function Drafts.new(unsent)
  local seconds, micro = vim.uv.gettimeofday()
  local stamp = ("%d-%06d-%d"):format(seconds, micro, vim.uv.os_getpid())
  open[stamp] = true
  return setmetatable({ unsent = unsent, stamp = stamp }, Drafts)
end

---@private
---@param ending string
---@return string? text Nil if there is nothing to store.
---@return string? problem
function Drafts:store(ending)
  local root, texts = self.unsent()
  local text = table.concat(texts, "\n")
  local path = text:find("%S") and vim.fs.joinpath(folder(), prefix(root) .. self.stamp .. ending) or nil
  local problem = path and write(path, text)
  if not problem and self.live ~= path then
    vim.uv.fs_unlink(self.live or "")
    self.live = path
  end
  return path and text, problem
end

---Against a crash.
function Drafts:save()
  local problem = not self.ended and select(2, self:store(".live"))
  if problem and not self.warned then
    self.warned = true
    notify.warn(("The draft cannot be saved, so a crash would lose it: %s"):format(problem))
  end
end

---What is unsent may have changed.
function Drafts:touch()
  if not self.due then
    self.due = true
    vim.defer_fn(function()
      self.due = false
      self:save()
    end, SAVE_MS)
  end
end

---Leaves it for the next chat.
---@return boolean kept
function Drafts:keep()
  self.ended, open[self.stamp] = true, nil
  local text, problem = self:store(".txt")
  if text and problem then
    vim.fn.setreg('"', vim.split(text, "\n", { plain = true }))
    notify.warn(("The draft could not be saved, so it was yanked: p puts it. %s"):format(problem))
  end
  return text ~= nil and not problem
end

---All that was left for this project, oldest first. A file in another version's format is left as it is.
---@param root string
---@return string
function Drafts.take(root)
  local names, texts, ours = {}, {}, prefix(root)
  for name in vim.fs.dir(folder()) do
    names[#names + 1] = vim.startswith(name, ours) and not is_in_use(name) and name or nil
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local path = vim.fs.joinpath(folder(), name)
    local ok, text = pcall(vim.fn.readblob, path)
    if vim.endswith(name, ".part") then
      vim.uv.fs_unlink(path)
    elseif ok and not vim.startswith(text, VERSION) then
      notify.warn(("A draft is damaged or from a newer LCA, and was left in %s."):format(path))
    elseif ok and vim.uv.fs_unlink(path) then
      table.insert(texts, text:sub(#VERSION + 1))
    end
  end
  return table.concat(texts, "\n")
end

return Drafts
