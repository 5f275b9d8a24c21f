-- :Lca add: puts references in the draft, to the current file or to the entries of a file explorer.
local notify = require("lca.ui.notify")

local M = {}

---The host takes no more in one message.
local MAX_REFERENCES = 50

---@param root string
---@param path string
---@return string? name Nil if the path leads out of the project.
local function name_in_project(root, path)
  local real = vim.uv.fs_realpath(path) or path
  local real_root = (vim.uv.fs_realpath(root) or root):gsub("[/\\]$", "")
  -- vim.fs.relpath would expand a `$NAME` in a file's name.
  if real == real_root then
    return "."
  elseif vim.startswith(real, real_root) and real:find("^[/\\]", #real_root + 1) then
    return real:sub(#real_root + 2)
  end
end

---@param kind "Files"|"Folders"
---@param argument string
---@return string
function M.reference(kind, argument)
  if argument:find("^~") then
    argument = "./" .. argument
  end
  local has_unbalanced_parenthesis = argument:gsub("%b()", ""):find("[()]")
  local needs_quotes = has_unbalanced_parenthesis or argument:find('^[%s"]') or argument:find("%s$")
  local quote = needs_quotes and '"' or ""
  return ("@%s(%s)"):format(kind, quote .. argument .. quote)
end

---@param chat lca.Chat
---@param references string[]
local function add_to_draft(chat, references)
  chat:show()
  local draft = chat.input:text():gsub("%S$", "%0 ")
  for _, text in ipairs(references) do
    if not draft:find(text .. " ", 1, true) then
      draft = draft .. text .. " "
    end
  end
  chat.input:set(draft)
  chat:focus()
end

---@param range lca.Range?
local function add_current_file(range)
  local target = require("lca.commands.selection").focus_on(range)
  if target then
    local chat = require("lca.chat").get_here()
    local name = name_in_project(chat.state.root, target.path or "")
    local lines = range and (":%d-%d"):format(range.first, range.last) or ""
    add_to_draft(chat, { name and M.reference("Files", name .. lines) or "@Code" })
  end
end

---@param root string
---@param path string
---@return string? reference
---@return string? problem Why there is none.
local function entry_reference(root, path)
  local status = vim.uv.fs_stat(path)
  local name = name_in_project(root, path)
  if not status then
    return nil, "does not exist"
  elseif not name then
    return nil, ("is outside the project %s"):format(vim.fn.fnamemodify(root, ":~"))
  elseif name:find("[\r\n]") then
    return nil, "has a line break in its name"
  end
  return M.reference(status.type == "directory" and "Folders" or "Files", name)
end

---@param path string
---@return boolean
local function is_not_git_folder(path)
  return vim.fs.basename(vim.fs.normalize(path, { expand_env = false })) ~= ".git"
end

---@param paths string[]?
local function add_entries(paths)
  if not paths then
    return notify.failure({ message = "These files are not on this machine's disk, so they cannot be added." })
  elseif #paths == 0 then
    return notify.failure({ message = "There is no file or folder here.", hint = "Put the cursor on one." })
  elseif #paths > MAX_REFERENCES then
    local message = ("A message takes at most %d references, and these are %d."):format(MAX_REFERENCES, #paths)
    return notify.failure({ message = message, hint = "Add their folder." })
  end
  local chat = require("lca.chat").get_here()
  local references = {}
  local problems = {}
  for _, path in ipairs(#paths > 1 and vim.tbl_filter(is_not_git_folder, paths) or paths) do
    local text, problem = entry_reference(chat.state.root, path)
    references[#references + 1] = text
    problems[#problems + 1] = problem and ("%s %s"):format(vim.fs.basename(path), problem)
  end
  if #problems > 0 then
    local others = #problems > 1 and (" Nor were %d more."):format(#problems - 1) or ""
    notify.failure({ message = ("%s, so it was not added.%s"):format(problems[1], others) })
  end
  if #references > 0 then
    add_to_draft(chat, references)
  end
end

---Put a reference to the lines, or to the whole file, in the draft. In an explorer, put one to each chosen entry.
---@param _ string
---@param range lca.Range?
function M.run(_, range)
  local explorer = require("lca.editor.explorers").current()
  if explorer then
    add_entries(explorer(range))
  else
    add_current_file(range)
  end
end

return M
