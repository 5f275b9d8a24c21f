-- Which files the user means in a file explorer's buffer: oil, neo-tree or netrw.
local M = {}

---Returns absolute paths, which may not exist. It returns nil if the explorer does not show the local disk.
---@alias lca.Explorer fun(range: lca.Range?): string[]?

---@param range lca.Range? By default, the cursor's line.
---@param path_at fun(line: integer): string?
---@return string[]
local function paths_on_lines(range, path_at)
  local paths = {}
  for line = range and range.first or vim.fn.line("."), range and range.last or vim.fn.line(".") do
    paths[#paths + 1] = path_at(line)
  end
  return paths
end

---@type lca.Explorer
local function oil_paths(range)
  local oil = require("oil")
  local folder = oil.get_current_dir()
  return folder
    and paths_on_lines(range, function(line)
      local entry = oil.get_entry_on_line(0, line)
      if entry and not (range and entry.name == "..") then
        return vim.fs.joinpath(folder, entry.name)
      end
    end)
end

---@type lca.Explorer
local function neo_tree_paths(range)
  local state = require("neo-tree.sources.manager").get_state_for_window()
  return paths_on_lines(range, function(line)
    local node = state and state.tree and state.tree:get_node(line)
    if node and vim.list_contains({ "file", "directory", "link" }, node.type) then
      return node.path
    end
  end)
end

---@type table<string, lca.Explorer> By file type.
local EXPLORERS = {
  oil = oil_paths,
  ["neo-tree"] = neo_tree_paths,
  netrw = function(range)
    return require("lca.editor.netrw").paths(range)
  end,
}

---@return lca.Explorer? explorer Nil if the current buffer is not an explorer's.
function M.current()
  return EXPLORERS[vim.bo.filetype]
end

return M
