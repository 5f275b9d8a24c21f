-- The names of LCA's buffers. Status lines and tab lines show them, so they are plain words.
local M = {}

-- Every name ends in a no-break space. Of a buffer without a file, :mksession saves only the name, so this is how
-- lca.ui.vim_session knows it again.
local MARK = "\194\160"

---@class lca.BufferName
---@field label string
---@field tail string The label with its number, if it needs one, and the mark.
---@field path string The name that Neovim made of it.

---@type table<integer, lca.BufferName> By buffer.
local names = {}

---Rename a buffer, without the autocommands of :file and without the buffer that Neovim leaves under the old name.
---@param buf integer
---@param tail string
local function rename(buf, tail)
  local old_path = vim.api.nvim_buf_get_name(buf)
  vim.cmd(("noautocmd keepalt call nvim_buf_set_name(%d, %s)"):format(buf, vim.fn.string(tail)))
  for _, other in ipairs(old_path ~= "" and vim.api.nvim_list_bufs() or {}) do
    if other ~= buf and vim.api.nvim_buf_get_name(other) == old_path then
      vim.cmd.bwipeout({ count = other, mods = { noautocmd = true, silent = true } })
    end
  end
  if names[buf] then
    names[buf].path = vim.api.nvim_buf_get_name(buf)
  end
end

---Forget the buffers that are gone, and those that the user has renamed.
local function forget_stale()
  for buf, name in pairs(names) do
    if not vim.api.nvim_buf_is_valid(buf) or vim.api.nvim_buf_get_name(buf) ~= name.path then
      names[buf] = nil
    end
  end
end

---@param buf integer
---@param label string
---@return string
local function free_tail(buf, label)
  local taken = {}
  for _, other in ipairs(vim.api.nvim_list_bufs()) do
    if other ~= buf then
      local tail = names[other] and names[other].tail or vim.fs.basename(vim.api.nvim_buf_get_name(other))
      taken[tail:lower()] = true -- 'fileignorecase' may be on.
    end
  end
  local tail = label .. MARK
  local number = 1
  while taken[tail:lower()] do
    number = number + 1
    tail = ("%s (%d)%s"):format(label, number, MARK)
  end
  return tail
end

---Give each buffer its name in the working directory. Neovim makes a path of every name, which 'autochdir' would follow.
function M.refresh()
  -- No buffer can be wiped while the command-line window is open.
  if vim.fn.getcmdwintype() ~= "" then
    return
  end
  forget_stale()
  for buf, name in pairs(names) do
    if name.path ~= vim.fs.joinpath(vim.fn.getcwd(), name.tail) then
      rename(buf, name.tail)
      vim.cmd.redrawtabline()
    end
  end
end

---Keep the names out of `v:oldfiles`. Neovim 0.11 stores the marks of unlisted buffers too.
local function exclude_from_shada()
  forget_stale()
  for _, name in pairs(vim.o.shada ~= "" and names or {}) do
    -- The option takes the beginning of a path, and has no way to write a comma.
    local directory = vim.fn.fnamemodify(name.path, ":~:h")
    if not directory:find(",") then
      local prefix = vim.fs.joinpath(directory, name.tail:match("^[^,]+"))
      vim.o.shada = vim.o.shada .. ",r" .. vim.fn.escape(prefix, " ")
    end
  end
end

local function watch()
  local group = vim.api.nvim_create_augroup("lca.buffer_name", {})
  vim.api.nvim_create_autocmd(
    { "DirChanged", "CmdwinLeave" },
    { group = group, callback = vim.schedule_wrap(M.refresh) }
  )
  if vim.fn.has("nvim-0.12") == 0 then
    vim.api.nvim_create_autocmd("VimLeavePre", { group = group, callback = exclude_from_shada })
  end
end

---Name a buffer that has no file. If another buffer has the name, a number is added.
---@param buf integer
---@param label string
---@return string tail The name without its directory.
function M.set(buf, label)
  -- A tab line would shorten all before a slash.
  label = label:gsub("[%c/\\]", " ")
  forget_stale()
  if not names[buf] or names[buf].label ~= label then
    names[buf] = { label = label, tail = free_tail(buf, label), path = vim.api.nvim_buf_get_name(buf) }
    watch()
    M.refresh()
  end
  return names[buf].tail
end

---Tell whether LCA has named this buffer in this Neovim.
---@param buf integer
---@return boolean
function M.is_set(buf)
  return names[buf] ~= nil and names[buf].path == vim.api.nvim_buf_get_name(buf)
end

---Tell whether the buffer's name is one that LCA gives, or that an earlier release gave.
---@param buf integer
---@return boolean
function M.is_lca_name(buf)
  local path = vim.api.nvim_buf_get_name(buf)
  return (vim.endswith(path, MARK) and not vim.uv.fs_stat(path)) or vim.startswith(path, "lca://")
end

---Make the buffer's name free for another buffer, until the next `refresh()`.
---@param buf integer
function M.release(buf)
  local tail = buf .. MARK
  if vim.fs.basename(vim.api.nvim_buf_get_name(buf)) ~= tail then
    rename(buf, tail)
  end
end

return M
